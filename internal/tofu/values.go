package tofu

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/evenkeel/evenkeel/internal/report"
)

// as reads a known value whose type the schema has fixed. Null gives the zero value.
func as[T any](value tftypes.Value) (result T) {
	if value.IsKnown() {
		_ = value.As(&result) // only an unknown value or another type could fail
	}
	return result
}

// entries gives an object's attributes, or a map's entries.
func entries(value tftypes.Value) map[string]tftypes.Value {
	return as[map[string]tftypes.Value](value)
}

// decode fills a struct from an object. What is null or unknown is left at its zero value.
func decode(object tftypes.Value, into reflect.Value, within string, fail func(attribute string, err error)) {
	values := entries(object)
	for _, f := range fieldsOf(into.Type()) {
		if err := f.decode(values[f.name], into.FieldByIndex(f.Index), within+f.name, fail); err != nil {
			fail(within+f.name, err)
		}
	}
}

func (f field) decode(value tftypes.Value, into reflect.Value, attribute string, fail func(string, error)) (err error) {
	if whole, isAny := into.Addr().Interface().(*tftypes.Value); isAny {
		*whole = value
		return nil
	}
	if value.IsNull() || !value.IsKnown() {
		return nil
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch target := into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		if as[string](value) == "" {
			return errEmpty
		}
		return target.UnmarshalText([]byte(as[string](value)))
	case *time.Duration:
		*target, err = report.ParseDuration(as[string](value))
		return err
	}
	switch into.Kind() {
	case reflect.String:
		into.SetString(as[string](value))
		return f.checkText(into.String())
	case reflect.Bool:
		into.SetBool(as[bool](value))
	case reflect.Int:
		number, _ := as[*big.Float](value).Int64() // the framework has checked that it is whole
		into.SetInt(number)
	case reflect.Struct:
		decode(value, into, attribute+".", fail)
	case reflect.Map:
		into.Set(reflect.MakeMap(into.Type()))
		for key, entry := range entries(value) {
			into.SetMapIndex(reflect.ValueOf(key), reflect.ValueOf(as[string](entry)))
		}
	default:
		items := as[[]tftypes.Value](value)
		into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
		for i, item := range items {
			err = errors.Join(err, f.decode(item, into.Index(i), attribute, fail))
		}
	}
	return err
}

var errEmpty = errors.New("must not be empty")

func (f field) checkText(text string) error {
	switch {
	case f.required && text == "":
		return errEmpty
	case len(f.choices) > 0 && !slices.Contains(f.choices, text):
		return fmt.Errorf("must be one of %s", strings.Join(f.choices, ", "))
	}
	return nil
}

// encode is the reverse of decode. With orNull, a zero value becomes null, as an argument that is left out is.
func encode(t tftypes.Type, from reflect.Value, orNull bool) tftypes.Value {
	if from.IsZero() && (orNull || from.Kind() == reflect.Pointer) {
		return tftypes.NewValue(t, nil)
	}
	switch from = reflect.Indirect(from); from.Kind() {
	case reflect.String:
		return tftypes.NewValue(t, from.String())
	case reflect.Struct:
		values := map[string]tftypes.Value{}
		for _, f := range fieldsOf(from.Type()) {
			values[f.name] = encode(t.(tftypes.Object).AttributeTypes[f.name], from.FieldByIndex(f.Index), orNull)
		}
		return tftypes.NewValue(t, values)
	case reflect.Slice:
		list, _ := t.(tftypes.List)
		if set, isSet := t.(tftypes.Set); isSet {
			list.ElementType = set.ElementType
		}
		items := []tftypes.Value{}
		for _, item := range from.Seq2() {
			items = append(items, encode(list.ElementType, item, orNull))
		}
		return tftypes.NewValue(t, items)
	default:
		return tftypes.NewValue(t, from.Interface())
	}
}

// rewrite replaces the attributes that T declares. The others stay in the user's own spelling, as Terraform demands.
func rewrite[T any](object tftypes.Value, change func(f field, old tftypes.Value) tftypes.Value) tftypes.Value {
	values := maps.Clone(entries(object))
	for _, f := range fieldsOf(reflect.TypeFor[T]()) {
		values[f.name] = change(f, values[f.name])
	}
	return tftypes.NewValue(object.Type(), values)
}

// with puts results into an object or, with orNull, arguments.
func with[T any](object tftypes.Value, from T, orNull bool) tftypes.Value {
	return rewrite[T](object, func(f field, old tftypes.Value) tftypes.Value {
		return encode(old.Type(), reflect.ValueOf(from).FieldByIndex(f.Index), orNull)
	})
}

// unknown leaves the attributes that T declares for the apply to fill.
func unknown[T any](object tftypes.Value) tftypes.Value {
	return rewrite[T](object, func(_ field, old tftypes.Value) tftypes.Value {
		return tftypes.NewValue(old.Type(), tftypes.UnknownValue)
	})
}

// stored reads what this provider wrote into a state.
func stored[T any](object tftypes.Value) (result T) {
	decode(object, reflect.ValueOf(&result).Elem(), "", func(string, error) {})
	return result
}

// canonical spells a value whatever its type, so that a tuple equals a list and an object a map.
func canonical(value tftypes.Value) string {
	var parts []string
	switch t := value.Type(); {
	case !value.IsKnown():
		return "unknown"
	case value.IsNull():
		return "null"
	case t.Is(tftypes.Object{}), t.Is(tftypes.Map{}):
		for key, entry := range entries(value) {
			parts = append(parts, fmt.Sprintf("%q=%s", key, canonical(entry)))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	case t.Is(tftypes.Tuple{}), t.Is(tftypes.List{}), t.Is(tftypes.Set{}):
		for _, item := range as[[]tftypes.Value](value) {
			parts = append(parts, canonical(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case t.Is(tftypes.Number):
		return fmt.Sprintf("%q", as[*big.Float](value).Text('f', -1))
	case t.Is(tftypes.Bool):
		return fmt.Sprintf(`"%t"`, as[bool](value))
	}
	return fmt.Sprintf("%q", as[string](value))
}
