package rollout

import (
	"slices"
	"time"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/set"
)

func (p *planner) staleWarm() (stale []string) {
	judge := p.judge()
	for _, instance := range p.Group.WarmPool {
		if instance.stays() && judge.findInPool(instance).outdated() {
			stale = append(stale, instance.ID)
		}
	}
	return stale
}

// purgeWarmPool ends stale members of the warm pool first, or the surge would draw on them.
func (p *planner) purgeWarmPool() bool {
	if p.journal.Course == Stop {
		return false
	}
	stale := p.staleWarm()
	p.memory.warmSince = p.timer(p.memory.warmSince, len(stale) > 0)
	switch {
	case len(stale) == 0:
		return false
	case p.lasted(p.memory.warmSince, p.policy.ReadyTimeout):
		p.memory.warmSince = time.Time{}
		return p.fail(failed("the warm pool still holds the stale %s after %s", report.Few(stale), p.policy.ReadyTimeout.String()))
	case p.liftPoolProcesses():
		return true
	}
	var unasked []string
	for _, id := range stale {
		r := p.memory.records[id]
		if !p.recently(r.condemnedAt) {
			unasked, r = append(unasked, id), record{condemnedAt: p.clock}
		}
		r.lastSeen = p.clock
		p.memory.records[id] = r
	}
	if len(unasked) > 0 {
		return p.act(TerminateWarm{IDs: unasked})
	}
	return p.waitBusy(report.Count(len(stale), "stale instance") + " to leave the warm pool")
}

// liftPoolProcesses resumes the pool's processes until it is renewed. The owner's stay suspended while AWS would end an instance if they ran.
func (p *planner) liftPoolProcesses() bool {
	j, stopped := &p.journal, p.Group.stoppedPoolProcesses()
	if len(stopped) == 0 || p.recently(p.memory.liftedAt) {
		return false
	}
	owners := set.Without(stopped, j.Suspended)
	if ailing := p.Group.ailing(); len(owners) > 0 && len(ailing) > 0 {
		return p.waitBusy(report.Few(ailing) + " to be healthy, so that the warm pool can be renewed")
	}
	j.Lifted, p.memory.liftedAt = set.Of(j.Lifted, owners), p.clock
	return p.act(Resume{Processes: stopped})
}

// ailing lists the instances that AWS would replace if its health checks ran.
func (g Group) ailing() (ids []string) {
	for _, instance := range g.Instances {
		if instance.Phase == InService && instance.Unhealthy != "" {
			ids = append(ids, instance.ID)
		}
	}
	slices.Sort(ids)
	return ids
}
