package e2e

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/evenkeel/evenkeel/internal/sim"
)

// The workflow's own scripts run here, in the shell and with the variables that GitHub would give them.
func TestRecipeForCI(t *testing.T) {
	t.Parallel()
	var workflow struct {
		Defaults struct{ Run struct{ Shell string } }
		Env      map[string]string
		Jobs     map[string]struct{ Steps []struct{ ID, Run string } }
	}
	if err := yaml.Unmarshal([]byte(example(t, "ci", "github-workflow.yaml")), &workflow); err != nil || workflow.Defaults.Run.Shell != "bash" {
		t.Fatalf("the workflow's shell is %q: %v", workflow.Defaults.Run.Shell, err)
	}
	scripts := map[string]string{}
	for _, step := range workflow.Jobs["check"].Steps {
		scripts[step.ID] = step.Run
	}
	w := newRolloutWorld(t, func(spec *sim.GroupSpec) { spec.Tags["env"] = "prod" })
	step := func(id string, exitCode int, says string) {
		t.Helper()
		summary := t.TempDir() + "/summary.md"
		shell := exec.CommandContext(t.Context(), "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", "touch $GITHUB_STEP_SUMMARY\n"+scripts[id])
		shell.Dir, shell.Env = w.Dir, append(slices.Clone(w.Env), "CI=true", "GITHUB_STEP_SUMMARY="+summary)
		for name, value := range workflow.Env {
			shell.Env = append(shell.Env, name+"="+strings.ReplaceAll(value, "${{ vars.PULUMI_STACK }}", "test"))
		}
		log, err := shell.CombinedOutput()
		shown := string(log) + string(simeksMust(os.ReadFile(summary)))
		if shell.ProcessState.ExitCode() != exitCode || !strings.Contains(shown, says) {
			t.Errorf("step %s: %v, want exit code %d and %q:\n%s", id, err, exitCode, says, shown)
		}
	}
	// This also builds the CLI that the scripts find on their PATH.
	w.cli("--version")

	step("drift", 0, "up to date")
	w.newVersion()
	step("drift", 3, "outdated")
	w.declare()
	step("preview", 0, "")
	w.Up().OK()
	step("drift", 0, "up to date")

	w.Program("")
	step("preview", 3, "`web`")
	w.declare("surge: plenty")
	step("preview", 1, "")
	w.aws.Update("web", func(spec *sim.GroupSpec) { spec.Tags = nil })
	step("drift", 1, "has those tags")
}
