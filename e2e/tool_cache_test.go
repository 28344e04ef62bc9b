package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/evenkeel/evenkeel/e2e/internal/tools"
)

// buildFilesCheckout is a new checkout that holds the build files and the tools' pins, and a script's additions.
func buildFilesCheckout(t *testing.T, additions string) string {
	t.Helper()
	checkout := t.TempDir()
	sdkRun(t, tools.Root(), nil, "cp", "--recursive", "--parents", "--target-directory", checkout,
		"Makefile", "mk", ".golangci.yml", "internal/version",
		"tools/external", "tools/node", "tools/plugins")
	sdkRun(t, checkout, nil, "sh", "-ec", additions)
	return checkout
}

func TestLintPassesAfterAnotherCheckoutIsDeleted(t *testing.T) {
	t.Parallel()
	const moduleWithAnExcusedFinding = `mkdir sample && cd sample
printf 'module sample\n\ngo 1.22\n' > go.mod
printf 'package sample\n\nimport "io"\n\nfunc Ended(err error) bool {\n\treturn err == io.EOF //nolint:errorlint // never wrapped\n}\n' > sample.go`
	env := append(os.Environ(), "EVENKEEL_TOOLS="+t.TempDir(), "GOLANGCI_LINT_CACHE="+t.TempDir())
	for range 2 {
		checkout := buildFilesCheckout(t, moduleWithAnExcusedFinding)
		output := sdkRun(t, checkout, env, "make", "lint", "--old-file=lint-tools", "--old-file=lint-release",
			"SOURCE_MODULES=sample", "LINT_BIN="+filepath.Join(tools.Dir(), "lint", "bin"))
		if !strings.Contains(string(output), "0 issues.") {
			t.Errorf("golangci-lint did not report:\n%s", output)
		}
		if err := os.RemoveAll(checkout); err != nil {
			t.Fatal(err)
		}
	}
}

// recordingInstaller stands in for the programs that install tools: it makes what it is asked for, and notes the name.
const recordingInstaller = `#!/bin/sh
while [ $# -gt 0 ]; do
	case $1 in
	--prefix) made=$2 && mkdir -p "$made" ;;
	-o) made=$2 && mkdir -p "${made%/*}" && touch "$made" ;;
	esac
	shift
done
[ -z "$made" ] || echo "${made##*/}" >> "$INSTALL_LOG"
`

func TestAToolIsInstalledAgainWhenItsPinChanges(t *testing.T) {
	t.Parallel()
	installers := t.TempDir()
	// sh writes it, because a file that this process wrote may still be open in a forked child, and then cannot run.
	sdkRun(t, installers, nil, "sh", "-ec", `printf %s "$0" > go && chmod +x go && ln go micromamba && ln go install && ln go npm`, recordingInstaller)
	env := append(os.Environ(), "EVENKEEL_TOOLS="+t.TempDir(), "INSTALL_LOG="+filepath.Join(installers, "log"),
		"PATH="+installers+string(os.PathListSeparator)+os.Getenv("PATH"))

	// Each step is a new checkout with one more change than the last.
	changes := `: > "` + filepath.Join(installers, "log") + `"`
	for _, step := range []struct {
		change string
		want   []string
	}{
		{"true", []string{"conda", "kwok", "lint", "node", "pulumi", "pulumi-language-yaml", "pulumi-resource-kubernetes", "pulumi-resource-terraform-provider", "terraform"}},
		{"echo '# a comment' >> mk/lint.mk", nil},
		{"sed -i 's/golangci-lint=/&9/' mk/lint.mk", []string{"lint"}},
		{"sed -i 's/kubernetes-server=/&9/' mk/kube.mk", []string{"conda"}},
		{"sed -i 's/nodejs=/&9/' mk/e2e.mk", []string{"node"}},
		{"sed -i 's/opentofu=/&9/' mk/terraform.mk", []string{"terraform"}},
		{"echo >> tools/external/go.mod", []string{"kwok", "pulumi"}},
		{"echo >> tools/plugins/go.mod", []string{"pulumi-language-yaml", "pulumi-resource-kubernetes", "pulumi-resource-terraform-provider"}},
	} {
		changes += "\n" + step.change
		sdkRun(t, buildFilesCheckout(t, changes), env, "make", "e2e-tools")
		installed := slices.Sorted(strings.FieldsSeq(readText(t, installers, "log")))
		if diff := cmp.Diff(step.want, installed); diff != "" {
			t.Errorf("installed after %q (-want +got):\n%s", step.change, diff)
		}
	}
}

// Go compiles a package again if anything below it has another version, and these take minutes.
func TestTheModulesShareTheProductsLargestPackages(t *testing.T) {
	t.Parallel()
	const kubernetes, aws = "k8s.io/client-go/kubernetes", "github.com/aws/aws-sdk-go-v2/service/ec2"
	sources := func(module string, packages []string) []string {
		list := sdkRun(t, filepath.Join(tools.Root(), module), nil, "go", append([]string{"list", "-deps", "-f", "{{.Dir}}"}, packages...)...)
		return slices.Sorted(strings.Lines(string(list)))
	}
	for module, packages := range map[string][]string{"e2e": {kubernetes, aws}, "tools/external": {kubernetes}} {
		if diff := cmp.Diff(sources(".", packages), sources(module, packages)); diff != "" {
			t.Errorf("give %s/go.mod the product's versions (-product +%[1]s):\n%s", module, diff)
		}
	}
}
