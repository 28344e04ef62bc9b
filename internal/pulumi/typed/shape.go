// Package typed serves Pulumi's provider protocol from Go structs. One struct for a resource's inputs
// and one for its outputs give its schema, decoding, unknowns, secrets, Check and detailed Diff.
//
// A field is declared by its tags:
//
//	Name string `pulumi:"name,required,replace" doc:"The group's name."`
//	Mode string `pulumi:"mode" enum:"fast,safe" default:"safe" doc:"How to roll."`
//	Size *int   `pulumi:"size" min:"1" max:"100" doc:"How many."`
//
// The options after the name are:
//
//	required  the input must be given, and not be empty
//	replace   a change to it, or to anything in it, replaces the resource
//	secret    the value is always stored as a secret
//	set       the list's order does not matter
//	numeric   the string may also be given as a number
//	digits    the same, but the SDKs offer only the string
//	stable    the output keeps its value in the preview of an update
//	home      the output is the ARN that ties the resource to its account and region
//
// A field may be a bool, an integer, a string, a time.Duration, an encoding.TextUnmarshaler, a
// property.Value (anything), a named struct, or a pointer, slice or string-keyed map of those. Embedded
// structs are flattened. An absent value equals the zero value, unless the field is a pointer. An output
// whose name starts with "__" is stored but left out of the schema.
package typed

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
)

type kind int

const (
	kindBool kind = iota
	kindInteger
	kindString
	kindDuration
	kindText
	kindAny
	kindList
	kindMap
	kindObject
)

// shape is what a Go type looks like to Pulumi.
type shape struct {
	kind     kind
	goType   reflect.Type // without its pointer
	pointer  bool
	element  *shape
	fields   []field
	enum     []string
	numeric  bool
	digits   bool
	set      bool
	min, max *float64
}

type field struct {
	*shape
	name, doc string
	index     []int
	fallback  property.Value

	required, replace, secret, stable, home bool
}

func (f field) hidden() bool { return strings.HasPrefix(f.name, "__") }

// Deriver is a struct with further fields, whose tags it works out. Each has its index from the struct down.
type Deriver interface {
	DerivedFields() []reflect.StructField
}

// shapeOf panics on a type or tag that it cannot serve: that is a fault in the declaration.
func shapeOf(t reflect.Type) *shape {
	s := &shape{goType: t}
	if t.Kind() == reflect.Pointer {
		s.goType, s.pointer = t.Elem(), true
	}
	zero := reflect.Zero(s.goType)
	switch t := s.goType; {
	case t == reflect.TypeFor[property.Value]():
		s.kind = kindAny
	case t == reflect.TypeFor[time.Duration]():
		s.kind = kindDuration
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		s.kind = kindText
	case t.Kind() == reflect.Bool:
		s.kind = kindBool
	case zero.CanInt():
		s.kind = kindInteger
	case t.Kind() == reflect.String:
		s.kind = kindString
	case t.Kind() == reflect.Slice:
		s.kind, s.element = kindList, shapeOf(t.Elem())
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		s.kind, s.element = kindMap, shapeOf(t.Elem())
	case t.Kind() == reflect.Struct:
		s.kind = kindObject
		for _, declared := range reflect.VisibleFields(t) {
			if nameTag(declared) != "" {
				s.fields = append(s.fields, fieldOf(declared))
			}
		}
		if deriver, ok := zero.Interface().(Deriver); ok {
			for _, derived := range deriver.DerivedFields() {
				s.fields = append(s.fields, fieldOf(derived))
			}
		}
	default:
		panic(fmt.Sprintf("typed: %s cannot be a Pulumi property", t))
	}
	return s
}

// nameTag falls back on the JSON name, so that a domain's plain types need not know of Pulumi.
func nameTag(declared reflect.StructField) string {
	return cmp.Or(declared.Tag.Get("pulumi"), declared.Tag.Get("json"))
}

