package iampolicy

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/evenkeel/evenkeel/internal/set"
)

func allNames() (names []string) {
	for _, feature := range Features() {
		names = append(names, feature.Name)
	}
	return names
}

func policyFor(t *testing.T, scope Scope, names ...string) Policy {
	t.Helper()
	policy, err := For(names, scope)
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func TestAllFeaturesFitOneManagedPolicyInAnyOrder(t *testing.T) {
	const managedPolicyLimit = 6144
	names := allNames()
	policy := policyFor(t, Scope{}, names...)
	if text, err := json.Marshal(policy); err != nil || len(text) > managedPolicyLimit {
		t.Errorf("the policy has %d characters: %v", len(text), err)
	}
	slices.Reverse(names)
	if again := policyFor(t, Scope{}, append(names, "roll")...); !reflect.DeepEqual(again, policy) {
		t.Errorf("another order gives %v", again)
	}
}

// Merging keeps the first statement's terms, so a reused Sid would silently change another's.
func TestGrantsWithOneSidHaveTheSameTerms(t *testing.T) {
	terms := map[string]grant{}
	for _, feature := range features {
		for _, g := range feature.grants {
			if first, seen := terms[g.sid]; seen && !reflect.DeepEqual(first, g.of()) || len(g.actions) == 0 {
				t.Errorf("%s has %+v, beside %+v", feature.Name, g, first)
			}
			terms[g.sid] = g.of()
		}
	}
}

func TestAScopeNarrowsOnlyItsOwnStatementsAndStaysText(t *testing.T) {
	const role = "arn:aws:iam::111122223333:role/${aws:username}"
	open := policyFor(t, Scope{}, allNames()...)
	narrow := policyFor(t, Scope{GroupTags: map[string][]string{"env": {"${x}", "prod"}}, Roles: []string{role}}, allNames()...)
	for i, got := range narrow.Statement {
		want := open.Statement[i]
		switch got.Sid {
		case "ChangeGroups", "KeepJournal":
			want.Condition["StringEquals"] = map[string][]string{"autoscaling:ResourceTag/env": {"${$}{x}", "prod"}}
		case "ImpliedPassRoleToEC2", "ImpliedPassRoleToEKS":
			want.Resource = []string{"arn:aws:iam::111122223333:role/${$}{aws:username}"}
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf(" got %v\nwant %v", got, want)
		}
	}
}

// callsInSource finds the product's AWS calls by the input types that it builds.
func callsInSource(t *testing.T) map[string]bool {
	t.Helper()
	calls := map[string]bool{}
	err := filepath.WalkDir("../..", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == filepath.Join("..", "..", "sim") || entry.Name() == "testdata":
			return filepath.SkipDir
		case !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		services := map[string]string{}
		for _, spec := range file.Imports {
			if dir, service := path.Split(strings.Trim(spec.Path.Value, `"`)); dir == "github.com/aws/aws-sdk-go-v2/service/" {
				local := service
				if spec.Name != nil {
					local = spec.Name.Name
				}
				services[local] = strings.TrimSuffix(service, "v2")
			}
		}
		for node := range ast.Preorder(file) {
			if selector, ok := node.(*ast.SelectorExpr); ok {
				operation, isInput := strings.CutSuffix(selector.Sel.Name, "Input")
				if from, ok := selector.X.(*ast.Ident); ok && isInput && services[from.Name] != "" {
					calls[services[from.Name]+":"+operation] = true
				}
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return calls
}

// The end-to-end tests hold each feature to its calls. This also reaches the calls that no story of theirs makes.
func TestTheFeaturesGrantExactlyTheCallsInTheSource(t *testing.T) {
	calls := callsInSource(t)
	granted := map[string]bool{"sts:GetCallerIdentity": true, "sts:AssumeRole": true}
	for _, statement := range policyFor(t, Scope{}, allNames()...).Statement {
		for _, action := range statement.Action {
			if granted[action] = true; !calls[action] && !strings.HasPrefix(statement.Sid, "Implied") {
				t.Errorf("%s grants %s, which nothing calls", statement.Sid, action)
			}
		}
	}
	for call := range calls {
		if !granted[call] {
			t.Errorf("no feature grants %s", call)
		}
	}
}

func TestTheManualNamesEveryFeatureImpliedActionAndManifest(t *testing.T) {
	page, err := os.ReadFile("../../../docs/permissions.md")
	if err != nil {
		t.Fatal(err)
	}
	section := func(heading, pattern string) (found []string) {
		_, text, _ := strings.Cut(string(page), "## "+heading+"\n")
		text, _, _ = strings.Cut(text, "\n#")
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found = append(found, match[1])
		}
		return set.Of(found)
	}
	var implied []string
	for _, statement := range policyFor(t, Scope{}, allNames()...).Statement {
		if strings.HasPrefix(statement.Sid, "Implied") {
			implied = append(implied, statement.Action...)
		}
	}
	manifests, err := fs.Glob(os.DirFS("../../../examples/rbac"), "*")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ got, want []string }{
		{section("Features", "(?m)^\\| `([a-z-]+)` \\|"), allNames()},
		{section("What AWS demands on the way", "`([a-z0-9]+:[A-Z]\\w+)`"), implied},
		{section("Kubernetes RBAC", `examples/rbac/([a-z-]+\.yaml)`), manifests},
	} {
		if !slices.Equal(c.got, set.Of(c.want)) {
			t.Errorf("the manual has %q\nwant %q", c.got, set.Of(c.want))
		}
	}
}
