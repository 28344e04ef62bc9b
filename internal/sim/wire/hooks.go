package wire

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/evenkeel/evenkeel/internal/sim"
)

var (
	transitions = map[bool]string{false: "autoscaling:EC2_INSTANCE_LAUNCHING", true: "autoscaling:EC2_INSTANCE_TERMINATING"}
	hookResults = map[bool]string{false: "ABANDON", true: "CONTINUE"}
)

// choice reads a parameter that has two values. An omitted one is false.
func choice(name string, values map[bool]string, sent *string) (bool, error) {
	if sent != nil && *sent != values[false] && *sent != values[true] {
		return false, sim.Invalid("%s must be %s or %s", name, values[false], values[true])
	}
	return aws.ToString(sent) == values[true], nil
}

func hookOf(sent types.LifecycleHookSpecification) (hook sim.Hook, err error) {
	hook = sim.Hook{Name: aws.ToString(sent.LifecycleHookName), Timeout: duration(sent.HeartbeatTimeout)}
	if timeout := sent.HeartbeatTimeout; timeout != nil && (*timeout < 30 || *timeout > 7200) {
		return hook, sim.Invalid("HeartbeatTimeout must be between 30 and 7200")
	}
	if hook.Terminating, err = choice("LifecycleTransition", transitions, sent.LifecycleTransition); err != nil {
		return hook, err
	}
	hook.Continue, err = choice("DefaultResult", hookResults, sent.DefaultResult)
	return hook, err
}

func withoutHook(hooks []sim.Hook, name string) []sim.Hook {
	return slices.DeleteFunc(hooks, func(hook sim.Hook) bool { return hook.Name == name })
}

func putHook(c *sim.Cloud, in *autoscaling.PutLifecycleHookInput) (*autoscaling.PutLifecycleHookOutput, error) {
	hook, err := hookOf(types.LifecycleHookSpecification{
		LifecycleHookName: in.LifecycleHookName, LifecycleTransition: in.LifecycleTransition,
		DefaultResult: in.DefaultResult, HeartbeatTimeout: in.HeartbeatTimeout,
	})
	if err != nil {
		return nil, err
	}
	return nil, editGroup(c, in.AutoScalingGroupName, func(spec *sim.GroupSpec) { spec.Hooks = append(withoutHook(spec.Hooks, hook.Name), hook) })
}

func deleteHook(c *sim.Cloud, in *autoscaling.DeleteLifecycleHookInput) (*autoscaling.DeleteLifecycleHookOutput, error) {
	return nil, editGroup(c, in.AutoScalingGroupName, func(spec *sim.GroupSpec) { spec.Hooks = withoutHook(spec.Hooks, *in.LifecycleHookName) })
}

func describeHooks(c *sim.Cloud, in *autoscaling.DescribeLifecycleHooksInput) (*autoscaling.DescribeLifecycleHooksOutput, error) {
	group, err := c.Settings(*in.AutoScalingGroupName)
	hooks := slices.DeleteFunc(group.Hooks, func(hook sim.Hook) bool { return !wanted(in.LifecycleHookNames, hook.Name) })
	return &autoscaling.DescribeLifecycleHooksOutput{LifecycleHooks: each(hooks, func(hook sim.Hook) types.LifecycleHook {
		return types.LifecycleHook{
			AutoScalingGroupName: &group.Name, LifecycleHookName: &hook.Name, LifecycleTransition: new(transitions[hook.Terminating]),
			DefaultResult: new(hookResults[hook.Continue]), HeartbeatTimeout: seconds(hook.Timeout), GlobalTimeout: seconds(hook.GlobalTimeout()),
		}
	})}, err
}

func completeLifecycleAction(c *sim.Cloud, in *autoscaling.CompleteLifecycleActionInput) (*autoscaling.CompleteLifecycleActionOutput, error) {
	proceed, err := choice("LifecycleActionResult", hookResults, in.LifecycleActionResult)
	if err != nil {
		return nil, err
	}
	return nil, c.CompleteHook(*in.AutoScalingGroupName, *in.LifecycleHookName, *in.InstanceId, proceed)
}

func recordHeartbeat(c *sim.Cloud, in *autoscaling.RecordLifecycleActionHeartbeatInput) (*autoscaling.RecordLifecycleActionHeartbeatOutput, error) {
	return nil, c.Heartbeat(*in.AutoScalingGroupName, *in.LifecycleHookName, *in.InstanceId)
}
