package controlplane

import (
	"os/exec"
	"syscall"
)

// dieWithParent leaves no server behind when the tests panic, time out or are killed.
func dieWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
