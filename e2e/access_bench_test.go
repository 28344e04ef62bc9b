package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel/evenkeel/e2e/internal/controlplane"
	"github.com/evenkeel/evenkeel/e2e/internal/pulumitest"
	"github.com/evenkeel/evenkeel/e2e/internal/tools"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
)

// countWrites returns a function that counts the writes of aws-auth since now, from the API server's own watch.
func (r *accessRig) countWrites() func() int {
	configMaps := r.plane.Client.CoreV1().ConfigMaps("kube-system")
	watch, err := configMaps.Watch(r.Context(), metav1.ListOptions{FieldSelector: "metadata.name=aws-auth", ResourceVersion: r.awsAuth().ResourceVersion})
	r.eks.Must(err)
	return func() (writes int) {
		defer watch.Stop()
		last := r.awsAuth().ResourceVersion
		for event := range watch.ResultChan() {
			if writes++; event.Object.(metav1.Object).GetResourceVersion() == last {
				break
			}
		}
		return writes
	}
}

func accessFile(mappings int, username string) string {
	var text strings.Builder
	for i := range mappings {
		fmt.Fprintf(&text, "- {principal: \"%srole/team-%d\", username: %s, groups: [team-%[2]d]}\n", accessIAM, i, username)
	}
	return text.String()
}

// BenchmarkApply500Mappings times the whole `evenkeel access apply` process, with a kubeconfig alone, against a
// real API server whose aws-auth has other people's rows. It must take one write. It then times the refusal
// of a result over 1 MiB and of a file whose aliases would expand to billions of nodes: 2 s at most each.
func BenchmarkApply500Mappings(b *testing.B) {
	r := newAccessRig(b, controlplane.Options{APIServerOnly: true})
	r.plane.Kubectl(b, accessSample(b, "edited-by-hand.yaml"), "apply", "-f", "-")
	tools.Evenkeel(b)
	apply := func(exitCode int, text, want, metric string) time.Duration {
		file, start := r.file(text), time.Now()
		r.wantText(r.evenkeel(exitCode, "access", "apply", "-f", file, "--kubeconfig", r.plane.Kubeconfig, "--yes"), want)
		took := time.Since(start)
		b.ReportMetric(float64(took.Milliseconds()), metric)
		return took
	}
	writes := r.countWrites()
	apply(0, accessFile(500, "someone"), "500 added", "apply-ms")
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	slowest := max(apply(1, accessFile(5000, strings.Repeat("x", 150)), "limit of 1 MiB", "too-large-ms"), apply(1, bomb, "aliases expand", "bomb-ms"))
	rows, err := accessJudge(r.awsAuth().Data)
	count := writes()
	b.ReportMetric(float64(count), "writes")
	if err != nil || len(rows) != 505 || count != 1 || slowest > 2*time.Second {
		b.Errorf("%d rows in %d writes, with a refusal that took %s: %v", len(rows), count, slowest, err)
	}
}

// Benchmark200AccessMappings times one `pulumi up` of 200 AccessMapping resources under the real engine, at its
// default parallelism, for each store: aws-auth on a real API server, and simulated access entries at the
// default rate limit. None may fail, and every one must be there afterwards.
func Benchmark200AccessMappings(b *testing.B) {
	for _, mode := range []string{simeks.ModeConfigMap, simeks.ModeAPI} {
		b.Run(mode, func(b *testing.B) {
			r := newAccessRig(b, controlplane.Options{APIServerOnly: true})
			r.eks.Cluster("prod", mode)
			r.plane.Kubectl(b, accessSample(b, "written-by-eks.yaml"), "apply", "-f", "-")
			program := "resources:\n"
			for i := range 200 {
				program += fmt.Sprintf("  team-%d:\n    type: evenkeel:AccessMapping\n    properties: {clusterName: prod, principal: %q, groups: [team]}\n",
					i, r.eks.Role(fmt.Sprint("team-", i)))
			}
			stack, writes := pulumitest.New(b, r.env).Program(program), r.countWrites()
			start := time.Now()
			stack.Up().OK()
			b.ReportMetric(time.Since(start).Seconds(), "up-s")
			b.ReportMetric(float64(len(r.aws.Calls())), "aws-calls")
			if mapped := strings.Count(r.evenkeel(0, "access", "list", "--cluster", "prod", "--api-rate", "1000"), ":role/team-"); mapped != 200 {
				b.Fatalf("%d are mapped", mapped)
			}
			if mode == simeks.ModeConfigMap {
				b.ReportMetric(float64(writes()), "writes")
			}
		})
	}
}
