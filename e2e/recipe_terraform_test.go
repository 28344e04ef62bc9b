package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel/evenkeel/e2e/internal/tools"
	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
)

func TestRecipeForTerraform(t *testing.T) {
	t.Parallel()
	aws := simtest.New(t, sim.Options{BootMin: 50 * time.Millisecond, BootMax: 100 * time.Millisecond})
	listener, _ := aws.Loopback(t)
	r, dir := &accessRig{TB: t}, t.TempDir()
	plugins, err := filepath.Glob(filepath.Join(tools.Dir(), "terraform", "plugins", "*", "hashicorp", "aws", "*", "*"))
	if err != nil || len(plugins) != 1 {
		t.Fatalf("want one AWS provider, and found %q: run `make e2e-tools`", plugins)
	}
	// An override needs no `tofu init`, and so no registry.
	settings := r.file(fmt.Sprintf("provider_installation {\n dev_overrides {\n \"hashicorp/aws\" = %q\n }\n}\n", plugins[0]))
	// A test's own TMPDIR is too long a path for the plugin's socket.
	r.env = append(tools.Env(t, listener.URL), "TMPDIR="+os.TempDir(), "TF_CLI_CONFIG_FILE="+settings, "TF_VAR_region="+sim.Region, `TF_VAR_subnet_ids=["subnet-a"]`)
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(tools.Root(), "examples", "terraform"))); err != nil {
		t.Fatal(err)
	}
	tools.Evenkeel(t)
	tofu := func(exitCode int, args ...string) string {
		t.Helper()
		output, got := r.run(tools.Path(t, "tofu"), append(append([]string{"-chdir=" + dir}, args...), "-no-color")...)
		if got != exitCode {
			t.Fatalf("tofu %s exited %d, not %d:\n%s", strings.Join(args, " "), got, exitCode, output)
		}
		return output
	}
	apply := func(exitCode int, image, flag string) string {
		t.Helper()
		return tofu(exitCode, "apply", "-auto-approve", "-var=image_id="+image, fmt.Sprintf(`-var=roll_flags=["--poll=100ms", %q]`, flag))
	}
	wantRunning := func(image string) {
		t.Helper()
		if got, group := aws.Images("app"), aws.Group("app"); len(got) != 1 || got[image] != 2 || group.LowestServing < 2 || len(group.Suspended) > 0 {
			t.Fatalf("the group runs %v, served with %d at the lowest, and has %v suspended", got, group.LowestServing, group.Suspended)
		}
	}

	tofu(0, "fmt", "-check")
	apply(0, simtest.OldImage, "--surge=1")
	simeksAwait(t, "the first instances", 2, func() int { return aws.Group("app").Serving })
	aws.Must(func(c *sim.Cloud) error { return c.ResetExtremes("app") })

	aws.SetImage(simtest.NewImage, sim.ImageFault{NeverInService: true})
	r.wantText(apply(1, simtest.NewImage, "--ready-timeout=1s"), "rolled back")
	wantRunning(simtest.OldImage)

	// The same configuration is tried again. This time it is cut short, with one instance replaced.
	aws.SetImage(simtest.NewImage, sim.ImageFault{})
	aws.Do(func(c *sim.Cloud) { c.SetShortage(sim.Shortage{After: 1}) })
	apply(1, simtest.NewImage, "--timeout=3s")
	if group := aws.Group("app"); group.Desired != 3 || aws.Images("app")[simtest.NewImage] != 1 {
		t.Fatalf("the roll is not under way: %+v", group)
	}

	// Had the apply deleted the journal, the surge would stay for good.
	aws.Do((*sim.Cloud).EndShortage)
	apply(0, simtest.NewImage, "--surge=1")
	wantRunning(simtest.NewImage)
	tofu(0, "plan", "-detailed-exitcode", "-var=image_id="+simtest.NewImage)
}
