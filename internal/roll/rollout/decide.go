package rollout

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/evenkeel/evenkeel/internal/report"
)

// Intent is what a run was asked to do.
type Intent struct {
	// Target is where to point the group first. Empty means what the group names.
	Target Target
	// All, unless empty, also replaces instances that look current. A run that resumes
	// with the same text keeps the earlier cutoff, and another text starts over.
	All string
	// Only, unless empty, names the instances to replace, outdated or not. No other is touched.
	Only []string
	// OlderThan, unless zero, also replaces current instances of this age.
	OlderThan time.Duration
	// Declared means that a program owns the group. Its next deploy may put the sizes back, and it deletes a launch
	// configuration or template that it has replaced, so instances on an equal one of another name are replaced too.
	Declared bool
	// Prove holds the instances to the gates even if none is replaced, as on a first deploy.
	Prove bool
	// Abort ends an unfinished roll, and Rollback with it also returns to what the instances ran.
	Abort    bool
	Rollback bool

	// runner goes in the record of a failure.
	runner string
}

// cutoffKey identifies a request to replace instances that look current, and is empty without one.
func (i Intent) cutoffKey() string {
	switch {
	case i.All != "":
		return fingerprint(i.All)
	case i.OlderThan > 0:
		return fingerprint("older than " + i.OlderThan.String())
	}
	return ""
}

// Want is what a look must hold for a plan with this intent.
func (i Intent) Want() Want { return Want{Sources: i.Target, Details: i.OlderThan > 0} }

// Decision is the outcome of one look. The caller stores State.Journal, and only then takes the actions.
type Decision struct {
	State    State
	Actions  []Action
	Events   []Event
	Progress Progress
	// Want is what the next look must hold.
	Want Want
	// Soon means that the next step waits for nothing but a look.
	Soon bool
	// Evidence is set by the decision that finds a failure.
	Evidence *Evidence
	// Outcome is empty while the roll goes on. Err says why it is not a success.
	Outcome Outcome
	Err     error
}

// Decide is the whole policy of a roll. It is pure: it reads nothing but its arguments and changes none of them.
func Decide(snapshot Snapshot, state State, intent Intent, policy Policy, now time.Time) Decision {
	p := newPlanner(snapshot, state, intent, policy, now)
	p.decide()
	p.out.State = State{Journal: p.journal, memory: p.memory}
	p.out.Progress = p.progress()
	want, j := &p.out.Want, &p.journal
	want.Sources = slices.Concat(intent.Target, j.Sources())
	want.Details = intent.cutoffKey() != "" || !j.Cutoff.IsZero()
	want.LastScaler = j.Resurges >= mostResurges
	if want.ScheduledSince = j.Started; j.ScheduledAt.After(j.Started) {
		want.ScheduledSince = j.ScheduledAt
	}
	return p.out
}

// planner is the scratch space of one decision.
type planner struct {
	Snapshot
	intent  Intent
	policy  Policy
	journal Journal
	memory  memory
	now     time.Time
	// clock is now, less the time spent paused.
	clock time.Time

	// lacking are the probes that the roll was begun with and that this run, an abort, was not given.
	lacking    []report.Setting
	canarySize int
	census     census
	// balancers are victims whose turn depends on how full their zone is, and lastInZone those that their zone cannot spare.
	balancers  map[*member]bool
	lastInZone []*member
	// shedding means that the victims are surplus, and closing that only the last check is left.
	shedding, closing bool

	waiting string
	out     Decision
}

func newPlanner(snapshot Snapshot, state State, intent Intent, policy Policy, now time.Time) *planner {
	p := &planner{
		Snapshot: snapshot, intent: intent, policy: policy,
		journal: state.Journal, memory: state.memory,
		now: now, clock: now.Add(-state.memory.paused),
	}
	if intent.Abort {
		p.lacking = slices.DeleteFunc(p.journal.Care.lacks(policy, intent), func(s report.Setting) bool { return !isProbe(s) || intent.Rollback })
	}
	if snapshot.Workload != nil {
		p.memory.workloadProtects = snapshot.Workload.ManagesProtection
	}
	p.memory.drains.Timeout, p.memory.drains.Force = policy.DrainTimeout, policy.ForceDrain
	return p
}

// decide runs the steps in order, until one has acted, is waiting, or has ended the run.
func (p *planner) decide() {
	if p.memory.begun.IsZero() && !p.begin() {
		return
	}
	p.followTarget()
	p.hearProbes()
	p.findWayBack()
	p.canarySize = p.canary()
	p.takeCensus()
	p.learnExcuses()
	steps := []func() (decided bool){
		p.undoDrains,
		p.noticeRejection,
		p.awaitSizes,
		p.haltIfBlocked,
		p.suspendProcesses,
		p.guard,
		p.repoint,
		p.awaitFacts,
		p.noticeFault,
		p.noticeFailures,
		p.purgeWarmPool,
		p.replace,
		p.shedSurge,
		p.awaitNew,
		p.finish,
	}
	if p.policy.Refresh != nil {
		steps = p.refreshSteps()
	}
	for _, step := range steps {
		if step() {
			break
		}
	}
	if !p.closing {
		p.memory.closingAt = time.Time{}
	}
	p.recordDrains()
	p.noticeStall()
}

// act, wait, waitBusy and halt return true, so that a step can end with them.

func (p *planner) act(action Action) bool {
	p.out.Actions = append(p.out.Actions, action)
	p.out.Soon = true
	p.memory.busyAt = p.clock
	return true
}

func (p *planner) wait(what string) bool {
	p.waiting = what
	return true
}

// waitBusy waits for something that has a time limit of its own.
func (p *planner) waitBusy(what string) bool {
	p.memory.busyAt = p.clock
	return p.wait(what)
}

// halt ends the run and leaves the journal for the next.
func (p *planner) halt(err error) bool {
	p.out.Outcome, p.out.Err = Unfinished, err
	return true
}

func (p *planner) tell(kind EventKind, message string, instances ...string) {
	p.out.Events = append(p.out.Events, Event{Kind: kind, Message: message, Instances: instances})
}

func (p *planner) say(kind EventKind, finding report.Finding, instances ...string) {
	p.out.Events = append(p.out.Events, eventOf(kind, finding, instances...))
}

// lasted reports whether a timer that was started has run this long.
func (p *planner) lasted(since time.Time, limit time.Duration) bool {
	return !since.IsZero() && p.clock.Sub(since) >= limit
}

// recently reports whether reads may still lag behind something done at this time.
func (p *planner) recently(at time.Time) bool {
	return !at.IsZero() && !p.lasted(at, p.policy.lag())
}

// timer returns when a condition began to hold, or zero if it does not.
func (p *planner) timer(since time.Time, holds bool) time.Time {
	switch {
	case !holds:
		return time.Time{}
	case since.IsZero():
		return p.clock
	default:
		return since
	}
}

// noticeStall bounds every wait that has no limit of its own.
func (p *planner) noticeStall() {
	limit := max(p.policy.ReadyTimeout, 3*p.policy.lag())
	if p.out.Outcome != "" || p.memory.begun.IsZero() || !p.lasted(p.memory.busyAt, limit) {
		return
	}
	cause := fmt.Sprintf("nothing has moved for %s while waiting for %s", limit, p.waiting)
	if p.journal.Course == Stop {
		p.halt(errors.New(cause))
		return
	}
	p.fail(failed("%s", cause))
}
