package roll

import (
	"cmp"
	"context"
	"time"

	"github.com/evenkeel/evenkeel/internal/aws/await"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
)

// mostProbed bounds the search for one instance that passes the probes.
const mostProbed = 10

func (r *Roll) unchanged() rollout.Result {
	return rollout.Result{Group: r.request.Group, Outcome: rollout.Unchanged, Status: &r.Plan.Status}
}

// confirmUnchanged ends a run that has nothing to replace, and writes nothing. The group may have replaced every instance by
// itself, or be unable to launch any, so it is a success only once something serves.
func (r *Roll) confirmUnchanged(ctx context.Context, tell func(rollout.Event)) (rollout.Result, error) {
	result, policy := r.unchanged(), r.request.Policy
	if r.request.Abort || r.snapshot.Group.Sizes.Desired == 0 {
		return result, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	limit := min(policy.ReadyTimeout, cmp.Or(policy.Timeout, policy.ReadyTimeout))
	for began, told := time.Now(), false; ; {
		why, err := r.whyNothingServes(ctx)
		switch {
		case err == nil && why == "":
			return result, nil
		case time.Since(began) >= limit || err != nil && !rollout.IsTransient(err):
			result.Outcome = rollout.Refused
			return result, cmp.Or(err, error(report.Refuse("no instance is outdated, but after %s none is ready either: %s", report.Words(report.Duration(limit)), report.Words(why))))
		case err == nil && !told:
			told = true
			tell(rollout.Event{Time: time.Now(), Group: r.request.Group, Kind: rollout.EventInfo, Message: "no instance is outdated; waiting for one to be ready: " + why})
		}
		if await.Sleep(ctx, policy.Poll) != nil {
			result.Outcome = rollout.Refused
			return result, ctx.Err()
		}
	}
}

// whyNothingServes is empty if some instance passes the group's own checks, its load balancers and the user's probes.
func (r *Roll) whyNothingServes(ctx context.Context) (why string, err error) {
	var probes []rollout.Gate
	for _, gate := range r.ports.Gates {
		// Outdated instances that were left on purpose may not know the probe.
		if gate.Setting() != rollout.SettingWaitForSignal && r.Plan.Outdated == 0 {
			probes = append(probes, gate)
		}
	}
	snapshot, err := r.group.Look(ctx, rollout.Want{Details: len(probes) > 0})
	if err != nil || snapshot.Group.Sizes.Desired == 0 {
		return "", err
	}
	var passing []rollout.Instance
	for _, instance := range snapshot.Group.Instances {
		switch {
		case instance.Phase != rollout.InService:
		case instance.Unhealthy != "":
			why = instance.ID + " is " + instance.Unhealthy
		case len(passing) < mostProbed:
			passing = append(passing, instance)
		}
	}
	for _, probe := range probes {
		verdicts, err := probe.Check(ctx, passing)
		if err != nil {
			return "", err
		}
		asked := passing
		passing = nil
		for _, instance := range asked {
			if verdict := verdicts[instance.ID]; verdict.Passed {
				passing = append(passing, instance)
			} else {
				why = instance.ID + ": " + cmp.Or(verdict.Reason, "no answer yet from "+probe.Name())
			}
		}
	}
	if len(passing) > 0 {
		return "", nil
	}
	return cmp.Or(why, "the group has no instance in service"), nil
}
