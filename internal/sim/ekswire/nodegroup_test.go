package ekswire_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
)

func (r rig) template(name string, data sim.LaunchData) *types.LaunchTemplateSpecification {
	r.aws.Must(func(c *sim.Cloud) error { return errOf(c.CreateTemplate(name, data)) })
	return &types.LaunchTemplateSpecification{Name: &name}
}

func (r rig) createInput(template *types.LaunchTemplateSpecification) *eks.CreateNodegroupInput {
	return &eks.CreateNodegroupInput{ClusterName: prod, NodegroupName: general, NodeRole: new(r.Role("team/nodes")), Subnets: simeks.Subnets(), LaunchTemplate: template}
}

func (r rig) described() *types.Nodegroup {
	return must(r.client.DescribeNodegroup(r.Context(), &eks.DescribeNodegroupInput{ClusterName: prod, NodegroupName: general})).Nodegroup
}

// launchData reads the version of EKS's copy that a reference names.
func (r rig) launchData(ref sim.TemplateRef) sim.LaunchData {
	return sim.Get(r.aws.World, func(c *sim.Cloud) sim.LaunchData { return must(must(c.Template(ref.ID)).Version(ref.Version)).Data })
}

func (r rig) issues() (codes []string) {
	for _, issue := range r.described().Health.Issues {
		codes = append(codes, string(issue.Code))
	}
	return codes
}

func encoded(text string) *string { return new(base64.StdEncoding.EncodeToString([]byte(text))) }

const multipart = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"B\"\n\n--B\nContent-Type: text/x-shellscript\n\necho mine\n--B--\n"

func TestANodegroupRunsACopyAndTakesItAway(t *testing.T) {
	simulate(t, simeks.Readings{}, func(r rig) {
		cluster := r.Cluster("prod", simeks.ModeConfigMap)
		input := r.createInput(r.template("mine", sim.LaunchData{KeyName: new("ops"), UserData: encoded(multipart)}))
		input.LaunchTemplate.Version, input.ClientRequestToken, input.Tags = new("$Latest"), new("once"), map[string]string{"team": "a"}
		created := must(r.client.CreateNodegroup(r.Context(), input)).Nodegroup
		r.equal(created.Status, types.NodegroupStatusCreating)
		r.equal(must(r.client.CreateNodegroup(r.Context(), input)).Nodegroup.NodegroupArn, created.NodegroupArn)
		input.ClientRequestToken = nil
		r.refused(errOf(r.client.CreateNodegroup(r.Context(), input)), "ResourceInUseException")

		time.Sleep(3 * time.Minute)
		described, group := r.described(), r.Group("prod", "general")
		r.equal([]any{described.Status, *described.LaunchTemplate.Name, *described.LaunchTemplate.Version, described.InstanceTypes, group.Serving},
			[]any{types.NodegroupStatusActive, "mine", "1", []string{"t3.medium"}, 2})
		r.equal(group.Tags, map[string]string{
			"eks:cluster-name": "prod", "eks:nodegroup-name": "general", "kubernetes.io/cluster/prod": "owned",
			"k8s.io/cluster-autoscaler/enabled": "true", "k8s.io/cluster-autoscaler/prod": "owned",
		})
		data := r.launchData(group.Source.Template)
		r.equal([]any{*data.KeyName, *data.IamInstanceProfile.Name, data.NetworkInterfaces[0].Groups, *data.ImageId},
			[]any{"ops", group.Source.Template.Name, []string{cluster.VPC.ClusterSecurityGroupID}, simeks.Image(simeks.DefaultAMIType, "1.34", *described.ReleaseVersion)})
		userData := string(must(base64.StdEncoding.DecodeString(*data.UserData)))
		r.equal(strings.Contains(userData, "echo mine") && strings.Contains(userData, "kind: NodeConfig"), true)
		r.equal(must(r.AWSAuth("prod")).Data["mapRoles"],
			"- groups:\n  - system:bootstrappers\n  - system:nodes\n  rolearn: arn:aws:iam::123456789012:role/nodes\n  username: system:node:{{EC2PrivateDNSName}}\n")

		r.refused(errOf(r.client.DeleteCluster(r.Context(), &eks.DeleteClusterInput{Name: prod})), "ResourceInUseException: Cluster has nodegroups")
		r.Must(r.BlockDrains("prod", "general", true))
		must(r.client.DeleteNodegroup(r.Context(), &eks.DeleteNodegroupInput{ClusterName: prod, NodegroupName: general}))
		time.Sleep(4 * time.Minute)
		r.equal([]any{r.described().Status, r.aws.Group(group.Name).Serving}, []any{types.NodegroupStatusDeleting, 2})
		time.Sleep(3 * time.Minute)
		r.refused(errOf(r.client.DescribeNodegroup(r.Context(), &eks.DescribeNodegroupInput{ClusterName: prod, NodegroupName: general})), "ResourceNotFoundException")
		r.aws.Do(func(c *sim.Cloud) { r.equal([]int{len(c.GroupNames()), len(c.Templates())}, []int{0, 1}) })
		r.equal(must(r.AWSAuth("prod")).Data["mapRoles"], "[]\n")
	})
}

