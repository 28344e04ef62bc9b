package wire

import (
	"cmp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/evenkeel/evenkeel/internal/sim"
)

func startRefresh(c *sim.Cloud, in *autoscaling.StartInstanceRefreshInput) (*autoscaling.StartInstanceRefreshOutput, error) {
	if in.Strategy != "" && in.Strategy != types.RefreshStrategyRolling {
		return nil, NotModelled("the strategy " + string(in.Strategy))
	}
	if err := changeable(c, *in.AutoScalingGroupName); err != nil {
		return nil, err
	}
	var desired *sim.Source
	if sent := in.DesiredConfiguration; sent != nil {
		source, err := sourceOf(sim.Source{}, nil, sent.LaunchTemplate, sent.MixedInstancesPolicy)
		if err != nil {
			return nil, err
		}
		desired = &source
	}
	id, err := c.StartRefresh(*in.AutoScalingGroupName, desired, *cmp.Or(in.Preferences, &types.RefreshPreferences{}))
	return &autoscaling.StartInstanceRefreshOutput{InstanceRefreshId: &id}, err
}

func cancelRefresh(c *sim.Cloud, in *autoscaling.CancelInstanceRefreshInput) (*autoscaling.CancelInstanceRefreshOutput, error) {
	id, err := c.CancelRefresh(*in.AutoScalingGroupName, *cmp.Or(in.WaitForTransitioningInstances, new(true)))
	return &autoscaling.CancelInstanceRefreshOutput{InstanceRefreshId: &id}, err
}

func rollBackRefresh(c *sim.Cloud, in *autoscaling.RollbackInstanceRefreshInput) (*autoscaling.RollbackInstanceRefreshOutput, error) {
	id, err := c.RollBackRefresh(*in.AutoScalingGroupName)
	return &autoscaling.RollbackInstanceRefreshOutput{InstanceRefreshId: &id}, err
}

func describeRefreshes(c *sim.Cloud, in *autoscaling.DescribeInstanceRefreshesInput) (*autoscaling.DescribeInstanceRefreshesOutput, error) {
	refreshes, err := c.Refreshes(*in.AutoScalingGroupName, c.Horizon())
	if err != nil {
		return nil, err
	}
	refreshes = slices.DeleteFunc(refreshes, func(r sim.Refresh) bool { return !wanted(in.InstanceRefreshIds, r.ID) })
	refreshes, token, err := page(refreshes, usualPages, in.MaxRecords, in.NextToken)
	return &autoscaling.DescribeInstanceRefreshesOutput{NextToken: token, InstanceRefreshes: each(refreshes, func(r sim.Refresh) types.InstanceRefresh {
		record := types.InstanceRefresh{
			AutoScalingGroupName: in.AutoScalingGroupName, InstanceRefreshId: &r.ID, Strategy: types.RefreshStrategyRolling,
			Status: r.Status, StatusReason: optional(r.Reason), StartTime: &r.Start, EndTime: optional(r.End),
			PercentageComplete: number(r.Percent), InstancesToUpdate: number(r.ToUpdate),
			Preferences: &r.Preferences, RollbackDetails: r.Rollback,
		}
		if r.Desired != nil {
			record.DesiredConfiguration = &types.DesiredConfiguration{}
			record.DesiredConfiguration.LaunchTemplate, record.DesiredConfiguration.MixedInstancesPolicy = sourceRecord(*r.Desired)
		}
		return record
	})}, err
}
