package typed

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/evenkeel/evenkeel/internal/report"
)

type failures []*pulumirpc.CheckFailure

func (f *failures) add(path, format string, args ...any) {
	*f = append(*f, &pulumirpc.CheckFailure{Property: path, Reason: fmt.Sprintf(format, args...)})
}

// complete fills in defaults, drops nulls and marks the fields that are always secret.
func (s *shape) complete(value property.Value) property.Value {
	switch {
	case s.kind == kindList && value.IsArray():
		list := items(value)
		for i, item := range list {
			list[i] = s.element.complete(item)
		}
		return property.WithGoValue(value, property.NewArray(list))
	case (s.kind == kindMap || s.kind == kindObject) && value.IsMap():
		object := map[string]property.Value{}
		for key, entry := range value.AsMap().All {
			if entry.IsNull() {
				continue
			}
			if s.kind == kindMap {
				entry = s.element.complete(entry)
			}
			object[key] = entry
		}
		for _, f := range s.fields {
			entry, given := object[f.name]
			if !given {
				entry = f.fallback
			}
			if !entry.IsNull() {
				object[f.name] = f.complete(entry).WithSecret(f.secret || entry.Secret())
			}
		}
		return property.WithGoValue(value, property.NewMap(object))
	default:
		return value
	}
}

// decode stores value in target and reports what is wrong with it. Unknown values stay zero.
func (s *shape) decode(value property.Value, target reflect.Value, path string, failed *failures) {
	if value.IsNull() || value.IsComputed() {
		return
	}
	if s.pointer {
		target.Set(reflect.New(s.goType))
		target = target.Elem()
	}
	switch {
	case s.kind == kindAny:
		target.Set(reflect.ValueOf(value))
	case s.kind == kindList && value.IsArray():
		list := items(value)
		target.Set(reflect.MakeSlice(s.goType, len(list), len(list)))
		for i, item := range list {
			if item.IsNull() && s.element.kind != kindAny {
				failed.add(indexPath(path, i), "must not be null")
			}
			s.element.decode(item, target.Index(i), indexPath(path, i), failed)
		}
	case s.kind == kindMap && value.IsMap():
		target.Set(reflect.MakeMap(s.goType))
		for key, entry := range value.AsMap().AllStable {
			element := reflect.New(s.goType.Elem()).Elem()
			s.element.decode(entry, element, keyPath(path, key), failed)
			target.SetMapIndex(reflect.ValueOf(key).Convert(s.goType.Key()), element)
		}
	case s.kind == kindObject && value.IsMap():
		s.decodeObject(value.AsMap(), target, path, failed)
	default:
		if err := s.decodeScalar(value, target); err != nil {
			failed.add(path, "%v", err)
		}
	}
}

func (s *shape) decodeObject(object property.Map, target reflect.Value, path string, failed *failures) {
	for _, f := range s.fields {
		entry, at := object.Get(f.name), keyPath(path, f.name)
		switch {
		case f.required && entry.IsNull():
			failed.add(at, "%s is required", at)
		case f.required && (entry.IsString() && entry.AsString() == "" || entry.IsArray() && entry.AsArray().Len() == 0):
			failed.add(at, "must not be empty")
		default:
			f.decode(entry, target.FieldByIndex(f.index), at, failed)
		}
	}
	for key := range object.AllStable {
		if _, declared := s.field(key); !declared && !strings.HasPrefix(key, "__") {
			failed.add(keyPath(path, key), "there is no such input%s", s.suggest(key))
		}
	}
}

func (s *shape) suggest(key string) string {
	bare := strings.NewReplacer("_", "", "-", "").Replace(key)
	for _, f := range s.fields {
		if strings.EqualFold(f.name, bare) {
			return "; did you mean " + f.name + "?"
		}
	}
	return ""
}

func (s *shape) decodeScalar(value property.Value, target reflect.Value) error {
	switch {
	case s.kind == kindBool && value.IsBool():
		target.SetBool(value.AsBool())
		return nil
	case s.kind == kindInteger && value.IsNumber():
		return s.decodeNumber(value.AsNumber(), target)
	case (s.numeric || s.digits) && value.IsNumber():
		return s.decodeText(formatNumber(value.AsNumber()), target)
	case (s.kind == kindString || s.kind == kindDuration || s.kind == kindText) && value.IsString():
		return s.decodeText(value.AsString(), target)
	default:
		return errors.New("must be " + s.expectation())
	}
}

