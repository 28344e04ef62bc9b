package controlplane

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/evenkeel/evenkeel/e2e/internal/tools"
)

// process is one server of the control plane. It can be killed and started again.
type process struct {
	program string
	args    []string
	dir     string
	running *exec.Cmd
	exited  chan struct{}
}

func findPrograms(t testing.TB) map[string]string {
	t.Helper()
	programs := map[string]string{}
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kwok"} {
		programs[name] = tools.Path(t, name)
	}
	return programs
}

func (c *ControlPlane) run(name string, args ...string) (*process, error) {
	p := &process{program: c.programs[name], args: args, dir: c.dir}
	if err := p.start(); err != nil {
		return nil, err
	}
	c.processes = append(c.processes, p)
	return p, nil
}

func (p *process) logPath() string { return filepath.Join(p.dir, filepath.Base(p.program)+".log") }

func (p *process) start() error {
	log, err := os.Create(p.logPath())
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	command := exec.Command(p.program, p.args...)
	command.Dir, command.Env = p.dir, []string{"HOME=" + p.dir}
	command.Stdout, command.Stderr = log, log
	dieWithParent(command)
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	p.running, p.exited = command, exited
	go func() {
		_ = command.Wait()
		close(exited)
	}()
	return nil
}

func (p *process) kill() {
	_ = p.running.Process.Kill()
	<-p.exited
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) logTail() string {
	log, err := os.ReadFile(p.logPath())
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-4000):])
}

// Kubectl runs kubectl as the administrator, with this standard input, and returns what it printed.
func (c *ControlPlane) Kubectl(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	command := exec.Command(tools.Path(t, "kubectl"), args...)
	command.Env = []string{"HOME=" + c.dir, "KUBECONFIG=" + c.Kubeconfig}
	command.Stdin, command.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(stdout)
}
