package workload

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/evenkeel/evenkeel/internal/report"
)

// Drains is the one drain loop. At each look its user calls Next with the marks that it wants, applies the step,
// and ends the instances that are Empty. It is a value: Next changes nothing, and returns the next one.
type Drains struct {
	Timeout time.Duration
	// Force ends the work that is left at the timeout, and gets as long again.
	Force bool

	clocks map[string]clock
}

// clock is the memory of one instance's drain.
type clock struct {
	spent time.Duration
	// lookedAt is zero unless it was being drained at the last look.
	lookedAt time.Time
	// obstacle and output are the last that were reported.
	obstacle, output string
}

// Step is what to ask of a port after one look.
type Step struct {
	// Marks are those that differ from what was seen, and Begun names the instances whose drain starts with them.
	Marks map[string]Mark
	Begun []string
	// Evict and Force are instance ids.
	Evict, Force []string
	// Waiting says what the drains wait for, and is empty if none is under way.
	Waiting string
}

// Empty reports whether an instance may end. One that never joined has nothing to drain.
func (v View) Empty(id string) bool {
	state, joined := v.Hosts[id]
	return !joined || state.Mark == Draining && state.Left == 0
}

// Remark returns a step that only brings marks in line.
func (v View) Remark(wanted map[string]Mark) Step {
	step := Step{Marks: map[string]Mark{}}
	for id, mark := range wanted {
		if state, joined := v.Hosts[id]; joined && state.Mark != mark {
			if step.Marks[id] = mark; mark == Draining {
				step.Begun = append(step.Begun, state.Name)
			}
		}
	}
	slices.Sort(step.Begun)
	return step
}

// Next brings the marks in line, and moves work off the instances in turn, which it marks Draining.
func (d Drains) Next(view View, wanted map[string]Mark, turn []string, now time.Time) (Drains, Step) {
	marks := maps.Collect(maps.All(wanted))
	clocks := make(map[string]clock, len(d.clocks))
	for id, c := range d.clocks {
		c.lookedAt = time.Time{}
		clocks[id] = c
	}
	var evict, force []string
	for _, id := range turn {
		if marks[id] = Draining; view.Empty(id) {
			continue
		}
		c, state := d.clocks[id], view.Hosts[id]
		if c.spent += now.Sub(cmp.Or(c.lookedAt, now)); state.Bounded && view.Fault == nil {
			c.spent = 0
		}
		c.lookedAt, c.obstacle, c.output = now, cmp.Or(state.Blocked, state.Waiting, c.obstacle), cmp.Or(state.Output, c.output)
		if clocks[id] = c; d.Force && c.spent >= d.Timeout {
			force = append(force, id)
		} else {
			evict = append(evict, id)
		}
	}
	step := view.Remark(marks)
	step.Evict, step.Force = evict, force
	if busy := slices.Concat(evict, force); len(busy) > 0 {
		// The same one is named at each look, so that a wait is reported once.
		first := view.Hosts[slices.Min(busy)]
		step.Waiting = fmt.Sprintf("%s to drain (%s: %s)", report.Count(len(busy), "instance"), first.Name, cmp.Or(first.Blocked, first.Waiting, "its drain has begun"))
	}
	d.clocks = clocks
	return d, step
}

// Stuck reports whether an instance has used up its time and still has work on it.
func (d Drains) Stuck(view View, id string) bool {
	limit := d.Timeout
	if d.Force {
		limit *= 2
	}
	return d.clocks[id].spent >= limit && !view.Empty(id)
}

// Explain says what each stuck instance was waiting for.
func (d Drains) Explain(view View, stuck []string) string {
	reasons := make([]string, len(stuck))
	for i, id := range slices.Sorted(slices.Values(stuck)) {
		reasons[i] = fmt.Sprintf("%s did not drain in %s: %s", view.Describe(id), d.Timeout, cmp.Or(d.clocks[id].obstacle, "its work would not end"))
	}
	return strings.Join(reasons, "; ")
}

// Output is the last that an instance's drain gave.
func (d Drains) Output(id string) string { return d.clocks[id].output }

// MayBeDraining reports whether any of a group's ports shows the instance Draining.
func (s State) MayBeDraining() bool { return s.Mark == Draining || s.Mark == Mixed }

// MarkToLeave is for a run that gives up. With no note, the next would take the missing work for somebody else's fault, and move more.
func (s State) MarkToLeave() Mark {
	if s.Owing {
		return Tainted
	}
	return Unmarked
}

// Describe names an instance as its system and as EC2 do.
func (v View) Describe(id string) string {
	if name := v.Hosts[id].Name; name != "" && name != id {
		return name + " (" + id + ")"
	}
	return id
}

// Idle reports whether the step asks for nothing.
func (s Step) Idle() bool { return len(s.Marks)+len(s.Evict)+len(s.Force) == 0 }

// Apply marks first, so that evicted work cannot come back.
func (s Step) Apply(ctx context.Context, port Port) (err error) {
	if len(s.Marks) > 0 {
		err = port.Mark(ctx, s.Marks)
	}
	if len(s.Evict) > 0 && err == nil {
		err = port.Evict(ctx, s.Evict, false)
	}
	if len(s.Force) > 0 && err == nil {
		err = port.Evict(ctx, s.Force, true)
	}
	return err
}
