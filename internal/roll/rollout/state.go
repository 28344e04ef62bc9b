package rollout

import (
	"maps"
	"time"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/workload"
)

// State is what one decision hands to the next.
type State struct {
	Journal Journal
	memory  memory
}

// memory is what a run knows beyond the journal. Losing it only restarts timers and repeats checks.
// Its times are on a clock that stands still while the group cannot be seen, but for those that say otherwise.
type memory struct {
	begun time.Time
	// begunAt and closingAt are on the wall clock. The second is when nothing was left to do but to check the result.
	begunAt, closingAt time.Time
	resumed            bool
	paused             time.Duration
	records            map[string]record
	refresh            refreshMemory
	drains             workload.Drains

	// cause is the journal's in full, and rejection a write that AWS has just refused.
	cause     report.Finding
	rejection string
	// givingUp is why the run will end once its drains are undone.
	givingUp      error
	givingUpSince time.Time

	// sample are the old instances that are put to the gates, and oldPassed the gates that one of them has passed.
	sample    []string
	oldPassed []report.Setting
	// zonesGivenUp are those in which no new instance could be had.
	zonesGivenUp []string
	evenedOut    bool

	// starvedSince is since when slots have been empty with no instance arriving.
	starvedSince   time.Time
	askedWhyAt     time.Time
	launchFailures []LaunchFailure
	// losingSince is since when new instances have been taken away with no old one replaced. The last went at lostAt.
	losingSince, lostAt time.Time
	lastLoss            string

	// busyAt is the last time that something was under way which has a time limit of its own.
	busyAt         time.Time
	oversizedSince time.Time
	heldSince      time.Time
	inDoubtSince   time.Time
	warmSince      time.Time
	repointedAt    time.Time
	suspendedAt    time.Time
	liftedAt       time.Time
	unguardedAt    time.Time
	// askedAbout is the time of the last decrement whose victims' fates were asked for.
	askedAbout time.Time

	// outbid counts the times that somebody raised min and desired together.
	outbid int
	// bornOutdated counts launches that were outdated on arrival. Each puts the target in doubt until it is read again.
	bornOutdated  int
	targetInDoubt bool
	outdatedLeft  bool
	// workloadProtects means that scale-in protection is the workload's.
	workloadProtects bool
	// These mean that IAM lets us set no instance aside, and protect none.
	cannotKeep, cannotGuard bool

	boots             int
	bootTime, slowest time.Duration
}

// watch is whether an instance's failure would count against the roll.
type watch int8

const (
	unwatched watch = iota
	// watched ran the target at the last look, so that its loss needs a reason.
	watched
	hasFailed
)

// record is the memory of one instance.
type record struct {
	origin origin
	watch  watch
	// replaced was counted in Journal.Replaced when it was condemned, and retiring is surplus that is being drained.
	replaced, retiring bool
	// aside means that the last look showed it in Standby.
	aside bool
	// weight is what a decrement takes off desired for it, and is kept for when it is no longer listed.
	weight int

	// born is its launch by EC2's clock, or else when it was first seen by the wall clock.
	born     time.Time
	lastSeen time.Time
	// condemnedAt is when we asked for its termination.
	condemnedAt time.Time
	guardedAt   time.Time
	trial       trial
}

// pause stops the state's timers for a spell in which nothing could be seen.
func (s State) pause(spell time.Duration) State {
	s.memory.paused += spell
	return s
}

// acted returns the state once an action is known to have been carried out.
func (s State) acted(action Action) State {
	switch action := action.(type) {
	case Resize:
		// A decrement is believed only once it is seen: a victim that had already left takes nothing off desired.
		s.Journal.Unconfirmed = action.ForDecrement
	case Protect:
		if !action.On {
			s.Journal.Guard = Guard{}
		}
	case Resume:
		if action.Restores {
			s.Journal.Suspended = nil
		}
	case Suspend:
		if action.Restores {
			s.Journal.Lifted = nil
		}
	}
	return s
}

// notActed returns the state once an action is known not to have been carried out.
func (s State) notActed(action Action) State {
	j := &s.Journal
	var spared, exposed []string
	switch action := action.(type) {
	case Resize:
		j.Held, j.Unconfirmed = j.Before, false
		s.memory.evenedOut = s.memory.evenedOut && action.To.Desired <= action.From.Desired
	case Terminate:
		if spared = action.IDs; action.Decrement {
			j.Held.Desired, j.Victims = j.Before.Desired, nil
		}
	case Protect:
		exposed = action.IDs
	case SetAside:
		spared = []string{action.ID}
	case TerminateWarm:
		spared = action.IDs
	case Repoint:
		s.memory.repointedAt = time.Time{}
	case Suspend:
		s.memory.suspendedAt = time.Time{}
	case Resume:
		s.memory.liftedAt = time.Time{}
	}
	s.memory.records = maps.Clone(s.memory.records)
	for _, id := range exposed {
		r := s.memory.records[id]
		r.guardedAt = time.Time{}
		s.memory.records[id] = r
	}
	for _, id := range spared {
		r := s.memory.records[id]
		j.spare(&r)
		s.memory.records[id] = r
	}
	return s
}

// spare forgets a termination that did not happen.
func (j *Journal) spare(r *record) {
	if r.replaced {
		j.Replaced = max(0, j.Replaced-1)
	}
	r.condemnedAt, r.replaced = time.Time{}, false
}
