package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/eksapi"
	"github.com/evenkeel/evenkeel/internal/optional"
	"github.com/evenkeel/evenkeel/internal/report"
)

// rolePatience is how long IAM gets to spread a role, or its policy, that the same deploy has just made.
const rolePatience = 2 * time.Minute

// Create starts a cluster and returns its ARN. Converge waits for it.
func (c Client) Create(ctx context.Context, spec Spec) (arn string, err error) {
	input, started := spec.creation(), time.Now()
	// A cluster whose reply is abandoned would exist unrecorded.
	detached := context.WithoutCancel(ctx)
	err = c.waiter().Until(ctx, func() (string, error) {
		reply, err := c.Session.EKS.CreateCluster(detached, input)
		switch {
		case err == nil:
			arn = aws.ToString(optional.Value(reply.Cluster).Arn)
		case eksapi.IsInUse(err):
			return "", fmt.Errorf("a cluster named %s exists already: import it, or choose another name", spec.Name)
		case awsapi.IsTransient(err):
			if live, lookErr := c.Describe(detached, spec.Name); lookErr == nil && live.status == types.ClusterStatusCreating && live.RoleARN == spec.RoleARN {
				arn, err = live.ARN, nil
			}
		case isNewRole(err) && time.Since(started) < rolePatience:
			return "waiting for EKS to see the role and its policies", nil
		}
		return "", err
	})
	return arn, err
}

func (s Spec) creation() *eks.CreateClusterInput {
	want := s.over(defaults)
	vpc := want.endpointConfig()
	vpc.SubnetIds, vpc.SecurityGroupIds = want.SubnetIDs, want.SecurityGroupIDs
	input := &eks.CreateClusterInput{
		Name: &want.Name, RoleArn: &want.RoleARN, Version: optional.Of(want.Version), ResourcesVpcConfig: vpc,
		KubernetesNetworkConfig: &types.KubernetesNetworkConfigRequest{IpFamily: types.IpFamily(want.IPFamily), ServiceIpv4Cidr: optional.Of(want.ServiceCIDR)},
		AccessConfig: &types.CreateAccessConfigRequest{
			AuthenticationMode: types.AuthenticationMode(want.Mode), BootstrapClusterCreatorAdminPermissions: &s.CreatorIsAdmin,
		},
		Logging: want.logging(), EncryptionConfig: want.encryption(), DeletionProtection: &want.DeletionProtection,
	}
	if len(want.Tags) > 0 {
		input.Tags = want.Tags
	}
	return input
}

// newRoleSigns are what EKS is reported to say, under one error code, while it cannot yet see a role or its policy.
var newRoleSigns = []string{"does not exist", "error in role params", "could not be assumed", "managed policies associated", "policy must include"}

func isNewRole(err error) bool {
	message := strings.ToLower(err.Error())
	return awsapi.HasCode(err, "InvalidParameterException") && strings.Contains(message, "role") &&
		slices.ContainsFunc(newRoleSigns, func(sign string) bool { return strings.Contains(message, sign) })
}

// Delete removes a cluster and waits until it is gone. One that is gone already is no error.
func (c Client) Delete(ctx context.Context, name string) error {
	asked := false
	return c.waiter().Until(ctx, func() (string, error) {
		live, err := c.Describe(ctx, name)
		switch {
		case errors.Is(err, ErrNotFound):
			return "", nil
		case err != nil:
			return "", err
		case asked || live.Deleting():
		case live.DeletionProtection:
			return "", protected(name)
		default:
			_, err := c.Session.EKS.DeleteCluster(ctx, &eks.DeleteClusterInput{Name: &name})
			// An update ends by itself. Node groups and Fargate profiles, which share its error code, do not.
			passing := eksapi.IsInUse(err) && (live.status != types.ClusterStatusActive || strings.Contains(err.Error(), "in progress"))
			if asked = err == nil || eksapi.IsNotFound(err); !asked && !passing {
				return "", err
			}
		}
		return "deleting the cluster", nil
	})
}

func protected(name string) report.Finding {
	return report.Refuse("cluster %s has deletion protection", report.Words(name)).
		FixedBy("first set %s, in a change of its own", settingDeletionProtection.To("false"))
}
