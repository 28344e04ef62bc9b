// Package iamtest puts the simulator under a policy that `evenkeel iam-policy` prints.
// It reads the printed JSON by IAM's rules, and shares no code with the product.
package iamtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/evenkeel/evenkeel/e2e/internal/tools"
	"github.com/evenkeel/evenkeel/internal/sim"
)

type statement struct {
	Sid              string
	Effect           string
	Action, Resource []string
	Condition        map[string]map[string][]string
}

type grant struct{ sid, action string }

// IAM refuses each call that its policy does not allow. Its fields are under the world's lock.
type IAM struct {
	t       testing.TB
	world   *sim.World
	policy  []statement
	used    map[grant]bool
	refused []string
}

// Enforce applies the policy for these arguments of `iam-policy` to every caller. A refusal fails
// the test when it ends, even one that the product shrugs off, unless Refused has collected it.
func Enforce(t testing.TB, world *sim.World, args ...string) *IAM {
	t.Helper()
	iam := &IAM{t: t, world: world, used: map[grant]bool{}}
	iam.Allow(args...)
	world.Do(func(c *sim.Cloud) { c.BeforeCall(iam.judge) })
	t.Cleanup(func() {
		if refused := iam.Refused(); len(refused) > 0 {
			t.Errorf("`evenkeel iam-policy` does not allow these calls: %q", refused)
		}
	})
	return iam
}

// Allow replaces the policy.
func (iam *IAM) Allow(args ...string) {
	iam.t.Helper()
	policy := printed(iam.t, args)
	iam.world.Do(func(*sim.Cloud) { iam.policy = policy })
}

// Refused returns the actions that were refused since it was last called.
func (iam *IAM) Refused() (actions []string) {
	iam.world.Do(func(*sim.Cloud) {
		actions, iam.refused = slices.Compact(slices.Sorted(slices.Values(iam.refused))), nil
	})
	return actions
}

// Unused returns what a feature grants and no call has needed, apart from its Implied statements.
func (iam *IAM) Unused(feature string) (unused []string) {
	iam.t.Helper()
	policy := printed(iam.t, []string{feature})
	iam.world.Do(func(*sim.Cloud) {
		for _, s := range policy {
			for _, action := range s.Action {
				if !iam.used[grant{s.Sid, action}] && !strings.HasPrefix(s.Sid, "Implied") {
					unused = append(unused, s.Sid+" "+action)
				}
			}
		}
	})
	return unused
}

func printed(t testing.TB, args []string) []statement {
	t.Helper()
	command := exec.Command(tools.Evenkeel(t), append([]string{"iam-policy"}, args...)...)
	command.Env = []string{}
	output, err := command.Output()
	var policy struct{ Statement []statement }
	if err == nil {
		err = json.Unmarshal(output, &policy)
	}
	if err != nil {
		t.Fatalf("evenkeel iam-policy %q: %v", args, err)
	}
	return policy.Statement
}

func (iam *IAM) judge(c *sim.Cloud, call sim.Call) error {
	// GetCallerIdentity needs no permission, and a role's trust policy is enough for AssumeRole.
	// The stand-in API server logs its requests too, and those are RBAC's to judge.
	if strings.HasPrefix(call.Action, "sts:") || strings.HasPrefix(call.Action, "kubernetes:") {
		return nil
	}
	allowed, request := false, requestOf(c, call)
	for _, s := range iam.policy {
		if s.Effect == "Allow" && slices.Contains(s.Action, call.Action) && iam.applies(s, request) {
			allowed, iam.used[grant{s.Sid, call.Action}] = true, true
		}
	}
	if allowed {
		return nil
	}
	iam.refused = append(iam.refused, call.Action)
	return &sim.Error{Status: http.StatusForbidden, Code: "AccessDenied", Message: fmt.Sprintf("no statement allows %s with %v", call.Action, request)}
}

// applies needs every one of the request's resources to meet the statement.
func (iam *IAM) applies(s statement, request []resource) bool {
	for _, r := range request {
		if !like(s.Resource, r.arn) {
			return false
		}
		for operator, keys := range s.Condition {
			for key, wanted := range keys {
				if !iam.holds(operator, wanted, r.context[key]) {
					return false
				}
			}
		}
	}
	return true
}

func (iam *IAM) holds(operator string, wanted, given []string) bool {
	switch operator {
	case "StringEquals":
		return len(given) == 1 && slices.Contains(wanted, given[0])
	case "ForAllValues:StringLike":
		return !slices.ContainsFunc(given, func(value string) bool { return !like(wanted, value) })
	case "Null":
		return slices.Contains(wanted, fmt.Sprint(len(given) == 0))
	}
	iam.t.Errorf("the condition operator %s is not modelled", operator)
	return false
}

func like(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return pattern == "*" || regexp.MustCompile("^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$").MatchString(text)
	})
}
