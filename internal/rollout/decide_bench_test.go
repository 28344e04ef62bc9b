package rollout

import (
	"fmt"
	"math"
	"testing"
	"time"
)

// midRoll is a group at its busiest: all of it outdated, and a full window of new instances ready.
func midRoll(size int) (Snapshot, State) {
	old, current := Source{TemplateID: "lt-1", Version: "1"}, Source{TemplateID: "lt-1", Version: "2"}
	held := Sizes{Min: size, Desired: size + size/4, Max: 2 * size}
	snapshot := Snapshot{
		Group:   Group{Sizes: held, Launch: Launch{Base: current}, Suspended: []string{"AZRebalance"}},
		Catalog: Catalog{old: {Pinned: old, Data: LaunchData{FieldImage: "ami-1"}}, current: {Pinned: current, Data: LaunchData{FieldImage: "ami-2"}}},
	}
	for n := range held.Desired {
		instance := Instance{ID: "i-" + fingerprint(fmt.Sprint(n)) + fmt.Sprint(n), Zone: fmt.Sprint(n % 3), Source: old, Weight: 1, Phase: InService}
		if n >= size {
			instance.Source = current
		}
		snapshot.Group.Instances = append(snapshot.Group.Instances, instance)
	}
	return snapshot, State{Journal: Journal{Course: Forward, Size: size, Owner: Sizes{Desired: size, Max: held.Max}, Held: held, Back: Target{old}}}
}

// BenchmarkDecide times one decision, the best of several, at each size. From 1,000 to 10,000 instances
// n log n grows 13.3 times and n squared 100 times. Half as much again is allowed for the caches.
func BenchmarkDecide(b *testing.B) {
	best := map[int]time.Duration{}
	for b.Loop() {
		for _, size := range []int{20, 100, 1000, 10000} {
			snapshot, state := midRoll(size)
			best[size] = time.Hour
			for range 30 {
				began := time.Now()
				decision := Decide(snapshot, state, Intent{}, DefaultPolicy(), began)
				best[size] = min(best[size], time.Since(began))
				if _, terminates := decision.Actions[0].(Terminate); !terminates {
					b.Fatalf("the decision was %+v", decision.Actions)
				}
			}
			b.ReportMetric(float64(best[size].Microseconds()), fmt.Sprintf("µs@%d", size))
		}
	}
	growth := best[10000].Seconds() / best[1000].Seconds()
	b.ReportMetric(growth, "x-growth")
	if limit := 1.5 * 10 * math.Log(10000) / math.Log(1000); growth > limit {
		b.Errorf("ten times the instances take %.1f times as long, over %.1f", growth, limit)
	}
}
