// Package layers_test holds the direction of the imports, and keeps each front's words in that front.
package layers_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const module = "github.com/evenkeel/evenkeel/"

// layers runs from the inside out. A package imports from its own layer and those before it.
var layers = [][]string{
	{"internal/textfile", "internal/diagnose/redact", "internal/diagnose/urn", "internal/version", "internal/benchmem", "internal/report", "internal/launch", "internal/set", "internal/optional", "internal/shell"},
	{
		"internal/roll/rollout", "internal/eks/access/accessplan", "internal/eks/nodegroup/nodeplan", "internal/diagnose",
		"internal/roll/cfnpolicy", "internal/aws/iampolicy",
	},
	{
		"internal/aws", "internal/roll/probe", "internal/roll/signal", "internal/roll/notify", "internal/workload", "internal/eks/cluster/token",
		"internal/eks/access/awsauth", "internal/eks/access/accessfile",
	},
	{"internal/roll", "internal/eks"},
	{"internal/cli", "internal/pulumi", "internal/tofu"},
	{"cmd"},
}

const (
	decisions = 1
	fronts    = 4
	simulator = "internal/sim"
)

// domains are the packages that a front may call. Each is all that some command or resource needs.
var domains = []string{
	"internal/roll", "internal/roll/policyfile", "internal/roll/signal",
	"internal/eks/access", "internal/eks/cluster", "internal/eks/cluster/token", "internal/eks/nodegroup", "internal/eks/nodegroup/overview",
	"internal/diagnose/explain", "internal/diagnose/logs", "internal/aws/iampolicy",
}

// carriers hold the session and the plain values that pass between a front and a domain.
var carriers = []string{"internal/aws/awsapi", "internal/report", "internal/launch", "internal/set", "internal/textfile", "internal/version"}

// source is a file of the product or of the simulator, and no test.
type source struct {
	path, pkg string
	*ast.File
}

func sources(t *testing.T) (found []source) {
	t.Chdir("../..")
	for _, tree := range []string{"cmd", "internal"} {
		err := filepath.WalkDir(tree, func(name string, _ fs.DirEntry, err error) error {
			if name = filepath.ToSlash(name); err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
			found = append(found, source{name, path.Dir(name), file})
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if len(found) == 0 {
		t.Fatal("no file was found")
	}
	return found
}

func within(path, tree string) bool { return path == tree || strings.HasPrefix(path, tree+"/") }

func treeOf(path string, trees []string) int {
	return slices.IndexFunc(trees, func(tree string) bool { return within(path, tree) })
}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(trees []string) bool { return treeOf(path, trees) >= 0 })
}

// hostsSimulator reports whether a file belongs to the commands sim and demo, which set a simulator up.
func hostsSimulator(file string) bool {
	name := path.Base(file)
	return path.Dir(file) == "internal/cli" && (strings.HasPrefix(name, "demo") || strings.HasPrefix(name, "sim"))
}

// breach says which rule a file's import breaks.
func breach(file, to string) string {
	from := path.Dir(file)
	own, ours := strings.CutPrefix(to, module)
	standard := !strings.Contains(strings.Split(to, "/")[0], ".")
	front := layerOf(from) == fronts && !hostsSimulator(file)
	switch {
	case standard:
		return ""
	case ours && (own == "internal/report" || own == "internal/launch" || own == "internal/set" || own == "internal/workload" && !front):
		return ""
	case from == "internal/roll/rollout" || from == "internal/eks/access/accessplan":
		return "the core uses the standard library alone"
	case strings.HasPrefix(to, "github.com/pulumi/") && !within(from, "internal/pulumi"):
		return "only the provider may load Pulumi's SDK, which takes over slog and the global flags"
	case strings.HasPrefix(to, "github.com/hashicorp/terraform-") && !within(from, "internal/tofu"):
		return "only the Terraform front may load Terraform's libraries"
	case (front || layerOf(from) == decisions) && (strings.HasPrefix(to, "github.com/aws/aws-sdk-go-v2/service/") && !strings.HasSuffix(to, "/types") || to == "k8s.io/client-go/kubernetes"):
		return "fronts and decisions make no calls"
	case layerOf(from) == decisions && (strings.HasPrefix(to, "github.com/aws/") && !strings.HasSuffix(to, "/types") && !strings.HasSuffix(to, "/aws") || strings.HasPrefix(to, "k8s.io/client-go")):
		return "decisions make no calls"
	case !ours:
		return ""
	case within(from, simulator) != within(own, simulator) && !hostsSimulator(file):
		return "the simulator and the product know nothing of each other"
	case layerOf(own) > layerOf(from):
		return "imports run inwards"
	case layerOf(from) == fronts && layerOf(own) == fronts && treeOf(from, layers[fronts]) != treeOf(own, layers[fronts]):
		return "the fronts are independent"
	case front && layerOf(own) != fronts && !slices.Contains(domains, own) && !slices.Contains(carriers, own):
		return "a front imports only domains"
	}
	return ""
}

func TestImportsRunOneWay(t *testing.T) {
	for _, file := range sources(t) {
		if layerOf(file.pkg) < 0 && !within(file.pkg, simulator) {
			t.Errorf("%s is in no layer", file.path)
		}
		for _, spec := range file.Imports {
			to, _ := strconv.Unquote(spec.Path.Value) // the parser has checked it
			if rule := breach(file.path, to); rule != "" {
				t.Errorf("%s imports %s: %s", file.path, to, rule)
			}
		}
	}
}

func TestTheRulesCatchWhatTheyAreFor(t *testing.T) {
	for _, c := range [][2]string{
		{"internal/cli/roll.go", module + "internal/roll/rollout"},
		{"internal/cli/roll.go", module + "internal/sim"},
		{"internal/cli/roll.go", "github.com/aws/aws-sdk-go-v2/service/ec2"},
		{"internal/pulumi/rollout.go", module + "internal/aws/asg"},
		{"internal/tofu/rollout.go", module + "internal/workload"},
		{"internal/tofu/rollout.go", module + "internal/pulumi/typed"},
		{"internal/roll/declared.go", "github.com/hashicorp/terraform-plugin-go/tftypes"},
		{"internal/aws/asg/group.go", module + "internal/roll"},
		{"internal/roll/rollout/run.go", module + "internal/aws/awsapi"},
		{"internal/sim/world.go", module + "internal/roll/rollout"},
	} {
		if breach(c[0], c[1]) == "" {
			t.Errorf("%s may import %s", c[0], c[1])
		}
	}
}
