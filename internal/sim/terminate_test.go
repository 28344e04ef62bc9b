package sim_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/evenkeel/evenkeel/internal/sim"
)

func TestTerminateWithoutDecrementRefillsAtOnce(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Outdated("web", 3)
		id := r.ids()[0]
		out := must(r.scaling.TerminateInstanceInAutoScalingGroup(r.t.Context(), &autoscaling.TerminateInstanceInAutoScalingGroupInput{
			InstanceId: &id, ShouldDecrementDesiredCapacity: new(false),
		}))
		r.contains(out.Activity.Description, "Terminating EC2 instance: "+id)
		r.wantStates(map[string]int{"InService": 2, "Pending": 1, "Terminating": 1})
		ended := r.Ended("web")[0]
		if ended.EndReason != sim.EndedByCall || ended.EndedBy != sim.AccessKey || !ended.ServedToEnd {
			t.Errorf("ended as %+v", ended)
		}
		time.Sleep(settle)
		r.refused(r.terminate(false, id), "ValidationError", "No managed instance found")
		equal(r, "lowest serving", r.Group("web").LowestServing, 2)
	})
}

func TestARepeatedDecrement(t *testing.T) {
	underBoth(t, func(on bool) sim.Readings { return sim.Readings{RepeatTerminateDecrements: on} }, func(r *rig, on bool) {
		r.Current("web", 4, func(spec *sim.GroupSpec) { spec.Min = 2 })
		id := r.ids()[0]
		r.ok(r.terminate(true, id))
		r.ok(r.terminate(true, id))
		equal(r, "desired", r.Group("web").Desired, map[bool]int{false: 3, true: 2}[on])
		if on {
			r.refused(r.terminate(true, id), "ValidationError", "will violate group's min size constraint")
		}
	})
}

func TestABatchThatIsRefusedPartWay(t *testing.T) {
	underBoth(t, func(on bool) sim.Readings { return sim.Readings{PartialBatches: on} }, func(r *rig, on bool) {
		r.Current("web", 4, func(spec *sim.GroupSpec) { spec.Min = 2 })
		r.refused(r.terminate(true, r.ids()[:3]...), "ValidationError", "min size constraint")
		equal(r, "ended", len(r.Ended("web")), map[bool]int{false: 0, true: 2}[on])
	})
}

func TestABatchHoldsAHundred(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Current("web", 101)
		r.refused(r.terminate(true, r.ids()...), "ValidationError", "limited to 100")
		r.ok(r.terminate(true, r.ids()[:100]...))
		equal(r, "desired", r.Group("web").Desired, 1)
	})
}

func TestTerminateWhileSuspended(t *testing.T) {
	underBoth(t, func(on bool) sim.Readings { return sim.Readings{SuspensionBlocksTerminate: on} }, func(r *rig, on bool) {
		r.Current("web", 2)
		r.suspend("Terminate")
		equal(r, "refused", r.terminate(false, r.ids()[0]) != nil, on)
	})
}

func TestLaunchHooks(t *testing.T) {
	simulate(t, sim.Options{BootMin: time.Minute}, func(r *rig) {
		ctx, hook := r.t.Context(), new("configure")
		r.Current("web", 2)
		must(r.scaling.PutLifecycleHook(ctx, &autoscaling.PutLifecycleHookInput{
			AutoScalingGroupName: web, LifecycleHookName: hook, LifecycleTransition: new("autoscaling:EC2_INSTANCE_LAUNCHING"), HeartbeatTimeout: new(int32(600)),
		}))
		described := must(r.scaling.DescribeLifecycleHooks(ctx, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: web})).LifecycleHooks[0]
		equal(r, "defaults", []string{*described.DefaultResult, strconv.Itoa(int(*described.GlobalTimeout))}, []string{"ABANDON", "60000"})
		r.ok(r.setDesired(4))
		time.Sleep(10 * time.Minute)
		r.wantStates(map[string]int{"InService": 2, "Pending:Wait": 2})
		kept := &r.ids()[2]
		must(r.scaling.RecordLifecycleActionHeartbeat(ctx, &autoscaling.RecordLifecycleActionHeartbeatInput{AutoScalingGroupName: web, LifecycleHookName: hook, InstanceId: kept}))
		time.Sleep(settle)
		equal(r, "ended", r.endReasons(), map[sim.EndReason]int{sim.EndedByHook: 1})
		var messages []string
		for _, activity := range r.activities() {
			if activity.StatusCode == "Cancelled" {
				messages = append(messages, *activity.StatusMessage)
			}
		}
		r.contains(&messages[0], "was abandoned: Heartbeat Timeout")
		must(r.scaling.CompleteLifecycleAction(ctx, &autoscaling.CompleteLifecycleActionInput{
			AutoScalingGroupName: web, LifecycleHookName: hook, InstanceId: kept, LifecycleActionResult: new("CONTINUE"),
		}))
		r.wantStates(map[string]int{"InService": 3, "Pending:Wait": 1})
	})
}

func TestTerminationDrainsThenRunsHooksAndCanRetain(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Current("web", 1, r.Behind(sim.Balancer{Name: "web", Drain: time.Minute}), func(spec *sim.GroupSpec) {
			spec.Hooks, spec.RetainAbandoned = []sim.Hook{{Name: "save", Terminating: true}}, true
		})
		var seen []sim.Transition
		r.Do(func(c *sim.Cloud) {
			c.OnInstance(func(_ *sim.Cloud, event sim.InstanceEvent) { seen = append(seen, event.Transition) })
		})
		ids := r.ids()
		r.ok(r.terminate(true, ids...))
		for _, step := range []struct {
			wait  time.Duration
			state string
		}{{59 * time.Second, "Terminating"}, {time.Second, "Terminating:Wait"}, {time.Hour, "Terminating:Retained"}, {99 * time.Hour, "Terminating:Retained"}} {
			time.Sleep(step.wait)
			r.wantStates(map[string]int{step.state: 1})
		}
		r.ok(r.terminate(false, ids...))
		time.Sleep(settle)
		r.wantStates(map[string]int{})
		if !slices.Equal(seen, []sim.Transition{sim.BeganTerminating, sim.PoweredOff}) {
			t.Errorf("the observer saw %v", seen)
		}
	})
}
