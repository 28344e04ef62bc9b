package typed

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
)

// These are the parts of Pulumi's package schema that we use. Its own types are in a module too heavy to link.
type (
	propertySpec struct {
		Type                 string         `json:"type,omitempty"`
		Ref                  string         `json:"$ref,omitempty"`
		OneOf                []propertySpec `json:"oneOf,omitempty"`
		Items                *propertySpec  `json:"items,omitempty"`
		AdditionalProperties *propertySpec  `json:"additionalProperties,omitempty"`
		Description          string         `json:"description,omitempty"`
		Secret               bool           `json:"secret,omitempty"`
		WillReplaceOnChanges bool           `json:"willReplaceOnChanges,omitempty"`
	}
	objectSpec struct {
		Description     string                  `json:"description,omitempty"`
		Type            string                  `json:"type,omitempty"`
		Enum            []enumSpec              `json:"enum,omitempty"`
		InputProperties map[string]propertySpec `json:"inputProperties,omitempty"`
		RequiredInputs  []string                `json:"requiredInputs,omitempty"`
		Properties      map[string]propertySpec `json:"properties,omitempty"`
		Required        []string                `json:"required,omitempty"`
	}
	enumSpec struct {
		Value string `json:"value"`
	}
	functionSpec struct {
		Description string     `json:"description"`
		Inputs      objectSpec `json:"inputs"`
		Outputs     objectSpec `json:"outputs"`
	}
)

type schemaBuilder struct {
	pkg   Package
	types map[string]objectSpec
	// undocumented lists the properties that lack a description.
	undocumented []string
}

// Schema returns the package's schema as JSON.
func (p Package) Schema() ([]byte, error) {
	b := &schemaBuilder{pkg: p, types: map[string]objectSpec{}}
	resources, functions := map[string]objectSpec{}, map[string]functionSpec{}
	for _, member := range p.Members {
		declared := member.declaration()
		inputs, outputs := b.object(declared.name, declared.inputs, false), b.object(declared.name, declared.outputs, true)
		if _, isResource := member.(lifecycle); isResource {
			resources[p.token(declared.name)] = resourceSpec(declared, inputs, outputs)
		} else {
			functions[p.token(declared.name)] = functionSpec{Description: declared.description, Inputs: inputs, Outputs: outputs}
		}
	}
	config := p.Config.declaration()
	settings := b.object(config.name, config.inputs, false).Properties
	if len(b.undocumented) > 0 {
		return nil, fmt.Errorf("these properties have no doc tag: %s", strings.Join(b.undocumented, ", "))
	}
	schema := map[string]any{
		"name":      p.Name,
		"version":   p.Version,
		"config":    map[string]any{"variables": settings},
		"provider":  objectSpec{Description: config.description, Type: "object", InputProperties: settings},
		"resources": resources,
		"functions": functions,
		"types":     b.types,
	}
	maps.Copy(schema, p.Metadata)
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(schema)
	return text.Bytes(), err
}

func resourceSpec(declared declaration, inputs, outputs objectSpec) objectSpec {
	outputs.Description = declared.description
	outputs.InputProperties, outputs.RequiredInputs = inputs.Properties, inputs.Required
	for _, f := range declared.inputs.fields {
		spec, listed := inputs.Properties[f.name]
		if _, overridden := outputs.Properties[f.name]; overridden || !listed {
			continue
		}
		spec.WillReplaceOnChanges = false
		outputs.Properties[f.name] = spec
		if f.required || !f.fallback.IsNull() {
			outputs.Required = append(outputs.Required, f.name)
		}
	}
	slices.Sort(outputs.Required)
	return outputs
}

func (b *schemaBuilder) object(owner string, s *shape, output bool) objectSpec {
	object := objectSpec{Type: "object", Properties: map[string]propertySpec{}}
	for _, f := range s.fields {
		if f.hidden() {
			continue
		}
		if f.doc == "" {
			b.undocumented = append(b.undocumented, owner+"."+f.name)
		}
		spec := b.property(capitalized(owner)+capitalized(f.name), f.shape, output)
		spec.Description, spec.Secret, spec.WillReplaceOnChanges = f.description(), f.secret, f.replace
		object.Properties[f.name] = spec
		if f.required || output && !f.pointer && f.kind != kindAny {
			object.Required = append(object.Required, f.name)
		}
	}
	return object
}

// property describes a value. enumName is the name that its enumeration gets, if it has one.
func (b *schemaBuilder) property(enumName string, s *shape, output bool) propertySpec {
	switch {
	case s.kind == kindList:
		return propertySpec{Type: "array", Items: new(b.property(enumName, s.element, output))}
	case s.kind == kindMap:
		return propertySpec{Type: "object", AdditionalProperties: new(b.property(enumName, s.element, output))}
	case s.kind == kindObject:
		name := capitalized(s.goType.Name())
		// A type that is an input anywhere must not demand its optional fields.
		if _, declared := b.types[b.pkg.token(name)]; !declared || !output {
			b.types[b.pkg.token(name)] = b.object(name, s, output)
		}
		return propertySpec{Ref: "#/types/" + b.pkg.token(name)}
	case s.kind == kindAny:
		return propertySpec{Ref: "pulumi.json#/Any"}
	case s.enum != nil && !output:
		enum := objectSpec{Type: "string"}
		for _, value := range s.enum {
			enum.Enum = append(enum.Enum, enumSpec{Value: value})
		}
		b.types[b.pkg.token(enumName)] = enum
		return propertySpec{Ref: "#/types/" + b.pkg.token(enumName)}
	case s.numeric:
		return propertySpec{OneOf: []propertySpec{{Type: "integer"}, {Type: "string"}}}
	case s.kind == kindBool:
		return propertySpec{Type: "boolean"}
	case s.kind == kindInteger:
		return propertySpec{Type: "integer"}
	default:
		return propertySpec{Type: "string"}
	}
}

// description states the default in words. In the schema's own field, the SDKs would send it themselves.
func (f field) description() string {
	if f.fallback.IsNull() || f.fallback.IsMap() {
		return f.doc
	}
	return fmt.Sprintf("%s Defaults to `%s`.", f.doc, spell(f.fallback))
}

func spell(value property.Value) string {
	switch {
	case value.IsBool():
		return fmt.Sprint(value.AsBool())
	case value.IsNumber():
		return formatNumber(value.AsNumber())
	default:
		return value.AsString()
	}
}

func capitalized(name string) string { return strings.ToUpper(name[:1]) + name[1:] }
