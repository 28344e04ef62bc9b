package asg

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"golang.org/x/sync/errgroup"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
	"github.com/evenkeel/evenkeel/internal/set"
)

// groupsPerCall is the largest page. A request names at most half as many.
const groupsPerCall = 100

// Query chooses groups. The zero value is all of them.
type Query struct {
	Names []string
	// Tags must all be on a group. A tag matches any of its values, and with none it need only be there.
	Tags map[string][]string
	// NoInstances leaves the lists of instances out of the reply.
	NoInstances bool
}

// DescribeGroups reads the chosen groups, sorted by name. A name that no group has is left out.
func DescribeGroups(ctx context.Context, session *awsapi.Session, query Query) ([]types.AutoScalingGroup, error) {
	input := autoscaling.DescribeAutoScalingGroupsInput{MaxRecords: new(int32(groupsPerCall))}
	if query.NoInstances {
		input.IncludeInstances = new(false)
	}
	for _, key := range slices.Sorted(maps.Keys(query.Tags)) {
		filter := types.Filter{Name: new("tag:" + key), Values: query.Tags[key]}
		if len(filter.Values) == 0 {
			filter = types.Filter{Name: new("tag-key"), Values: []string{key}}
		}
		input.Filters = append(input.Filters, filter)
	}
	batches := slices.Collect(slices.Chunk(set.Of(query.Names), groupsPerCall/2))
	if len(batches) == 0 {
		batches = [][]string{nil}
	}
	var groups []types.AutoScalingGroup
	for _, input.AutoScalingGroupNames = range batches {
		batch, err := awsapi.Pages(ctx, autoscaling.NewDescribeAutoScalingGroupsPaginator(session.AutoScaling, &input),
			func(page *autoscaling.DescribeAutoScalingGroupsOutput) []types.AutoScalingGroup {
				return page.AutoScalingGroups
			})
		if err != nil {
			return nil, err
		}
		groups = append(groups, batch...)
	}
	slices.SortFunc(groups, func(a, b types.AutoScalingGroup) int {
		return strings.Compare(aws.ToString(a.AutoScalingGroupName), aws.ToString(b.AutoScalingGroupName))
	})
	return groups, nil
}

// NotFoundError is a group that does not exist in the session's account and region.
type NotFoundError struct{ Name, Region string }

func (e *NotFoundError) Error() string {
	return fmt.Sprintf("there is no Auto Scaling group named %q in %s", e.Name, e.Region)
}

// describeAll is DescribeGroups for names that must all exist.
func describeAll(ctx context.Context, session *awsapi.Session, query Query) ([]types.AutoScalingGroup, error) {
	groups, err := DescribeGroups(ctx, session, query)
	if err != nil {
		return nil, err
	}
	for _, name := range query.Names {
		if !slices.ContainsFunc(groups, func(group types.AutoScalingGroup) bool { return aws.ToString(group.AutoScalingGroupName) == name }) {
			return nil, &NotFoundError{Name: name, Region: session.Config.Region}
		}
	}
	return groups, nil
}

// Survey takes one look at each chosen group, without its health, and with the newest version of each of its templates.
// The groups share every read, so the calls grow with pages, templates and warm pools. The snapshots are sorted by name.
func Survey(ctx context.Context, session *awsapi.Session, query Query, details bool) ([]rollout.Snapshot, error) {
	described, err := describeAll(ctx, session, query)
	if err != nil {
		return nil, err
	}
	snapshots, groups := make([]rollout.Snapshot, len(described)), make([]*rollout.Group, len(described))
	reads, readCtx := errgroup.WithContext(ctx)
	reads.SetLimit(readsAtOnce)
	for i := range described {
		groups[i] = &snapshots[i].Group
		reads.Go(func() (err error) {
			*groups[i], err = withWarmPool(readCtx, session, &described[i])
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	var named []rollout.Source
	for _, group := range groups {
		own, byAge := needsOf(group)
		named, details = append(append(named, own...), rollout.NewestSources(group.Launch)...), details || byAge
	}
	shared := newOrigins(session)
	if _, err := shared.trace(ctx, groups, named, rollout.Want{Fresh: true, Details: details}, 0); err != nil {
		return nil, err
	}
	for i, group := range groups {
		snapshots[i].Catalog, snapshots[i].Fresh, snapshots[i].Unchecked = shared.catalog.entries, true, shared.catalog.unresolved(group, nil)
	}
	return snapshots, nil
}
