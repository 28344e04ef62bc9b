//go:build !linux

package controlplane

import "os/exec"

// dieWithParent needs Linux. Elsewhere only the tests' own clean-up stops a server.
func dieWithParent(*exec.Cmd) {}
