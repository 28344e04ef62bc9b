package e2e

import (
	"bufio"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/evenkeel/evenkeel/e2e/internal/tools"
)

// BenchmarkPluginStart times the built provider from exec to its answer to the engine's first call,
// Handshake. It starts it 21 times, and holds the median to 100 ms.
func BenchmarkPluginStart(b *testing.B) {
	const starts, target = 21, 100 * time.Millisecond
	binary, env := tools.Provider(b), tools.Env(b, "http://127.0.0.1:1")
	var times []time.Duration
	for b.Loop() {
		for range starts {
			times = append(times, pluginStartTime(b, binary, env))
		}
	}
	slices.Sort(times)
	median := times[len(times)/2]
	b.ReportMetric(median.Seconds()*1000, "median-ms")
	b.ReportMetric(slices.Max(times).Seconds()*1000, "slowest-ms")
	if median > target {
		b.Errorf("the plugin answers after %s, and the target is %s", median, target)
	}
}

func pluginStartTime(b *testing.B, binary string, env []string) time.Duration {
	check := func(err error) {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
	}
	plugin := exec.Command(binary)
	plugin.Env = env
	stdout, err := plugin.StdoutPipe()
	check(err)
	began := time.Now()
	check(plugin.Start())
	defer func() { _, _ = plugin.Process.Kill(), plugin.Wait() }()
	port, err := bufio.NewReader(stdout).ReadString('\n')
	check(err)
	connection, err := grpc.NewClient("passthrough:///127.0.0.1:"+strings.TrimSpace(port), grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(err)
	defer func() { check(connection.Close()) }()
	_, err = pulumirpc.NewResourceProviderClient(connection).Handshake(b.Context(), &pulumirpc.ProviderHandshakeRequest{})
	check(err)
	return time.Since(began)
}

// BenchmarkNoChangePreview deploys a stack of Rollouts under the real engine, each with a group and a template
// of its own, and counts every call that the simulator gets during `pulumi preview`. The target is 3 a Rollout.
func BenchmarkNoChangePreview(b *testing.B) {
	const target = 3
	for _, rollouts := range []int{1, 50} {
		b.Run(fmt.Sprint("rollouts=", rollouts), func(b *testing.B) {
			w := newRolloutWorld(b)
			program := "resources:\n"
			for i := range rollouts {
				name := fmt.Sprint("group", i)
				w.aws.Current(name, 10)
				program += fmt.Sprintf("  %s: {type: 'evenkeel:Rollout', properties: {groupName: %[1]s, launchTemplate: {name: %[1]s, version: 1}}}\n", name)
			}
			w.Program(program).Up().OK()
			before := len(w.aws.Calls())
			for b.Loop() {
				w.Preview().Changes()
			}
			perRollout := float64(len(w.aws.Calls())-before) / float64(b.N*rollouts)
			b.ReportMetric(perRollout, "calls/rollout")
			if perRollout > target {
				b.Errorf("a preview makes %.2f calls a Rollout, and the target is %d", perRollout, target)
			}
		})
	}
}
