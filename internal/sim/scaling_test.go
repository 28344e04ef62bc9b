package sim_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/evenkeel/evenkeel/internal/sim"
)

func TestALaunchTakesExactlyItsSeededBootTime(t *testing.T) {
	var boots []time.Duration
	for _, seed := range []uint64{7, 7, 8} {
		simulate(t, sim.Options{Seed: seed}, func(r *rig) {
			r.Outdated("web", 2)
			boot := sim.Get(r.World, func(c *sim.Cloud) time.Duration { return c.BootTime("web", 0) })
			boots = append(boots, boot)
			r.ok(r.setDesired(3))
			time.Sleep(boot - time.Nanosecond)
			r.wantStates(map[string]int{"InService": 2, "Pending": 1})
			r.contains(r.activities()[0].Cause, "increasing the capacity from 2 to 3")
			time.Sleep(time.Nanosecond)
			r.wantStates(map[string]int{"InService": 3})
			equal(r, "images", r.Images("web"), map[string]int{oldImage: 2, newImage: 1})
			equal(r, "activity", r.activities()[0].StatusCode, "Successful")
		})
	}
	if boots[0] != boots[1] || boots[0] == boots[2] || slices.Min(boots) < time.Minute || slices.Max(boots) > 2*time.Minute {
		t.Errorf("boot times for seeds 7, 7 and 8: %v", boots)
	}
}

func TestSizesStayWithinBounds(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Current("web", 4)
		update := func(in autoscaling.UpdateAutoScalingGroupInput) error {
			in.AutoScalingGroupName = web
			return failure(r.scaling.UpdateAutoScalingGroup(r.t.Context(), &in))
		}
		r.refused(r.setDesired(9), "ValidationError", "is above max value")
		r.refused(update(autoscaling.UpdateAutoScalingGroupInput{DesiredCapacity: new(int32(9))}), "ValidationError", "must be between")
		r.ok(update(autoscaling.UpdateAutoScalingGroupInput{MinSize: new(int32(6))}))
		equal(r, "desired after raising min", *r.describe().DesiredCapacity, 6)
		r.refused(r.setDesired(5), "ValidationError", "is below min value")
		r.ok(update(autoscaling.UpdateAutoScalingGroupInput{MinSize: new(int32(0)), MaxSize: new(int32(2))}))
		equal(r, "desired after lowering max", *r.describe().DesiredCapacity, 2)
		equal(r, "ended", r.endReasons(), map[sim.EndReason]int{sim.EndedByScaleIn: 4})
	})
}

func TestScaleInPutsZoneBalanceBeforeAge(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Outdated("web", 2, func(spec *sim.GroupSpec) {
			spec.Zones, spec.Suspended = []string{"a", "b"}, []sim.Process{sim.AZRebalance}
		})
		r.ok(r.terminate(false, r.ids()[0]))
		r.ok(r.setDesired(3))
		time.Sleep(settle)
		// Zone a now has two new instances, and zone b has the only old one.
		r.ok(r.setDesired(2))
		equal(r, "after the fuller zone shrank", r.Images("web"), map[string]int{oldImage: 1, newImage: 1})
		r.ok(r.setDesired(1))
		equal(r, "after a tie between zones", r.Images("web"), map[string]int{newImage: 1})
	})
}

func TestProtectionStopsOnlyScaleIn(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Current("web", 3)
		must(r.scaling.SetInstanceProtection(r.t.Context(), &autoscaling.SetInstanceProtectionInput{AutoScalingGroupName: web, InstanceIds: r.ids(), ProtectedFromScaleIn: new(true)}))
		r.ok(r.setDesired(1))
		r.wantStates(map[string]int{"InService": 3})
		r.ok(r.terminate(false, r.ids()[0]))
		r.wantStates(map[string]int{"InService": 2, "Terminating": 1})
	})
}

func TestWeightsCountUnits(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Template("arm", "ami-arm")
		r.Current("web", 8, func(spec *sim.GroupSpec) {
			spec.Zones = []string{"a"}
			spec.Source.Overrides = []sim.Override{
				{InstanceType: "m5.xlarge", Weight: 4, Image: "ami-override"},
				{InstanceType: "m6g.large", Weight: 3, Template: sim.TemplateRef{Name: "arm"}},
			}
		})
		// Launches of 4, 3 and 4 pass desired by 3, so the light one is not needed.
		equal(r, "images", r.Images("web"), map[string]int{"ami-override": 2})
		r.ok(r.setDesired(5))
		equal(r, "scale-in never goes below desired", r.Group("web").Capacity, 8)
		r.ok(r.terminate(true, r.ids()[0]))
		equal(r, "desired after a decrement", r.Group("web").Desired, 1)
		r.ok(r.setDesired(5))
		equal(r, "images", r.Images("web"), map[string]int{"ami-override": 1, "ami-arm": 1})
		equal(r, "override's template", *r.describe().MixedInstancesPolicy.LaunchTemplate.Overrides[1].LaunchTemplateSpecification.LaunchTemplateName, "arm")
	})
}

