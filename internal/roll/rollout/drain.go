package rollout

import (
	"errors"
	"fmt"
	"slices"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/workload"
)

func (p *planner) stateOf(m *member) workload.State {
	if p.Workload == nil {
		return workload.State{}
	}
	return p.Workload.Hosts[m.ID]
}

func (p *planner) isDraining(m *member) bool { return p.stateOf(m).Mark == workload.Draining }

// keepsTurn reports whether a drain that has begun goes on first. A roll that stops ends the new instances instead,
// where work fails on them or the user has called the roll off, unless the drain cannot be undone.
func (p *planner) keepsTurn(m *member) bool {
	if !p.isDraining(m) {
		return false
	}
	return p.journal.Course != Stop || !m.outdated || p.Workload.Fault == nil && (!p.intent.Abort || p.stateOf(m).Irreversible)
}

func (p *planner) isEmpty(m *member) bool { return p.Workload == nil || p.Workload.Empty(m.ID) }

// sortOutDrains sets apart the candidates that have used up their time, and those whose drain cannot begin yet.
func (p *planner) sortOutDrains(members []*member) (candidates, stuck, held []*member) {
	if p.Workload == nil {
		return members, nil, nil
	}
	for _, m := range members {
		switch {
		case p.memory.drains.Stuck(*p.Workload, m.ID):
			stuck = append(stuck, m)
		case p.stateOf(m).Held != "" && !p.isDraining(m):
			held = append(held, m)
		default:
			candidates = append(candidates, m)
		}
	}
	if len(stuck) > 0 && p.Workload.StopsAtTimeout && p.journal.Course != Stop {
		return slices.DeleteFunc(candidates, func(m *member) bool { return !p.isDraining(m) }), stuck, nil
	}
	return candidates, stuck, held
}

// drain brings every mark in line, and moves work off the instances whose turn it is. It reports whether any drain is under way.
func (p *planner) drain(turn, candidates []*member) bool {
	if p.Workload == nil {
		return false
	}
	marks := map[string]workload.Mark{}
	for _, m := range p.census.members {
		switch {
		case p.journal.Course == Stop, m.role == workload.Staying && m.outdated:
			marks[m.ID] = workload.Unmarked
		case m.isOld():
			marks[m.ID] = workload.Tainted
		default:
			marks[m.ID] = workload.Shielded
		}
	}
	for _, m := range candidates {
		// Marks hold steady while the floor has a drain on hold.
		if p.isDraining(m) && !p.shedding {
			marks[m.ID] = workload.Draining
		}
	}
	for _, m := range turn {
		m.retiring = p.shedding
		p.remember(m)
	}
	var step workload.Step
	p.memory.drains, step = p.memory.drains.Next(*p.Workload, marks, idsOf(turn), p.clock)
	for _, id := range step.Force {
		p.say(EventWarning, report.Warn("ending the work left on %s, as %s allows after %s",
			report.Words(p.Workload.Describe(id)), SettingForceDrain, report.Words(p.policy.DrainTimeout.String())), id)
	}
	if len(step.Begun) > 0 {
		// Work is about to move to the new instances, so the next runner must not take them for unproven.
		p.bearWitness()
	}
	p.take(step)
	return step.Waiting != "" && p.waitBusy(step.Waiting)
}

func (p *planner) take(step workload.Step) (acted bool) {
	if step.Idle() {
		return false
	}
	p.out.Actions = append(p.out.Actions, Drain{step})
	p.out.Soon = p.out.Soon || len(step.Begun) > 0
	return true
}

// recordDrains keeps each drain in the journal from before it begins until it is seen undone, since some systems cannot say who began one.
func (p *planner) recordDrains() {
	if p.Workload == nil {
		return
	}
	recorded, begun := p.journal.Draining.set(), map[string]workload.Mark{}
	for _, action := range p.out.Actions {
		if drain, ok := action.(Drain); ok {
			begun = drain.Marks
		}
	}
	p.journal.Draining = nil
	for _, instance := range p.Group.Instances {
		state := p.Workload.Hosts[instance.ID]
		begins := begun[instance.ID] == workload.Draining
		if !begins && (!instance.stays() || !state.MayBeDraining()) {
			continue
		}
		switch ours, found := digestOf(instance.ID), foundDigest(instance.ID); {
		case recorded[found], begins && state.FoundDraining && !recorded[ours]:
			p.journal.Draining = append(p.journal.Draining, found)
		case recorded[ours], begins:
			p.journal.Draining = append(p.journal.Draining, ours)
		}
	}
	slices.Sort(p.journal.Draining)
}

