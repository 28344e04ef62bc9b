// Package cluster creates, updates and deletes EKS control planes, and writes their kubeconfigs.
package cluster

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/evenkeel/evenkeel/internal/aws/await"
	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/eksapi"
	"github.com/evenkeel/evenkeel/internal/eks/access/accessplan"
	"github.com/evenkeel/evenkeel/internal/optional"
)

// DefaultPoll is the usual wait between two looks at a cluster that is changing.
const DefaultPoll = await.DefaultPoll

// ErrNotFound means that EKS has no cluster of that name.
var ErrNotFound = eksapi.ErrNotFound

// Cluster is a control plane as EKS describes it.
type Cluster struct {
	Settings
	ARN, Endpoint string
	// CertificateAuthority is PEM in base64.
	CertificateAuthority string
	OIDCIssuer           string
	VPCID                string
	// SecurityGroupID is the group that EKS made for the cluster.
	SecurityGroupID string
	Created         time.Time

	status types.ClusterStatus
}

// Identifier stays the same for a cluster's whole life, and differs for a new cluster of the same name.
func (c Cluster) Identifier() string { return c.ARN + "@" + c.Created.UTC().Format(time.RFC3339) }

// Deleting reports whether the cluster is on its way out.
func (c Cluster) Deleting() bool { return c.status == types.ClusterStatusDeleting }

// Client works on the clusters of one account and region.
type Client struct {
	Session *awsapi.Session
	// Poll replaces DefaultPoll when it is positive.
	Poll time.Duration
	// Progress is told what is being waited for. It may be nil.
	Progress func(waitingFor string)
}

func (c Client) waiter() await.Waiter { return await.Waiter{Poll: c.Poll, Progress: c.Progress} }

// Describe returns the cluster, or ErrNotFound.
func (c Client) Describe(ctx context.Context, name string) (Cluster, error) {
	live, err := eksapi.Cluster(ctx, c.Session, name)
	if err != nil {
		return Cluster{}, err
	}
	return fromAPI(live), nil
}

func fromAPI(live types.Cluster) Cluster {
	vpc, network, accessConfig := optional.Value(live.ResourcesVpcConfig), optional.Value(live.KubernetesNetworkConfig), optional.Value(live.AccessConfig)
	cluster := Cluster{
		Settings: Settings{
			Name: aws.ToString(live.Name), Version: aws.ToString(live.Version), RoleARN: aws.ToString(live.RoleArn),
			SubnetIDs: vpc.SubnetIds, SecurityGroupIDs: vpc.SecurityGroupIds,
			IPFamily: string(cmp.Or(network.IpFamily, types.IpFamilyIpv4)), ServiceCIDR: aws.ToString(network.ServiceIpv4Cidr),
			PublicEndpoint: vpc.EndpointPublicAccess, PrivateEndpoint: vpc.EndpointPrivateAccess, PublicCIDRs: vpc.PublicAccessCidrs,
			Mode:               cmp.Or(accessplan.Mode(accessConfig.AuthenticationMode), accessplan.ModeConfigMap),
			DeletionProtection: aws.ToBool(live.DeletionProtection),
			Tags:               live.Tags,
		},
		ARN: aws.ToString(live.Arn), Endpoint: aws.ToString(live.Endpoint),
		CertificateAuthority: aws.ToString(optional.Value(live.CertificateAuthority).Data),
		OIDCIssuer:           aws.ToString(optional.Value(optional.Value(live.Identity).Oidc).Issuer),
		VPCID:                aws.ToString(vpc.VpcId), SecurityGroupID: aws.ToString(vpc.ClusterSecurityGroupId),
		Created: aws.ToTime(live.CreatedAt), status: live.Status,
	}
	// AWS's own tags cannot be set or removed.
	maps.DeleteFunc(cluster.Tags, func(key, _ string) bool { return strings.HasPrefix(key, "aws:") })
	for _, setup := range optional.Value(live.Logging).ClusterLogging {
		for _, logType := range setup.Types {
			if aws.ToBool(setup.Enabled) {
				cluster.LogTypes = append(cluster.LogTypes, string(logType))
			}
		}
	}
	for _, encryption := range live.EncryptionConfig {
		cluster.SecretsKeyARN = aws.ToString(optional.Value(encryption.Provider).KeyArn)
	}
	return cluster
}
