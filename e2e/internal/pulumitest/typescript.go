package pulumitest

import (
	"bufio"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/evenkeel/evenkeel/e2e/internal/tools"
)

//go:embed host.js
var host string

func nodeFile(path string) string { return filepath.Join(tools.Dir(), "node", path) }

// Node and TSC are Node.js, and the TypeScript compiler for it to run.
var Node, TSC = nodeFile("bin/node"), nodeFile("node_modules/typescript/bin/tsc")

// The underscore keeps the Go SDK that is generated beside it out of the root module's packages.
var sdkDir = filepath.Join(tools.Root(), "bin", "_typescript-sdk")

// addPackage takes the steps of `pulumi package add`, which needs a language host that is not among the tools:
// it asks the provider for its schema, generates a local SDK, and has npm run the script that compiles that.
var addPackage = sync.OnceValue(func() error {
	command := exec.Command("bash", "-ec", `set -o pipefail
rm -rf "$SDK" && mkdir -p "$SDK" && ln -s "$MODULES" "$SDK/node_modules"
"$PULUMI" package get-schema "$PWD/bin/pulumi-resource-evenkeel" | make local-sdk
npm --prefix "$SDK/nodejs" --offline run postinstall`)
	command.Dir = tools.Root()
	command.Env = append(Env(os.Environ(), sdkDir+"/home", sdkDir),
		"SDK="+sdkDir, "MODULES="+nodeFile("node_modules"), "PULUMI="+filepath.Join(tools.Dir(), "bin", "pulumi"),
		"PATH="+nodeFile("bin")+string(os.PathListSeparator)+os.Getenv("PATH"), "npm_config_update_notifier=false")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("making the TypeScript SDK: %w\n%s", err, output)
	}
	return nil
})

// InstallPackages gives the programs in dir and below it Pulumi's packages, and ours as `pulumi package add` makes it.
func InstallPackages(t testing.TB, dir string) {
	t.Helper()
	tools.Provider(t)
	modules := filepath.Join(dir, "node_modules")
	err := errors.Join(addPackage(), os.MkdirAll(filepath.Join(modules, "@evenkeel"), 0o700),
		os.Symlink(filepath.Join(sdkDir, "nodejs"), filepath.Join(modules, "@evenkeel", "pulumi")))
	for _, name := range []string{"@grpc", "@pulumi", "@types", "typescript"} {
		err = errors.Join(err, os.Symlink(nodeFile("node_modules/"+name), filepath.Join(modules, name)))
	}
	if err != nil {
		t.Fatal(err)
	}
}

// TypeScript replaces the program with this one, which runs as an inline program of the Automation API does.
func (s *Stack) TypeScript(program string) *Stack {
	s.t.Helper()
	if err := os.WriteFile(filepath.Join(s.Dir, "index.ts"), []byte(program), 0o600); err != nil {
		s.t.Fatal(err)
	}
	if s.hostFlags == nil {
		InstallPackages(s.t, s.Dir)
		s.hostFlags = []string{"--client", s.serve(exec.Command(Node, "--eval", host))}
	}
	return s
}

// serve starts a server that prints its port, and returns its address. It is killed with its children when the test ends.
func (s *Stack) serve(command *exec.Cmd, env ...string) string {
	s.t.Helper()
	command.Dir, command.Env, command.Stderr = s.Dir, slices.Concat(s.Env, env), s.t.Output()
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdout, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		_ = command.Wait()
	})
	port, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		s.t.Fatalf("%s printed no port: %v", command.Path, err)
	}
	return "127.0.0.1:" + strings.TrimSpace(port)
}