func TestCreateNodegroupRefusals(t *testing.T) {
	type input = eks.CreateNodegroupInput
	card := func(c ec2types.LaunchTemplateInstanceNetworkInterfaceSpecification) sim.LaunchData {
		return sim.LaunchData{SecurityGroupIds: []string{"sg-1"}, NetworkInterfaces: append(sim.LaunchData{}.NetworkInterfaces, c)}
	}
	custom := sim.Image("ami-1")
	for refusal, test := range map[string]struct {
		data sim.LaunchData
		edit func(*input)
	}{
		"an instance profile":          {data: sim.LaunchData{IamInstanceProfile: &ec2types.LaunchTemplateIamInstanceProfileSpecification{}}},
		"a subnet":                     {data: card(ec2types.LaunchTemplateInstanceNetworkInterfaceSpecification{SubnetId: new("subnet-1")})},
		"both the instance and":        {data: card(ec2types.LaunchTemplateInstanceNetworkInterfaceSpecification{Groups: []string{"sg-2"}})},
		"market options":               {data: sim.LaunchData{InstanceMarketOptions: &ec2types.LaunchTemplateInstanceMarketOptions{MarketType: "spot"}}},
		"hibernation":                  {data: sim.LaunchData{HibernationOptions: &ec2types.LaunchTemplateHibernationOptions{Configured: new(true)}}},
		"shutdown behavior":            {data: sim.LaunchData{InstanceInitiatedShutdownBehavior: "stop"}},
		"template and API request":     {custom, func(in *input) { in.InstanceTypes = []string{"m5.large"} }},
		"AMI Type other than":          {custom, func(in *input) { in.AmiType = "AL2023_x86_64_STANDARD" }},
		"a kubernetes version":         {custom, func(in *input) { in.Version = new("1.34") }},
		"a release version":            {custom, func(in *input) { in.ReleaseVersion = new("1.34.1-20260215") }},
		"must specify an image id":     {edit: func(in *input) { in.AmiType = "CUSTOM" }},
		"Disk size":                    {edit: func(in *input) { in.DiskSize = new(int32(50)) }},
		"Remote access":                {edit: func(in *input) { in.RemoteAccess = &types.RemoteAccessConfig{Ec2SshKey: new("k")} }},
		"ID or launch template name":   {edit: func(in *input) { in.LaunchTemplate.Id = new("lt-1") }},
		"version 7":                    {edit: func(in *input) { in.LaunchTemplate.Version = new("7") }},
		"equal to Cluster":             {edit: func(in *input) { in.Version = new("1.33") }},
		"release version 9":            {edit: func(in *input) { in.ReleaseVersion = new("9") }},
		"1.32 or earlier":              {edit: func(in *input) { in.AmiType = "AL2_x86_64" }},
		"[m7g.large] is not a valid":   {edit: func(in *input) { in.InstanceTypes = []string{"m7g.large"} }},
		"longer than 63":               {edit: func(in *input) { in.NodegroupName = new(strings.Repeat("n", 64)) }},
		"role with name gone":          {edit: func(in *input) { in.NodeRole = new("arn:aws:iam::123456789012:role/gone") }},
		"all or none":                  {edit: func(in *input) { in.ScalingConfig = &types.NodegroupScalingConfig{MinSize: new(int32(1))} }},
		"reserved prefixes":            {edit: func(in *input) { in.Labels = map[string]string{"k8s.io/a": "b"} }},
		"The taint":                    {edit: func(in *input) { in.Taints = []types.Taint{{Key: new("a"), Effect: "NoSchedule"}} }},
		"between 1 and 100":            {edit: func(in *input) { in.UpdateConfig = &types.NodegroupUpdateConfig{MaxUnavailable: new(int32(101))} }},
		`parameter "warmPoolConfig"`:   {edit: func(in *input) { in.WarmPoolConfig = &types.WarmPoolConfig{} }},
		"No cluster found for name: x": {edit: func(in *input) { in.ClusterName = new("x") }},
	} {
		simulate(t, simeks.Readings{}, func(r rig) {
			r.Cluster("prod", simeks.ModeAPI)
			in := r.createInput(r.template("mine", test.data))
			if test.edit != nil {
				test.edit(in)
			}
			r.refused(errOf(r.client.CreateNodegroup(r.Context(), in)), refusal)
			r.equal(must(r.ListNodegroups("prod")), []string{})
		})
	}
}

