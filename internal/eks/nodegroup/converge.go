package nodegroup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/eksapi"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/optional"
	"github.com/evenkeel/evenkeel/internal/report"
)

// Converge brings the group to the spec from whatever state it is in, one update after another.
// It returns the group as it was last seen, even with an error.
func (c *Client) Converge(ctx context.Context, change Change) (*Group, error) {
	ref := change.Spec.Ref
	ctx, change.Options = c.logging(ctx, ref, change.Options)
	if err := c.awaitCreation(ctx, ref, change.Options); err != nil {
		return nil, err
	}
	found, err := c.assess(ctx, Proposal{Spec: change.Spec, Previous: change.Previous, Known: func(...report.Setting) bool { return true }})
	switch {
	case err != nil:
		return nil, err
	case found.live == nil:
		change.info(fmt.Sprintf("node group %s is gone or was never created whole, so it is created again", ref.Name))
		if err := c.keepingRole(ctx, ref, change.Options, func() error { return c.remove(ctx, ref, change.Options) }); err != nil {
			return nil, err
		}
		return c.create(ctx, change)
	case len(found.replacements) > 0:
		return &found.live.Group, report.Refuse("the change to %s needs a new node group", found.replacements[0]).FixedBy("%s to plan one", report.Again)
	case found.refusal != nil:
		return &found.live.Group, found.refusal
	}
	change.warn(found.warnings...)
	err = c.apply(ctx, change, found)
	lookCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
	defer cancel()
	live, lookErr := c.Look(lookCtx, ref, "")
	if lookErr != nil {
		return &found.live.Group, errors.Join(err, lookErr)
	}
	return &live.Group, err
}

func (c *Client) awaitCreation(ctx context.Context, ref nodeplan.Ref, options Options) error {
	return options.until(ctx, func() (string, error) {
		group, err := c.group(ctx, ref)
		if errors.Is(err, ErrNotFound) {
			return "", nil
		}
		if group.Status == nodeplan.Creating || group.Status == nodeplan.Deleting {
			return fmt.Sprintf("waiting while the group is %s", group.Status), nil
		}
		return "", err
	})
}

// apply changes the settings first, so that the nodes are replaced at the new pace and start with the new labels.
func (c *Client) apply(ctx context.Context, change Change, found assessment) error {
	if found.newVersion {
		pin, err := c.keep(ctx, change, found.live.Source, found.own)
		if err != nil {
			return err
		}
		found.plan.Target.TemplateVersion = strconv.FormatInt(pin.Version, 10)
	}
	tags := change.Spec.TagChange(found.live.Group, change.Previous, change.Owner)
	if err := eksapi.Retag(ctx, c.aws, found.live.ARN, tags.Set, tags.Remove...); err != nil {
		return err
	}
	if err := c.configure(ctx, change, found.plan.Target); err != nil {
		return err
	}
	if err := c.tagScalingGroup(ctx, change, *found.live); err != nil {
		return err
	}
	_, err := c.roll(ctx, change.Spec.Ref, found.plan.Target, change.Options)
	return err
}

func (c *Client) configure(ctx context.Context, change Change, target nodeplan.Target) error {
	ref := change.Spec.Ref
	_, err := c.send(ctx, ref, target, change.Options, func(idle nodeplan.Snapshot) (*ekstypes.Update, error) {
		request := change.Spec.ConfigRequest(idle, change.Previous)
		if request.Empty() {
			return nil, nil
		}
		input := &eks.UpdateNodegroupConfigInput{ClusterName: &ref.Cluster, NodegroupName: &ref.Name, UpdateConfig: updateConfigFor(optional.Value(request.UpdateConfig))}
		if request.Resizes() {
			input.ScalingConfig = &ekstypes.NodegroupScalingConfig{MinSize: size(request.Min), DesiredSize: size(request.Desired), MaxSize: size(request.Max)}
		}
		if !request.Labels.Empty() {
			input.Labels = &ekstypes.UpdateLabelsPayload{AddOrUpdateLabels: request.Labels.Set, RemoveLabels: request.Labels.Remove}
		}
		if len(request.SetTaints)+len(request.RemoveTaints) > 0 {
			input.Taints = &ekstypes.UpdateTaintsPayload{AddOrUpdateTaints: taintsFor(request.SetTaints), RemoveTaints: taintsFor(request.RemoveTaints)}
		}
		reply, err := c.aws.EKS.UpdateNodegroupConfig(ctx, input)
		return optional.Value(reply).Update, awsapi.Explain(err)
	})
	return err
}

func (c *Client) tagScalingGroup(ctx context.Context, change Change, live nodeplan.Snapshot) error {
	if live.ScalingGroup == nil {
		return nil
	}
	tags := change.Spec.AutoscalerTagChange(live.ScalingGroup.Tags, change.Previous)
	list := func(keys []string) (list []asgtypes.Tag) {
		for _, key := range keys {
			tag := asgtypes.Tag{ResourceId: &live.ScalingGroup.Name, ResourceType: new("auto-scaling-group"), Key: &key}
			if value, set := tags.Set[key]; set {
				tag.Value, tag.PropagateAtLaunch = &value, new(false)
			}
			list = append(list, tag)
		}
		return list
	}
	for keys := range slices.Chunk(tags.Remove, tagsPerCall) {
		if _, err := c.aws.AutoScaling.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: list(keys)}); err != nil {
			return awsapi.Explain(err)
		}
	}
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(tags.Set)), tagsPerCall) {
		if _, err := c.aws.AutoScaling.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: list(keys)}); err != nil {
			return awsapi.Explain(err)
		}
	}
	return nil
}
