// Package iampolicy knows which IAM permissions each of evenkeel's features needs.
package iampolicy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/set"
)

// Policy is an identity-based policy, in IAM's own JSON form.
type Policy struct {
	Version   string
	Statement []Statement
}

// Statement allows actions. Its Sid starts with "Implied" if evenkeel does not call them, and AWS demands them on the way.
type Statement struct {
	Sid       string
	Effect    string
	Action    []string
	Resource  []string
	Condition Condition `json:",omitempty"`
}

// Condition holds the values of each key under each operator.
type Condition map[string]map[string][]string

// Scope narrows a policy. The zero value narrows nothing.
type Scope struct {
	// GroupTags limits a roll's writes to the Auto Scaling groups that have one of the values of every key.
	GroupTags map[string][]string
	// Roles are the ARNs of the only roles that may be passed to EC2 or EKS. They may hold a *.
	Roles []string
}

// grant is a statement before it is narrowed. Grants with one sid differ only in their actions, and are merged.
type grant struct {
	sid     string
	actions []string
	// resource is empty for all.
	resource  string
	condition Condition
	// onGroups says that Scope.GroupTags applies.
	onGroups bool
}

func (g grant) of(actions ...string) grant {
	g.actions = actions
	return g
}

const passRole = "iam:PassRole"

var roleARN = regexp.MustCompile(`^arn:[a-z*-]+:iam::(\d{12}|\*):role/[!-~]+$`)

// For returns the least policy that serves all these features. It is the same in whatever order they come.
func For(names []string, scope Scope) (Policy, error) {
	for _, name := range names {
		if !slices.ContainsFunc(features, func(f Feature) bool { return f.Name == name }) {
			return Policy{}, &UnknownFeatureError{name}
		}
	}
	for _, role := range scope.Roles {
		if !roleARN.MatchString(role) {
			return Policy{}, fmt.Errorf("%q is not a role's ARN, such as arn:aws:iam::111122223333:role/web", role)
		}
	}
	policy, changesGroups := Policy{Version: "2012-10-17"}, false
	for _, feature := range features {
		if !slices.Contains(names, feature.Name) {
			continue
		}
		for _, g := range feature.grants {
			policy.add(g.statement(scope))
			changesGroups = changesGroups || g.onGroups
		}
	}
	// A limit that limits nothing would give false comfort.
	switch {
	case len(scope.GroupTags) > 0 && !changesGroups:
		return Policy{}, errors.New("tags limit only the features roll and refresh, and neither is named")
	case len(scope.Roles) > 0 && !policy.PassesRoles():
		return Policy{}, errors.New("roles are named, but none of these features passes a role")
	}
	return policy, nil
}

// UnknownFeatureError is a name that no feature has.
type UnknownFeatureError struct{ Name string }

func (e *UnknownFeatureError) Error() string { return fmt.Sprintf("there is no feature %q", e.Name) }

// PassesRoles reports whether the policy allows iam:PassRole.
func (p *Policy) PassesRoles() bool {
	return slices.ContainsFunc(p.Statement, func(s Statement) bool { return slices.Contains(s.Action, passRole) })
}

func (p *Policy) add(statement Statement) {
	i := slices.IndexFunc(p.Statement, func(s Statement) bool { return s.Sid == statement.Sid })
	if i < 0 {
		p.Statement = append(p.Statement, statement)
		return
	}
	p.Statement[i].Action = set.Of(p.Statement[i].Action, statement.Action)
}

func (g grant) statement(scope Scope) Statement {
	statement := Statement{Sid: g.sid, Effect: "Allow", Action: set.Of(g.actions), Resource: []string{"*"}, Condition: Condition{}}
	switch {
	case g.resource != "":
		statement.Resource = []string{g.resource}
	case slices.Contains(g.actions, passRole) && len(scope.Roles) > 0:
		statement.Resource = literal(scope.Roles)
	}
	for operator, keys := range g.condition {
		for key, values := range keys {
			statement.Condition.require(operator, key, values)
		}
	}
	if g.onGroups {
		for key, values := range scope.GroupTags {
			statement.Condition.require("StringEquals", "autoscaling:ResourceTag/"+key, literal(values))
		}
	}
	return statement
}

func (c Condition) require(operator, key string, values []string) {
	if c[operator] == nil {
		c[operator] = map[string][]string{}
	}
	c[operator][key] = slices.Clone(values)
}

// literal keeps IAM from reading a policy variable in the user's text.
func literal(texts []string) []string {
	escaped := set.Of(texts)
	for i, text := range escaped {
		escaped[i] = strings.ReplaceAll(text, "${", "${$}{")
	}
	return escaped
}