func TestUserDataMustSuitTheAMI(t *testing.T) {
	for _, test := range []struct{ amiType, userData, merged string }{
		{"AL2023_x86_64_STANDARD", "#!/bin/bash\necho mine", ""},
		{"AL2023_x86_64_STANDARD", strings.TrimSuffix(multipart, "\n--B--\n"), ""},
		{"BOTTLEROCKET_x86_64", multipart, ""},
		{"BOTTLEROCKET_x86_64", "[settings.kubernetes]\ncluster-name = 'mine'\n", "cluster-name = 'mine'"},
		{"BOTTLEROCKET_x86_64", "", "cluster-name = 'prod'"},
		{"WINDOWS_CORE_2022_x86_64", "echo mine", ""},
		{"WINDOWS_CORE_2022_x86_64", "<powershell>mine</powershell>", "mine</powershell><powershell>"},
	} {
		simulate(t, simeks.Readings{}, func(r rig) {
			r.Cluster("prod", simeks.ModeAPI)
			input := r.createInput(r.template("mine", sim.LaunchData{UserData: encoded(test.userData)}))
			input.AmiType = types.AMITypes(test.amiType)
			must(r.client.CreateNodegroup(r.Context(), input))
			time.Sleep(3 * time.Minute)
			if test.merged == "" {
				r.equal([]any{r.described().Status, r.issues()}, []any{types.NodegroupStatusCreateFailed, []string{"Ec2LaunchTemplateInvalidConfiguration"}})
			} else if got := must(base64.StdEncoding.DecodeString(*r.launchData(r.Group("prod", "general").Source.Template).UserData)); !strings.Contains(string(got), test.merged) {
				r.Errorf("the merged user data lacks %q:\n%s", test.merged, got)
			}
		})
	}
}

func TestNodesThatNeverJoinFailTheCreation(t *testing.T) {
	simulate(t, simeks.Readings{}, func(r rig) {
		r.Cluster("prod", simeks.ModeAPI)
		r.SetNeverJoins("ami-1", true)
		must(r.client.CreateNodegroup(r.Context(), r.createInput(r.template("mine", sim.Image("ami-1")))))
		time.Sleep(14 * time.Minute)
		r.equal(r.described().Status, types.NodegroupStatusCreating)
		time.Sleep(2 * time.Minute)
		r.equal([]any{r.described().Status, r.issues(), len(r.described().Health.Issues[0].ResourceIds)}, []any{types.NodegroupStatusCreateFailed, []string{"NodeCreationFailure"}, 2})
	})
}

func TestUpdateNodegroupConfig(t *testing.T) {
	simulate(t, simeks.Readings{}, func(r rig) {
		r.Cluster("prod", simeks.ModeAPI)
		r.Nodegroup("prod", "general", 3, func(n *simeks.NodegroupSettings) {
			n.Labels, n.Taints = map[string]string{"keep": "1", "drop": "1"}, []simeks.Taint{{Key: "a", Value: "old", Effect: "NO_SCHEDULE"}}
		})
		input := &eks.UpdateNodegroupConfigInput{ClusterName: prod, NodegroupName: general}
		r.refused(errOf(r.client.UpdateNodegroupConfig(r.Context(), input)), "No changes")
		input.ScalingConfig = &types.NodegroupScalingConfig{MinSize: new(int32(5))}
		r.refused(errOf(r.client.UpdateNodegroupConfig(r.Context(), input)), "Minimum capacity 5 can't be greater than desired size 3")

		r.aws.Update(r.Group("prod", "general").Name, func(spec *sim.GroupSpec) { spec.Desired = 6 })
		input.Labels = &types.UpdateLabelsPayload{AddOrUpdateLabels: map[string]string{"add": "1"}, RemoveLabels: []string{"drop"}}
		input.Taints = &types.UpdateTaintsPayload{AddOrUpdateTaints: []types.Taint{{Key: new("a"), Value: new("new"), Effect: "NO_SCHEDULE"}}}
		update := must(r.client.UpdateNodegroupConfig(r.Context(), input)).Update
		r.refused(errOf(r.client.UpdateNodegroupVersion(r.Context(), &eks.UpdateNodegroupVersionInput{ClusterName: prod, NodegroupName: general})), "ResourceInUseException: Nodegroup cannot be updated as it is currently not in Active State")
		r.refused(errOf(r.client.DescribeUpdate(r.Context(), &eks.DescribeUpdateInput{Name: prod, UpdateId: update.Id})), "ResourceNotFoundException")
		r.equal(r.await(general, update).Status, types.UpdateStatusSuccessful)
		got, group := r.Describe("prod", "general"), r.Group("prod", "general")
		r.equal([]any{got.Scaling, got.Labels, got.Taints, group.Min, group.Desired},
			[]any{simeks.Sizes(5, 6, 6), map[string]string{"keep": "1", "add": "1"}, []simeks.Taint{{Key: "a", Value: "new", Effect: "NO_SCHEDULE"}}, 5, 6})
	})
}

