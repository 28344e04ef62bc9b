// Package roll is all that a front needs in order to roll Auto Scaling groups: the settings, plans, runs and
// status, and the lifecycle of a Rollout. It joins the planner to its adapters.
package roll

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/aws/asg"
	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll/notify"
	"github.com/evenkeel/evenkeel/internal/roll/probe"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
	"github.com/evenkeel/evenkeel/internal/workload"
	usercommand "github.com/evenkeel/evenkeel/internal/workload/command"
)

// Request is one roll, or one abort, of one group.
type Request struct {
	Group string
	Spec
	// Abort and Prove are as in rollout.Intent.
	Abort, Prove bool
	// Gates and Workloads are the caller's own, and join those that the settings and the group call for.
	Gates     []rollout.Gate
	Workloads []workload.Port
	// RunCommand stands in for the shell that runs the drain commands. It is nil outside tests.
	RunCommand usercommand.Runner

	// generation stands in for All, and tells one replacement of every instance from the next.
	generation string
	// deleting means that a Rollout is being deleted. Its cluster, if EKS says that it is gone, was then no typing mistake.
	deleting bool
	// declared means that the roll is a Rollout's, and so that a program owns the group.
	declared bool
}

// Problems lists what is wrong with the request, whatever the group. It makes no call.
func (r Request) Problems() report.Findings {
	resolved, err := r.resolve(rollout.Group{})
	if err != nil {
		return report.Findings{report.Failure(err)}
	}
	return resolved.problems()
}

func (r resolved) problems() report.Findings {
	_, problems := r.probes()
	problems = append(problems, r.Policy.Problems()...)
	for _, d := range declarations {
		if items, _ := d.in(&r.Spec).Interface().([]string); slices.ContainsFunc(items, func(item string) bool { return strings.TrimSpace(item) == "" }) {
			problems = append(problems, report.Invalid(d.Name, "is blank"))
		}
	}
	if r.NotifyURL != "" {
		if err := notify.CheckURL(r.NotifyURL); err != nil {
			problems = append(problems, report.Invalid(settingNotifyURL, "%s", report.Because(err)))
		}
	}
	if r.OlderThan != nil && *r.OlderThan <= 0 {
		problems = append(problems, report.Invalid(settingOlderThan, "must be longer than 0"))
	}
	if len(r.Instances) > 0 && (r.All || r.OlderThan != nil) {
		problems = append(problems, report.Invalid(rollout.SettingInstance, "replaces only the instances that it names, so it goes with neither %s nor %s", rollout.SettingAll, settingOlderThan))
	}
	return slices.Concat(problems, r.To.problems(), r.nodeProblems(), r.ecsProblems(), r.commandProblems(), r.strategyProblems())
}

// probes builds the request's URL and command gates, in the order in which an instance meets them.
func (r resolved) probes() (gates []rollout.Gate, problems report.Findings) {
	add := func(setting report.Setting, gate *probe.Gate, err error) {
		if err != nil {
			problems = append(problems, report.Invalid(setting, "%s", report.Because(err)))
		} else {
			gates = append(gates, gate)
		}
	}
	if r.HealthURL != "" {
		gate, err := probe.URL(r.HealthURL, r.Group, r.Policy.Poll)
		add(rollout.SettingHealthURL, gate, err)
	}
	if r.HealthCommand != "" {
		gate, err := probe.Command(r.HealthCommand, r.Group, r.Policy.Poll, r.Policy.ReadyTimeout)
		add(rollout.SettingHealthCommand, gate, err)
	}
	return gates, problems
}

func (r Request) intent(ctx context.Context, session *awsapi.Session, group *asg.Group) (rollout.Intent, error) {
	target, err := r.To.target(ctx, session, group)
	intent := rollout.Intent{Target: target, All: r.generation, Only: r.Instances, Prove: r.Prove, Abort: r.Abort, Rollback: r.Rollback}
	// A program deletes a launch configuration or template that it has replaced, and puts back the sizes that it declares.
	intent.Declared = r.declared
	if r.All {
		intent.All = cmp.Or(r.generation, "all")
	}
	override(&intent.OlderThan, r.OlderThan)
	return intent, err
}
