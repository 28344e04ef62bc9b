package access

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/eksapi"
	"github.com/evenkeel/evenkeel/internal/eks/access/accessplan"
	"github.com/evenkeel/evenkeel/internal/optional"
)

// learnNodeRoles finds the roles that nodes run as. What it cannot find out becomes a doubt, which the guard respects.
// The error is that of a call to AWS that failed.
func (v *view) learnNodeRoles(ctx context.Context) error {
	if v.ClusterName == "" {
		nodes, err := v.kube.Core.Nodes().List(ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			v.NodeRolesDoubt = v.kube.Explain(err, "list", "nodes").Error()
		} else if len(nodes.Items) > 0 {
			v.NodeRolesDoubt = "the cluster has nodes, and a kubeconfig alone does not tell their roles: name the cluster too"
		}
		return nil
	}
	if auto := v.cluster.ComputeConfig; auto != nil {
		v.addNodeRole(auto.NodeRoleArn, accessplan.NodeRole{UsedBy: "EKS Auto Mode"})
	}
	err := awsapi.Explain(cmp.Or(v.addNodeGroupRoles(ctx), v.addFargateRoles(ctx), v.addInstanceRoles(ctx)))
	if err != nil {
		v.NodeRolesDoubt = err.Error()
	} else if remote := v.cluster.RemoteNetworkConfig; remote != nil && len(remote.RemoteNodeNetworks) > 0 {
		v.NodeRolesDoubt = "AWS does not tell the roles of hybrid nodes"
	}
	return err
}

func (v *view) addNodeRole(arn *string, use accessplan.NodeRole) {
	if use.Role, _ = accessplan.ParsePrincipal(aws.ToString(arn)); !use.Role.IsZero() {
		v.NodeRoles = append(v.NodeRoles, use)
	}
}

// nodeTypeOf is empty for a custom image, of which EKS knows nothing.
func nodeTypeOf(image types.AMITypes) NodeType {
	switch {
	case strings.HasPrefix(string(image), "WINDOWS_"):
		return accessplan.EC2Windows
	case image == types.AMITypesCustom:
		return ""
	}
	return accessplan.EC2Linux
}

func (v *view) addNodeGroupRoles(ctx context.Context) error {
	names, err := eksapi.NodeGroupNames(ctx, v.Session, v.ClusterName)
	for _, name := range names {
		group, err := eksapi.NodeGroup(ctx, v.Session, v.ClusterName, name)
		if err == nil {
			v.addNodeRole(group.NodeRole, accessplan.NodeRole{
				UsedBy: "node group " + name, Needs: nodeTypeOf(group.AmiType), NodeGroup: name, Leaving: group.Status == types.NodegroupStatusDeleting,
			})
		} else if !errors.Is(err, eksapi.ErrNotFound) {
			return err
		}
	}
	return err
}

func (v *view) addFargateRoles(ctx context.Context) error {
	pages := eks.NewListFargateProfilesPaginator(v.Session.EKS, &eks.ListFargateProfilesInput{ClusterName: &v.ClusterName})
	names, err := awsapi.Pages(ctx, pages, func(page *eks.ListFargateProfilesOutput) []string { return page.FargateProfileNames })
	for _, name := range names {
		reply, err := v.Session.EKS.DescribeFargateProfile(ctx, &eks.DescribeFargateProfileInput{ClusterName: &v.ClusterName, FargateProfileName: &name})
		if err == nil {
			v.addNodeRole(optional.Value(reply.FargateProfile).PodExecutionRoleArn, accessplan.NodeRole{UsedBy: "Fargate profile " + name, Needs: accessplan.FargateLinux})
		} else if !eksapi.IsNotFound(err) {
			return err
		}
	}
	return err
}

// addInstanceRoles covers self-managed nodes and Karpenter's, by the tag that Kubernetes needs on them.
func (v *view) addInstanceRoles(ctx context.Context) error {
	useOf := map[string]accessplan.NodeRole{}
	pages := ec2.NewDescribeInstancesPaginator(v.Session.EC2, &ec2.DescribeInstancesInput{MaxResults: aws.Int32(1000), Filters: []ec2types.Filter{
		{Name: new("tag-key"), Values: []string{"kubernetes.io/cluster/" + v.ClusterName}},
		{Name: new("instance-state-name"), Values: []string{"pending", "running", "stopping", "stopped"}},
	}})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				managed := slices.ContainsFunc(instance.Tags, func(tag ec2types.Tag) bool { return aws.ToString(tag.Key) == "eks:nodegroup-name" })
				if instance.IamInstanceProfile == nil || managed {
					continue
				}
				profile := path.Base(aws.ToString(instance.IamInstanceProfile.Arn))
				use := accessplan.NodeRole{UsedBy: "instance profile " + profile + " (as on " + aws.ToString(instance.InstanceId) + ")"}
				if strings.EqualFold(string(instance.Platform), string(ec2types.PlatformValuesWindows)) {
					use.Needs = accessplan.EC2Windows
				}
				// Where Linux and Windows share a profile, it is Windows that needs more.
				if useOf[profile].Needs == "" {
					useOf[profile] = use
				}
			}
		}
	}
	for _, profile := range slices.Sorted(maps.Keys(useOf)) {
		reply, err := v.Session.IAM.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &profile})
		if err != nil || reply.InstanceProfile == nil {
			return err
		}
		for _, role := range reply.InstanceProfile.Roles {
			v.addNodeRole(role.Arn, useOf[profile])
		}
	}
	return nil
}
