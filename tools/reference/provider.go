package main

import (
	"maps"
	"slices"
	"strings"
)

func providerPage(s schema) string {
	p := newPage("Pulumi resources and functions")
	p.add("Names are spelled as in TypeScript and YAML. Python has them in snake_case, and Go with a capital.")
	p.add("- Resources: " + contents(s.Resources) + "\n- Functions: " + contents(s.Functions) + "\n- " + link("Provider", "Provider") + ", " + link("Types", "Types"))

	for _, token := range slices.Sorted(maps.Keys(s.Resources)) {
		resource := s.Resources[token]
		p.addMember(token, resource.Description)
		s.addProperties(p, "input", resource.InputProperties, resource.RequiredInputs)
		outputs := maps.Clone(resource.Properties)
		maps.DeleteFunc(outputs, func(name string, output property) bool {
			return output.Description == resource.InputProperties[name].Description
		})
		p.add("The inputs are outputs too. These are added, or say more:")
		s.addProperties(p, "output", outputs, nil)
	}
	for _, token := range slices.Sorted(maps.Keys(s.Functions)) {
		function := s.Functions[token]
		p.addMember(token, function.Description)
		s.addProperties(p, "argument", function.Inputs.Properties, function.Inputs.Required)
		s.addProperties(p, "result", function.Outputs.Properties, nil)
	}
	p.add("## Provider", s.Provider.Description)
	s.addProperties(p, "setting", s.Provider.InputProperties, s.Provider.RequiredInputs)

	p.add("## Types")
	inputs := s.inputTypes()
	for _, token := range slices.Sorted(maps.Keys(s.Types)) {
		if object := s.Types[token]; object.Enum == nil {
			if !inputs[token] {
				// In a result, the schema's "required" means "always there".
				object.Required = nil
			}
			p.add("### " + shortName(token))
			s.addProperties(p, "field", object.Properties, object.Required)
		}
	}
	return p.String()
}

func contents[T any](members map[string]T) string {
	var links []string
	for _, token := range slices.Sorted(maps.Keys(members)) {
		links = append(links, link(shortName(token), shortName(token)))
	}
	return strings.Join(links, ", ")
}

// addMember takes a description in Markdown. Its headings become labels, or the tables would fall under the last of them.
func (p *page) addMember(token, description string) {
	lines := strings.Split(strings.TrimSpace(description), "\n")
	for i, line := range lines {
		if heading, ok := strings.CutPrefix(line, "## "); ok {
			lines[i] = "**" + heading + "**"
		} else if line == "```sh" {
			// No test runs this page.
			lines[i] = "```bash"
		}
	}
	p.add("## "+shortName(token), code(token), strings.Join(lines, "\n"))
}

// addProperties lists the required ones first.
func (s schema) addProperties(p *page, kind string, properties map[string]property, required []string) {
	var first, rest [][]string
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		property := properties[name]
		meaning := prose(property.Description)
		if property.Secret {
			meaning += " **Secret.**"
		}
		if property.WillReplaceOnChanges {
			meaning += " **A change replaces the resource.**"
		}
		if slices.Contains(required, name) {
			first = append(first, []string{code(name) + " (required)", s.typeOf(property), meaning})
		} else {
			rest = append(rest, []string{code(name), s.typeOf(property), meaning})
		}
	}
	p.table([]string{kind, "type", "meaning"}, append(first, rest...))
}

func (s schema) typeOf(p property) string {
	token, ours := p.namedType()
	var choices []string
	for _, choice := range p.OneOf {
		choices = append(choices, s.typeOf(choice))
	}
	for _, choice := range s.Types[token].Enum {
		choices = append(choices, code(choice.Value))
	}
	switch {
	case len(choices) > 0:
		return strings.Join(choices, " or ")
	case ours:
		return link(shortName(token), shortName(token))
	case p.Ref != "":
		return "any"
	case p.Items != nil:
		return "list of " + s.typeOf(*p.Items)
	case p.AdditionalProperties != nil:
		return "map of " + s.typeOf(*p.AdditionalProperties)
	default:
		return p.Type
	}
}