// foundDigest records a drain that somebody else had begun before us.
func foundDigest(id string) string { return digestOf(id + " found") }

// unmark removes our marks from every instance that stays, but for what a run that gives up must leave to the next.
func (p *planner) unmark() bool {
	if p.Workload == nil {
		return false
	}
	marks := map[string]workload.Mark{}
	for _, instance := range p.Group.Instances {
		if p.memory.records[instance.ID].condemnedAt.IsZero() && instance.stays() {
			if marks[instance.ID] = workload.Unmarked; p.memory.givingUp != nil {
				marks[instance.ID] = p.Workload.Hosts[instance.ID].MarkToLeave()
			}
		}
	}
	return p.take(p.Workload.Remark(marks))
}

// awaitHeld waits for drains that cannot begin, for as long as one may take.
func (p *planner) awaitHeld(held []*member) bool {
	first := slices.MinFunc(held, byID)
	reason := p.Workload.Describe(first.ID) + " cannot be drained: " + p.stateOf(first).Held
	if p.lasted(p.memory.heldSince, p.policy.DrainTimeout) {
		return p.giveUpDrains(fmt.Errorf("after %s, %s", p.policy.DrainTimeout, reason))
	}
	return p.waitBusy("a drain to become possible (" + reason + ")")
}

// giveUpDrains ends the run with the surge and the journal in place. The target is not at fault, so nothing is rolled back.
func (p *planner) giveUpDrains(cause error) bool {
	p.memory.givingUp, p.memory.givingUpSince = cause, p.clock
	return p.undoDrains()
}

// undoDrains ends a run that has given up, once no instance is left drained.
func (p *planner) undoDrains() bool {
	m := &p.memory
	if m.givingUp == nil {
		return false
	}
	drained := p.census.where(func(m *member) bool { return p.stateOf(m).MayBeDraining() })
	switch {
	case !p.unmark() || len(drained) == 0:
		return p.halt(m.givingUp)
	case p.Workload.Fault != nil && p.Workload.Fault.StaysDrained:
		return p.halt(report.Refuse("%s; %s", report.Because(m.givingUp), p.Workload.Fault.Cause))
	case p.lasted(m.givingUpSince, p.policy.DrainTimeout+p.policy.lag()):
		return p.halt(report.Refuse("%s; the drain of %s could not be undone", report.Because(m.givingUp), report.Words(report.Few(idsOf(drained)))))
	}
	p.out.Soon = true
	return p.waitBusy("the drains to be undone")
}

func (p *planner) giveUpStuck(stuck []*member) bool {
	if output := p.memory.drains.Output(slices.MinFunc(stuck, byID).ID); output != "" {
		p.out.Evidence = &Evidence{Answer: output}
	}
	return p.giveUpDrains(errors.New(p.memory.drains.Explain(*p.Workload, idsOf(stuck))))
}

// noticeFault ends the roll over work that cannot run or did not come back.
func (p *planner) noticeFault() bool {
	if p.Workload == nil || p.Workload.Fault == nil {
		return false
	}
	switch fault := p.Workload.Fault; {
	case !fault.BlamesNew:
		if fault.Output != "" {
			p.out.Evidence = &Evidence{Answer: fault.Output}
		}
		if fault.StaysDrained {
			p.unmark()
			return p.halt(fault.Cause)
		}
		return p.giveUpDrains(fault.Cause)
	case p.journal.Course == Stop:
		return false
	default:
		return p.fail(failure{cause: fault.Cause, blamesTarget: true, answer: fault.Output})
	}
}

// awaitWork waits for what we moved to be back. The workload bounds that wait with a fault.
func (p *planner) awaitWork() bool {
	return p.Workload != nil && len(p.Workload.Away) > 0 && p.Workload.Fault == nil && p.waitBusy(report.Few(p.Workload.Away)+" to be ready again")
}
