package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/ekstest"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
)

// These tests leave the AWS provider out, so each run of OpenTofu is quick.

func tofuRollout(settings ...string) string {
	return "resource \"evenkeel_rollout\" \"app\" {\n group_name = \"app\"\n poll = \"100ms\"\n" + strings.Join(settings, "\n") + "\n}\n"
}

func (w *tofuWorld) wantEnded(count int) {
	w.t.Helper()
	if ended := len(w.aws.Ended("app")); ended != count {
		w.t.Fatalf("%d instances have been ended, not %d", ended, count)
	}
}

func (w *tofuWorld) wantNoWritesSince(before int) {
	w.t.Helper()
	if writes := w.aws.Writes()[before:]; len(writes) > 0 {
		w.t.Fatalf("AWS was asked to change something: %v", writes)
	}
}

func (w *tofuWorld) evenkeel(exitCode int, args ...string) string {
	w.t.Helper()
	return (&accessRig{TB: w.t, env: w.Env}).evenkeel(exitCode, args...)
}

func TestTofuShowsOutdatedInstancesAsAChange(t *testing.T) {
	t.Parallel()
	w := newTofuWorld(t)
	w.aws.Outdated("app", 3, w.aws.Behind(sim.Balancer{Name: "app"}))
	w.Declare(tofuRollout(`ready_timeout = "3s"`) + `output "runs" { value = [for run in evenkeel_rollout.app.runs : "${run.count} on ${run.version}"] }`)
	w.Plan().Exits(2, "3 of 3 instances: version 1 -> 2", "evenkeel status app --watch --region us-east-1", "only by the apply after it")
	w.wantNoWritesSince(0)
	w.Apply().Exits(0, `"3 on 2"`)
	w.wantSettled(simtest.NewImage, 3, 3)
	// A plan that makes a new version looks just like this one to the rollout.
	w.Plan().Exits(0, "only by the apply after it").Lacks("What the apply does")

	// No argument changes from here on.
	w.aws.AddVersion("app", sim.Image(tofuBadImage))
	writes := len(w.aws.Writes())
	w.Plan().Exits(2, "pending = true -> false", "version 2 -> 3")
	w.wantNoWritesSince(writes)
	w.Apply().Exits(1, "rolled back")
	w.wantSettled(simtest.NewImage, 3, 3)
	w.Plan("-refresh=false").Exits(2)

	// The failure outlives the tags that record it.
	w.aws.Update("app", func(spec *sim.GroupSpec) { spec.Tags = nil })
	w.Apply().Exits(1, "rolled back")
	w.aws.AddVersion("app", sim.Image(tofuThirdImage))
	w.Apply().Exits(0, `"3 on 4"`)
	w.wantSettled(tofuThirdImage, 3, 3)

	writes = len(w.aws.Writes())
	w.Apply("-destroy").Exits(0, "1 destroyed")
	w.wantNoWritesSince(writes)
}

func TestTofuAgreesWithItselfWhateverAnUnknownBecomes(t *testing.T) {
	t.Parallel()
	w := newTofuWorld(t)
	w.aws.Outdated("app", 2)
	apply := func(round int, version string) {
		t.Helper()
		w.Declare(fmt.Sprintf(`
resource "terraform_data" "late" {
  input            = { version = %q, region = "us-east-1", trigger = "same", surge = 1 }
  triggers_replace = %d
}
provider "evenkeel" {
  region = %s
}
`, version, round, map[bool]string{true: "terraform_data.late.output.region", false: "null"}[round >= 4]) + tofuRollout(
			`launch_template = { name = "app", version = terraform_data.late.output.version }`,
			`triggers = [terraform_data.late.output.trigger]`, `surge = terraform_data.late.output.surge`,
		)).Apply().Exits(0)
	}
	apply(1, "1")
	apply(2, "1")
	w.wantEnded(0)
	apply(3, "2")
	w.wantSettled(simtest.NewImage, 2, 2)
	// Now the provider's own settings are unknown too.
	apply(4, "1")
	w.wantSettled(simtest.OldImage, 2, 2)
	w.Plan().Exits(0)
}

