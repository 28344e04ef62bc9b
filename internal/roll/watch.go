package roll

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/evenkeel/evenkeel/internal/aws/await"
	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
)

// quietLooks is how many looks in a row must find no runner. Reads lag, so one may be from before the roll.
const quietLooks = 3

// Running reports whether somebody is rolling the group now.
func Running(status Status) bool { return status.Unfinished != nil && status.Unfinished.Runner != "" }

// Arrived reports whether a group runs its target, with no roll left unfinished or failed.
func Arrived(status Status) bool {
	return status.Outdated == 0 && status.Unfinished == nil && !InTrouble(status)
}

// awaitsRoll reports whether a group needs a roll that nobody has begun, or tried.
func awaitsRoll(status Status) bool {
	return status.Outdated > 0 && status.Owner == "" && status.Unfinished == nil && !InTrouble(status)
}

// Watch follows rolls that others run, and writes nothing. It shows a group whenever its status changes, and returns the
// last look once no roll is running. Until it has seen one, it waits for as long as a group is outdated and untouched.
func Watch(ctx context.Context, session *awsapi.Session, selection Selection, interval time.Duration, show func(Status) error) ([]Status, error) {
	shown, begun, quiet := map[string]Status{}, false, 0
	busy := func(status Status) bool { return Running(status) || !begun && awaitsRoll(status) }
	for {
		statuses, err := survey(ctx, session, selection, false)
		// A roll rides out throttling and outages, so its watcher must too.
		if err != nil && (!awsapi.IsTransient(err) || len(shown) == 0) {
			return nil, err
		}
		if err == nil {
			begun, quiet = begun || slices.ContainsFunc(statuses, Running), quiet+1
			for _, status := range slices.DeleteFunc(slices.Clone(statuses), func(status Status) bool { return !busy(status) }) {
				if quiet = 0; reflect.DeepEqual(status, shown[status.Group]) {
					continue
				}
				shown[status.Group] = status
				if err := show(status); err != nil {
					return nil, err
				}
			}
			if quiet >= quietLooks || len(shown) == 0 {
				return statuses, nil
			}
		}
		if await.Sleep(ctx, interval) != nil {
			return nil, ctx.Err()
		}
	}
}

// Verdict is nil if the change has arrived in every group that was watched, and ErrPaused if it lacks only rolls that paused.
func Verdict(statuses []Status) (paused error) {
	for _, status := range statuses {
		if status.Unfinished != nil && status.Unfinished.Paused && !InTrouble(status) {
			paused = ErrPaused
		} else if !Arrived(status) {
			return fmt.Errorf("the change has not arrived in %s", status.Group)
		}
	}
	return paused
}
