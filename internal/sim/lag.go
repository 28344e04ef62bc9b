package sim

import "time"

// stamp is when a change happened.
type stamp struct {
	at     time.Time
	serial uint64
}

func (c *Cloud) stamp() stamp { return stamp{c.now, c.next()} }

// Horizon is the moment that one read sees. AWS documents EC2's reads as
// eventually consistent; how far Auto Scaling's lag is unconfirmed.
type Horizon struct{ stamp }

// Horizon draws the staleness of one read. Without lag it is the present.
func (c *Cloud) Horizon() Horizon {
	if c.faults.Lag <= 0 {
		return c.present()
	}
	age := time.Duration(c.chance.Int64N(int64(c.faults.Lag) + 1))
	return Horizon{stamp{c.now.Add(-age), c.settled}}
}

func (c *Cloud) present() Horizon { return Horizon{stamp{c.now, c.serial}} }

func (h Horizon) sees(change stamp) bool { return change.serial <= h.serial || !change.at.After(h.at) }

// including moves the horizon up to a change, if it lies before it.
func (h Horizon) including(change stamp) Horizon {
	h.serial = max(h.serial, change.serial)
	return h
}

// history is the values that something has had, oldest first.
type history[T any] []revision[T]

type revision[T any] struct {
	stamp
	value T
}

// record adds a value, and forgets those that no read can see any more.
func (h *history[T]) record(c *Cloud, when stamp, value T) {
	*h = append(*h, revision[T]{when, value})
	oldest := c.now.Add(-c.faults.Lag)
	for len(*h) > 1 && !(*h)[1].at.After(oldest) {
		*h = (*h)[1:]
	}
}

// asOf returns the newest value that the horizon sees, or else the oldest one kept.
func (h history[T]) asOf(horizon Horizon) T {
	for i := len(h) - 1; i > 0; i-- {
		if horizon.sees(h[i].stamp) {
			return h[i].value
		}
	}
	return h[0].value
}
