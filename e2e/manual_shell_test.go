package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/evenkeel/evenkeel/e2e/internal/pulumitest"
	"github.com/evenkeel/evenkeel/e2e/internal/tools"
	"github.com/evenkeel/evenkeel/tools/manual"
)

// reader is somebody at a shell who types in what the manual says.
type reader struct {
	t   *testing.T
	dir string
	env []string
}

// newReader starts in an empty folder, with an offline Pulumi and an AWS endpoint that nothing serves.
func newReader(t *testing.T) *reader {
	return &reader{t: t, dir: t.TempDir(), env: pulumitest.Env(tools.Env(t, "http://127.0.0.1:0"), t.TempDir(), t.TempDir())}
}

// useGo lends the reader this machine's Go caches, and no network.
func (r *reader) useGo() {
	names := []string{"GOCACHE", "GOMODCACHE", "GOFLAGS", "CGO_ENABLED"}
	values := strings.Split(string(sdkRun(r.t, "", nil, "go", append([]string{"env"}, names...)...)), "\n")
	for i, name := range names {
		r.env = append(r.env, name+"="+values[i])
	}
	r.env = append(r.env, "GOPROXY=off", "GOTOOLCHAIN=local")
}

// try runs steps in one shell, and ends whatever they leave running.
func (r *reader) try(steps []manual.Step) (transcript string, err error) {
	r.t.Helper()
	// A file, because a pipe would be held open by a server in the background.
	output, err := os.Create(filepath.Join(r.t.TempDir(), "transcript"))
	if err != nil {
		r.t.Fatal(err)
	}
	defer func() { _ = output.Close() }()
	ctx, cancel := context.WithTimeout(r.t.Context(), 15*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", manual.Script(steps))
	shell.Dir, shell.Env, shell.Stdout, shell.Stderr = r.dir, r.env, output, output
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := shell.Start(); err != nil {
		r.t.Fatal(err)
	}
	ended := shell.Wait()
	_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL)
	text, err := os.ReadFile(output.Name())
	if err != nil {
		r.t.Fatal(err)
	}
	return string(text), ended
}

// follow is try, where a wrong exit code fails the test.
func (r *reader) follow(steps []manual.Step) string {
	r.t.Helper()
	transcript, err := r.try(steps)
	if r.t.Log(transcript); err != nil {
		r.t.Fatal(err)
	}
	return transcript
}

// prepare runs commands that a page takes for granted.
func (r *reader) prepare(script string) {
	r.t.Helper()
	r.follow(stepsOf(r.t, manual.Block{Language: "sh", Text: script}))
}

// stepsOf returns the commands of those blocks that are meant to be run.
func stepsOf(t *testing.T, blocks ...manual.Block) (all []manual.Step) {
	t.Helper()
	for _, block := range blocks {
		if block.Language != "sh" {
			continue
		}
		steps, err := block.Steps()
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, steps...)
	}
	return all
}

func manualPages(t *testing.T) map[string]manual.Page {
	t.Helper()
	pages, err := manual.Read(os.DirFS(tools.Root()))
	if err != nil {
		t.Fatal(err)
	}
	byPath := map[string]manual.Page{}
	for _, page := range pages {
		byPath[page.Path] = page
	}
	return byPath
}

func TestAReaderStopsAtAWrongExitCode(t *testing.T) {
	t.Parallel()
	for script, passes := range map[string]bool{
		"a=1\n(exit 3) # exits 3\ntest $a = 1":             true,
		"(echo up; sleep 600) # serves until Ctrl-C\ntrue": true,
		"false # serves until Ctrl-C\ntrue":                false,
		"false\ntrue":                                      false,
		"false | true":                                     false,
		"true # exits 3":                                   false,
		"(exit 1) # exits 3":                               false,
		"echo $unset_variable":                             false,
	} {
		if transcript, err := newReader(t).try(stepsOf(t, manual.Block{Language: "sh", Text: script})); (err == nil) != passes {
			t.Errorf("%q ends with %v:\n%s", script, err, transcript)
		}
	}
}
