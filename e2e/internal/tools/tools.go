// Package tools finds the programs that the end-to-end tests run, and the environment to run them in.
package tools

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Root is the checkout.
func Root() string { return root }

// A test starts in its package's folder, which is e2e or below it.
var root = func() string {
	dir, _ := os.Getwd()
	for dir != filepath.Dir(dir) && filepath.Base(dir) != "e2e" {
		dir = filepath.Dir(dir)
	}
	return filepath.Dir(dir)
}()

// Dir is where `make e2e-tools` installs.
func Dir() string {
	return cmp.Or(os.Getenv("EVENKEEL_TOOLS"), filepath.Join(os.Getenv("HOME"), ".cache", "evenkeel"))
}

func installed() []string {
	return []string{filepath.Join(Dir(), "bin"), filepath.Join(Dir(), "conda", "bin"), filepath.Join(Dir(), "terraform", "bin")}
}

// Path returns an installed tool, and fails the test if it is missing.
func Path(t testing.TB, name string) string {
	t.Helper()
	for _, dir := range installed() {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not installed under %s: run `make e2e-tools`", name, Dir())
	return ""
}

// AWSProviderDir is the folder that holds Terraform's AWS provider.
func AWSProviderDir(t testing.TB) string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(Dir(), "terraform", "plugins", "*", "hashicorp", "aws", "*", "*"))
	if err != nil || len(found) != 1 {
		t.Fatalf("want one AWS provider, and found %q: run `make e2e-tools`", found)
	}
	return found[0]
}

func builder(name string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		path := filepath.Join(Root(), "bin", name)
		build := exec.Command("go", "build", "-C", Root(), "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/"+name)
		if output, err := build.CombinedOutput(); err != nil {
			return "", fmt.Errorf("building %s: %w\n%s", name, err, output)
		}
		return path, nil
	})
}

var buildCLI, buildProvider = builder("evenkeel"), builder("pulumi-resource-evenkeel")

// Evenkeel returns the CLI, built from the checkout.
func Evenkeel(t testing.TB) string { return built(t, buildCLI) }

// Provider returns the Pulumi provider, built from the checkout.
func Provider(t testing.TB) string { return built(t, buildProvider) }

var buildTerraformProvider = builder("terraform-provider-evenkeel")

// TerraformProvider returns the provider for Terraform and OpenTofu, built from the checkout.
func TerraformProvider(t testing.TB) string { return built(t, buildTerraformProvider) }

func built(t testing.TB, build func() (string, error)) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Env is an environment with nothing of the user's in it but PATH and GOGC: a scratch HOME, dummy credentials, and
// the simulator at endpoint as all of AWS. Append to it to override a variable.
func Env(t testing.TB, endpoint string) []string {
	t.Helper()
	if !strings.HasPrefix(endpoint, "http://127.0.0.1:") {
		t.Fatalf("the AWS endpoint %q is not on loopback", endpoint)
	}
	path := append([]string{filepath.Join(Root(), "bin")}, append(installed(), os.Getenv("PATH"))...)
	return []string{
		"PATH=" + strings.Join(path, string(os.PathListSeparator)),
		"HOME=" + t.TempDir(),
		"TMPDIR=" + t.TempDir(),
		"USER=test",
		"NO_COLOR=1",
		// Empty is the default. CI raises it, because Pulumi and the AWS provider make much garbage as they start.
		"GOGC=" + os.Getenv("GOGC"),
		"AWS_ENDPOINT_URL=" + endpoint,
		"AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID=test",
		"AWS_SECRET_ACCESS_KEY=test",
		"AWS_EC2_METADATA_DISABLED=true",
	}
}
