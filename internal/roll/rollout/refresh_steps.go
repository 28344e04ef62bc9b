package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/evenkeel/evenkeel/internal/report"
)

// refreshMemory is what a run knows of its refresh beyond the journal.
type refreshMemory struct {
	unlistedSince time.Time
	succeededAt   time.Time
	cancelledAt   time.Time
	// repeated means that a refresh has already succeeded and left work behind.
	repeated bool
}

// refreshSteps is the roll when AWS does the replacing.
//
// The group is pointed at its target first, and the refresh is given no configuration of its own. The way back is
// then the same again with the old target, which also holds where AWS's rollback is refused or would go forward.
func (p *planner) refreshSteps() []func() bool {
	p.journal.Refresh.Chosen = true
	return []func() bool{p.noticeRejection, p.awaitFacts, p.followRefresh, p.awaitSizes, p.haltIfBlocked, p.repoint, p.unguardRefreshed, p.startRefresh, p.awaitReplacements, p.finish}
}

func (p *planner) refreshPurpose() string {
	j := &p.journal
	return fingerprint(fmt.Sprint(j.Course, j.Aim, j.CutoffKey))
}

// followRefresh holds the other steps until we have no refresh that is, or may be, running.
func (p *planner) followRefresh() bool {
	record, memory := &p.journal.Refresh, &p.memory.refresh
	if record.ID == "" && record.AskedAt.IsZero() {
		return false
	}
	ours, found := record.find(p.Refreshes)
	if memory.unlistedSince = p.timer(memory.unlistedSince, !found); !found {
		if p.now.Sub(record.AskedAt) < p.policy.lag() || record.ID != "" && p.recently(memory.unlistedSince) {
			p.out.Soon = true
			return p.waitBusy("AWS to list the instance refresh")
		}
		*record = RefreshRecord{Chosen: true}
		return false
	}
	if record.ID == "" {
		*record = RefreshRecord{Chosen: true, ID: ours.ID, Purpose: record.Purpose, Total: record.Total}
	}
	if record.Purpose != p.refreshPurpose() {
		record.Purpose = ""
		return ours.State == RefreshRunning && p.cancelRefresh(ours)
	}

	p.countRefreshed(ours)
	switch ours.State {
	case RefreshRunning:
		p.awaitSizes()
		p.protectExposed()
		// AWS replaces the instances that fail its own checks, and would go on doing so for an hour.
		if failures := slices.Concat(p.failedGates(), p.failedDepartures()); len(failures) > 0 {
			failures[0].cause = report.Refuse("%s, during %s", failures[0].cause, report.Words(ours.String()))
			return p.fail(failures[0])
		}
		// A refresh that AWS gives up is followed by a scale-in that nothing guards.
		if cause := p.endlessLosses(); cause != "" {
			f := failed("%s", cause)
			f.final = true
			return p.fail(f)
		}
		return p.waitBusy(ours.String())
	case RefreshFailed:
		return p.fail(failed("instance refresh %s failed, and AWS says: %s", ours.ID, ours.Reason).of(""))
	case RefreshCancelled:
		// Whoever cancelled it wants the replacing to stop, and a rollback would be more of it.
		cause := "somebody cancelled instance refresh " + ours.ID
		p.tell(EventFailure, "stopping: "+cause)
		p.recordFailure(failed("%s", cause))
		if p.journal.Course == Back {
			cause = p.journal.Cause + "; then, during the rollback, " + cause
		}
		p.turn(Stop, cause)
		p.out.Soon = true
		return true
	case RefreshSucceeded:
	}
	return p.checkRefreshed(ours)
}

func (p *planner) countRefreshed(ours InstanceRefresh) {
	if ours.Left == nil {
		return
	}
	left := len(p.census.where(func(m *member) bool { return m.outdated && m.isOld() }))
	if *ours.Left > left+len(p.census.leaving) {
		// AWS's count trails ours by what is leaving. Beyond that, it is replacing up-to-date instances too.
		left = *ours.Left
	}
	if replaced := p.journal.Refresh.Total - left; replaced > p.journal.Replaced {
		p.journal.Replaced, p.memory.losingSince = replaced, time.Time{}
	}
}

