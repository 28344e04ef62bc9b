package rollout

import "time"

// Ledger keeps apart what the owner asked for and what the roll holds on top of it.
type Ledger struct {
	// Owner is the sizes that the group is to end at, and Held those that it has with us.
	Owner, Held Sizes
	// Before is what Held was until ResizedAt. A read that shows it soon afterwards is lagging.
	Before    Sizes
	ResizedAt time.Time
	// Unconfirmed means that the write which leads to Held may not have happened.
	Unconfirmed bool

	// Raised means that somebody has raised desired during the roll.
	Raised bool
	// Lift is the part of the owner's size that is only our surge, written back by a scaler. The floor leaves it out.
	Lift int
	// Resurges counts the times that somebody took the surge away.
	Resurges int
}

func ledgerOf(sizes Sizes) Ledger { return Ledger{Owner: sizes, Held: sizes, Before: sizes} }

// Surge is what we have to give back.
func (l Ledger) Surge() int { return l.Held.Desired - l.Owner.Desired }

// need is the size that the floor is worked out from.
func (l Ledger) need() int { return l.Owner.Desired - l.Lift }

// room is the capacity that the window has to slide in.
func (l Ledger) room() int { return l.Held.Desired - l.need() }

// announce records sizes that the next action will bring about.
func (l *Ledger) announce(to Sizes, now time.Time) {
	l.Before, l.Held, l.ResizedAt, l.Unconfirmed = l.Held, to, now, true
}

// heldAt is the sizes that keep desired here: max out of its way, and min right under it so that no scaler can lower it.
func (l Ledger) heldAt(desired int) Sizes {
	return Sizes{Min: desired, Desired: desired, Max: max(l.Held.Max, desired)}
}

// handedBack is the owner's limits, as far as they allow the desired capacity of the moment.
func (l Ledger) handedBack() Sizes {
	desired := l.Held.Desired
	return Sizes{Min: min(l.Owner.Min, desired), Desired: desired, Max: max(l.Owner.Max, desired)}
}

// adopt takes in somebody else's write. Nothing tells "20" from "5 more", so the group ends at the size written.
//
// With owner 10 and surge 3, a write of 15 makes 15 the floor, and we surge to 18. A second of 20 is two more:
// the floor is 17, which leaves the window its 3 without another surge, and the group ends at 20.
func (l *Ledger) adopt(seen Sizes, now time.Time) {
	// Putting max back drags desired down to it, which is no size that anybody asked for.
	dragged := seen.Max == l.Owner.Max && seen.Max < l.Held.Desired && seen.Desired == seen.Max
	// The min of a moment ago is a write of ours that a lagging read made look needless.
	if seen.Min != l.Held.Min && (seen.Min != l.Before.Min || seen.Desired != l.Held.Desired) {
		l.Owner.Min = seen.Min
	}
	if seen.Max != l.Held.Max {
		l.Owner.Max = seen.Max
	}
	switch rise := seen.Desired - l.Held.Desired; {
	case rise > 0 && l.Raised:
		l.Owner.Desired, l.Lift = seen.Desired, l.room()
	case rise > 0:
		l.Owner.Desired, l.Lift, l.Raised = seen.Desired, 0, true
	case rise < 0:
		l.Resurges += min(1, l.Surge())
		if l.Lift = 0; !dragged || seen.Desired < l.Owner.Desired {
			l.Owner.Desired = seen.Desired
		}
	}
	l.Before, l.Held, l.ResizedAt = l.Held, seen, now
	l.fitOwner()
}

// grow takes in a rise that is known to mean "so many more", as when instances leave Standby.
func (l *Ledger) grow(units int, now time.Time) {
	l.Before, l.ResizedAt = l.Held, now
	l.Held.Desired += units
	l.Owner.Desired += units
}

// schedule takes in a scheduled action, which our min may have kept from showing.
func (l *Ledger) schedule(write ScheduledWrite) {
	if write.Min != nil {
		l.Owner.Min = *write.Min
	}
	if write.Max != nil {
		l.Owner.Max = *write.Max
		l.Owner.Desired = min(l.Owner.Desired, l.Owner.Max)
	}
	if write.Desired != nil {
		l.Owner.Desired, l.Lift = min(*write.Desired, l.Owner.Max, l.Held.Desired), 0
	}
	l.fitOwner()
}

// fitOwner lets the owner's min lift the owner's size, as AWS would.
func (l *Ledger) fitOwner() {
	lowest := min(l.Owner.Min, l.Held.Desired)
	l.Owner.Desired = max(l.Owner.Desired, lowest)
	l.Lift = min(l.Lift, l.Owner.Desired-lowest)
}

// lags reports whether a read shows the sizes on their way from Before to Held.
func (l Ledger) lags(seen Sizes) bool {
	a, b := l.Before, l.Held
	return (seen.Min == a.Min || seen.Min == b.Min) && (seen.Max == a.Max || seen.Max == b.Max) &&
		seen.Desired >= min(a.Desired, b.Desired) && seen.Desired <= max(a.Desired, b.Desired)
}

// resolveResize works out how much of a write happened, after a kill or a lost reply. Where it cannot tell, it
// takes the reading that leaves the owner more capacity, and returns how much of that may be ours.
func (l *Ledger) resolveResize(seen Sizes) (inDoubt int) {
	intended, before := l.Held, l.Before
	l.Unconfirmed = false
	// One call sets all three sizes, so a limit that shows our value proves the rest.
	proven := intended.Min != before.Min && seen.Min == intended.Min || intended.Max != before.Max && seen.Max == intended.Max
	switch {
	case seen == before:
		l.Held = before
	case !proven:
		l.Held = Sizes{Min: before.Min, Desired: min(before.Desired, intended.Desired), Max: before.Max}
		return max(0, min(seen.Desired, max(before.Desired, intended.Desired))-l.Held.Desired)
	}
	return 0
}
