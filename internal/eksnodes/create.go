package eksnodes

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/evenkeel/evenkeel/internal/awsapi"
	"github.com/evenkeel/evenkeel/internal/nodegroup"
	"github.com/evenkeel/evenkeel/internal/rollout"
)

// Change is a declared node group on its way to being real.
type Change struct {
	Spec nodegroup.Spec
	// Previous is the spec that was last applied, and is zero for a new group.
	Previous nodegroup.Spec
	Owner    nodegroup.Owner
	// Replaces is the group that a new one takes over from, where the caller knows it. Otherwise the owner's tag finds it.
	Replaces nodegroup.Ref
	Options
}

// Create makes the group and waits until it is active. It returns the group as soon as that exists, even with an error.
func (c *Client) Create(ctx context.Context, change Change) (*nodegroup.Snapshot, error) {
	ref := change.Spec.Ref
	// Adopting it would be unsafe: in a replacement, the delete that follows would end the same group.
	if _, err := c.group(ctx, ref); err == nil {
		return nil, fmt.Errorf("node group %s already exists: import it with that id, or choose another name", ref)
	} else if !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	input, err := c.creation(ctx, change)
	if err != nil {
		return nil, err
	}
	reply, err := c.aws.EKS.CreateNodegroup(ctx, input)
	if err = awsapi.Explain(err); err != nil {
		return c.afterFailedCreate(ctx, change, err)
	}
	created := &nodegroup.Snapshot{Group: groupFrom(new(orZero(reply.Nodegroup)))}
	err = change.until(ctx, func() (string, error) {
		snapshot, err := c.Look(ctx, ref, "")
		if err != nil {
			return "", err
		}
		switch *created = snapshot; snapshot.Status {
		case nodegroup.Creating:
			return fmt.Sprintf("EKS is creating the group: %d of %d instances launched", len(snapshot.InstanceIDs()), snapshot.Sizes.Desired), nil
		case nodegroup.Active, nodegroup.Updating:
			return "", nil
		default:
			return "", fmt.Errorf("node group %s is %s: %s", ref.Name, snapshot.Status, nodegroup.DescribeIssues(snapshot.Issues))
		}
	})
	if err != nil {
		return created, err
	}
	change.Previous = nodegroup.Spec{}
	return created, c.tagFleet(ctx, change, *created)
}

// afterFailedCreate leaks neither a group whose reply was lost nor a template that nothing uses.
func (c *Client) afterFailedCreate(ctx context.Context, change Change, cause error) (*nodegroup.Snapshot, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
	defer cancel()
	group, err := c.group(ctx, change.Spec.Ref)
	switch {
	case err == nil && change.Owner.Owns(group):
		return &nodegroup.Snapshot{Group: group}, cause
	case errors.Is(err, ErrNotFound) && change.Spec.Launch != nil:
		return nil, errors.Join(cause, c.deleteOwnTemplate(ctx, change.Spec.Ref))
	default:
		return nil, cause
	}
}

func (c *Client) predecessor(ctx context.Context, change Change) (*nodegroup.Snapshot, error) {
	groups, err := c.groups(ctx, change.Spec.Cluster)
	if err != nil {
		return nil, err
	}
	old, found := change.Owner.Newest(groups, change.Spec.Ref)
	for _, group := range groups {
		if group.Ref == change.Replaces && group.Status.Serving() {
			old, found = group, true
		}
	}
	if !found {
		return nil, nil
	}
	snapshot, err := c.Look(ctx, old.Ref, "")
	return &snapshot, err
}

// creation checks the spec and builds the request. Its one write, last of all, is the group's own template.
func (c *Client) creation(ctx context.Context, change Change) (*eks.CreateNodegroupInput, error) {
	spec := change.Spec
	predecessor, err := c.predecessor(ctx, change)
	if err != nil {
		return nil, err
	}
	var pin nodegroup.Pin
	version := spec.Launch.Outline()
	if spec.Template != nil {
		if pin, version, err = c.Choose(ctx, *spec.Template); err != nil {
			return nil, err
		}
	}
	sizes := spec.InitialSizes(predecessor)
	if predecessor != nil {
		spec = spec.Inheriting(predecessor.Group, version)
		change.report(rollout.EventInfo, fmt.Sprintf("%s takes over from %s, and starts at size %d", spec.Name, predecessor.Name, sizes.Desired))
	}
	if err := spec.ProblemsWith(version, "").Err(); err != nil {
		return nil, err
	}
	if spec.Launch != nil {
		if pin, err = c.firstOwnVersion(ctx, change, spec.AMIType); err != nil {
			return nil, err
		}
	}
	if version.HasImage() {
		spec.AMIType = ""
	}
	input := &eks.CreateNodegroupInput{
		ClusterName: &spec.Cluster, NodegroupName: &spec.Name, NodeRole: &spec.NodeRole, Subnets: spec.Subnets,
		InstanceTypes: spec.InstanceTypes, CapacityType: ekstypes.CapacityTypes(spec.CapacityType),
		AmiType: ekstypes.AMITypes(spec.AMIType), Version: optional(spec.Version), ReleaseVersion: optional(spec.ReleaseVersion),
		DiskSize: size(optional(spec.DiskSize)), LaunchTemplate: templateFor(pin.ID, pin.Version),
		Labels: spec.Labels, Taints: taintsFor(spec.Taints), UpdateConfig: updateConfigFor(spec.UpdateConfig), Tags: change.Owner.Mark(spec.Tags),
	}
	if sizes != nil {
		input.ScalingConfig = &ekstypes.NodegroupScalingConfig{MinSize: size(&sizes.Min), DesiredSize: size(&sizes.Desired), MaxSize: size(&sizes.Max)}
	}
	if access := spec.RemoteAccess; access != nil {
		input.RemoteAccess = &ekstypes.RemoteAccessConfig{Ec2SshKey: &access.KeyName, SourceSecurityGroups: access.SourceSecurityGroups}
	}
	return input, nil
}

// firstOwnVersion reuses the template of an earlier attempt that was killed.
func (c *Client) firstOwnVersion(ctx context.Context, change Change, amiType string) (nodegroup.Pin, error) {
	version, err := c.render(ctx, change.Spec, amiType)
	if err != nil {
		return nodegroup.Pin{}, err
	}
	template, err := c.template(ctx, "", nodegroup.OwnTemplateName(change.Spec.Ref), rollout.Latest)
	if err != nil {
		return nodegroup.Pin{}, err
	}
	return c.keep(ctx, change, template, version)
}