// cancelRefresh first protects the instances that serve, and ends the extra ones that do not. Once the refresh is over, AWS
// scales the extra capacity in, and would as soon keep those and pick ones that do.
func (p *planner) cancelRefresh(ours InstanceRefresh) bool {
	if p.recently(p.memory.refresh.cancelledAt) {
		p.out.Soon = true
		return p.waitBusy("AWS to cancel instance refresh " + ours.ID)
	}
	p.guardOwnScaleIn()
	p.protectExposed()
	var unproven []string
	extra := p.census.capacity - p.Group.Sizes.Desired
	suspects := p.census.where(func(m *member) bool { return m.origin != veteran && !m.serves() && !p.isHeld(m.Instance, m.record) })
	for _, m := range suspects {
		m.standing = p.doubtOf(m)
	}
	p.orderVictims(suspects)
	reserve := p.newReserve()
	for _, m := range suspects {
		// The refresh may just have ended an old instance on the credit of one that no check objects to.
		if m.Weight <= extra && (m.Phase != InService || reserve.allows(m) && (m.objection != "" || !p.journal.Guard.All)) {
			unproven, extra, m.condemnedAt = append(unproven, m.ID), extra-m.Weight, p.clock
			m.watch = unwatched
			reserve.count(m, -1)
			p.remember(m)
		}
	}
	if len(unproven) > 0 {
		p.act(Terminate{IDs: unproven})
	}
	p.memory.refresh.cancelledAt = p.clock
	return p.act(CancelRefresh{ID: ours.ID})
}

// checkRefreshed does not take AWS's word for it that the instances run the target.
func (p *planner) checkRefreshed(ours InstanceRefresh) bool {
	memory, left := &p.memory.refresh, p.leftToRefresh()
	memory.succeededAt = p.timer(memory.succeededAt, true)
	switch {
	case len(left) == 0:
		return false
	case !p.lasted(memory.succeededAt, p.policy.lag()):
		return p.waitBusy("AWS to show the end of the instance refresh")
	case memory.repeated:
		return p.halt(fmt.Errorf("AWS reports success for instance refresh %s, but %s remained outdated", ours.ID, report.Few(left)))
	}
	p.tell(EventWarning, fmt.Sprintf("instance refresh %s left %s outdated: starting another", ours.ID, report.Few(left)), left...)
	memory.repeated, p.journal.Refresh.Purpose = true, ""
	return false
}

func (p *planner) leftToRefresh() []string {
	waits := p.journal.Course == Forward && p.policy.Protected == ProtectedWait
	left := idsOf(p.census.where(func(m *member) bool { return m.outdated && (m.isOld() || waits) }))
	left = append(left, p.staleWarm()...)
	slices.Sort(left)
	return left
}

func (p *planner) startRefresh() bool {
	j := &p.journal
	if j.Course == Stop || len(p.leftToRefresh()) == 0 {
		return false
	}
	if p.suspendProcesses() {
		return true
	}
	order := orderRefresh(p.Snapshot, p.Group.Launch, scope{cutoff: j.Cutoff}, j.Course, p.policy)
	j.Refresh = RefreshRecord{
		Chosen: true, Purpose: p.refreshPurpose(), Total: j.Replaced + order.victims,
		AskedAt: p.now, Like: order.fingerprint(),
	}
	if len(p.Refreshes) > 0 {
		j.Refresh.After = fingerprint(p.Refreshes[0].ID)
	}
	p.memory.refresh = refreshMemory{repeated: p.memory.refresh.repeated}
	if p.policy.guardsRefresh(j.Course) {
		p.guardAgainstOthers()
	}
	return p.act(StartRefresh{Preferences: order.RefreshPreferences})
}

// awaitReplacements holds the new instances to our own proof, which a refresh may not have asked for.
func (p *planner) awaitReplacements() bool {
	return p.journal.Course != Stop && p.journal.Replacing && (p.noticeFailures() || p.awaitNew())
}
