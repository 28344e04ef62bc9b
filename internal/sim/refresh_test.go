package sim_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/evenkeel/evenkeel/internal/sim"
)

// pinned makes a load-balanced group on version 1 of a template that has a version 2.
func (r *rig) pinned(size int, edits ...func(*sim.GroupSpec)) {
	r.Outdated("web", size, append(edits, r.Behind(sim.Balancer{Name: "web"}), func(spec *sim.GroupSpec) {
		spec.Source.Template.Version, spec.HealthCheckType, spec.Grace = "1", "ELB", time.Minute
	})...)
}

func healthy(least, most int32) types.RefreshPreferences {
	return types.RefreshPreferences{MinHealthyPercentage: &least, MaxHealthyPercentage: &most}
}

// startRefresh sends a desired configuration unless version is empty.
func (r *rig) startRefresh(version string, preferences types.RefreshPreferences) error {
	in := &autoscaling.StartInstanceRefreshInput{AutoScalingGroupName: web, Preferences: &preferences}
	if version != "" {
		in.DesiredConfiguration = &types.DesiredConfiguration{LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateName: web, Version: &version}}
	}
	return failure(r.scaling.StartInstanceRefresh(r.t.Context(), in))
}

func (r *rig) rollBack() error {
	return failure(r.scaling.RollbackInstanceRefresh(r.t.Context(), &autoscaling.RollbackInstanceRefreshInput{AutoScalingGroupName: web}))
}

func (r *rig) refresh() types.InstanceRefresh {
	return must(r.scaling.DescribeInstanceRefreshes(r.t.Context(), &autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: web})).InstanceRefreshes[0]
}

func (r *rig) refreshAfter(wait time.Duration, want types.InstanceRefreshStatus) types.InstanceRefresh {
	r.t.Helper()
	time.Sleep(wait)
	refresh := r.refresh()
	equal(r, "status", refresh.Status, want)
	return refresh
}

func (r *rig) wantFleet(version string, images map[string]int) {
	r.t.Helper()
	equal(r, "the group's version", *r.describe().LaunchTemplate.Version, version)
	equal(r, "images", r.Images("web"), images)
}

func TestARefreshKeepsWithinItsPercentages(t *testing.T) {
	for name, test := range map[string]struct {
		preferences  types.RefreshPreferences
		maintenance  *sim.HealthyRange
		lowest, peak int
	}{
		"defaults":                     {lowest: 18, peak: 20},
		"launch first":                 {preferences: healthy(100, 125), lowest: 20, peak: 25},
		"both ways":                    {preferences: healthy(80, 110), lowest: 16, peak: 22},
		"no room, explicit maximum":    {preferences: healthy(100, 100), lowest: 20, peak: 21},
		"no room, omitted maximum":     {preferences: types.RefreshPreferences{MinHealthyPercentage: new(int32(100))}, lowest: 19, peak: 20},
		"maintenance policy's default": {maintenance: &sim.HealthyRange{Min: 100, Max: 150}, lowest: 20, peak: 30},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, sim.Options{}, func(r *rig) {
				r.pinned(20, func(spec *sim.GroupSpec) { spec.Max, spec.Maintenance = 20, test.maintenance })
				r.ok(r.startRefresh("2", test.preferences))
				r.refreshAfter(0, "Pending")
				r.contains(r.refreshAfter(time.Minute, "InProgress").StatusReason, "is warming up")
				equal(r, "the group's version meanwhile", *r.describe().LaunchTemplate.Version, "1")
				done := r.refreshAfter(2*time.Hour, "Successful")
				equal(r, "progress", []int32{*done.PercentageComplete, *done.InstancesToUpdate}, []int32{100, 0})
				r.wantFleet("2", map[string]int{newImage: 20})
				group := r.Group("web")
				equal(r, "lowest, peak, launches", []int{group.LowestServing, group.PeakCapacity, group.Launches}, []int{test.lowest, test.peak, 20})
			})
		})
	}
}

func TestARefreshCountsWeights(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Outdated("web", 12, func(spec *sim.GroupSpec) {
			spec.Source.Overrides = []sim.Override{{InstanceType: "m5.2xlarge", Weight: 4}, {InstanceType: "m5.large", Weight: 1}}
		})
		r.ok(r.startRefresh("", healthy(100, 110)))
		r.refreshAfter(2*time.Hour, "Successful")
		equal(r, "old instances", r.Images("web")[oldImage], 0)
		equal(r, "lowest serving", r.Group("web").LowestServing, 12)
	})
}

func TestSkipMatchingSparesCurrentInstances(t *testing.T) {
	for skip, replaced := range map[bool]int{true: 4, false: 6} {
		simulate(t, sim.Options{}, func(r *rig) {
			r.Outdated("web", 4, func(spec *sim.GroupSpec) { spec.Max = 6 })
			r.ok(r.setDesired(6))
			time.Sleep(settle)
			r.ok(r.startRefresh("", types.RefreshPreferences{SkipMatching: &skip}))
			r.refreshAfter(time.Hour, "Successful")
			equal(r, "ended", r.endReasons(), map[sim.EndReason]int{sim.EndedByRefresh: replaced})
		})
	}
}

