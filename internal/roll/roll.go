package roll

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/evenkeel/evenkeel/internal/aws/asg"
	"github.com/evenkeel/evenkeel/internal/aws/await"
	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll/notify"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
	"github.com/evenkeel/evenkeel/internal/roll/signal"
	"github.com/evenkeel/evenkeel/internal/workload"
)

// recheckPolls is how many polls pass between two readings of an alias or of the instance refreshes.
const recheckPolls = 24

// Roll is a plan, ready to be carried out.
type Roll struct {
	Plan rollout.Plan
	// Notes are worth knowing about the plan, and ask for nothing.
	Notes report.Findings

	session   *awsapi.Session
	request   resolved
	group     *asg.Group
	intent    rollout.Intent
	ports     rollout.Ports
	workloads []workload.Port
	snapshot  rollout.Snapshot
	// aboutWorkloads is what the search for workloads could not check.
	aboutWorkloads report.Findings
	// unvouched names the cluster if only the user says that the group belongs to it.
	unvouched string
	// refreshing is nil unless AWS does the replacing.
	refreshing *asg.Refreshing
	// unmet are the settings that would not do for replacing this group's instances.
	unmet report.Findings
}

// Glance plans from the group and its launch data alone, which is two calls for a group with one template.
// It asks no load balancer and no cluster, so the plan's gates, warnings and way back are incomplete.
func Glance(ctx context.Context, session *awsapi.Session, request Request) (rollout.Plan, error) {
	roll, err := glance(ctx, session, request)
	if err != nil {
		return rollout.Plan{}, err
	}
	return roll.Plan, nil
}

