package rollout

import (
	"errors"
	"fmt"
	"time"
)

// scheduleDelay is how late AWS may run a scheduled action.
const scheduleDelay = 2 * time.Minute

func (p *planner) floor() int { return p.policy.floor(p.journal.need()) }

// awaitSizes squares the ledger with the sizes that the group shows.
func (p *planner) awaitSizes() bool {
	j, seen := &p.journal, p.Group.Sizes
	if seen == j.Held {
		j.Unconfirmed = false
		p.followSchedules(false)
		return false
	}
	if p.now.Sub(j.ResizedAt) < p.policy.lag() && j.lags(seen) {
		return p.waitBusy("AWS to show the group's new size")
	}
	switch decrements := j.VictimsAt.Equal(j.ResizedAt) && len(j.Victims) > 0; {
	case !j.Unconfirmed:
	case !decrements:
		p.doubt(j.resolveResize(seen))
	case !p.resolveDecrement(seen):
		return true
	}
	if back := p.census.returned; back > 0 && seen.Desired >= j.Held.Desired+back {
		j.grow(back, p.now)
		p.tell(EventInfo, fmt.Sprintf("capacity has come back from Standby: the group will end at %d", j.Owner.Desired))
	}
	if held := j.Held; seen != held {
		if p.mayBeRivalsSurge(seen) {
			p.tell(EventWarning, fmt.Sprintf("min/desired/max went from %s to %s as this run began: that may be the surge of another runner, and is kept", held, seen))
		}
		j.adopt(seen, p.now)
		p.tell(EventInfo, fmt.Sprintf("somebody changed min/desired/max from %s to %s: the group will end at %d", held, seen, j.Owner.Desired))
		p.followSchedules(seen.Desired != held.Desired)
		if seen.Desired > held.Desired && seen.Min == seen.Desired {
			p.memory.outbid++
		}
	}
	if p.memory.outbid > 1 {
		// Surging on top of a surge that answers ours would never end.
		return p.halt(errors.New("something else keeps raising the group's min and desired capacity together, as another roll would"))
	}
	return false
}

// followSchedules counts each scheduled action that has fallen due as written. After a write that shows, which may
// have come later, an action lowers nothing.
func (p *planner) followSchedules(written bool) {
	j := &p.journal
	for _, write := range p.Scheduled {
		if !write.At.After(j.ScheduledAt) || !write.At.After(j.Started) {
			continue
		}
		if write.Desired != nil && *write.Desired > j.Held.Desired && p.now.Sub(write.At) < scheduleDelay {
			// Nothing of ours is in its way, so it is about to show.
			return
		}
		j.ScheduledAt = write.At
		scheduled := j.Ledger
		scheduled.schedule(write)
		if masked := j.Held != j.Owner || j.Lift > 0; masked && scheduled != j.Ledger && (!written || scheduled.Owner.Desired >= j.Owner.Desired) {
			j.Ledger = scheduled
			p.tell(EventInfo, fmt.Sprintf("the scheduled action %s fell due: the group will end at %d", write.Name, j.Owner.Desired))
		}
	}
}

func (p *planner) doubt(units int) {
	if units > 0 {
		p.tell(EventWarning, fmt.Sprintf("the group's size changed while a write of ours was unconfirmed: up to %d of its desired capacity may be our surge, and is kept", units))
	}
}

// mayBeRivalsSurge reports a rise that came before our own surge, while an earlier claim could still act.
// Our journal has overwritten that runner's, so nothing tells its write from the owner's.
func (p *planner) mayBeRivalsSurge(seen Sizes) bool {
	j := &p.journal
	aboutToSurge := j.Held == j.Owner && p.policy.Surge.Value > 0
	return aboutToSurge && seen.Desired > j.Held.Desired && seen.Min == seen.Desired && !p.lasted(p.memory.begun, 2*p.policy.lag())
}

func (p *planner) resize(to Sizes, why string) bool {
	from := p.journal.Held
	p.journal.announce(to, p.now)
	return p.act(Resize{From: from, To: to, Why: why})
}

func (p *planner) raiseBy(units int, why string) bool {
	j := &p.journal
	to := j.heldAt(j.Held.Desired + units)
	if p.mayBePutBack(to) {
		p.guardAgainstOthers()
	}
	return p.resize(to, why)
}

// holdMin keeps scalers from lowering desired, since AWS would then pick the victims.
func (p *planner) holdMin() bool {
	return p.journal.Held.Min < p.journal.Held.Desired && p.raiseBy(0, "holding the size against scale-in")
}

// releaseEmptySlots lowers desired over slots that have stayed empty. Over filled ones, AWS would pick the victims.
func (p *planner) releaseEmptySlots() bool {
	slots := min(p.emptySlots(), p.journal.Surge())
	if slots == 0 || !p.lasted(p.memory.starvedSince, p.policy.lag()) {
		return false
	}
	// A slot may fill in this very instant.
	p.guardOwnScaleIn()
	return p.lowerBy(slots)
}

func (p *planner) lowerBy(units int) bool {
	return p.resize(p.journal.heldAt(p.journal.Held.Desired-units), "giving back surge that holds no instance")
}

func (p *planner) emptySlots() int { return max(0, p.journal.Held.Desired-p.census.capacity) }
