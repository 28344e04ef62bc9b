package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/evenkeel/evenkeel/e2e/internal/pulumitest"
	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
)

func TestRolloutKeepsSecretInputsOutOfStateLogsAndErrors(t *testing.T) {
	t.Parallel()
	const group, trigger, token = "codename-heron", "swordfish", "hunter2-token"
	w := newRolloutWorld(t)
	w.aws.Current(group, 2)
	w.Run("config", "set", "--secret", "group", group).OK()
	w.Run("config", "set", "--secret", "token", token).OK()
	w.Run("config", "set", "--secret", "trigger", trigger+"-1").OK()
	const program = `
config:
  group: {type: string, secret: true}
  token: {type: string, secret: true}
  trigger: {type: string, secret: true}
resources:
  web:
    type: evenkeel:Rollout
    properties:
      groupName: ${group}
      poll: 100ms
      triggers: {key: "${trigger}"}
      healthCommand: "true ${token}"
`
	verbose := []string{"-v=9", "--logflow", "--logtostderr", "--diff"}
	results := []*pulumitest.Result{w.Program(program).Up(verbose...).OK()}

	w.Run("config", "set", "--secret", "trigger", trigger+"-2").OK()
	w.aws.SetImage(simtest.NewImage, sim.ImageFault{CannotLaunch: true})
	w.aws.AddVersion(group, sim.Image(simtest.NewImage))
	results = append(results,
		w.Preview(verbose...).OK(),
		w.Up(verbose...).Fails("rolled back to [secret] version 1").Says(`"msg":"aws call"`),
		w.Refresh(verbose...).OK(),
		w.Run("stack", "export").OK(),
	)

	texts := map[string]string{}
	for i, result := range results {
		texts[fmt.Sprint("the output of command ", i)] = result.Output
	}
	err := filepath.WalkDir(w.Backend, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		stored, err := os.ReadFile(path)
		texts[path] = string(bytes.ToValidUTF8(stored, nil))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for place, text := range texts {
		for line := range strings.Lines(text) {
			for _, secret := range []string{group, trigger, token} {
				if strings.Contains(line, secret) {
					t.Fatalf("%s holds %q: %s", place, secret, line)
				}
			}
		}
	}
}
