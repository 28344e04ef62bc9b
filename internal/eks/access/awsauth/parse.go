// Package awsauth reads the data of the aws-auth ConfigMap as EKS's
// authenticator does, and edits single rows while every other byte stays.
package awsauth

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/evenkeel/evenkeel/internal/eks/access/accessplan"
)

// Data is a ConfigMap's data.
type Data = map[string]string

// SyntaxError is a list that the authenticator cannot read, and so ignores as a whole.
type SyntaxError struct {
	List accessplan.List
	// Line counts from the start of the list's text.
	Line   int
	Reason string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("a list in aws-auth does not parse, so EKS ignores it and evenkeel leaves it alone: %s line %d: %s", e.List, e.Line, e.Reason)
}

// Parse returns the rows of every list that parses, and an error for those that do not.
func Parse(data Data) ([]accessplan.Row, error) {
	var rows []accessplan.Row
	var problems []error
	for _, name := range accessplan.Lists {
		list, err := parseList(name, data[string(name)])
		rows, problems = append(rows, list.rows...), append(problems, err)
	}
	return rows, errors.Join(problems...)
}

// list is one key's text with what it means. rows, values and root.Content run in step.
type list struct {
	name accessplan.List
	text string
	// root is nil when there are no rows.
	root *yaml.Node
	rows []accessplan.Row
	// values hold each row as JSON, with the keys that mean nothing to us.
	values []json.RawMessage
}

// fields are matched as the authenticator matches them, by encoding/json and so without regard to case.
type fields struct {
	RoleARN  string    `json:"rolearn"`
	UserARN  string    `json:"userarn"`
	Username string    `json:"username"`
	Groups   []string  `json:"groups"`
	SSO      *struct{} `json:"sso"`
}

var (
	blankValues = []string{"", "``", `""`, "''"}
	errorLine   = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
)

func parseList(name accessplan.List, text string) (list, error) {
	l := list{name: name, text: text}
	if slices.Contains(blankValues, strings.TrimSpace(text)) {
		return l, nil
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		problem := l.syntaxError(err)
		problem.Line = firstBadLine(text, problem.Line, problem.Reason)
		return l, problem
	}
	if len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null" && document.Content[0].Kind == yaml.ScalarNode {
		return l, nil
	}
	root := document.Content[0]
	if root.Kind != yaml.SequenceNode {
		return l, &SyntaxError{name, root.Line, `it is not a list: each row starts with "- "`}
	}
	if err := CheckExpansion(root); err != nil {
		return l, l.syntaxError(err)
	}
	values, err := l.decode(root)
	if err != nil {
		return l, err
	}
	for i, value := range values {
		l.root, l.values, l.rows = root, values, append(l.rows, readRow(name, root.Content[i].Line, value))
	}
	return l, nil
}

func (l list) decode(root *yaml.Node) ([]json.RawMessage, error) {
	var values []json.RawMessage
	if l.name == accessplan.MapAccounts {
		// Account ids are read as they are written: as numbers they would lose leading zeros.
		for _, item := range root.Content {
			var id string
			_ = item.Decode(&id)         // the authenticator skips an item that is no string, and keeps the others
			value, _ := json.Marshal(id) // a string always encodes
			values = append(values, value)
		}
		return values, nil
	}
	asJSON, err := kubeyaml.YAMLToJSON([]byte(l.text))
	if err == nil {
		err = json.Unmarshal(asJSON, &values)
	}
	if err != nil {
		return nil, l.syntaxError(err)
	}
	if len(values) != len(root.Content) {
		return nil, &SyntaxError{l.name, root.Line, "YAML parsers disagree on where its rows end"}
	}
	return values, nil
}

func (l list) syntaxError(err error) *SyntaxError {
	problem := &SyntaxError{List: l.name, Line: 1, Reason: errorLine.ReplaceAllString(err.Error(), "")}
	if m := errorLine.FindStringSubmatch(err.Error()); m != nil && m[1] != "" {
		problem.Line, _ = strconv.Atoi(m[1]) // the pattern matched digits
	}
	return problem
}

// firstBadLine finds the line that brings an error about. The parser names the
// start of the enclosing block, which for a list is the top of the text.
func firstBadLine(text string, from int, reason string) int {
	lines := splitLines(text)
	first := min(from, len(lines))
	return first + sort.Search(len(lines)-first, func(i int) bool {
		err := yaml.Unmarshal([]byte(text[:lines[first+i-1].next]), new(yaml.Node))
		return err != nil && strings.HasSuffix(err.Error(), reason)
	})
}

func readRow(name accessplan.List, line int, value json.RawMessage) accessplan.Row {
	row := accessplan.Row{List: name, Line: line}
	var read fields
	var id string
	var err error
	if name == accessplan.MapAccounts {
		err = json.Unmarshal(value, &id)
	} else {
		err = json.Unmarshal(value, &read)
		id = map[accessplan.List]string{accessplan.MapRoles: read.RoleARN, accessplan.MapUsers: read.UserARN}[name]
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		row.Flaw = fmt.Sprintf("%s holds a value of the wrong type (%s), which is ignored", wrong.Field, wrong.Value)
	}
	row.Username, row.Groups = read.Username, read.Groups
	principal, err := accessplan.ParsePrincipal(id)
	switch {
	case read.SSO != nil && name == accessplan.MapRoles:
		row.NeverMatches = "it has an sso matcher, which EKS is not known to support"
	case id == "":
		row.NeverMatches = "it has no " + arnKey(name)
	case err != nil:
		row.NeverMatches = err.Error()
	case (principal.Kind() == accessplan.Account) != (name == accessplan.MapAccounts):
		row.NeverMatches = fmt.Sprintf("%s belongs in %s", id, accessplan.ListFor(principal))
	case principal.HasRolePath():
		row.Principal = principal
		row.NeverMatches = fmt.Sprintf("a role's ARN never matches with its path: aws-auth needs %s", principal.WithoutRolePath())
	default:
		row.Principal = principal
	}
	return row
}

func arnKey(name accessplan.List) string {
	return map[accessplan.List]string{accessplan.MapRoles: "rolearn", accessplan.MapUsers: "userarn", accessplan.MapAccounts: "account id"}[name]
}
