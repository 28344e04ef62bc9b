package rollout

import (
	"cmp"
	"time"

	"github.com/evenkeel/evenkeel/internal/workload"
)

// standing is how far an instance is believed to serve, from least to most.
type standing int8

const (
	// starting runs the target and is on trial. It counts for nothing yet.
	starting standing = iota
	// idle gives no sign of serving: this runner saw it launched and never proved it, or AWS or its cluster
	// has long called it unhealthy while calling others healthy.
	idle
	// doubtful may well serve, although a check objects or it is still starting for its owner.
	doubtful
	// serving is an instance that no check objects to, and that has been proven unless it was there before the roll.
	serving
	standings
)

// origin is where an instance came from, as far as this runner knows.
type origin int8

const (
	// veteran is the owner's, and is not put on trial.
	veteran origin = iota
	// inherited was there at this run's first look, and has to be proven.
	inherited
	// launched arrived while this runner watched.
	launched
)

// member is an instance that counts as capacity, with all that is known of it.
type member struct {
	*Instance
	record
	standing standing
	// role is Old for an instance that is to be replaced.
	role     workload.Role
	outdated bool
	// objection is what a check holds against it.
	objection string
	// gate is the one that objects, if a gate does.
	gate *Answers
}

func (m *member) serves() bool { return m.standing == serving }

func (m *member) isOld() bool { return m.role == workload.Old }

func (m *member) isStarting() bool { return m.standing == starting }

// assess gives a member its role and its standing, and reports whether it has just been proven.
func (p *planner) assess(m *member, othersHealthy bool) (promoted bool) {
	t := &m.trial
	m.objection = p.objection(*m.Instance)
	shunned := m.Phase == InService && m.objection != "" && !m.Vouched && othersHealthy
	t.shunnedSince = p.timer(t.shunnedSince, shunned)
	if m.origin == veteran {
		m.objection = cmp.Or(m.objection, p.probeFaults[m.ID])
	}
	if m.Phase == InService && t.inServiceAt.IsZero() {
		t.inServiceAt = p.clock
	}
	warming := !t.passed && m.Phase == InService && p.warmupLeft(m.record, m.outdated) > 0

	counts := m.objection == "" && !warming
	if m.origin != veteran {
		p.hearGates(m)
		t.observe(p.clock, m.objection == "", warming || p.isInDeclaredWait(m), p.policy)
		if counts = m.objection == "" && !warming && p.lasted(t.passingSince, max(t.probation, p.bakeFor(m))); counts {
			promoted = !t.passed
			p.prove(m)
		}
		switch {
		case m.watch == hasFailed:
		case m.outdated:
			m.watch = unwatched
		default:
			m.watch = watched
		}
	}

	switch {
	case counts:
		m.standing = serving
	case m.watch == watched:
		m.standing = starting
	default:
		m.standing = p.doubtOf(m)
	}
	// A rollback cannot count on a dead instance of the old version, and could not finish round it either.
	broken := m.watch == hasFailed && !counts || p.journal.Course == Back && m.standing == idle && m.origin == veteran && p.memory.outdatedLeft
	spent := p.journal.Course != Stop && !m.retiring && p.stateOf(m).Irreversible
	m.role = p.roleOf(m.Instance, m.record, m.outdated || broken || spent)
	return promoted && !m.outdated
}

// isInDeclaredWait reports whether the group itself allows a start longer than the default ready timeout, and it is still under way.
func (p *planner) isInDeclaredWait(m *member) bool {
	if p.policy.ReadyTimeoutChosen || m.trial.passed {
		return false
	}
	return m.State == "Pending:Wait" || m.Phase == InService && p.clock.Sub(m.trial.inServiceAt) < p.Group.Grace-p.policy.ReadyTimeout+slowestLaunch
}

// doubtOf is the standing of an instance that does not count, when it is one that we might terminate.
func (p *planner) doubtOf(m *member) standing {
	if m.origin == launched && !m.trial.passed || p.lasted(m.trial.shunnedSince, p.policy.lag()) {
		return idle
	}
	return doubtful
}

func (p *planner) prove(m *member) {
	t := &m.trial
	if !t.passed {
		t.passed, t.unready = true, 0
		if m.origin == launched && !m.outdated {
			p.memory.boots++
			p.memory.bootTime += p.now.Sub(m.born)
			if p.journal.Course == Forward {
				p.memory.slowest = max(p.memory.slowest, t.passingSince.Sub(t.inServiceAt))
			}
		}
	}
	t.probation = 0
}

func (p *planner) bakeFor(m *member) time.Duration {
	if m.trial.passed || m.outdated || p.journal.Course != Forward {
		return 0
	}
	return p.policy.Bake
}

// warmupLeft is how much longer an instance that is InService is taken to be starting, whatever its checks say.
func (p *planner) warmupLeft(r record, outdated bool) time.Duration {
	warmup := p.Group.warmup(p.isGated(outdated))
	if r.origin != veteran && p.hasExcuse(outdated) {
		warmup = max(warmup, p.journal.Slowest)
	}
	return warmup - p.clock.Sub(cmp.Or(r.trial.inServiceAt, p.clock))
}

// warmup is the owner's word on how long a start takes. Where no gate can tell, the grace period is the only one.
func (g Group) warmup(gated bool) time.Duration {
	switch {
	case g.Warmup != nil:
		return *g.Warmup
	case gated:
		return 0
	}
	return g.Grace
}

func (p *planner) roleOf(instance *Instance, r record, unwanted bool) workload.Role {
	switch {
	case !instance.isCapacity() || !r.condemnedAt.IsZero():
		return workload.Gone
	case unwanted && !p.isHeld(instance, r):
		return workload.Old
	case unwanted || r.origin == veteran:
		return workload.Staying
	}
	return workload.New
}

// isHeld reports whether scale-in protection keeps us off an instance. It does not cover what this roll launched and must take back.
func (p *planner) isHeld(instance *Instance, r record) bool {
	ours := r.origin != veteran && (!r.trial.passed || p.Group.ProtectsNew)
	return instance.Protected && !p.memory.workloadProtects && !p.journal.Guard.covers(instance, &p.Group) && p.policy.Protected != ProtectedReplace && !ours
}

// objection says why the group, a load balancer or the workload does not count an instance. Gates are not asked.
func (s *Snapshot) objection(instance Instance) string {
	switch {
	case instance.Phase != InService:
		return "it is " + instance.State
	case instance.Unhealthy != "" || s.Workload == nil:
		return instance.Unhealthy
	}
	if state, joined := s.Workload.Hosts[instance.ID]; joined {
		return state.Unready
	}
	return s.Workload.Absent
}