func formatNumber(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

func (s *shape) decodeNumber(number float64, target reflect.Value) error {
	const largestExact = 1 << 53
	switch {
	case s.min != nil && number < *s.min:
		return fmt.Errorf("must be at least %s", formatNumber(*s.min))
	case s.max != nil && number > *s.max:
		return fmt.Errorf("must be at most %s", formatNumber(*s.max))
	case number != math.Trunc(number):
		return errors.New("must be a whole number")
	case math.Abs(number) > largestExact || target.OverflowInt(int64(number)):
		return errors.New("is out of range")
	default:
		target.SetInt(int64(number))
	}
	return nil
}

func (s *shape) decodeText(text string, target reflect.Value) error {
	if s.enum != nil && !slices.Contains(s.enum, text) {
		return errors.New("must be " + s.expectation())
	}
	switch s.kind {
	case kindText:
		return target.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text))
	case kindDuration:
		duration, err := report.ParseDuration(text)
		if err != nil {
			return errors.New("must be " + s.expectation())
		}
		if duration < 0 {
			return errors.New("must not be negative")
		}
		target.SetInt(int64(duration))
	default:
		target.SetString(text)
	}
	return nil
}

func (s *shape) expectation() string {
	switch {
	case s.enum != nil:
		return "one of " + strings.Join(s.enum, ", ")
	case s.numeric:
		return "a number or a string"
	}
	return map[kind]string{
		kindBool: "true or false", kindInteger: "a whole number", kindString: "a string",
		kindDuration: `a duration with its unit, such as "90s" or "15m"`, kindText: "a string",
		kindList: "a list", kindMap: "a map", kindObject: "an object",
	}[s.kind]
}

// decodeAs decodes a whole set of properties.
func decodeAs[T any](s *shape, properties property.Map) (T, failures) {
	var decoded T
	var failed failures
	s.decode(property.New(properties), reflect.ValueOf(&decoded).Elem(), "", &failed)
	return decoded, failed
}

// encode is the reverse of decode. A sparse encoding, which is for inputs, leaves out what need not be said.
func (s *shape) encode(source reflect.Value, sparse bool) property.Value {
	if source.Kind() == reflect.Pointer {
		if source.IsNil() {
			return property.Value{}
		}
		source = source.Elem()
	}
	switch s.kind {
	case kindBool:
		return property.New(source.Bool())
	case kindInteger:
		return property.New(float64(source.Int()))
	case kindString:
		return property.New(source.String())
	case kindDuration, kindText:
		return property.New(textOf(source))
	case kindList:
		list := make([]property.Value, source.Len())
		for i := range list {
			list[i] = s.element.encode(source.Index(i), sparse)
		}
		return property.New(property.NewArray(list))
	case kindMap:
		object := map[string]property.Value{}
		for key, entry := range source.Seq2() {
			object[key.String()] = s.element.encode(entry, sparse)
		}
		return property.New(property.NewMap(object))
	case kindObject:
		return property.New(s.encodeObject(source, sparse))
	default:
		return source.Interface().(property.Value)
	}
}

func (s *shape) encodeObject(source reflect.Value, sparse bool) property.Map {
	object := map[string]property.Value{}
	for _, f := range s.fields {
		value := source.FieldByIndex(f.index)
		empty := value.IsZero() || !f.pointer && f.element != nil && value.Len() == 0
		zeroMatters := f.required || !f.fallback.IsNull() && f.kind != kindString
		if sparse && empty && !zeroMatters {
			continue
		}
		if entry := f.encode(value, sparse); !entry.IsNull() {
			object[f.name] = entry.WithSecret(f.secret || entry.Secret())
		}
	}
	return property.NewMap(object)
}

func textOf(source reflect.Value) string {
	value := source.Interface()
	if source.CanAddr() {
		value = source.Addr().Interface()
	}
	if marshaler, ok := value.(encoding.TextMarshaler); ok {
		if text, err := marshaler.MarshalText(); err == nil {
			return string(text)
		}
	}
	return fmt.Sprint(source.Interface())
}
