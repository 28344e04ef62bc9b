package sim_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"

	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
)

const (
	oldImage = simtest.OldImage
	newImage = simtest.NewImage
	// settle outlasts a boot and a shutdown.
	settle = 5 * time.Minute
)

var web = new("web")

// rig is the simulator behind the real SDK, without retries, in virtual time.
type rig struct {
	*simtest.AWS
	t       *testing.T
	config  aws.Config
	scaling *autoscaling.Client
	ec2     *ec2.Client
}

func simulate(t *testing.T, options sim.Options, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{AWS: simtest.New(t, options), t: t}
		r.config = r.Config()
		r.config.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
		r.scaling, r.ec2 = autoscaling.NewFromConfig(r.config), ec2.NewFromConfig(r.config)
		test(r)
	})
}

// underBoth runs a test under each reading of an unconfirmed fact.
func underBoth(t *testing.T, readings func(on bool) sim.Readings, test func(r *rig, on bool)) {
	t.Helper()
	for _, on := range []bool{false, true} {
		simulate(t, sim.Options{Readings: readings(on)}, func(r *rig) { test(r, on) })
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func failure[T any](_ T, err error) error { return err }

func equal[T any](r *rig, what string, got, want T) {
	r.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (r *rig) refused(err error, code, text string) {
	r.t.Helper()
	if refusal, ok := errors.AsType[smithy.APIError](err); !ok || refusal.ErrorCode() != code || !strings.Contains(refusal.ErrorMessage(), text) {
		r.t.Errorf("got %v, want %s with %q", err, code, text)
	}
}

func (r *rig) contains(got *string, want string) {
	r.t.Helper()
	if !strings.Contains(aws.ToString(got), want) {
		r.t.Errorf("%q lacks %q", aws.ToString(got), want)
	}
}

func (r *rig) describe() types.AutoScalingGroup {
	return must(r.scaling.DescribeAutoScalingGroups(r.t.Context(), &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{"web"}})).AutoScalingGroups[0]
}

func (r *rig) states() map[string]int {
	counts := map[string]int{}
	for _, instance := range r.describe().Instances {
		counts[string(instance.LifecycleState)]++
	}
	return counts
}

func (r *rig) wantStates(want map[string]int) {
	r.t.Helper()
	equal(r, "states", r.states(), want)
}

// ids lists the group's instances in launch order.
func (r *rig) ids() (ids []string) {
	for _, instance := range r.Group("web").Instances {
		ids = append(ids, instance.ID)
	}
	return ids
}

func (r *rig) endReasons() map[sim.EndReason]int {
	counts := map[sim.EndReason]int{}
	for _, instance := range r.Ended("web") {
		counts[instance.EndReason]++
	}
	return counts
}

func (r *rig) setDesired(desired int32) error {
	return failure(r.scaling.SetDesiredCapacity(r.t.Context(), &autoscaling.SetDesiredCapacityInput{AutoScalingGroupName: web, DesiredCapacity: &desired}))
}

func (r *rig) terminate(decrement bool, ids ...string) error {
	return failure(r.scaling.TerminateInstanceInAutoScalingGroup(r.t.Context(), &autoscaling.TerminateInstanceInAutoScalingGroupInput{
		AutoScalingGroupName: web, InstanceIds: ids, ShouldDecrementDesiredCapacity: &decrement,
	}))
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) suspend(processes ...string) {
	must(r.scaling.SuspendProcesses(r.t.Context(), &autoscaling.SuspendProcessesInput{AutoScalingGroupName: web, ScalingProcesses: processes}))
}

func (r *rig) resume(processes ...string) {
	must(r.scaling.ResumeProcesses(r.t.Context(), &autoscaling.ResumeProcessesInput{AutoScalingGroupName: web, ScalingProcesses: processes}))
}

func (r *rig) activities() []types.Activity {
	return must(r.scaling.DescribeScalingActivities(r.t.Context(), &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: web})).Activities
}