func fieldOf(declared reflect.StructField) field {
	options := strings.Split(nameTag(declared), ",")
	f := field{shape: shapeOf(declared.Type), name: options[0], doc: declared.Tag.Get("doc"), index: declared.Index}
	leaf := f.leaf()
	switches := map[string]*bool{
		"required": &f.required, "replace": &f.replace, "secret": &f.secret, "stable": &f.stable, "home": &f.home,
		"set": &f.set, "numeric": &leaf.numeric, "digits": &leaf.digits,
	}
	for _, option := range options[1:] {
		if switches[option] == nil {
			panic(fmt.Sprintf("typed: %s has the unknown option %q", declared.Name, option))
		}
		*switches[option] = true
	}
	if values := declared.Tag.Get("enum"); values != "" {
		leaf.enum = strings.Split(values, ",")
	}
	leaf.min, leaf.max = numberTag(declared, "min"), numberTag(declared, "max")
	if text, ok := declared.Tag.Lookup("default"); ok {
		f.fallback = f.literal(text)
	}
	return f
}

func numberTag(declared reflect.StructField, key string) *float64 {
	text, ok := declared.Tag.Lookup(key)
	if !ok {
		return nil
	}
	return new(mustParseNumber(text))
}

func mustParseNumber(text string) float64 {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		panic("typed: " + err.Error())
	}
	return number
}

// literal reads a default. An object's is "{}".
func (s *shape) literal(text string) property.Value {
	switch s.kind {
	case kindBool:
		return property.New(text == "true")
	case kindInteger:
		return property.New(mustParseNumber(text))
	case kindObject, kindMap:
		return property.New(property.Map{})
	default:
		return property.New(text)
	}
}

// leaf is the shape inside any lists and maps.
func (s *shape) leaf() *shape {
	if s.element != nil {
		return s.element.leaf()
	}
	return s
}

func (s *shape) field(name string) (field, bool) {
	i := slices.IndexFunc(s.fields, func(f field) bool { return f.name == name })
	if i < 0 {
		return field{}, false
	}
	return s.fields[i], true
}

// follow finds what a path such as "taints[0].key" names in a value. The result is unknown if anything
// above it is. It panics on a path that the shape does not have, so that a misspelt one cannot pass a test.
func (s *shape) follow(value property.Value, path string) (*shape, property.Value) {
	var parsed property.Path
	if err := parsed.UnmarshalText([]byte(path)); err != nil {
		panic(fmt.Sprintf("typed: bad path %q: %v", path, err))
	}
	for segment := range parsed.Segments {
		key, isKey := segment.(property.KeySegment)
		switch {
		case s.kind == kindObject && isKey:
			f, ok := s.field(key.Key())
			if !ok {
				panic(fmt.Sprintf("typed: %s has no property %q", s.goType, key.Key()))
			}
			s = f.shape
		case s.element != nil:
			s = s.element
		}
		if !value.IsComputed() {
			// An error means that nothing is there, which is the zero Value.
			value, _ = property.PathFromSegments(segment).Get(value)
		}
	}
	return s, value
}

// keyPath extends a path in Pulumi's notation.
func keyPath(path, key string) string {
	plain := key != "" && !strings.ContainsFunc(key, func(r rune) bool {
		return r != '_' && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	})
	switch {
	case !plain:
		return path + "[" + strconv.Quote(key) + "]"
	case path == "":
		return key
	default:
		return path + "." + key
	}
}

func indexPath(path string, index int) string { return fmt.Sprintf("%s[%d]", path, index) }

// within reports whether path is outer or lies inside it.
func within(path, outer string) bool {
	rest, ok := strings.CutPrefix(path, outer)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// entries and items read a value as a map or a list, and anything else as an empty one.
func entries(value property.Value) property.Map {
	if value.IsMap() {
		return value.AsMap()
	}
	return property.Map{}
}

func items(value property.Value) []property.Value {
	if value.IsArray() {
		return value.AsArray().AsSlice()
	}
	return nil
}