func TestHealthIssuesFollowFromTheState(t *testing.T) {
	for code, damage := range map[string]func(rig, *sim.Cloud, sim.Group) error{
		"Ec2LaunchTemplateVersionMismatch": func(_ rig, c *sim.Cloud, g sim.Group) error {
			return errOf(c.AddVersion(g.Source.Template.ID, sim.Image("ami-1")))
		},
		"Ec2LaunchTemplateNotFound":       func(_ rig, c *sim.Cloud, g sim.Group) error { return c.DeleteTemplate(g.Source.Template.ID) },
		"SourceEc2LaunchTemplateNotFound": func(_ rig, c *sim.Cloud, _ sim.Group) error { return c.DeleteTemplate("general") },
		"AutoScalingGroupNotFound":        func(_ rig, c *sim.Cloud, g sim.Group) error { return c.DeleteGroup(g.Name, true) },
		"AccessDenied": func(r rig, _ *sim.Cloud, _ sim.Group) error {
			return errOf(r.Locked().UpdateAWSAuth("prod", simeks.ConfigMap{}))
		},
	} {
		bothReadings(t, func(r rig, on bool) {
			r.Cluster("prod", simeks.ModeConfigMap)
			r.Nodegroup("prod", "general", 1)
			group := r.Group("prod", "general")
			r.equal([]any{r.issues(), group.Operator != ""}, []any{[]string{}, on})
			r.aws.Must(func(c *sim.Cloud) error { return damage(r, c, group) })
			time.Sleep(5 * time.Minute)
			r.equal([]any{r.described().Status, r.issues()}, []any{types.NodegroupStatusDegraded, []string{code}})
			input := &eks.UpdateNodegroupConfigInput{ClusterName: prod, NodegroupName: general, Labels: &types.UpdateLabelsPayload{RemoveLabels: []string{"a"}}}
			r.refused(errOf(r.client.UpdateNodegroupConfig(r.Context(), input)), either(on, "not in Active State", ""))
		})
	}
}

func TestShrinkingWaitsForADrainAndThenGivesUp(t *testing.T) {
	simulate(t, simeks.Readings{}, func(r rig) {
		r.Cluster("prod", simeks.ModeAPI)
		r.Nodegroup("prod", "general", 2)
		r.Must(r.BlockDrains("prod", "general", true))
		shrink := &eks.UpdateNodegroupConfigInput{ClusterName: prod, NodegroupName: general, ScalingConfig: &types.NodegroupScalingConfig{DesiredSize: new(int32(1))}}
		r.await(general, must(r.client.UpdateNodegroupConfig(r.Context(), shrink)).Update)
		leaving := func() sim.State { return r.aws.Ended(r.Group("prod", "general").Name)[0].State }
		time.Sleep(14 * time.Minute)
		r.equal(leaving(), sim.TerminatingWait)
		time.Sleep(2 * time.Minute)
		r.equal(leaving(), sim.Terminated)
	})
}

func TestAnIssueThatATestSetsDegradesTheGroup(t *testing.T) {
	simulate(t, simeks.Readings{}, func(r rig) {
		r.Must(r.AddSample())
		r.Must(r.SetIssues("prod", "general", simeks.Issue{Code: "InsufficientFreeAddresses"}))
		r.equal([]any{r.described().Status, r.issues()}, []any{types.NodegroupStatusDegraded, []string{"InsufficientFreeAddresses"}})
	})
}