func TestCheckpointsAndBakeTimePause(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.pinned(10)
		preferences := healthy(100, 200)
		preferences.CheckpointPercentages, preferences.BakeTime = []int32{20, 100}, new(int32(3600))
		r.ok(r.startRefresh("2", preferences))
		equal(r, "percent at the checkpoint", *r.refreshAfter(time.Hour, "InProgress").PercentageComplete, 20)
		r.wantFleet("1", map[string]int{oldImage: 8, newImage: 2})
		r.refreshAfter(time.Hour, "Baking")
		r.wantFleet("1", map[string]int{newImage: 10})
		r.refreshAfter(10*time.Minute, "Successful")
	})
}

func TestARefreshOntoABadImageFailsAfterAnHour(t *testing.T) {
	for reason, fault := range map[string]sim.ImageFault{
		"does not exist": {CannotLaunch: true},
		"is warming up":  {NeverInService: true},
		"For example":    {NeverHealthy: true},
	} {
		for rollBack, status := range map[bool]types.InstanceRefreshStatus{false: "Failed", true: "RollbackSuccessful"} {
			simulate(t, sim.Options{}, func(r *rig) {
				r.pinned(8)
				r.SetImage(newImage, fault)
				preferences := healthy(100, 125)
				preferences.AutoRollback = &rollBack
				r.ok(r.startRefresh("2", preferences))
				r.refreshAfter(time.Hour, "InProgress")
				equal(r, "lowest serving", r.Group("web").LowestServing, 8)
				ended := r.refreshAfter(time.Hour, status)
				if !rollBack {
					r.contains(ended.StatusReason, reason)
					return
				}
				r.contains(ended.RollbackDetails.RollbackReason, reason)
				r.wantFleet("1", map[string]int{oldImage: 8})
				equal(r, "lowest serving", r.Group("web").LowestServing, 8)
			})
		}
	}
}

func TestARefreshSeesBalancersOnlyThroughTheGroupsHealthCheck(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Outdated("web", 4, r.Behind(sim.Balancer{Name: "web"}))
		r.SetImage(newImage, sim.ImageFault{NeverHealthy: true})
		r.ok(r.startRefresh("", healthy(100, 200)))
		r.refreshAfter(time.Hour, "Successful")
		equal(r, "serving", r.Group("web").Serving, 0)
	})
}

func TestAnAlarmRollsARefreshBack(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.pinned(4)
		preferences := healthy(100, 200)
		preferences.AutoRollback, preferences.BakeTime = new(true), new(int32(3600))
		preferences.AlarmSpecification = &types.AlarmSpecification{Alarms: []string{"errors"}}
		r.refused(r.startRefresh("2", preferences), "ValidationError", "alarm errors does not exist")
		r.Do(func(c *sim.Cloud) { c.SetAlarm(sim.Alarm{Name: "errors", State: sim.AlarmOK}) })
		r.ok(r.startRefresh("2", preferences))
		r.refreshAfter(10*time.Minute, "Baking")
		r.Do(func(c *sim.Cloud) { c.SetAlarm(sim.Alarm{Name: "errors", State: sim.AlarmFiring}) })
		r.refreshAfter(time.Minute, "RollbackInProgress")
		back := r.refreshAfter(time.Hour, "RollbackSuccessful")
		r.contains(back.RollbackDetails.RollbackReason, "alarm errors")
		equal(r, "percent then and now", []int32{*back.RollbackDetails.PercentageCompleteOnRollback, *back.PercentageComplete}, []int32{100, 0})
		r.wantFleet("1", map[string]int{oldImage: 4})
	})
}

func TestARollbackGoesToWhatTheGroupNames(t *testing.T) {
	for version, images := range map[string]map[string]int{"1": {oldImage: 4}, "2": {oldImage: 2, newImage: 2}} {
		simulate(t, sim.Options{}, func(r *rig) {
			r.pinned(4)
			r.Update("web", func(spec *sim.GroupSpec) { spec.Source.Template.Version = version })
			preferences := healthy(100, 200)
			preferences.CheckpointPercentages = []int32{50, 100}
			r.ok(r.startRefresh("2", preferences))
			time.Sleep(settle)
			r.ok(r.rollBack())
			r.refreshAfter(time.Hour, "RollbackSuccessful")
			r.wantFleet(version, images)
			r.refused(r.rollBack(), "ActiveInstanceRefreshNotFound", "web")
		})
	}
}

