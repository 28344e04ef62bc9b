// Package eksapi holds the calls to EKS that clusters, node groups and access have in common. Its errors are explained.
package eksapi

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
)

// PageSize is the most items that one of EKS's listings returns.
const PageSize int32 = 100

// ErrNotFound matches the error for a cluster or a node group that does not exist.
var ErrNotFound = errors.New("not found in EKS")

type notFoundError string

func (e notFoundError) Error() string { return string(e) }

func (notFoundError) Is(target error) bool { return target == ErrNotFound }

// NoCluster is the error for a cluster that does not exist, or is as good as gone.
func NoCluster(which string) error { return notFoundError("no such EKS cluster: " + which) }

// IsNotFound reports whether EKS answered a call by saying that its subject does not exist.
func IsNotFound(err error) bool {
	// The tagging calls have a code of their own.
	return awsapi.HasCode(err, "ResourceNotFoundException", "NotFoundException")
}

// IsInUse reports whether EKS answered that the subject exists already, or is busy.
func IsInUse(err error) bool { return awsapi.HasCode(err, "ResourceInUseException") }

// Cluster describes a control plane.
func Cluster(ctx context.Context, session *awsapi.Session, name string) (types.Cluster, error) {
	reply, err := session.EKS.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &name})
	switch {
	case IsNotFound(err), err == nil && reply.Cluster == nil:
		return types.Cluster{}, NoCluster(name + " in " + session.Config.Region)
	case err != nil:
		return types.Cluster{}, awsapi.Explain(err)
	}
	return *reply.Cluster, nil
}

// NodeGroupNames lists a cluster's managed node groups in order.
func NodeGroupNames(ctx context.Context, session *awsapi.Session, cluster string) ([]string, error) {
	pages := eks.NewListNodegroupsPaginator(session.EKS, &eks.ListNodegroupsInput{ClusterName: &cluster, MaxResults: new(PageSize)})
	names, err := awsapi.Pages(ctx, pages, func(page *eks.ListNodegroupsOutput) []string { return page.Nodegroups })
	if IsNotFound(err) {
		return nil, NoCluster(cluster + " in " + session.Config.Region)
	}
	slices.Sort(names)
	return names, err
}

// NodeGroup describes a managed node group.
func NodeGroup(ctx context.Context, session *awsapi.Session, cluster, name string) (*types.Nodegroup, error) {
	reply, err := session.EKS.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &cluster, NodegroupName: &name})
	switch {
	case IsNotFound(err):
		return nil, notFoundError(fmt.Sprintf("node group %s/%s does not exist in %s", cluster, name, session.Config.Region))
	case err != nil:
		return nil, awsapi.Explain(err)
	case reply.Nodegroup == nil:
		return nil, fmt.Errorf("EKS sent an empty description of node group %s/%s", cluster, name)
	}
	return reply.Nodegroup, nil
}

// Retag removes some of a resource's tags and then sets others. It makes no call that has nothing to do.
func Retag(ctx context.Context, session *awsapi.Session, arn string, set map[string]string, remove ...string) (err error) {
	if len(remove) > 0 {
		_, err = session.EKS.UntagResource(ctx, &eks.UntagResourceInput{ResourceArn: &arn, TagKeys: remove})
	}
	if err == nil && len(set) > 0 {
		_, err = session.EKS.TagResource(ctx, &eks.TagResourceInput{ResourceArn: &arn, Tags: set})
	}
	return awsapi.Explain(err)
}
