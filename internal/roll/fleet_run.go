package roll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll/notify"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
)

// The events that a fleet of more than one group adds. The message of EventEnd is the group's outcome.
const (
	EventHold rollout.EventKind = "hold"
	EventEnd  rollout.EventKind = "end"
)

// Ran is how one group's part in a fleet ended.
type Ran struct {
	Result rollout.Result
	Err    error
}

// FleetResult has an entry for each group, in the order of the plan.
type FleetResult struct {
	Groups   []Ran
	Warnings report.Findings
	// cause is why some groups were not started, where no group has an error to show for it.
	cause error
}

// Err is nil unless a group failed or the run was interrupted.
func (r FleetResult) Err() error {
	var failures []error
	for _, ran := range r.Groups {
		if ran.Err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", ran.Result.Group, ran.Err))
		}
	}
	return cmp.Or(errors.Join(failures...), r.cause)
}

// Paused reports whether work is left for the next run. It is of interest only where Err is nil.
func (r FleetResult) Paused() bool {
	return slices.ContainsFunc(r.Groups, func(ran Ran) bool { return ran.Result.Outcome == rollout.Paused || ran.Result.Outcome == NotStarted })
}

type fleetRun struct {
	*Fleet
	tell   func(rollout.Event)
	began  time.Time
	outbox notify.Outbox

	mu  sync.Mutex
	ran map[*Roll]Ran
}

// Run rolls wave after wave. After a failure no further group starts, and those in flight go on to their own end.
// A pause holds back the later waves. tell must be safe for concurrent use.
func (f *Fleet) Run(ctx context.Context, tell func(rollout.Event)) FleetResult {
	r := &fleetRun{Fleet: f, tell: tell, began: time.Now(), ran: map[*Roll]Ran{}}
	var earlier []*Roll
	for i, wave := range f.Waves {
		if len(earlier) > 0 && wave.Wait > 0 && slices.ContainsFunc(wave.Rolls, (*Roll).hasWork) && !r.wait(ctx, earlier, wave, i+1) {
			break
		}
		r.rollWave(ctx, wave, i > 0)
		if earlier = append(earlier, wave.Rolls...); slices.ContainsFunc(earlier, r.fellShort) {
			break
		}
	}
	var result FleetResult
	for _, roll := range f.Rolls() {
		ran, started := r.ran[roll]
		switch {
		case started:
		case roll.hasWork():
			ran.Result, result.cause = rollout.Result{Group: roll.Plan.Group, Outcome: NotStarted}, ctx.Err()
			if ctx.Err() == nil && !r.failed() {
				roll.notice(&r.outbox, "was not started, as the run has paused. The next run goes on.")
			}
		default:
			ran.Result = roll.unchanged()
		}
		result.Groups = append(result.Groups, ran)
	}
	result.Warnings = closeOutbox(&r.outbox)
	return result
}

func (r *fleetRun) record(roll *Roll, result rollout.Result, err error) {
	r.mu.Lock()
	r.ran[roll] = Ran{result, err}
	r.mu.Unlock()
	if len(r.Rolls()) > 1 {
		r.tell(rollout.Event{Time: time.Now(), Group: result.Group, Kind: EventEnd, Message: Describe(result.Outcome), Outcome: result.Outcome})
	}
}

func (r *fleetRun) failed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, ran := range r.ran {
		if ran.Err != nil {
			return true
		}
	}
	return false
}

func (r *fleetRun) fellShort(roll *Roll) bool {
	ran, started := r.ran[roll]
	return ran.Err != nil || ran.Result.Outcome == rollout.Paused || !started && roll.hasWork()
}

// windowLeft is how much of a group's maintenance window is left after a wait. The window opens with the whole run.
func (r *fleetRun) windowLeft(roll *Roll, wait time.Duration) (left time.Duration, open bool) {
	window := roll.request.Policy.StopAfter
	if window == 0 {
		return 0, true
	}
	left = window - time.Since(r.began) - wait
	return left, left > 0
}

func (r *fleetRun) rollWave(ctx context.Context, wave PlannedWave, late bool) {
	limit := cmp.Or(r.Parallel, len(wave.Rolls))
	slots := make(chan struct{}, limit)
	var running sync.WaitGroup
	defer running.Wait()
	for _, planned := range wave.Rolls {
		if !planned.hasWork() {
			running.Go(func() {
				if result, err := planned.run(ctx, r.tell, &r.outbox); err != nil {
					r.record(planned, result, err)
				}
			})
		}
	}
	for i, planned := range slices.DeleteFunc(slices.Clone(wave.Rolls), func(roll *Roll) bool { return !roll.hasWork() }) {
		slots <- struct{}{}
		queued := late || i >= limit
		if queued && (ctx.Err() != nil || r.failed()) {
			return
		}
		running.Go(func() {
			defer func() { <-slots }()
			if !queued {
				result, err := planned.run(ctx, r.tell, &r.outbox)
				r.record(planned, result, err)
			} else if left, open := r.windowLeft(planned, 0); open {
				result, err := r.rollAfresh(ctx, planned, left)
				r.record(planned, result, err)
			}
		})
	}
}

// rollAfresh plans again, as hours may have passed. It rolls only to the target that the user agreed to.
func (r *fleetRun) rollAfresh(ctx context.Context, planned *Roll, window time.Duration) (rollout.Result, error) {
	request := planned.request.Request
	request.StopAfter = &window
	roll, err := Prepare(ctx, planned.session, request)
	if err == nil && (roll.Plan.Target != planned.Plan.Target || !slices.Equal(roll.Plan.Overrides, planned.Plan.Overrides)) {
		err = report.Refuse("its target has changed since the plan was made, and is now %s", report.Words(roll.Plan.Target.String())).
			FixedBy("%s, so that the earlier groups try the change first", report.Again)
	}
	if err != nil {
		result := rollout.Result{Group: request.Group, Outcome: rollout.Refused}
		planned.noticeEnd(&r.outbox, result, err)
		return result, err
	}
	return roll.run(ctx, r.tell, &r.outbox)
}

// wait holds the earlier groups to their gates and alarms, and reports whether the wave may start.
func (r *fleetRun) wait(ctx context.Context, earlier []*Roll, wave PlannedWave, number int) bool {
	if !slices.ContainsFunc(wave.Rolls, func(roll *Roll) bool { _, open := r.windowLeft(roll, wave.Wait); return open }) {
		return false
	}
	waited := time.NewTimer(wave.Wait)
	defer waited.Stop()
	var holds sync.WaitGroup
	for _, roll := range earlier {
		holds.Go(func() {
			r.tell(rollout.Event{
				Time: time.Now(), Group: roll.Plan.Group, Kind: EventHold,
				Message: fmt.Sprintf("its gates and alarms must hold for %s before wave %d", report.Duration(wave.Wait), number),
			})
			err := roll.hold(ctx, wave.Wait, r.tell)
			r.mu.Lock()
			result := r.ran[roll].Result
			r.mu.Unlock()
			result.Group, result.Outcome = roll.Plan.Group, cmp.Or(result.Outcome, rollout.Unchanged)
			// An interruption before the hold began is no failure of the group.
			if err != nil && !errors.Is(err, context.Canceled) {
				result.Outcome, err = FailedHold, fmt.Errorf("during the wait before wave %d: %w", number, err)
				roll.noticeEnd(&r.outbox, result, err)
			} else {
				err = nil
			}
			r.record(roll, result, err)
		})
	}
	if holds.Wait(); r.failed() {
		return false
	}
	select {
	case <-waited.C:
		return true
	case <-ctx.Done():
		return false
	}
}