func TestARollbackCanFail(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.pinned(4)
		r.ok(r.startRefresh("2", healthy(100, 125)))
		time.Sleep(settle)
		r.SetImage(oldImage, sim.ImageFault{CannotLaunch: true})
		r.ok(r.rollBack())
		r.contains(r.refreshAfter(2*time.Hour, "RollbackFailed").StatusReason, oldImage)
	})
}

func TestCancellingUndoesNothing(t *testing.T) {
	for wait, status := range map[bool]types.InstanceRefreshStatus{true: "Cancelling", false: "Cancelled"} {
		simulate(t, sim.Options{BootMin: time.Minute}, func(r *rig) {
			r.pinned(10)
			r.ok(r.startRefresh("2", types.RefreshPreferences{}))
			time.Sleep(3 * time.Minute)
			cancel := &autoscaling.CancelInstanceRefreshInput{AutoScalingGroupName: web, WaitForTransitioningInstances: &wait}
			equal(r, "id", must(r.scaling.CancelInstanceRefresh(r.t.Context(), cancel)).InstanceRefreshId, r.refreshAfter(0, status).InstanceRefreshId)
			r.refreshAfter(settle, "Cancelled")
			r.wantFleet("1", map[string]int{oldImage: 8, newImage: 2})
			r.refused(failure(r.scaling.CancelInstanceRefresh(r.t.Context(), cancel)), "ActiveInstanceRefreshNotFound", "web")
		})
	}
}

func TestARefreshAndInstancesThatAreSetAside(t *testing.T) {
	for _, test := range []struct {
		protected types.ScaleInProtectedInstances
		standby   types.StandbyInstances
		status    types.InstanceRefreshStatus
		old       int
	}{{"", "Terminate", "Failed", 1}, {"Refresh", "", "Failed", 1}, {"Ignore", "Ignore", "Successful", 2}, {"Refresh", "Terminate", "Successful", 0}} {
		simulate(t, sim.Options{}, func(r *rig) {
			r.pinned(5)
			ids := r.ids()
			r.Must(func(c *sim.Cloud) error { return c.Protect("web", true, ids[0]) })
			r.Must(func(c *sim.Cloud) error { return failure(c.EnterStandby("web", true, ids[1])) })
			r.ok(r.startRefresh("2", types.RefreshPreferences{ScaleInProtectedInstances: test.protected, StandbyInstances: test.standby}))
			r.refreshAfter(2*time.Hour, test.status)
			equal(r, "old instances", r.Images("web")[oldImage], test.old)
		})
	}
}

func TestARefreshPausesWhileSuspendedAndEndsWithTheWarmPool(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.pinned(3, func(spec *sim.GroupSpec) { spec.WarmPool = &sim.WarmPool{} })
		r.suspend("InstanceRefresh")
		r.ok(r.startRefresh("2", healthy(100, 200)))
		time.Sleep(2 * time.Hour)
		r.wantFleet("1", map[string]int{oldImage: 3})
		r.resume()
		r.refreshAfter(time.Hour, "Successful")
		r.wantFleet("2", map[string]int{newImage: 3})
		warm := r.Group("web").Warm
		equal(r, "warm pool", []string{warm[0].Image, warm[1].Image, warm[2].Image}, []string{newImage, newImage, newImage})
	})
}

func TestWhatARefreshRefuses(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Outdated("web", 2)
		r.AddVersion("web", sim.Image("resolve:ssm:/golden"))
		for text, preferences := range map[string]types.RefreshPreferences{
			"cannot be greater than 100":        healthy(50, 200),
			"between 100 and 200":               healthy(100, 201),
			"also specify MinHealthyPercentage": {MaxHealthyPercentage: new(int32(110))},
			"ascending":                         {CheckpointPercentages: []int32{50, 50}},
			"also specify CheckpointPercent":    {CheckpointDelay: new(int32(1))},
			"BakeTime":                          {BakeTime: new(int32(172801))},
			"Skip matching":                     {SkipMatching: new(true)},
			"DesiredConfiguration":              {AutoRollback: new(true)},
		} {
			r.refused(r.startRefresh("", preferences), "ValidationError", text)
		}
		r.refused(r.startRefresh("9", healthy(100, 200)), "ValidationError", "version 9")
		r.refused(r.startRefresh("2", types.RefreshPreferences{AutoRollback: new(true)}), "ValidationError", "$Latest")

		r.ok(r.startRefresh("2", healthy(100, 200)))
		r.refused(r.startRefresh("2", healthy(100, 200)), "InstanceRefreshInProgress", "already in progress")
		r.refused(r.rollBack(), "IrreversibleInstanceRefresh", "$Latest")
		r.refused(failure(r.scaling.UpdateAutoScalingGroup(r.t.Context(), &autoscaling.UpdateAutoScalingGroupInput{
			AutoScalingGroupName: web, LaunchTemplate: &types.LaunchTemplateSpecification{LaunchTemplateName: web, Version: new("1")},
		})), "ValidationError", "active instance refresh")
	})
}
