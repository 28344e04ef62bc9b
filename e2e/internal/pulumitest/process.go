package pulumitest

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/evenkeel/evenkeel/e2e/internal/tools"
)

// Process is a running pulumi command. It is killed when the test ends.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
	eventLog       string
	done           chan struct{}
}

func (s *Stack) start(eventLog string, args []string) *Process {
	s.t.Helper()
	p := &Process{t: s.t, eventLog: eventLog, done: make(chan struct{})}
	p.cmd = exec.CommandContext(s.t.Context(), tools.Path(s.t, "pulumi"), append([]string{"--non-interactive", "--color=never"}, args...)...)
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = s.Dir, s.Env, &p.stdout, &p.stderr
	// The plugins of a killed engine hold its pipes open.
	p.cmd.WaitDelay = time.Second
	if err := p.cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	go func() {
		defer close(p.done)
		// The exit code says how it went.
		_ = p.cmd.Wait()
	}()
	s.t.Cleanup(func() { <-p.done })
	return p
}

// Until waits for condition to hold, and fails the test if the command ends first.
func (p *Process) Until(condition func() bool) *Process {
	p.t.Helper()
	for !condition() {
		select {
		case <-p.done:
			p.t.Fatalf("pulumi ended before the awaited moment:\n%s", p.Wait().Output)
		case <-time.After(10 * time.Millisecond):
		}
	}
	return p
}

// Interrupt is one Ctrl-C.
func (p *Process) Interrupt() *Result { return p.signal(syscall.SIGINT) }

// Kill ends the engine with no warning. The stack stays locked until `pulumi cancel --yes`.
func (p *Process) Kill() *Result {
	p.t.Helper()
	// Its plugins are left to notice by themselves, as they would be, but must not outlive the test.
	children, err := exec.Command("pgrep", "-P", strconv.Itoa(p.cmd.Process.Pid)).Output()
	if err != nil {
		p.t.Fatalf("listing the engine's plugins: %v", err)
	}
	for child := range strings.FieldsSeq(string(children)) {
		pid, err := strconv.Atoi(child)
		if err != nil {
			p.t.Fatal(err)
		}
		if plugin, err := os.FindProcess(pid); err == nil {
			p.t.Cleanup(func() { _ = plugin.Kill() })
		}
	}
	return p.signal(syscall.SIGKILL)
}

func (p *Process) signal(signal os.Signal) *Result {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatal(err)
	}
	return p.Wait()
}

// Wait returns when the command has ended.
func (p *Process) Wait() *Result {
	p.t.Helper()
	<-p.done
	r := &Result{
		t: p.t, command: strings.Join(p.cmd.Args[3:], " "), EventLog: p.eventLog,
		ExitCode: p.cmd.ProcessState.ExitCode(), Stdout: p.stdout.String(), Output: p.stdout.String() + p.stderr.String(),
	}
	log, err := os.ReadFile(p.eventLog)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		p.t.Fatal(err)
	}
	for line := range bytes.Lines(log) {
		// A killed engine may leave half a line.
		if event := (apitype.EngineEvent{}); json.Unmarshal(line, &event) == nil {
			r.Events = append(r.Events, event)
		}
	}
	return r
}

// Result is how a command ended. Its checks stop the test, and chain.
type Result struct {
	ExitCode int
	Stdout   string
	// Output is both streams.
	Output string
	// EventLog is the file that Events came from. Only an operation on the stack has one.
	EventLog string
	Events   []apitype.EngineEvent

	t       testing.TB
	command string
}

func (r *Result) require(holds bool, format string, args ...any) *Result {
	r.t.Helper()
	if !holds {
		r.t.Fatalf("pulumi %s: "+format+"\n%s", append(append([]any{r.command}, args...), r.Output)...)
	}
	return r
}

// OK requires success.
func (r *Result) OK() *Result {
	r.t.Helper()
	return r.require(r.ExitCode == 0, "exit code %d", r.ExitCode)
}

// Fails requires failure, with each of these texts in the output.
func (r *Result) Fails(texts ...string) *Result {
	r.t.Helper()
	return r.require(r.ExitCode != 0, "it succeeded").Says(texts...)
}

// Says requires each of these texts in the output.
func (r *Result) Says(texts ...string) *Result {
	r.t.Helper()
	for _, text := range texts {
		r.require(strings.Contains(r.Output, text), "the output lacks %q", text)
	}
	return r
}

// Changes requires success and exactly these steps other than "same", as pairs of a resource's name and
// "create", "update", "replace", "delete" or "import". The stack itself and default providers do not count.
func (r *Result) Changes(pairs ...string) *Result {
	r.t.Helper()
	want := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		want[pairs[i]] = pairs[i+1]
	}
	got := map[string]string{}
	for name, step := range r.OK().Steps() {
		if step.Op != apitype.OpSame && step.Op != apitype.OpRead && step.Op != apitype.OpRefresh {
			got[name] = string(step.Op)
		}
	}
	return r.require(maps.Equal(got, want), "the changes are %v, want %v", got, want)
}

// Steps returns each resource's step by its name. A replacement is its one "replace" step.
func (r *Result) Steps() map[string]apitype.StepEventMetadata {
	steps := map[string]apitype.StepEventMetadata{}
	for _, event := range r.Events {
		if event.ResourcePreEvent == nil {
			continue
		}
		step := event.ResourcePreEvent.Metadata
		name := resource.URN(step.URN).Name()
		defaultProvider := strings.HasPrefix(step.Type, "pulumi:providers:") && strings.HasPrefix(name, "default")
		if step.Type != "pulumi:pulumi:Stack" && !defaultProvider && steps[name].Op != apitype.OpReplace {
			steps[name] = step
		}
	}
	return steps
}

// Statuses returns what was shown in the Info column, in order.
func (r *Result) Statuses() []string {
	var statuses []string
	for _, event := range r.Events {
		if diagnostic := event.DiagnosticEvent; diagnostic != nil && diagnostic.Ephemeral {
			statuses = append(statuses, strings.TrimSpace(diagnostic.Message))
		}
	}
	return statuses
}
