package e2e

import (
	"bufio"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/evenkeel/evenkeel/e2e/internal/pulumitest"
	"github.com/evenkeel/evenkeel/e2e/internal/tools"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
)

// nodeGroupMoto runs moto, an AWS server that shares no code with the simulator, on a free loopback port.
func nodeGroupMoto(t *testing.T) (url string) {
	server := exec.CommandContext(t.Context(), tools.Path(t, "moto_server"), "--host", "127.0.0.1", "--port", "0")
	server.Env = []string{"HOME=" + t.TempDir(), "AWS_EC2_METADATA_DISABLED=true"}
	log := simeksMust(server.StderrPipe())
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	for lines := bufio.NewScanner(log); url == ""; url = regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(lines.Text()) {
		if !lines.Scan() {
			t.Fatal("moto ended before it listened")
		}
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return url
}

func TestNodeGroupIsCreatedDescribedAndDeletedOnMoto(t *testing.T) {
	url, ctx := nodeGroupMoto(t), t.Context()
	config := aws.Config{Region: "us-east-1", BaseEndpoint: &url, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
	clusters, templates := eks.NewFromConfig(config), ec2.NewFromConfig(config)
	simeksMust(clusters.CreateCluster(ctx, &eks.CreateClusterInput{
		Name: new("prod"), RoleArn: new(simeks.ClusterRoleARN), ResourcesVpcConfig: &ekstypes.VpcConfigRequest{SubnetIds: simeks.Subnets()},
	}))
	stack := pulumitest.New(t, tools.Env(t, url))
	stack.Program("resources:" + nodeGroupResource("general", "name: general", "scaling: {minSize: 1, maxSize: 4, desiredSize: 2}",
		"labels: {team: web}", "taints: [{key: web, effect: NO_SCHEDULE}]", "tags: {env: test}", "launch: {keyName: ops, disks: [{size: 50}]}"))
	stack.Up().Changes("general", "create")

	group := simeksMust(clusters.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: new("prod"), NodegroupName: new("general")})).Nodegroup
	data := simeksMust(templates.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: group.LaunchTemplate.Id,
	})).LaunchTemplateVersions[0].LaunchTemplateData
	if *group.ScalingConfig.DesiredSize != 2 || group.Labels["team"] != "web" || *data.KeyName != "ops" || data.MetadataOptions.HttpTokens != "required" {
		t.Errorf("moto has the group %+v with the template %+v", group, data)
	}
	stack.Refresh().OK()
	stack.Preview().Changes()
	status := exec.Command(tools.Evenkeel(t), "status", "--cluster", "prod")
	status.Env = stack.Env
	if output, err := status.CombinedOutput(); err != nil || !strings.Contains(string(output), "pinned to version 1") {
		t.Errorf("status: %v\n%s", err, output)
	}

	stack.Destroy().OK()
	groups := simeksMust(clusters.ListNodegroups(ctx, &eks.ListNodegroupsInput{ClusterName: new("prod")})).Nodegroups
	left := simeksMust(templates.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{})).LaunchTemplates
	if len(groups)+len(left) > 0 {
		t.Errorf("the destroy left %v and %d templates", groups, len(left))
	}
}
