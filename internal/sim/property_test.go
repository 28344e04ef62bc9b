package sim_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"pgregory.net/rapid"

	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
)

// acts are what can happen to a group. Each may be refused.
var acts = []func(c *sim.Cloud, id string, n int) error{
	func(c *sim.Cloud, _ string, n int) error { return c.SetDesired("web", n) },
	func(c *sim.Cloud, id string, n int) error {
		return failure(c.TerminateInstances("web", []string{id}, n%2 == 0))
	},
	func(c *sim.Cloud, id string, n int) error { return failure(c.EnterStandby("web", n%2 == 0, id)) },
	func(c *sim.Cloud, id string, _ int) error { return failure(c.ExitStandby("web", id)) },
	func(c *sim.Cloud, id string, _ int) error { return c.Crash(id) },
	func(c *sim.Cloud, id string, _ int) error { return c.Break(id) },
	func(c *sim.Cloud, id string, _ int) error { return c.Reclaim(id) },
	func(c *sim.Cloud, id string, n int) error { return c.SetHealth(id, n%2 == 0) },
	func(c *sim.Cloud, id string, n int) error { return c.CompleteHook("web", "in", id, n%2 == 0) },
	func(c *sim.Cloud, _ string, n int) error {
		return failure(c.StartRefresh("web", new(sim.FromTemplate("web", "2")), healthy(int32(100-n), int32(100+3*n))))
	},
	func(c *sim.Cloud, _ string, _ int) error {
		return failure(c.StartRefresh("web", nil, types.RefreshPreferences{}))
	},
	func(c *sim.Cloud, _ string, n int) error { return failure(c.CancelRefresh("web", n%2 == 0)) },
	func(c *sim.Cloud, _ string, _ int) error { return failure(c.RollBackRefresh("web")) },
	func(c *sim.Cloud, _ string, n int) error {
		c.SetShortage(sim.Shortage{After: n % 3, For: settle})
		return nil
	},
	func(c *sim.Cloud, _ string, n int) error {
		// A process that is off for a while only. AddToLoadBalancer would leave its mark for ever.
		process := []sim.Process{sim.Launch, sim.Terminate, sim.AZRebalance, sim.HealthCheck, sim.ReplaceUnhealthy}[n%5]
		c.After(settle, func(c *sim.Cloud) { _ = c.UpdateGroup("web", func(spec *sim.GroupSpec) { spec.Suspended = nil }) })
		return c.UpdateGroup("web", func(spec *sim.GroupSpec) { spec.Suspended = append(spec.Suspended, process) })
	},
}

type move struct{ Act, Instance, Number, Seconds int }

// play runs moves and lets the group settle. A watcher also looks every so often.
func play(t *rapid.T, seed uint64, shape int, moves []move, watched bool) sim.Group {
	now := time.Unix(1e9, 0)
	aws := simtest.New(t, sim.Options{Seed: seed, Now: func() time.Time { return now }, ScalingDelay: time.Duration(seed%2) * 7 * time.Second})
	aws.Outdated("web", 8, aws.Behind(sim.Balancer{Name: "web", Drain: 20 * time.Second}), func(spec *sim.GroupSpec) {
		spec.Source.Template.Version, spec.HealthCheckType = "1", "ELB"
		switch shape {
		case 1:
			spec.Source.Overrides = []sim.Override{{InstanceType: "a", Weight: 1}, {InstanceType: "b", Weight: 3}}
		case 2:
			spec.WarmPool = &sim.WarmPool{MaxPrepared: new(11), ReuseOnScaleIn: true}
		case 3:
			spec.Hooks = []sim.Hook{{Name: "in", Timeout: time.Minute, Continue: true}, {Name: "out", Terminating: true, Timeout: time.Minute}}
		}
	})
	pass := func(wait time.Duration) {
		for range 3 {
			if now = now.Add(wait / 3); watched {
				checkTotals(t, aws.Group("web"))
			}
		}
	}
	for _, m := range moves {
		aws.Do(func(c *sim.Cloud) {
			ids := c.InstanceIDs()
			_ = acts[m.Act](c, ids[m.Instance%len(ids)], m.Number)
		})
		pass(time.Duration(m.Seconds) * time.Second)
	}
	pass(6 * time.Hour)
	settled := aws.Group("web")
	pass(time.Hour)
	if launches := aws.Group("web").Launches; launches != settled.Launches {
		t.Fatalf("the group still launches after six hours: %d, then %d", settled.Launches, launches)
	}
	return settled
}

func checkTotals(t *rapid.T, group sim.Group) {
	capacity, serving := 0, 0
	for _, i := range group.Instances {
		if i.State == sim.Pending || i.State == sim.PendingWait || i.State == sim.InService {
			capacity += i.Weight
		}
		if i.Serving {
			serving += i.Weight
		}
	}
	if capacity != group.Capacity || serving != group.Serving {
		t.Fatalf("the instances add up to %d and %d, but the totals are %+v", capacity, serving, group.Totals)
	}
}

func TestAnyGroupSettlesTheSameWayWhetherOrNotItIsWatched(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seed, shape := rapid.Uint64().Draw(t, "seed"), rapid.IntRange(0, 3).Draw(t, "shape")
		moves := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) move {
			return move{
				rapid.IntRange(0, len(acts)-1).Draw(t, "act"), rapid.IntRange(0, 30).Draw(t, "instance"),
				rapid.IntRange(0, 16).Draw(t, "number"), rapid.IntRange(0, 150).Draw(t, "seconds"),
			}
		}), 5, 40).Draw(t, "moves")
		group := play(t, seed, shape, moves, true)
		if group.Serving != group.Capacity || group.Capacity < group.Desired || group.Capacity >= group.Desired+3 {
			t.Fatalf("desired is %d, but the group settled at %+v", group.Desired, group.Totals)
		}
		for _, i := range group.Instances {
			if i.State != sim.InService && i.State != sim.Standby {
				t.Fatalf("an instance is stuck: %+v", i)
			}
		}
		if unwatched := play(t, seed, shape, moves, false); !reflect.DeepEqual(group, unwatched) {
			t.Fatalf("watching changed the outcome:\n%+v\n%+v", group, unwatched)
		}
	})
}