func glance(ctx context.Context, session *awsapi.Session, request Request) (*Roll, error) {
	if problems := request.Problems(); len(problems) > 0 {
		return nil, problems[0]
	}
	r := &Roll{session: session, group: asg.Open(session, request.Group, asg.Options{Newest: true})}
	r.ports.Cloud = r.group
	var err error
	if r.intent, err = request.intent(ctx, session, r.group); err != nil {
		return nil, err
	}
	if r.snapshot, err = r.group.Look(ctx, r.want(false)); err != nil {
		return nil, err
	}
	if err := r.adopt(request); err != nil {
		return nil, err
	}
	if err := r.plan(); err != nil {
		return nil, err
	}
	// EC2 can take a moment to show a version that was made just now.
	for attempt := 0; r.Plan.Unreadable != "" && attempt < 3; attempt++ {
		if await.Sleep(ctx, r.request.Policy.Poll/8) != nil {
			return nil, ctx.Err()
		}
		if err := r.look(ctx, true); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Roll) want(fresh bool) rollout.Want {
	want := r.intent.Want()
	want.Fresh = fresh
	return want
}

func (r *Roll) look(ctx context.Context, fresh bool) (err error) {
	if r.snapshot, err = r.ports.Cloud.Look(ctx, r.want(fresh)); err != nil {
		return err
	}
	if err := rollout.ObserveWorkload(ctx, r.ports.Workload, &r.snapshot, r.intent, r.request.Policy); err != nil {
		return err
	}
	return r.plan()
}

// adopt resolves the settings, now that the group's tags are known, and hands the adapter its share.
func (r *Roll) adopt(request Request) (err error) {
	if r.request, err = request.resolve(r.snapshot.Group); err != nil {
		return err
	}
	// What was given is sound by itself, and may still clash with what the unfinished roll remembers.
	r.unmet = append(r.request.problems(), r.request.undecided...)
	r.chooseStrategy()
	r.group.Recheck, r.group.IgnoreBalancers = recheckPolls*r.request.Policy.Poll, request.IgnoreBalancers
	// No alarm holds an abort back, not even one that has since been deleted.
	if !request.Abort {
		r.group.Alarms = r.request.Policy.Alarms
	}
	return nil
}

func (r *Roll) plan() (err error) {
	r.Plan, err = rollout.MakePlan(r.snapshot, r.intent, r.request.Policy, time.Now())
	if r.Plan.UpdatePolicy = r.request.notes.Spell(report.CommandLine{}); r.Plan.Replace > 0 {
		r.note(r.unmet...)
	}
	return err
}

// note adds findings to the plan.
func (r *Roll) note(found ...report.Finding) {
	for _, finding := range found {
		switch finding.Severity {
		case report.Refusal:
			r.Plan.Refusals = append(r.Plan.Refusals, finding)
		case report.Warning:
			r.Plan.Warnings = append(r.Plan.Warnings, finding)
		case report.Note:
			r.Notes = append(r.Notes, finding)
		}
	}
}

// Prepare makes the whole plan. It writes nothing. What would block the roll is in the plan's refusals.
func Prepare(ctx context.Context, session *awsapi.Session, request Request) (*Roll, error) {
	ctx = awsapi.About(ctx, request.Group)
	r, err := glance(ctx, session, request)
	if err != nil || r.Plan.Owner != "" {
		return r, err
	}
	if err := r.openPorts(ctx); err != nil {
		r.note(report.Failure(err))
		return r, ctx.Err()
	}
	r.group.Health, r.group.Newest = true, false
	if r.Plan.HasWork || r.ports.Workload != nil {
		newer := r.Plan.Newer
		if err := r.look(ctx, false); err != nil {
			return nil, err
		}
		if err := r.complete(ctx); err != nil {
			return nil, err
		}
		r.Plan.Newer = newer
	}
	r.reviewWorkloads(ctx)
	return r, ctx.Err()
}

func (r *Roll) openPorts(ctx context.Context) error {
	r.ports.Instances, r.ports.StatusChecks = r.group, asg.NewStatusChecks(r.group)
	if r.refreshing != nil {
		r.ports.Cloud, r.ports.Refresher = r.refreshing, r.refreshing
		return nil
	}
	r.ports.Gates, _ = r.request.probes() // glance has checked them
	r.ports.Gates = append(r.ports.Gates, r.request.Gates...)
	if r.request.Policy.WaitForSignal {
		// It comes first, so that a reported failure is not held up behind a probe that fails with it.
		r.ports.Gates = slices.Insert(r.ports.Gates, 0, rollout.Gate(signal.NewGate(r.session)))
	}
	return r.openWorkloads(ctx)
}

// complete adds to the plan what only the adapters know.
func (r *Roll) complete(ctx context.Context) error {
	plan, policy := &r.Plan, r.request.Policy
	if !plan.HasWork {
		return nil
	}
	for _, gate := range r.ports.Gates {
		plan.Gates = append(plan.Gates, gate.Name())
	}
	for _, alarm := range r.group.Alarms {
		plan.Gates = append(plan.Gates, "alarm "+alarm)
	}
	// Nothing that a pre-flight could find may keep a group from going back.
	if plan.Course != rollout.Forward || plan.Unreadable != "" || plan.Replace+plan.StaleWarm == 0 && !plan.Repoint {
		return nil
	}
	preflight := r.group.Preflight
	if r.refreshing != nil {
		preflight = r.refreshing.Preflight
	}
	found, err := preflight(ctx, r.snapshot, asg.Outlook{Target: r.target(), Surge: plan.Surge, Length: r.expectedLength(), Suspend: policy.Suspend})
	r.note(found...)
	return err
}

// target is where the roll would point the group, which may be a target that an earlier roll chose.
func (r *Roll) target() rollout.Target {
	if ref := r.Plan.Target; len(r.intent.Target) == 0 && r.Plan.Repoint {
		return rollout.Target{{Configuration: ref.LaunchConfiguration, TemplateID: ref.TemplateID, Version: cmp.Or(ref.Alias, ref.Version)}}
	}
	return r.intent.Target
}

// expectedLength is a generous guess, made before any boot has been seen.
func (r *Roll) expectedLength() time.Duration {
	const slowBoot = 5 * time.Minute
	plan, policy := r.Plan, r.request.Policy
	window := max(1, plan.Peak-plan.Floor)
	rounds := (plan.Replace+window-1)/window + min(1, policy.Canary)
	return time.Duration(rounds) * (slowBoot + *cmp.Or(r.snapshot.Group.Warmup, new(time.Duration)) + policy.Bake)
}

// Refusal returns why the roll would not start, or nil.
func (r *Roll) Refusal() error {
	return r.Plan.Refusals.Err()
}

// Run carries the plan out. The result is filled whether or not there is an error, and tell may be nil.
func (r *Roll) Run(ctx context.Context, tell func(rollout.Event)) (rollout.Result, error) {
	if tell == nil {
		tell = func(rollout.Event) {}
	}
	var outbox notify.Outbox
	result, err := r.run(ctx, tell, &outbox)
	for _, warning := range closeOutbox(&outbox) {
		tell(eventOf(r.request.Group, warning))
	}
	return result, err
}

func (r *Roll) run(ctx context.Context, tell func(rollout.Event), outbox *notify.Outbox) (result rollout.Result, err error) {
	if err = r.Refusal(); err == nil && !r.Plan.HasWork {
		return r.confirmUnchanged(awsapi.About(ctx, r.request.Group), tell)
	}
	defer func() { r.noticeEnd(outbox, result, err) }()
	if err != nil {
		return rollout.Result{Group: r.request.Group, Outcome: rollout.Refused}, err
	}
	r.notice(outbox, "is starting: %s", notify.Quote(r.Plan.Summary()))
	failed := false
	ctx, r.snapshot = awsapi.About(ctx, r.request.Group), rollout.Snapshot{}
	return rollout.Run(ctx, rollout.Job{
		Group: r.request.Group, Intent: r.intent, Policy: r.request.Policy, Ports: r.ports, Runner: runnerName(),
		Report: func(event rollout.Event) {
			r.session.Decided(ctx, event.Group, string(event.Kind), event.Message)
			if event.Kind == rollout.EventFailure && !failed {
				failed = true
				r.notice(outbox, "has a failure: %s", notify.Quote(event.Message))
			}
			tell(event)
		},
	})
}

// eventOf makes an event of a warning.
func eventOf(group string, warning report.Finding) rollout.Event {
	return rollout.Event{Time: time.Now(), Group: group, Kind: rollout.EventWarning, Message: warning.Error(), Finding: &warning}
}

// runnerName tells people where a roll is running, and tells two runs on one machine apart.
func runnerName() string {
	host, _ := os.Hostname() // the rest is enough without it
	return fmt.Sprintf("%.64s/%d/%.6s", strings.Join(strings.Fields(host), "-"), os.Getpid(), rand.Text())
}