func TestTofuTriggersReplaceEveryInstanceOnce(t *testing.T) {
	t.Parallel()
	w := newTofuWorld(t)
	w.aws.Current("app", 2)
	w.Declare(tofuRollout()).Run("import", "evenkeel_rollout.app", "absent").Exits(1, "non-existent")
	w.Run("import", "evenkeel_rollout.app", "app").Exits(0)
	w.Declare(tofuRollout(`triggers = { build = 1 }`)).Apply().Exits(0, "only recorded")
	w.Declare(tofuRollout(`triggers = tomap({ build = "1" })`)).Apply().Exits(0)
	w.wantEnded(0)

	w.stallAfterOne()
	const second = `triggers = { build = sensitive("hunter2") }`
	w.Declare(tofuRollout(second, "timeouts {\n update = \"4s\"\n}")).Apply().Exits(1, "triggers changed", "unfinished").Lacks("hunter2")
	if tags := fmt.Sprint(w.aws.Group("app").Tags); strings.Contains(tags, "hunter2") {
		t.Errorf("the tags are %s", tags)
	}
	w.aws.Do((*sim.Cloud).EndShortage)
	w.evenkeel(0, "roll", "app", "--yes", "--poll=100ms")
	w.wantEnded(2)
	w.Declare(tofuRollout(second)).Apply().Exits(0)
	w.Declare(tofuRollout()).Apply().Exits(0)
	w.wantEnded(2)
	w.wantSettled(simtest.OldImage, 2, 2)
}

func TestTofuResumesAnInterruptedCreateAndDestroyEndsARoll(t *testing.T) {
	t.Parallel()
	w := newTofuWorld(t)
	w.aws.Outdated("app", 3)
	w.stallAfterOne()
	applying := w.Declare(tofuRollout()).Start("apply", "-auto-approve")
	simeksAwait(t, "instances ended", 1, func() int { return len(w.aws.Ended("app")) })
	applying.Interrupt().Exits(1, "interrupted", "apply again to resume")
	w.aws.Do((*sim.Cloud).EndShortage)
	w.Apply().Exits(0, "1 added, 0 changed, 0 destroyed")
	// A roll that had been ended and begun again would have done this twice.
	if begun := slices.DeleteFunc(w.aws.Writes(), func(call sim.Call) bool { return call.Action != "autoscaling:SuspendProcesses" }); len(begun) != 1 {
		t.Errorf("%d rolls were begun", len(begun))
	}
	w.wantSettled(simtest.NewImage, 3, 3)

	w.aws.AddVersion("app", sim.Image(tofuThirdImage))
	w.Declare(tofuRollout("canary = 1", "pause_after_canary = true")).Apply().Exits(1, "paused as asked")
	w.Apply("-destroy").Exits(0)
	if group := w.aws.Group("app"); group.Desired != 3 || group.Min != 0 || group.LowestServing < 3 || len(group.Suspended) > 0 {
		t.Errorf("the group is left as %+v, with %+v", group.GroupSpec, group.Totals)
	}
}

func TestTofuFollowsAGroupThatIsRenamedOrGone(t *testing.T) {
	t.Parallel()
	w := newTofuWorld(t)
	w.aws.Current("first", 1)
	w.aws.Outdated("app", 2)
	w.Declare(strings.Replace(tofuRollout(), `= "app"`, `= "first"`, 1)).Apply().Exits(0)
	w.Declare(tofuRollout()).Apply().Exits(0, "must be replaced", "2 of 2 instances")
	w.wantSettled(simtest.NewImage, 2, 2)
	w.aws.Must(func(c *sim.Cloud) error { return c.DeleteGroup("app", true) })
	simeksAwait(t, "groups", 1, func() int { return len(sim.Get(w.aws.World, (*sim.Cloud).GroupNames)) })
	w.Apply().Exits(1, "will be created", `named "app"`)
}

func TestTofuNamesEachBadArgumentBeforeItCallsAWS(t *testing.T) {
	t.Parallel()
	w := newTofuWorld(t)
	mistakes := map[string]string{
		`surge = "many"`:                                      "Invalid surge",
		`ready_timeout = 30`:                                  `"30" is not a duration`,
		`bake = "-1m"`:                                        "Invalid bake",
		`canary = 1.5`:                                        "canary",
		`on_failure = "panic"`:                                "must be one of rollback, stop",
		`health_url = ""`:                                     "`health_url` must not be empty",
		`update_policy = ""`:                                  "Invalid update_policy",
		`alarms = [null]`:                                     "`alarms` is blank",
		`undrain_command = "x"`:                               "`undrain_command` needs `drain_command`",
		`notify_url = "hunter2"`:                              "Invalid notify_url",
		`timeouts { create = 5 }`:                             "Invalid timeouts.create",
		`launch_template = { version = 1 }`:                   "`launch_template` needs an id or a name",
		`launch_template = { id = "web", version = 1 }`:       "give it as `launch_template.name`",
		`launch_template = { name = "web", version = "new" }`: "Invalid launch_template.version",
	}
	text := `data "evenkeel_status" "empty" { cluster_name = "" }
resource "evenkeel_access_mapping" "nowhere" { principal = "dev" }
resource "evenkeel_rollout" "nameless" { group_name = "" }
`
	wants := []string{"Invalid cluster_name", "name the cluster, or give a kubeconfig", "Invalid principal", "Invalid group_name"}
	for mistake, want := range mistakes {
		text += strings.Replace(tofuRollout(mistake), `"app" {`, fmt.Sprintf(`"bad%d" {`, len(wants)), 1)
		wants = append(wants, want)
	}
	w.Declare(text).Run("validate").Exits(1, wants...)
	w.Declare(tofuRollout()+`
provider "evenkeel" {
  endpoint            = "localhost:4566"
  allowed_account_ids = ["123"]
  assume_role         = { role_arn = "deploy", duration = "1m" }
}`).Plan().Exits(1, "must be a URL", "must be 12 digits", "must be a role's ARN", "from 15m to 12h")
	if calls := w.aws.Calls(); len(calls) > 0 {
		t.Errorf("AWS was called: %v", calls)
	}
}

