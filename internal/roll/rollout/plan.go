package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/set"
	"github.com/evenkeel/evenkeel/internal/workload"
)

// Plan is what a run would do. Making one writes nothing.
type Plan struct {
	Status
	Course   Course   `json:"course"`
	Strategy Strategy `json:"strategy"`
	// Refresh is what AWS would be asked for, and UpdatePolicy what each field of an update policy became.
	Refresh      *RefreshPreferences `json:"refresh,omitempty"`
	UpdatePolicy []string            `json:"updatePolicy,omitempty"`
	// HasWork is false when a run would write nothing.
	HasWork bool `json:"hasWork"`
	Repoint bool `json:"repoint"`
	// Proves means that the instances are held to the gates even if none is replaced.
	Proves bool `json:"proves,omitempty"`
	// Ends and Restores say what an abort would do: how many instances it would end, and which settings it would put back.
	Ends     int      `json:"ends,omitempty"`
	Restores []string `json:"restores,omitempty"`
	// Together is how many old instances may drain, or wait in a termination hook, at once.
	Together int `json:"together,omitempty"`
	// Replace counts the instances that would be replaced.
	Replace int `json:"replace"`
	// Floor, Surge and Peak are in capacity units.
	Floor   int      `json:"floor"`
	Surge   int      `json:"surge"`
	Peak    int      `json:"peak"`
	Gates   []string `json:"gates"`
	Suspend []string `json:"suspend,omitempty"`
	// Back is where a failure would return to. Without it, NoWayBack says why a failure would just stop.
	Back      *Ref            `json:"back,omitempty"`
	NoWayBack string          `json:"noWayBack,omitempty"`
	Warnings  report.Findings `json:"warnings,omitempty"`
	// Refusals are why the run would not start.
	Refusals report.Findings `json:"refusals,omitempty"`
}

// draft is a plan being made, with the planner whose arithmetic it shares.
type draft struct {
	Plan
	*planner
	target Launch
	scope  scope
}

// MakePlan works out what Run would do from this snapshot.
func MakePlan(snapshot Snapshot, intent Intent, policy Policy, now time.Time) (Plan, error) {
	status, err := Assess(snapshot, intent, now)
	if err != nil {
		return Plan{}, err
	}
	group := snapshot.Group
	stored, _ := ReadJournal(group.Tags) // Assess has read it
	heading := chooseHeading(snapshot, stored, intent)
	d := draft{
		planner: newPlanner(snapshot, State{Journal: stored}, intent, policy, now),
		target:  group.Launch.With(heading.pointing), scope: scopeFor(stored, intent, heading.course, now),
	}
	d.takeUp(heading)
	j := &d.journal
	if !j.lags(group.Sizes) {
		j.adopt(group.Sizes, now)
	}
	d.Plan = Plan{
		Status: status, Course: heading.course, Strategy: policy.Strategy(), Repoint: d.target.pointer() != group.Launch.pointer(),
		Floor: d.floor(), Surge: j.Surge(), Gates: []string{}, Refusals: refusals(snapshot, stored, heading, intent, policy, now),
		Proves: heading.course == Forward && (intent.Prove || status.Failed != nil),
	}
	waits := false
	if heading.course != Stop && status.Unreadable == "" {
		waits = d.countVictims()
		d.Warnings = append(d.Warnings, leftAside(snapshot, newJudge(d.target, snapshot.Catalog, d.scope))...)
		d.nameWayBack()
		d.listGates()
		d.handToRefresh(snapshot, d.target, d.scope, policy)
	}
	if intent.Abort && stored.Active() {
		d.describeAbort()
	}
	d.Peak = j.Owner.Desired + d.Surge
	_, abandoned := group.Tags[tagAbandoned]
	marked := snapshot.Workload != nil && slices.ContainsFunc(group.Instances, func(i Instance) bool {
		return i.stays() && snapshot.Workload.Hosts[i.ID].Mark != workload.Unmarked
	})
	d.HasWork = status.Unfinished != nil || marked ||
		!intent.Abort && (d.Replace > 0 || d.Repoint || d.StaleWarm > 0 || d.Proves || abandoned || waits)
	if d.Replace > 0 {
		d.Suspend = set.Without(policy.Suspend, set.Without(group.Suspended, stored.Suspended))
		d.warnOfGroup()
	}
	d.refuseStoppedPool()
	d.Warnings = append(d.Warnings, snapshot.Unchecked...)
	return d.Plan, nil
}

func (d *draft) warn(finding report.Finding) { d.Warnings = append(d.Warnings, finding) }

