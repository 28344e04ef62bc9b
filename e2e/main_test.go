package e2e

import (
	"testing"

	"github.com/evenkeel/evenkeel/e2e/internal/controlplane"
)

func TestMain(m *testing.M) {
	defer controlplane.StopShared()
	m.Run()
}