func TestNewWeightsRepriceRunningInstances(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Current("web", 4, func(spec *sim.GroupSpec) {
			spec.Source.Overrides = []sim.Override{{InstanceType: "m5.large", Weight: 2}}
		})
		update := func(template types.LaunchTemplate) error {
			return failure(r.scaling.UpdateAutoScalingGroup(r.t.Context(), &autoscaling.UpdateAutoScalingGroupInput{
				AutoScalingGroupName: web, MixedInstancesPolicy: &types.MixedInstancesPolicy{LaunchTemplate: &template},
			}))
		}
		r.refused(update(*r.describe().MixedInstancesPolicy.LaunchTemplate), "ValidationError", "either launchTemplateId or LaunchTemplateName")
		lines := []types.LaunchTemplateOverrides{{InstanceType: new("m5.large"), WeightedCapacity: new("1")}, {InstanceType: new("c5.large")}}
		r.refused(update(types.LaunchTemplate{Overrides: lines}), "ValidationError", "for all of them")
		r.ok(update(types.LaunchTemplate{Overrides: lines[:1]}))
		r.wantStates(map[string]int{"InService": 2, "Pending": 2})
		equal(r, "weight", *r.describe().Instances[0].WeightedCapacity, "1")
		equal(r, "the omitted template", *r.describe().MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification.Version, "$Latest")
	})
}

func TestRebalanceLaunchesBeforeItTerminates(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Current("web", 6, func(spec *sim.GroupSpec) { spec.Max = 6 })
		r.suspend("AZRebalance")
		ids := r.ids()
		r.ok(r.terminate(true, ids[0], ids[3]))
		time.Sleep(settle)
		r.wantStates(map[string]int{"InService": 4})
		r.resume("AZRebalance")
		r.wantStates(map[string]int{"InService": 4, "Pending": 1})
		time.Sleep(settle)
		r.wantStates(map[string]int{"InService": 4})
		equal(r, "ended", r.endReasons(), map[sim.EndReason]int{sim.EndedByCall: 2, sim.EndedByRebalance: 1})
		equal(r, "lowest serving", r.Group("web").LowestServing, 4)
	})
}

func TestSuspendedProcesses(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Current("web", 3, func(spec *sim.GroupSpec) {
			spec.Policies = []string{"cpu"}
			spec.Scheduled = []sim.ScheduledAction{{Name: "lost", At: time.Now().Add(time.Minute), Desired: 6}, {Name: "kept", At: time.Now().Add(time.Hour), Desired: 5}}
		})
		r.suspend()
		equal(r, "an omitted list suspends", len(r.describe().SuspendedProcesses), 9)
		r.Must(func(c *sim.Cloud) error { return c.FirePolicy("web", 1) })
		time.Sleep(settle)
		equal(r, "desired", r.Group("web").Desired, 3)
		for _, desired := range []int32{4, 2} {
			r.ok(r.setDesired(desired))
			r.wantStates(map[string]int{"InService": 3})
		}
		r.resume()
		r.wantStates(map[string]int{"InService": 2, "Terminating": 1})
		r.Must(func(c *sim.Cloud) error { return c.FirePolicy("web", 100) })
		equal(r, "a policy stops at max", r.Group("web").Desired, 6)

		policies := must(r.scaling.DescribePolicies(r.t.Context(), &autoscaling.DescribePoliciesInput{AutoScalingGroupName: web}))
		equal(r, "policy", *policies.ScalingPolicies[0].PolicyName, "cpu")
		actions := must(r.scaling.DescribeScheduledActions(r.t.Context(), &autoscaling.DescribeScheduledActionsInput{AutoScalingGroupName: web}))
		equal(r, "action to come", *actions.ScheduledUpdateGroupActions[0].ScheduledActionName, "kept")
		time.Sleep(time.Hour)
		equal(r, "desired after the schedule", r.Group("web").Desired, 5)
	})
}

