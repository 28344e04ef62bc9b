package rollout

import (
	"slices"
	"strings"
)

func byID(a, b *member) int { return strings.Compare(a.ID, b.ID) }

// retire orders the candidates, lets choose pick those that may go, drains them, and terminates what is empty.
// It reports whether it acted or is waiting for an instance to leave.
func (p *planner) retire(members []*member, choose func(ordered []*member) []*member) bool {
	candidates, stuck, held := p.sortOutDrains(members)
	p.orderVictims(candidates)
	turn, paced := p.pace(choose(candidates))
	empty := slices.DeleteFunc(slices.Clone(turn), func(m *member) bool { return !p.isEmpty(m) })
	if len(empty) > 0 && p.terminate(empty) {
		waitsForRefill := len(p.out.Actions) > 0 && !p.journal.Unconfirmed && len(p.journal.Victims) < p.victimRoom() && !p.isPaced()
		p.out.Soon = p.out.Soon && !waitsForRefill
		p.drain(turn, candidates)
		return true
	}

	// Victims that cannot go now may get their turn once new instances count. A roll that stops can end without them.
	stalled := len(turn) == 0 && !paced && p.pending() == 0
	p.memory.heldSince = p.timer(p.memory.heldSince, stalled && len(held) > 0)
	unmarking := slices.ContainsFunc(stuck, p.isDraining)
	if len(stuck) > 0 && len(turn) == 0 && (len(candidates) == 0 || stalled && !unmarking && len(p.lastInZone) == 0 && p.journal.Course != Stop) {
		return p.giveUpStuck(stuck)
	}
	return p.drain(turn, candidates) || paced && p.awaitLeaving() || unmarking && p.wait("a drain that timed out to be undone") ||
		p.shedding && slices.ContainsFunc(p.census.members, p.isDraining) && p.waitBusy("the drains to be undone") ||
		stalled && len(held) > 0 && len(p.lastInZone) == 0 && p.awaitHeld(held)
}

// victimRoom is how many terminations may be unconfirmed at once.
func (p *planner) victimRoom() int { return tagRoomOf(p.Group.Tags).victims }

// terminate ends victims whose slots are still needed without decrement, and the last ones with it.
// One decision does only one of the two, so that a change of desired is never in doubt for two reasons.
func (p *planner) terminate(victims []*member) bool {
	j := &p.journal
	victims = victims[:min(len(victims), max(0, p.victimRoom()-len(p.census.unseen)))]
	if i := slices.IndexFunc(victims, p.isToBeKept); i >= 0 {
		p.condemn(victims[i : i+1])
		return p.act(SetAside{ID: victims[i].ID})
	}

	unlaunched, excess := p.unlaunched(), p.census.capacity-j.Held.Desired
	switch {
	case j.Course == Stop, p.shedding:
		unlaunched = 0
	case p.windingDown() && j.Surge() > 0:
		unlaunched = 0
	}
	var refilled []*member
	for _, m := range victims {
		// A victim that no surge covers and no launch will follow is also just terminated.
		if unlaunched > 0 || m.Weight > j.Surge() && m.Weight <= excess {
			refilled = append(refilled, m)
			unlaunched -= max(0, m.Weight-max(0, excess))
			excess -= m.Weight
		}
	}
	switch {
	case len(refilled) > 0:
		p.condemn(refilled)
		return p.act(Terminate{IDs: idsOf(refilled)})
	case len(p.census.unseen) > 0:
		return p.waitBusy(awaitsTerminations)
	}
	return p.decrement(victims)
}

const awaitsTerminations = "AWS to show the last terminations"

// isToBeKept reports whether an instance failed the roll, and is to be left running outside the group.
func (p *planner) isToBeKept(m *member) bool {
	return p.policy.KeepFailed && p.journal.Course != Forward && m.ID == p.journal.Abandoned.Instance && m.Phase == InService && !p.memory.cannotKeep
}

// decrement ends victims and gives their share of the surge back. Min is lowered just far enough, so a repeat of the call is refused.
func (p *planner) decrement(victims []*member) bool {
	j := &p.journal
	var batch []*member
	left := j.Surge()
	for _, m := range victims {
		if m.Weight <= left {
			batch, left = append(batch, m), left-m.Weight
		}
	}
	// Unless they must take turns, the last victims wait to go in one call. The roll has to wait for the last new instance anyway.
	if left > 0 && p.pending() > 0 && !p.shedding && !p.isPaced() {
		return false
	}
	switch heavy := victims[0]; {
	case len(batch) == 0 && p.census.capacity-heavy.Weight >= j.Owner.Desired:
		// Desired rises only over capacity that is already there, so nothing is launched.
		return p.raiseBy(heavy.Weight-j.Surge(), "making room to remove a heavy instance")
	case len(batch) == 0:
		return false
	}
	// If AWS replaces an ailing victim first, the decrement may count all the same, and AWS would then pick another.
	if slices.ContainsFunc(batch, func(m *member) bool { return m.objection != "" }) {
		p.guardOwnScaleIn()
	}
	from, to := j.Held, j.heldAt(j.Held.Desired-weightOf(batch))
	j.announce(to, p.now)
	if from.Min != to.Min {
		p.act(Resize{From: from, To: Sizes{Min: to.Min, Desired: from.Desired, Max: from.Max}, ForDecrement: true})
	}
	p.condemn(batch)
	return p.act(Terminate{IDs: idsOf(batch), Decrement: true})
}

// condemn records victims, who count as gone from now on.
func (p *planner) condemn(victims []*member) {
	j := &p.journal
	p.bearWitness()
	j.Victims, j.VictimsAt = nil, p.now
	for _, id := range slices.Concat(p.census.unseen, idsOf(victims)) {
		j.Victims = append(j.Victims, digestOf(id))
	}
	for _, m := range victims {
		m.condemnedAt, m.replaced = p.clock, m.outdated && j.Course != Stop
		if m.watch == watched {
			m.watch = unwatched
		}
		if m.replaced {
			j.Replaced++
			p.memory.losingSince = p.timer(p.memory.losingSince, false)
		}
		p.remember(m)
	}
}
