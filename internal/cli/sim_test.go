package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
)

func TestSimServesTheSampleFleetUntilInterrupted(t *testing.T) {
	envFile := filepath.Join(t.TempDir(), "sim.env")
	// The second run replaces the first one's file.
	for range 2 {
		ctx, interrupt := context.WithCancel(t.Context())
		reader, writer := io.Pipe()
		exit := make(chan int, 1)
		go func() {
			exit <- Run(ctx, []string{"sim", "--json", "--env-file", envFile}, Environment{Out: writer, Err: io.Discard})
			_ = writer.Close()
		}()
		var announced struct{ Environment map[string]string }
		if err := json.NewDecoder(reader).Decode(&announced); err != nil {
			t.Fatal(err)
		}
		go func() { _, _ = io.Copy(io.Discard, reader) }()
		env := announced.Environment
		script, err := os.ReadFile(envFile)
		if err != nil || !strings.Contains(string(script), "export AWS_ENDPOINT_URL="+env["AWS_ENDPOINT_URL"]+"\n") {
			t.Errorf("the file holds %q, %v", script, err)
		}
		client := autoscaling.NewFromConfig(aws.Config{
			Region: env["AWS_REGION"], BaseEndpoint: new(env["AWS_ENDPOINT_URL"]),
			Credentials: credentials.NewStaticCredentialsProvider(env["AWS_ACCESS_KEY_ID"], env["AWS_SECRET_ACCESS_KEY"], ""),
		})
		out, err := client.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{"web"}})
		if err != nil || len(out.AutoScalingGroups[0].Instances) != 12 {
			t.Errorf("describing web: %+v, %v", out, err)
		}
		interrupt()
		if code := <-exit; code != exitDone {
			t.Errorf("exit code %d", code)
		}
	}
}

func TestSimRefusesBadInput(t *testing.T) {
	const secret = "DATABASE_URL=keep-me\n"
	dir := t.TempDir()
	theirs := filepath.Join(dir, ".env")
	if err := os.WriteFile(theirs, []byte(secret), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		flag, value string
		code        int
		says        string
	}{
		{"--boot", "0s", exitUsage, "--boot must be between"},
		{"--listen", "4566", exitUsage, "not a host and a port"},
		{"--env-file", theirs, exitFailed, "was not written by evenkeel sim"},
		{"--env-file", dir, exitFailed, "not a regular file"},
		{"--env-file", filepath.Join(dir, "absent", "sim.env"), exitFailed, "writing --env-file"},
	} {
		var out, problems bytes.Buffer
		code := Run(t.Context(), []string{"sim", test.flag, test.value}, Environment{Out: &out, Err: &problems})
		if code != test.code || out.Len() > 0 || !strings.Contains(problems.String(), test.says) {
			t.Errorf("%s %s: exit %d, %q, %q", test.flag, test.value, code, out.String(), problems.String())
		}
	}
	if kept, err := os.ReadFile(theirs); err != nil || string(kept) != secret {
		t.Errorf("the user's file now holds %q, %v", kept, err)
	}
}
