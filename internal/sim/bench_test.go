package sim_test

import (
	"testing"
	"time"

	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
)

// BenchmarkModelAtScale is the model's own share of a large roll, with no wire: on a
// stepped clock, 10,000 instances surge by 2,500 and are replaced 100 a call.
func BenchmarkModelAtScale(b *testing.B) {
	const size, surge, batch = 10_000, 2_500, 100
	for b.Loop() {
		now := time.Unix(0, 0)
		aws := simtest.New(b, sim.Options{Now: func() time.Time { return now }})
		aws.Outdated("web", size, aws.Behind(sim.Balancer{Name: "web"}))
		var old []string
		for _, instance := range aws.Group("web").Instances {
			old = append(old, instance.ID)
		}
		aws.Must(func(c *sim.Cloud) error { return c.SetDesired("web", size+surge) })
		for ; len(old) > 0; old = old[batch:] {
			now = now.Add(6 * time.Second)
			aws.Must(func(c *sim.Cloud) error { return failure(c.TerminateInstances("web", old[:batch], len(old) <= surge)) })
		}
		now = now.Add(time.Hour)
		if got := aws.Images("web"); got[newImage] != size || len(got) != 1 {
			b.Fatalf("the group ended with %v", got)
		}
	}
}
