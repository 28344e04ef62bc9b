package rollout

import "github.com/evenkeel/evenkeel/internal/set"

// poolProcesses must run for AWS to notice that a member of the warm pool has ended.
var poolProcesses = []string{"HealthCheck", "ReplaceUnhealthy"}

// stoppedPoolProcesses lists the pool's processes that are suspended.
func (g Group) stoppedPoolProcesses() []string {
	return set.Without(poolProcesses, set.Without(poolProcesses, g.Suspended))
}

// suspendProcesses acts in a roll's very first decision, so that a process that is suspended later is not taken for the owner's.
func (p *planner) suspendProcesses() bool {
	j := &p.journal
	if j.Course == Stop || p.census.kept == p.census.capacity || p.windingDown() || p.recently(p.memory.suspendedAt) {
		return false
	}
	missing := set.Without(set.Of(p.policy.Suspend, j.Lifted), p.Group.Suspended)
	if len(p.staleWarm()) > 0 && p.policy.Refresh == nil {
		missing = set.Without(missing, poolProcesses)
	}
	if len(missing) > 0 {
		j.Suspended, p.memory.suspendedAt = set.Of(j.Suspended, set.Without(missing, j.Lifted)), p.clock
		p.act(Suspend{Processes: missing})
	}
	return false
}

// restoreProcesses leaves the suspended processes as the owner had them, and reports whether that needed a write.
func (p *planner) restoreProcesses() (acted bool) {
	if j := &p.journal; len(j.Lifted) > 0 {
		acted = p.act(Suspend{Processes: j.Lifted, Restores: true})
	}
	if j := &p.journal; len(j.Suspended) > 0 {
		acted = p.act(Resume{Processes: j.Suspended, Restores: true})
	}
	return acted
}