func TestTofuKeepsToItsAccountAndKeepsSecrets(t *testing.T) {
	t.Parallel()
	w := newTofuWorld(t)
	w.aws.Outdated("app", 2)
	w.Declare(tofuRollout(`launch_template = { name = "app", version = 9 }`)).Plan().Exits(1, "Invalid launch_template.version", "its latest is 2")
	provider := func(settings string) string { return "provider \"evenkeel\" {\n" + settings + "\n}\n" }
	w.Declare(tofuRollout()+provider(`allowed_account_ids = ["999999999999"]`)).Plan().Exits(1, "which is not in `allowed_account_ids`")

	log, hook := filepath.Join(t.TempDir(), "log"), httptest.NewServer(http.NotFoundHandler())
	defer hook.Close()
	w.Env = append(w.Env, "TF_LOG_PROVIDER=debug", "TF_LOG_PATH="+log)
	rollout := tofuRollout(fmt.Sprintf(`notify_url = "%s/hunter2"`, hook.URL))
	role := provider(`assume_role = { role_arn = "arn:aws:iam::` + sim.Account + `:role/deploy" }`)
	w.Declare(rollout+role).Apply().Exits(0, "notify_url = (sensitive value)", "404").Lacks("hunter2")
	if text, err := os.ReadFile(log); err != nil || strings.Contains(string(text), "hunter2") ||
		!strings.Contains(string(text), "TerminateInstanceInAutoScalingGroup") || !strings.Contains(string(text), "2 of 2 replaced") {
		t.Errorf("the log is %s: %v", text, err)
	}
	w.Declare(rollout+provider(`region = "eu-west-1"`)).Plan().Exits(1, "this resource is in region us-east-1")
}

func TestTofuReadsTheStatus(t *testing.T) {
	t.Parallel()
	w := newTofuWorld(t)
	w.aws.Must((*sim.Cloud).AddSampleFleet)
	ekstest.Sample(t, w.aws, simeks.Options{})
	w.Declare(`
data "evenkeel_status" "prod" { tags = { env = "prod" } }
data "evenkeel_status" "cluster" { cluster_name = "prod" }
data "evenkeel_status" "pinned" {
  group_names   = ["workers"]
  ignore_pinned = true
}
output "groups" { value = join(", ", [for g in data.evenkeel_status.prod.groups : "${g.group} ${g.outdated}/${g.sizes.desired} ${g.failed == null}"]) }
output "nodes" { value = join(", ", [for g in data.evenkeel_status.cluster.node_groups : "${g.name} ${g.outdated}"]) }
output "verdicts" { value = "${data.evenkeel_status.prod.up_to_date} ${data.evenkeel_status.pinned.up_to_date}" }
`).Apply().Exits(0, "web 12/12 true, workers 0/6 true", "general 3, system 0", `"false true"`)
	w.Declare(`data "evenkeel_status" "none" { tags = { env = "absent" } }`).Plan().Exits(1, "Invalid tags", "no Auto Scaling group")
}

// BenchmarkNoChangePlan counts every call that the simulator gets during `tofu plan`. Each rollout has a group and a template of its own.
func BenchmarkNoChangePlan(b *testing.B) {
	const target = 4
	for _, rollouts := range []int{1, 50} {
		b.Run(fmt.Sprint("rollouts=", rollouts), func(b *testing.B) {
			w := newTofuWorld(b)
			for i := range rollouts {
				w.aws.Current(fmt.Sprint("group", i), 10)
			}
			w.Declare(fmt.Sprintf(`resource "evenkeel_rollout" "all" {
  count           = %d
  group_name      = "group${count.index}"
  launch_template = { name = "group${count.index}", version = 1 }
  poll            = "200ms"
}`, rollouts)).Apply().Exits(0)
			before := len(w.aws.Calls())
			for b.Loop() {
				w.Plan().Exits(0)
			}
			perRollout := float64(len(w.aws.Calls())-before) / float64(b.N*rollouts)
			b.ReportMetric(perRollout, "calls/rollout")
			if perRollout > target {
				b.Errorf("a plan makes %.2f calls a rollout, and the target is %d", perRollout, target)
			}
		})
	}
}
