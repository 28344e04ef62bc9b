// Package e2e tests evenkeel's two programs against the real Pulumi engine and a real Kubernetes control
// plane, on loopback. Only AWS is simulated. Run it with `make e2e`, which installs the tools.
package e2e
