package simeks

import (
	"errors"
	"fmt"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/evenkeel/evenkeel/internal/sim"
)

// The sample's cluster, and what a cluster or node group of one's own can be made from.
const (
	SampleCluster   = "prod"
	ClusterRoleARN  = iamPrefix + "role/eks-cluster"
	NodeRoleARN     = iamPrefix + "role/eks-nodes"
	NeverJoinsImage = "ami-0dead000000000000"
)

// Subnets returns three subnets, for three zones.
func Subnets() []string {
	return []string{"subnet-0000000000000000a", "subnet-0000000000000000b", "subnet-0000000000000000c"}
}

const sampleAWSAuth = `# Written by EKS for the managed node groups.
- groups:
  - system:bootstrappers
  - system:nodes
  rolearn: ` + NodeRoleARN + `
  username: system:node:{{EC2PrivateDNSName}}
# The platform team.
- rolearn: ` + iamPrefix + `role/admin
  username: admin:{{SessionName}}
  groups:
  - system:masters
`

// AddSample adds the cluster of the sample fleet, which the default caller administers. Its node
// group "general" is pinned to version 1 of the template "prod-nodes", whose version 2 changes
// the key pair and the metadata options; "system" is up to date. Both are one AMI release behind.
// The self-managed group "prod-batch" runs version 1; version 2 is good, and version 3 never joins.
// The roles developer, ci/runner and viewer exist and are not mapped.
func (s *Service) AddSample() error {
	return s.try(func() error {
		if err := s.Locked().addSample(); err != nil {
			return fmt.Errorf("adding the sample cluster: %w", err)
		}
		return nil
	})
}

func (s *Service) addSample() error {
	var errs []error
	note := func(_ any, err error) { errs = append(errs, err) }
	for _, role := range []Entity{{Name: "eks-cluster"}, {Name: "eks-nodes"}, {Name: "admin"}, {Name: "developer"}, {Name: "viewer"}, {Name: "runner", Path: "/ci/"}} {
		role.Kind = Role
		note(s.CreateEntity(role))
	}
	note(s.CreateEntity(Entity{Kind: User, Name: "auditor"}))
	note(s.AddCluster(CreateCluster{Name: SampleCluster, RoleARN: ClusterRoleARN, VPC: VPCRequest{SubnetIDs: Subnets()}, Access: AccessConfig{Mode: ModeBoth}}))
	note(s.CreateAWSAuth(SampleCluster, ConfigMap{Data: map[string]string{"mapRoles": sampleAWSAuth}}))

	launch := func(key string, tokens ec2types.LaunchTemplateHttpTokensState) sim.LaunchData {
		return sim.LaunchData{KeyName: &key, MetadataOptions: &ec2types.LaunchTemplateInstanceMetadataOptions{HttpTokens: tokens, HttpPutResponseHopLimit: new(int32(2))}}
	}
	note(s.cloud.CreateTemplate("prod-nodes", launch("ops-2025", "optional")))
	note(s.cloud.AddVersion("prod-nodes", launch("ops-2026", "required")))
	note(s.cloud.CreateTemplate("prod-system", launch("ops-2026", "required")))
	for _, group := range []NodegroupSettings{
		{Name: "general", Template: &TemplateRef{Name: "prod-nodes", Version: "1"}, Scaling: Sizes(3, 3, 6), UpdateConfig: UpdateConfig{MaxUnavailable: new(3)}},
		{Name: "system", Template: &TemplateRef{Name: "prod-system", Version: "1"}, Scaling: Sizes(2, 2, 3)},
	} {
		group.NodeRole, group.Subnets, group.InstanceTypes = NodeRoleARN, Subnets(), []string{"m5.large"}
		group.ReleaseVersion = s.releases(DefaultAMIType, DefaultVersion)[0]
		note(s.AddNodegroup(CreateNodegroup{ClusterName: SampleCluster, NodegroupSettings: group}))
	}
	return errors.Join(append(errs, s.addSelfManagedSample())...)
}

func (s *Service) addSelfManagedSample() error {
	const name = "prod-batch"
	s.neverJoins[NeverJoinsImage] = true
	launch := func(image string) sim.LaunchData {
		data := sim.Image(image)
		data.IamInstanceProfile = &ec2types.LaunchTemplateIamInstanceProfileSpecification{Name: new(name)}
		return data
	}
	_, profileErr := s.createEntity(Entity{Kind: InstanceProfile, Name: name, RoleName: lastSegment(NodeRoleARN)})
	_, templateErr := s.cloud.CreateTemplate(name, launch(sim.SampleOldImage))
	_, goodErr := s.cloud.AddVersion(name, launch(sim.SampleNewImage))
	_, badErr := s.cloud.AddVersion(name, launch(NeverJoinsImage))
	const tag = clusterTagPrefix + SampleCluster
	return errors.Join(profileErr, templateErr, goodErr, badErr, s.cloud.SeedGroup(sim.GroupSpec{
		Name: name, Desired: 3, Max: 6, Source: sim.FromTemplate(name, "1"), Tags: Tags{tag: "owned"}, Propagated: map[string]bool{tag: true},
	}))
}
