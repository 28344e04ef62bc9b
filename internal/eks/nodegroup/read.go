// Package nodegroup reads and changes EKS managed node groups, as package nodeplan decides.
// It never writes to EKS's copy of a template, nor to its Auto Scaling group but for the autoscaler's tags.
package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"golang.org/x/sync/errgroup"

	"github.com/evenkeel/evenkeel/internal/aws/asg"
	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/eksapi"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/optional"
	"github.com/evenkeel/evenkeel/internal/workload/kube"
)

const (
	// sideBySide is how many reads may be in flight. The session's rate limit applies on top.
	sideBySide = 16
	// tagsPerCall is how many tags of an Auto Scaling group one call may write.
	tagsPerCall = 25
)

// ErrNotFound means that a node group, or its cluster, does not exist.
var ErrNotFound = eksapi.ErrNotFound

// Client reaches the node groups of one account and region.
type Client struct {
	aws     *awsapi.Session
	connect func(ctx context.Context, cluster string, options Options) (kube.API, error)
}

// New returns a client on the session.
func New(session *awsapi.Session) *Client {
	return &Client{aws: session, connect: func(ctx context.Context, cluster string, options Options) (kube.API, error) {
		return kube.Connect(ctx, kube.Source{
			Kubeconfig: options.Kubeconfig, Context: options.Context, ClusterName: cluster, Session: session, Transport: session.ClusterTransport,
		})
	}}
}

// each maps items side by side, in order.
func each[In, Out any](ctx context.Context, items []In, do func(context.Context, In) (Out, error)) ([]Out, error) {
	results := make([]Out, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(sideBySide)
	for i, item := range items {
		group.Go(func() (err error) {
			results[i], err = do(ctx, item)
			return err
		})
	}
	return results, group.Wait()
}

func (c *Client) group(ctx context.Context, ref nodeplan.Ref) (nodeplan.Group, error) {
	described, err := eksapi.NodeGroup(ctx, c.aws, ref.Cluster, ref.Name)
	if err != nil {
		return nodeplan.Group{}, err
	}
	return groupFrom(described), nil
}

// describeChosen describes the group of this name or, without a name, each group of the cluster.
func (c *Client) describeChosen(ctx context.Context, cluster, name string) ([]*ekstypes.Nodegroup, error) {
	if name != "" {
		described, err := eksapi.NodeGroup(ctx, c.aws, cluster, name)
		return []*ekstypes.Nodegroup{described}, err
	}
	names, err := eksapi.NodeGroupNames(ctx, c.aws, cluster)
	if err != nil {
		return nil, err
	}
	return c.describeEach(ctx, cluster, names)
}

// describeEach leaves out a group that was deleted after it was listed.
func (c *Client) describeEach(ctx context.Context, cluster string, names []string) ([]*ekstypes.Nodegroup, error) {
	described, err := each(ctx, names, func(ctx context.Context, name string) (*ekstypes.Nodegroup, error) {
		group, err := eksapi.NodeGroup(ctx, c.aws, cluster, name)
		if errors.Is(err, ErrNotFound) {
			err = nil
		}
		return group, err
	})
	return slices.DeleteFunc(described, func(group *ekstypes.Nodegroup) bool { return group == nil }), err
}

// Groups describes every managed node group of a cluster.
func (c *Client) Groups(ctx context.Context, cluster string) ([]nodeplan.Group, error) {
	described, err := c.describeChosen(ctx, cluster, "")
	groups := make([]nodeplan.Group, len(described))
	for i, group := range described {
		groups[i] = groupFrom(group)
	}
	return groups, err
}

// Look reads one group. The snapshot also holds this version of its template, if one is named and exists.
func (c *Client) Look(ctx context.Context, ref nodeplan.Ref, version string) (nodeplan.Snapshot, error) {
	ctx = awsapi.About(ctx, ref.Name)
	described, err := eksapi.NodeGroup(ctx, c.aws, ref.Cluster, ref.Name)
	if err != nil {
		return nodeplan.Snapshot{}, err
	}
	scalingGroups, err := c.scalingGroups(ctx, described)
	if err != nil {
		return nodeplan.Snapshot{}, err
	}
	return c.complete(ctx, described, scalingGroups, version)
}

func (c *Client) scalingGroups(ctx context.Context, groups ...*ekstypes.Nodegroup) (map[string]asgtypes.AutoScalingGroup, error) {
	var names []string
	for _, group := range groups {
		if name := scalingGroupName(group); name != "" {
			names = append(names, name)
		}
	}
	byName := map[string]asgtypes.AutoScalingGroup{}
	if len(names) == 0 {
		return byName, nil
	}
	found, err := asg.DescribeGroups(ctx, c.aws, asg.Query{Names: names})
	for _, group := range found {
		byName[aws.ToString(group.AutoScalingGroupName)] = group
	}
	return byName, err
}

// complete reads the two templates behind a group.
func (c *Client) complete(ctx context.Context, described *ekstypes.Nodegroup, scalingGroups map[string]asgtypes.AutoScalingGroup, version string) (nodeplan.Snapshot, error) {
	snapshot := nodeplan.Snapshot{Group: groupFrom(described)}
	var err error
	if source := described.LaunchTemplate; source != nil {
		pinned := aws.ToString(source.Version)
		if snapshot.Source, err = c.template(ctx, snapshot.Pin.ID, snapshot.Pin.Name, launch.Latest, launch.Default, pinned, version); err != nil {
			return snapshot, err
		}
		snapshot.Pin = nodeplan.Pin{ID: snapshot.Source.ID, Name: snapshot.Source.Name, Version: number(pinned, snapshot.Source)}
	}
	scaling, exists := scalingGroups[snapshot.AutoScalingGroup]
	if !exists {
		return snapshot, nil
	}
	if launches := launchedBy(scaling); launches != nil {
		versions := []string{cmp.Or(aws.ToString(launches.Version), launch.Default)}
		for _, instance := range scaling.Instances {
			if runs := instance.LaunchTemplate; runs != nil && aws.ToString(runs.LaunchTemplateId) == aws.ToString(launches.LaunchTemplateId) {
				versions = append(versions, aws.ToString(runs.Version))
			}
		}
		if snapshot.Copy, err = c.template(ctx, aws.ToString(launches.LaunchTemplateId), aws.ToString(launches.LaunchTemplateName), versions...); err != nil {
			return snapshot, err
		}
	}
	snapshot.ScalingGroup = scalingGroupFrom(scaling, snapshot.Copy)
	return snapshot, nil
}

func (c *Client) cluster(ctx context.Context, name string) (nodeplan.Cluster, error) {
	described, err := eksapi.Cluster(ctx, c.aws, name)
	network := optional.Value(described.KubernetesNetworkConfig)
	return nodeplan.Cluster{
		Name: name, Endpoint: aws.ToString(described.Endpoint), Version: aws.ToString(described.Version),
		CertificateAuthority: aws.ToString(optional.Value(described.CertificateAuthority).Data),
		ServiceCIDR:          cmp.Or(aws.ToString(network.ServiceIpv6Cidr), aws.ToString(network.ServiceIpv4Cidr)),
	}, err
}
