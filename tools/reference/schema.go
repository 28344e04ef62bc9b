package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
)

// These are the parts of a Pulumi package's schema that the page shows.
type (
	schema struct {
		Provider         object
		Resources, Types map[string]object
		Functions        map[string]function
	}
	object struct {
		Description                 string
		InputProperties, Properties map[string]property
		RequiredInputs, Required    []string
		Enum                        []struct{ Value string }
	}
	function struct {
		Description     string
		Inputs, Outputs object
	}
	property struct {
		Type, Description            string
		Ref                          string `json:"$ref"`
		OneOf                        []property
		Items, AdditionalProperties  *property
		Secret, WillReplaceOnChanges bool
	}
)

func readSchema(file string) (s schema, err error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return s, err
	}
	if err := json.Unmarshal(text, &s); err != nil {
		return s, fmt.Errorf("%s: %w", file, err)
	}
	return s, nil
}

// namedType returns the token of the property's type, if the schema declares it.
func (p property) namedType() (string, bool) { return strings.CutPrefix(p.Ref, "#/types/") }

// inputTypes holds the tokens of the types that a user writes.
func (s schema) inputTypes() map[string]bool {
	found := map[string]bool{}
	var follow func(map[string]property)
	follow = func(properties map[string]property) {
		for _, p := range properties {
			for cmp.Or(p.Items, p.AdditionalProperties) != nil {
				p = *cmp.Or(p.Items, p.AdditionalProperties)
			}
			if token, ours := p.namedType(); ours && !found[token] {
				found[token] = true
				follow(s.Types[token].Properties)
			}
		}
	}
	follow(s.Provider.InputProperties)
	for _, resource := range s.Resources {
		follow(resource.InputProperties)
	}
	for _, function := range s.Functions {
		follow(function.Inputs.Properties)
	}
	return found
}

// shortName is the last part of a token such as evenkeel:index:Rollout.
func shortName(token string) string { return token[strings.LastIndex(token, ":")+1:] }