func TestStandby(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Current("web", 3, r.Behind(sim.Balancer{Name: "web", Drain: time.Minute}))
		first := r.ids()[:1]
		must(r.scaling.EnterStandby(r.t.Context(), &autoscaling.EnterStandbyInput{AutoScalingGroupName: web, InstanceIds: first, ShouldDecrementDesiredCapacity: new(true)}))
		r.refused(r.terminate(false, first...), "ScalingActivityInProgress", "blocks this action")
		time.Sleep(settle)
		r.wantStates(map[string]int{"InService": 2, "Standby": 1})
		must(r.scaling.ExitStandby(r.t.Context(), &autoscaling.ExitStandbyInput{AutoScalingGroupName: web, InstanceIds: first}))
		time.Sleep(settle)
		equal(r, "desired and serving", []int{r.Group("web").Desired, r.Group("web").Serving}, []int{3, 3})
	})
}

func TestAWarmPoolHandsOutStaleInstances(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Current("web", 2)
		must(r.scaling.PutWarmPool(r.t.Context(), &autoscaling.PutWarmPoolInput{AutoScalingGroupName: web, InstanceReusePolicy: &types.InstanceReusePolicy{ReuseOnScaleIn: new(true)}}))
		time.Sleep(settle)
		r.AddVersion("web", sim.Image(newImage))
		pool := func() []types.Instance {
			return must(r.scaling.DescribeWarmPool(r.t.Context(), &autoscaling.DescribeWarmPoolInput{AutoScalingGroupName: web})).Instances
		}
		equal(r, "warm state", pool()[0].LifecycleState, "Warmed:Stopped")
		r.refused(r.terminate(false, *pool()[0].InstanceId), "ValidationError", "warm pool")
		r.ok(r.setDesired(3))
		time.Sleep(settle)
		equal(r, "images", r.Images("web"), map[string]int{oldImage: 3})
		r.ok(r.setDesired(2))
		time.Sleep(settle)
		equal(r, "reused and ended", []int{len(pool()), len(r.Ended("web"))}, []int{2, 0})

		r.terminateInEC2(*pool()[0].InstanceId, *pool()[1].InstanceId)
		time.Sleep(settle)
		equal(r, "refilled versions", []string{*pool()[0].LaunchTemplate.Version, *pool()[1].LaunchTemplate.Version}, []string{"2", "2"})
		must(r.scaling.DeleteWarmPool(r.t.Context(), &autoscaling.DeleteWarmPoolInput{AutoScalingGroupName: web}))
		time.Sleep(settle)
		equal(r, "pool after deletion", len(pool()), 0)
	})
}

func TestFailedLaunchesAreActivitiesAndAreRetried(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Outdated("web", 3)
		r.Do(func(c *sim.Cloud) { c.SetShortage(sim.Shortage{After: 1, For: 10 * time.Minute}) })
		r.ok(r.setDesired(6))
		time.Sleep(settle)
		r.wantStates(map[string]int{"InService": 4})
		equal(r, "status", r.activities()[0].StatusCode, "Failed")
		r.contains(r.activities()[0].StatusMessage, "do not have sufficient m5.large capacity")
		time.Sleep(3 * settle)
		r.wantStates(map[string]int{"InService": 6})

		r.SetImage(newImage, sim.ImageFault{CannotLaunch: true})
		r.ok(r.terminate(false, r.ids()[0]))
		time.Sleep(settle)
		r.contains(r.activities()[0].StatusMessage, "The image id '["+newImage+"]' does not exist. Launching EC2 instance failed.")
		since := must(r.scaling.DescribeScalingActivities(r.t.Context(), &autoscaling.DescribeScalingActivitiesInput{
			AutoScalingGroupName: web,
			Filters: []types.Filter{
				{Name: new("StartTimeLowerBound"), Values: []string{time.Now().Add(-settle).Format(time.RFC3339)}},
				{Name: new("Status"), Values: []string{"Successful"}},
			},
		})).Activities
		equal(r, "filtered activities", len(since), 1)
		r.contains(since[0].Description, "Terminating EC2 instance: i-")
	})
}

func TestAGroupWithAnOperatorCannotBeChanged(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Current("web", 1, func(spec *sim.GroupSpec) { spec.Operator = "eks.amazonaws.com" })
		equal(r, "operator", *r.describe().Operator.Principal, "eks.amazonaws.com")
		r.refused(r.setDesired(2), "ValidationError", "managed by eks.amazonaws.com")
		r.refused(r.terminate(false, r.ids()...), "ValidationError", "managed by")
	})
}