// countVictims reports whether the roll would wait for protection to be lifted.
func (d *draft) countVictims() (waits bool) {
	j, outdated := &d.journal, outdatedMembers(d.Snapshot, d.target, d.scope)
	if protected := d.protectedIDs(outdated, j.Guard); len(protected) > 0 && d.Course == Forward {
		switch d.policy.Protected {
		case ProtectedSkip:
			outdated = slices.DeleteFunc(outdated, func(i Instance) bool { return d.userProtects(&i, j.Guard) })
			d.warn(report.Warn("left outdated, with scale-in protection: %s", report.Words(report.Few(protected))))
		case ProtectedWait:
			d.warn(report.Warn("the roll will wait for the scale-in protection of %s to be lifted", report.Words(report.Few(protected))))
			waits = true
		case ProtectedRefuse, ProtectedReplace:
		}
	}
	weight, heaviest := 0, 0
	for _, instance := range outdated {
		weight, heaviest = weight+instance.Weight, max(heaviest, instance.Weight)
	}
	if d.Replace = len(outdated); d.Replace == 0 || d.policy.Refresh != nil {
		return waits
	}
	window := d.window(heaviest)
	d.Surge = max(d.Surge, min(window-j.Lift, weight, j.Owner.Desired))
	if d.isPaced() {
		d.Together = min(d.Replace, d.policy.together(j.Size, j.Replaced+d.Replace))
	}
	if chosen := d.policy.Surge; window > chosen.RoundedUp(j.Size) && heaviest > 1 {
		d.warn(report.Warn("the surge is widened to %s, so that an instance of weight %s can go", report.Number(window), report.Number(heaviest)))
	}
	if chosen := d.policy.Surge; !chosen.Default && window < min(j.Zones, d.Replace)*heaviest && d.Snapshot.Group.hasLoneInstance() {
		d.warn(report.Warn("%s cannot put a new instance in each of the %s zones first, so a zone may be left with nothing that serves for a while",
			SettingSurge.To(chosen.String()), report.Number(j.Zones)).FixedBy("leave it out, or raise it"))
	}
	return waits
}

func (d *draft) nameWayBack() {
	j := &d.journal
	if d.Course != Forward {
		return
	}
	if len(j.Back) == 0 && j.Replaced == 0 {
		j.Back, d.NoWayBack = wayBack(d.Snapshot, d.target, j.Abandoned)
	}
	switch why := d.Snapshot.Group.Launch.With(j.Back).whyUnlaunchable(d.Catalog); {
	case d.policy.OnFailure == FailureStop:
		d.NoWayBack = "you chose to stop on a failure"
	case len(j.Back) == 0:
		d.NoWayBack = cmp.Or(d.NoWayBack, "the unfinished roll has none")
	case why != "":
		d.NoWayBack = why
	default:
		d.Back = new(d.Catalog.Ref(j.Back[0]))
	}
}

// listGates names the gates that the group brings. Whoever made the user's own adds them.
func (d *draft) listGates() {
	group, gates := d.Snapshot.Group, []string{}
	if group.LaunchHook {
		gates = append(gates, "its launch hook")
	}
	gates = append(gates, group.Vetting...)
	if d.WorkloadGate != "" {
		gates = append(gates, d.WorkloadGate)
	}
	gated := d.isVetted() || d.policy.WaitForSignal || slices.ContainsFunc(d.policy.Unstored, isProbe)
	if !gated {
		gates = append(gates, "EC2's status checks")
	}
	if warmup := group.warmup(gated); warmup > 0 {
		gates = append(gates, "a warm-up of "+warmup.String())
	}
	if canary := d.canary(); canary > 0 && d.Course == Forward {
		gates = append(gates, fmt.Sprintf("a canary of %d", canary))
	}
	if d.policy.Bake > 0 && d.Course == Forward {
		gates = append(gates, "a bake of "+d.policy.Bake.String())
	}
	d.Gates = gates
}

func (d *draft) describeAbort() {
	j := &d.journal
	if d.Course == Stop {
		capacity, lightest := d.Snapshot.Group.capacity()
		d.Ends = max(0, min(j.Surge(), capacity-j.Owner.Desired)) / lightest
	}
	to := Sizes{Min: j.Owner.Min, Desired: j.Owner.Desired, Max: j.Owner.Max}
	d.Restores = Resize{From: j.Held, To: to}.moves()
	if len(j.Suspended) > 0 {
		d.Restores = append(d.Restores, "resume "+strings.Join(j.Suspended, ", "))
	}
	if j.Guard.On {
		d.Restores = append(d.Restores, "lift the scale-in protection that the roll set")
	}
	if len(j.Lifted) > 0 {
		d.Restores = append(d.Restores, "suspend "+strings.Join(j.Lifted, ", "))
	}
}

func (d *draft) warnOfGroup() {
	for _, process := range set.Without(d.Snapshot.Group.stoppedPoolProcesses(), d.policy.Suspend) {
		d.warn(report.Warn("the group's %s process is suspended, so AWS will not replace a new instance that dies", report.Words(process)))
	}
	if d.Course == Forward && !d.checksApplication(d.policy) {
		d.warn(applicationUnchecked("will not be"))
	}
	if d.Failed != nil && d.Failed.Again && d.Course == Forward {
		d.warn(report.Warn("the last roll to this target failed: %s", report.Words(d.Failed.Cause)))
	}
	if d.Unfinished != nil && d.Unfinished.Runner != "" && !d.policy.TakeOver {
		d.warn(report.Warn("%s holds the lease, so the roll waits for it to lapse (%s does not)", report.Words(d.Unfinished.Runner), SettingTakeOver))
	}
}

// refuseStoppedPool is for a warm pool that only a process could renew which the owner has suspended, perhaps to spare an instance.
func (d *draft) refuseStoppedPool() {
	group := d.Snapshot.Group
	owners := set.Without(group.stoppedPoolProcesses(), d.journal.Suspended)
	if ailing := group.ailing(); d.StaleWarm > 0 && d.Course == Forward && d.policy.Refresh == nil && len(owners) > 0 && len(ailing) > 0 {
		d.Refusals = append(d.Refusals, report.Refuse("the warm pool can be renewed only while %s runs, and AWS might then replace the unhealthy %s",
			report.Words(owners[0]), report.Words(report.Few(ailing))).FixedBy("mend that first, or resume the process yourself"))
	}
}
