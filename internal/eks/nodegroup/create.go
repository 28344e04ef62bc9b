package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/eksapi"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/optional"
)

// Change is a declared node group on its way to being real.
type Change struct {
	Spec nodeplan.Spec
	// Previous is what was last declared, as in a Proposal. For a new group it names the one that is taken over from,
	// where the caller knows that. Otherwise the owner's tag finds it.
	Previous nodeplan.Spec
	Owner    nodeplan.Owner
	Options

	// unrecorded means that the caller has no record of the group yet.
	unrecorded bool
}

// Abandoned returns the name of a group that the owner began to create and never recorded, if there is one.
// Only the groups whose names hold the stem, which may have been cut to make room for a suffix, are looked at.
func (c *Client) Abandoned(ctx context.Context, cluster, stem string, owner nodeplan.Owner) (string, error) {
	stem = stem[:min(len(stem), MaxNameLength/2)]
	names, err := eksapi.NodeGroupNames(ctx, c.aws, cluster)
	if errors.Is(err, ErrNotFound) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	described, err := c.describeEach(ctx, cluster, slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, stem) }))
	for _, candidate := range described {
		if group := groupFrom(candidate); owner.Abandoned(group) {
			return group.Name, nil
		}
	}
	return "", err
}

// Create makes the group, or finishes one that a killed deploy left, and waits until it is active.
// Whenever it returns a group, even with an error, the caller must record it.
func (c *Client) Create(ctx context.Context, change Change) (live *Group, err error) {
	ref := change.Spec.Ref
	change.unrecorded = true
	switch existing, lookErr := c.group(ctx, ref); {
	case errors.Is(lookErr, ErrNotFound):
		ctx, change.Options = c.logging(ctx, ref, change.Options)
		live, err = c.create(ctx, change)
	case lookErr != nil:
		return nil, lookErr
	case change.Owner.Abandoned(existing):
		change.info(fmt.Sprintf("node group %s was left by a deploy that was cut short, and is taken up", ref.Name))
		change.Previous = nodeplan.Spec{Ref: ref}
		live, err = c.Converge(ctx, change)
	default:
		// Adopting it would be unsafe: in a replacement, the delete that follows would end the same group.
		return nil, fmt.Errorf("node group %s already exists: import it with that id, or choose another name", ref)
	}
	if live == nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
	defer cancel()
	if untagErr := eksapi.Retag(ctx, c.aws, live.ARN, nil, nodeplan.PendingTag); untagErr != nil && !eksapi.IsNotFound(untagErr) {
		return nil, errors.Join(err, fmt.Errorf("node group %s exists, and the next deploy takes it up: %w", ref, untagErr))
	}
	return live, err
}

// create returns the group as soon as that exists, even with an error.
func (c *Client) create(ctx context.Context, change Change) (*Group, error) {
	ref := change.Spec.Ref
	input, err := c.creation(ctx, change)
	if err != nil {
		return nil, err
	}
	reply, err := c.aws.EKS.CreateNodegroup(ctx, input)
	if err = awsapi.Explain(err); err != nil {
		return c.afterFailedCreate(ctx, change, err)
	}
	created := &nodeplan.Snapshot{Group: groupFrom(new(optional.Value(reply.Nodegroup)))}
	err = change.until(ctx, func() (string, error) {
		snapshot, err := c.Look(ctx, ref, "")
		if err != nil {
			return "", err
		}
		switch *created = snapshot; snapshot.Status {
		case nodeplan.Creating:
			return fmt.Sprintf("EKS is creating the group: %d of %d instances launched", len(snapshot.InstanceIDs()), snapshot.Sizes.Desired), nil
		case nodeplan.Active, nodeplan.Updating:
			return "", nil
		default:
			return "", fmt.Errorf("node group %s is %s: %s", ref.Name, snapshot.Status, nodeplan.DescribeIssues(snapshot.Issues))
		}
	})
	if err != nil {
		return &created.Group, err
	}
	change.Previous = nodeplan.Spec{}
	return &created.Group, c.tagScalingGroup(ctx, change, *created)
}

