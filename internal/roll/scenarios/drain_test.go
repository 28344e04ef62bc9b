package scenarios

import (
	"strings"
	"testing"
	"time"

	"github.com/evenkeel/evenkeel/internal/roll"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
	"github.com/evenkeel/evenkeel/internal/workload"
	"github.com/evenkeel/evenkeel/internal/workload/kube/kubetest"
)

const blockedDrain = "did not drain in 3m0s: pod jobs/report"

func guardedNodes(guarded int) scenario {
	return scenario{
		fleet: fleet{Desired: 4, Max: 4, Zones: 1, Cluster: &clusterSpec{Pods: 1, Guarded: guarded, BlockedFor: time.Hour}},
		Flags: roll.Spec{Surge: units(1)},
	}
}

func TestBlockedNodesYieldAndThenFailTheRun(t *testing.T) {
	for guarded := 1; guarded <= 2; guarded++ {
		guardedNodes(guarded).stage(t, func(tr *trial) {
			if r := tr.run(tr.full()).fails(rollout.Unfinished); strings.Count(r.err.Error(), blockedDrain) != guarded {
				t.Fatalf("the run did not name its %d blocked nodes", guarded)
			}
			if old, desired := tr.aws.Images(group)[oldImage], tr.aws.Group(group).Desired; old != guarded || desired != 5 {
				t.Fatalf("%d old nodes are left, at desired %d", old, desired)
			}
			for _, id := range tr.cluster.blocked {
				if tr.cluster.markOf(id) != workload.Unmarked || tr.cluster.podsOn(id) == 0 {
					t.Fatalf("%s is left %q with %d pods", id, tr.cluster.markOf(id), tr.cluster.podsOn(id))
				}
			}
			time.Sleep(time.Hour)
			tr.run(tr.full()).succeeds(rollout.Done)
			tr.judgeEnd()
		})
	}
}

// A pipeline that retries must not cost the workload one more pod each time.
func TestTheNextRunsWaitForWhatAStoppedRollMoved(t *testing.T) {
	s := scenario{fleet: plain(4), work: work{Apps: []kubetest.App{{Name: "web", Replicas: 4}}}, Flags: roll.Spec{DrainTimeout: new(15 * time.Minute)}}
	for _, calledOff := range []bool{false, true} {
		s.stage(t, func(tr *trial) {
			tr.pods.Change("web", false, func(a *kubetest.App) { a.Quota = new(0) })
			for range 3 {
				tr.run(tr.full()).fails(rollout.Unfinished, "shop/web did not come back")
			}
			if calledOff {
				tr.Apps = nil // an abort does not answer for the pod
				tr.run(tr.abort(false)).succeeds(rollout.Stopped)
			} else {
				tr.pods.Change("web", false, func(a *kubetest.App) { a.Quota = nil })
				tr.run(tr.full()).succeeds(rollout.Done)
			}
			if lowest := tr.pods.Lowest("web"); lowest != 3 {
				t.Errorf("web fell to %d ready pods of 4", lowest)
			}
			for _, instance := range tr.aws.Group(group).Instances {
				if node := tr.pods.Node(instance.ID); node != nil && strings.Contains(node.String(), "evenkeel") {
					t.Errorf("%s keeps a mark", instance.ID)
				}
			}
		})
	}
}

func TestForceOverridesABudgetOnlyAfterTheTimeout(t *testing.T) {
	s := guardedNodes(1)
	s.Flags.ForceDrain = true
	s.play(t, func(_ *trial, r *runner) {
		if r.succeeds(rollout.Done); r.took < drainTimeout || r.took >= time.Hour || len(r.Warnings) != 1 {
			t.Fatalf("the roll took %s and warned %q", r.took, spelled(r.Warnings))
		}
	})
}

func TestAnOutageStopsTheClocks(t *testing.T) {
	s := guardedNodes(0)
	s.Cluster.DownAt, s.Cluster.DownFor, s.Flags.ReadyTimeout = 5*time.Second, 170*time.Second, new(time.Minute)
	s.play(t, func(tr *trial, _ *runner) { tr.runners[0].succeeds(rollout.Done) })
}

// The floor lets no ready node use the slot of one that is not ready, so that one must keep it.
func TestABlockedNodeThatIsNotReadyKeepsItsSlot(t *testing.T) {
	s := guardedNodes(1)
	s.Cluster.Ailing, s.Cluster.BlockedFor, s.Flags.ReadyTimeout = true, 3*time.Minute, new(time.Minute)
	s.play(t, func(tr *trial, _ *runner) { tr.runners[0].succeeds(rollout.Done) })
}

func TestADrainThatHoldsTheOthersUpIsNamedAndNotRolledBack(t *testing.T) {
	s := guardedNodes(1)
	s.Cluster.Ailing = true
	s.stage(t, func(tr *trial) {
		tr.run(tr.full()).fails(rollout.Unfinished, blockedDrain)
		end := tr.aws.Group(group)
		if end.Desired != 5 {
			t.Fatalf("desired is %d", end.Desired)
		}
		for _, instance := range end.Instances {
			if mark := tr.cluster.markOf(instance.ID); mark != workload.Unmarked {
				t.Errorf("%s is left %s", instance.ID, mark)
			}
		}
	})
}
