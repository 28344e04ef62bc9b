package e2e

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel/evenkeel/e2e/internal/tools"
)

// serveSim runs `evenkeel sim` until the test ends, and returns the first line that it prints.
func serveSim(t *testing.T, env []string, flags ...string) string {
	t.Helper()
	server := exec.Command(tools.Evenkeel(t), append([]string{"sim", "--boot", "200ms"}, flags...)...)
	server.Env = env
	out, err := server.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Process.Signal(os.Interrupt)
		if err := server.Wait(); err != nil {
			t.Errorf("the simulator ended with %v", err)
		}
	})
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatalf("the simulator did not start: %v", err)
	}
	return line
}

// simShell starts `evenkeel sim`, and returns a way to run a command line in a shell that has sourced its environment.
func simShell(t *testing.T) func(line string) (string, error) {
	t.Helper()
	tools.Path(t, "aws")
	// Only the sourced file may lead to the simulator.
	var env []string
	for _, pair := range tools.Env(t, "http://127.0.0.1:0") {
		if !strings.HasPrefix(pair, "AWS_") || strings.HasPrefix(pair, "AWS_EC2_METADATA_DISABLED=") {
			env = append(env, pair)
		}
	}
	envFile := filepath.Join(t.TempDir(), "sim.env")
	serveSim(t, env, "--env-file", envFile)
	return func(line string) (string, error) {
		shell := exec.Command("sh", "-ec", `. "$0"; : "${AWS_ENDPOINT_URL:?}"; `+line, envFile)
		shell.Env = append([]string{"AWS_PROFILE=production", "AWS_PAGER=", "AWS_DEFAULT_OUTPUT=text"}, env...)
		output, err := shell.CombinedOutput()
		return strings.Join(strings.Fields(string(output)), " "), err
	}
}

// The AWS CLI shares no code with the Go SDK, so it is a second opinion on the wire format.
func TestTheAWSCLIDrivesTheSimulator(t *testing.T) {
	t.Parallel()
	run := simShell(t)
	const workers = " --auto-scaling-group-name workers"
	for _, step := range []struct {
		line, want string
		// eventually repeats a read while the simulator works; fails expects a refusal that holds want.
		eventually, fails bool
	}{
		{line: "aws sts get-caller-identity --query Account", want: "123456789012"},
		{line: "aws autoscaling describe-auto-scaling-groups --filters Name=tag:env,Values=prod --page-size 1 --query 'AutoScalingGroups[].[AutoScalingGroupName,length(Instances),LaunchTemplate.Version]'", want: "web 12 $Latest workers 6 1"},
		{line: `aws ec2 create-launch-template-version --launch-template-name workers --source-version 2 --launch-template-data '{"NetworkInterfaces":[{"Groups":["sg-1"]}],"BlockDeviceMappings":[{"Ebs":{"VolumeSize":80}}]}' --query 'LaunchTemplateVersion.[VersionNumber,LaunchTemplateData.[ImageId,NetworkInterfaces[0].Groups[0],BlockDeviceMappings[0].Ebs.VolumeSize]]'`, want: "4 ami-0a1b2c3d4e5f60002 sg-1 80"},
		{line: "aws autoscaling start-instance-refresh" + workers + " --desired-configuration 'LaunchTemplate={LaunchTemplateName=workers,Version=4}' --preferences MinHealthyPercentage=100,MaxHealthyPercentage=200 --query 'length(InstanceRefreshId)'", want: "36"},
		{line: "aws autoscaling describe-instance-refreshes" + workers + " --query 'InstanceRefreshes[].[Status,PercentageComplete]'", want: "Successful 100", eventually: true},
		{line: "aws ec2 describe-instances --filters Name=tag:aws:autoscaling:groupName,Values=workers Name=instance-state-name,Values=running --query 'Reservations[].Instances[].Tags[?Key==`aws:ec2launchtemplate:version`].Value'", want: "4 4 4 4 4 4", eventually: true},
		{line: "aws elbv2 describe-target-health --target-group-arn $(aws elbv2 describe-target-groups --names workers --query 'TargetGroups[0].TargetGroupArn') --query 'TargetHealthDescriptions[].TargetHealth.State'", want: strings.TrimSpace(strings.Repeat("healthy ", 6))},
		{line: "aws cloudwatch set-alarm-state --alarm-name web-5xx --state-value ALARM --state-reason drill; aws cloudwatch describe-alarms --query 'MetricAlarms[].[AlarmName,StateValue,StateReason]'", want: "web-5xx ALARM drill"},
		{line: "aws autoscaling set-desired-capacity --desired-capacity 99" + workers, want: "(ValidationError) when calling the SetDesiredCapacity operation: New SetDesiredCapacity value 99 is above max value 12", fails: true},
		{line: "aws ec2 describe-instances --instance-ids i-0123456789abcdef0", want: "(InvalidInstanceID.NotFound)", fails: true},
		{line: "aws cloudwatch set-alarm-state --alarm-name absent --state-value OK --state-reason drill", want: "(ResourceNotFound)", fails: true},
		{line: "aws elb describe-instance-health --load-balancer-name absent", want: "(LoadBalancerNotFound)", fails: true},
	} {
		got, err := run(step.line)
		for deadline := time.Now().Add(time.Minute); step.eventually && err == nil && got != step.want && time.Now().Before(deadline); {
			got, err = run(step.line)
		}
		if (err != nil) != step.fails || got != step.want && (!step.fails || !strings.Contains(got, step.want)) {
			t.Fatalf("%s\ngot  %s (%v)\nwant %s", step.line, got, err, step.want)
		}
	}
}