// afterFailedCreate leaks neither a group whose reply was lost nor a template that nothing uses.
func (c *Client) afterFailedCreate(ctx context.Context, change Change, cause error) (*Group, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
	defer cancel()
	group, err := c.group(ctx, change.Spec.Ref)
	switch {
	case err == nil && change.Owner.Owns(group):
		return &group, cause
	case errors.Is(err, ErrNotFound) && change.Spec.Launch != nil:
		return nil, errors.Join(cause, c.deleteOwnTemplate(ctx, change.Spec.Ref))
	default:
		return nil, cause
	}
}

// predecessor finds the group that a new one takes over from: the previous one, or else the owner's newest.
func (c *Client) predecessor(ctx context.Context, next, previous Ref, owner Owner) (*nodeplan.Snapshot, error) {
	groups, err := c.Groups(ctx, next.Cluster)
	if err != nil {
		return nil, err
	}
	old, found := owner.Newest(groups, next)
	for _, group := range groups {
		if group.Ref == previous && group.Status.Serving() {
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
	predecessor, err := c.predecessor(ctx, spec.Ref, change.Previous.Ref, change.Owner)
	if err != nil {
		return nil, err
	}
	if predecessor != nil && predecessor.Ref == change.Previous.Ref {
		spec = spec.KeepingUndeclared(predecessor.Group, change.Previous)
		if spec.NodeRole != predecessor.NodeRole {
			if _, err := c.holdRole(ctx, predecessor.Group); err != nil {
				return nil, err
			}
		}
	}
	pin, version, err := c.chosenVersion(ctx, spec)
	if err != nil {
		return nil, err
	}
	sizes := spec.InitialSizes(predecessor)
	var repair *ekstypes.NodeRepairConfig
	if predecessor != nil {
		cluster, clusterErr := c.cluster(ctx, spec.Cluster)
		described, groupErr := eksapi.NodeGroup(ctx, c.aws, predecessor.Cluster, predecessor.Name)
		if err := cmp.Or(clusterErr, groupErr); err != nil {
			return nil, err
		}
		spec, repair = spec.Inheriting(predecessor.Group, version, cluster.Version), described.NodeRepairConfig
		change.info(fmt.Sprintf("%s takes over from %s, and starts at size %d", spec.Name, predecessor.Name, sizes.Desired))
	}
	if err := nodeplan.Refused(spec.ProblemsWith(version, "")); err != nil {
		return nil, err
	}
	warnings, err := c.checkMachines(ctx, nodeplan.MachinesOf(spec.AMIType, spec.InstanceTypes, version))
	if change.warn(warnings...); err != nil {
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
	if spec.ReleaseVersion == nodeplan.LatestRelease {
		// EKS gives a new group the newest.
		spec.ReleaseVersion = ""
	}
	input := &eks.CreateNodegroupInput{
		ClusterName: &spec.Cluster, NodegroupName: &spec.Name, NodeRole: &spec.NodeRole, Subnets: spec.Subnets,
		InstanceTypes: spec.InstanceTypes, CapacityType: ekstypes.CapacityTypes(spec.CapacityType),
		AmiType: ekstypes.AMITypes(spec.AMIType), Version: optional.Of(spec.Version), ReleaseVersion: optional.Of(spec.ReleaseVersion),
		DiskSize: size(optional.Of(spec.DiskSize)), LaunchTemplate: templateFor(pin.ID, pin.Version),
		Labels: spec.Labels, Taints: taintsFor(spec.Taints), UpdateConfig: updateConfigFor(spec.UpdateConfig), Tags: change.Owner.Mark(spec.Tags),
		NodeRepairConfig: repair,
	}
	if change.unrecorded {
		input.Tags[nodeplan.PendingTag] = "1"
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
func (c *Client) firstOwnVersion(ctx context.Context, change Change, amiType string) (nodeplan.Pin, error) {
	join, err := c.join(ctx, change.Spec)
	if err != nil {
		return nodeplan.Pin{}, err
	}
	version, err := render(*change.Spec.Launch, amiType, join)
	if err != nil {
		return nodeplan.Pin{}, err
	}
	template, err := c.template(ctx, "", nodeplan.OwnTemplateName(change.Spec.Ref), launch.Latest)
	if err != nil {
		return nodeplan.Pin{}, err
	}
	return c.keep(ctx, change, template, version)
}
