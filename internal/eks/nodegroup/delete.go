package nodegroup

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/eksapi"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
)

// Deletion is a group to end.
type Deletion struct {
	Ref   nodeplan.Ref
	Owner nodeplan.Owner
	// OwnTemplate means that a template was kept for the group, and goes with it.
	OwnTemplate bool
	Drain
	Options
}

// Delete ends the group, and succeeds if it is gone already. Where another group has taken over,
// the pods first move there, paced as in a roll, which EKS's own delete would not wait for.
func (c *Client) Delete(ctx context.Context, deletion Deletion) error {
	ctx, deletion.Options = c.logging(ctx, deletion.Ref, deletion.Options)
	err := c.keepingRole(ctx, deletion.Ref, deletion.Options, func() error {
		if err := c.handOver(ctx, deletion); err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		return c.remove(ctx, deletion.Ref, deletion.Options)
	})
	if err != nil || !deletion.OwnTemplate {
		return err
	}
	return c.deleteOwnTemplate(ctx, deletion.Ref)
}

func (c *Client) remove(ctx context.Context, ref nodeplan.Ref, options Options) error {
	asked := false
	return options.until(ctx, func() (string, error) {
		group, err := c.group(ctx, ref)
		switch {
		case errors.Is(err, ErrNotFound):
			return "", nil
		case err != nil:
			return "", err
		case asked && group.Status == nodeplan.DeleteFailed:
			return "", fmt.Errorf("EKS could not delete node group %s: %s", ref.Name, nodeplan.DescribeIssues(group.Issues))
		case !asked && group.Status != nodeplan.Deleting:
			_, err := c.aws.EKS.DeleteNodegroup(ctx, &eks.DeleteNodegroupInput{ClusterName: &ref.Cluster, NodegroupName: &ref.Name})
			if eksapi.IsInUse(err) {
				return fmt.Sprintf("waiting while the group is %s", group.Status), nil
			} else if err != nil && !eksapi.IsNotFound(err) {
				return "", awsapi.Explain(err)
			}
		}
		asked = true
		return "EKS is deleting the group", nil
	})
}
