package rollout

import (
	"cmp"
	"slices"

	"github.com/evenkeel/evenkeel/internal/report"
)

// Answers are one gate's latest verdicts, by instance id.
type Answers struct {
	Name string
	// Setting is empty for EC2's status checks.
	Setting  report.Setting
	Verdicts map[string]Verdict
}

// hasExcuse reports whether an instance runs the way back, and that was seen to fail a gate.
func (p *planner) hasExcuse(outdated bool) bool {
	j, launch := &p.journal, p.Group.Launch
	return !outdated && len(j.Excused) > 0 && (j.Course == Back || j.Course == Stop && len(j.Back) > 0 && launch.With(j.Back).pointer() == launch.pointer())
}

func (p *planner) isExcused(gate report.Setting, outdated bool) bool {
	return p.hasExcuse(outdated) && slices.Contains(p.journal.Excused, gate)
}

// isGated reports whether anything but EC2 can vouch for an instance.
func (p *planner) isGated(outdated bool) bool {
	return p.isVetted() || len(p.lacking) > 0 ||
		slices.ContainsFunc(p.Gates, func(gate Answers) bool { return gate.Setting != "" && !p.isExcused(gate.Setting, outdated) })
}

func (s *Snapshot) isVetted() bool { return len(s.Group.Vetting) > 0 || s.WorkloadGate != "" }

func (p *planner) applies(gate *Answers, outdated bool) bool {
	if gate.Setting == "" {
		return !p.isGated(outdated)
	}
	return !p.isExcused(gate.Setting, outdated)
}

// mayStaySilent lets off an instance that ran the target long before the roll: nothing will make it signal now.
func (p *planner) mayStaySilent(gate *Answers, r record) bool {
	return gate.Setting == SettingWaitForSignal && p.journal.Abandoned.At.IsZero() && r.born.Before(p.journal.Started.Add(-p.policy.ReadyTimeout))
}

// hearGates adds what the gates hold against an instance that is on trial.
func (p *planner) hearGates(m *member) {
	hidden := p.Catalog[m.Source].Image != "" && m.ImageID == ""
	if (hidden || !p.journal.Cutoff.IsZero() && m.Details == nil) && !m.outdated {
		m.objection = cmp.Or(m.objection, "EC2 does not list it yet")
	}
	if len(p.lacking) > 0 && !m.trial.passed {
		m.objection = cmp.Or(m.objection, "this run lacks the gate that could prove it")
	}
	for i := range p.Gates {
		gate := &p.Gates[i]
		switch verdict, answered := gate.Verdicts[m.ID]; {
		case !p.applies(gate, m.outdated), verdict.Passed:
		case verdict.Final:
			m.objection, m.gate = verdict.Reason, gate
			return
		case m.objection != "", answered && p.mayStaySilent(gate, m.record):
		case answered:
			m.objection, m.gate = verdict.Reason, gate
		default:
			m.objection, m.gate = "no answer yet from "+gate.Name, gate
			p.census.unjudged++
		}
	}
}

// question is what a gate is to do about one instance before a decision.
type question int8

const (
	// forget drops its last verdict, so that it is judged afresh when its turn comes again.
	forget question = iota
	keep
	ask
)

// questionFor puts an instance to the gates in order, and to one that it has passed again at a gentler pace.
func (p *planner) questionFor(instance *Instance, gates []Answers, judge judge) question {
	gate := &gates[len(gates)-1]
	r, outdated, _ := p.recordOf(instance, judge)
	verdict, answered := gate.Verdicts[instance.ID]
	pace := p.policy.lag()
	switch {
	case !instance.isCapacity() || !r.condemnedAt.IsZero():
		return forget
	case r.origin == veteran:
		// Once the old instances are known to pass, a probe is of use only to tell them apart where nothing else does.
		vouchedFor := slices.Contains(p.memory.oldPassed, gate.Setting) && (p.isVetted() || !isProbe(gate.Setting))
		if gate.Setting == "" || vouchedFor || !slices.Contains(p.memory.sample, instance.ID) {
			return forget
		}
		if verdict.Passed {
			pace *= 4
		}
		return dueIf(!answered || p.now.Sub(verdict.At) >= pace)
	case !p.applies(gate, outdated):
		return forget
	case gate.Setting == SettingWaitForSignal:
		// An instance that reports a failure is seldom healthy, so signals are read all the same.
		return ask
	case p.objection(*instance) != "":
		return forget
	case gate.Setting == "" && !r.trial.passed && p.warmupLeft(r, outdated) > 0:
		return forget
	case gate.Setting == "":
		pace *= 4
	}
	for i := range gates[:len(gates)-1] {
		if earlier := &gates[i]; p.applies(earlier, outdated) && !earlier.Verdicts[instance.ID].Passed && !p.mayStaySilent(earlier, r) {
			return forget
		}
	}
	onTrial := !r.trial.passed || r.trial.probation > 0
	return dueIf(!verdict.Passed || onTrial && gate.Setting != "" || p.now.Sub(verdict.At) >= pace || verdict.At.Before(p.memory.closingAt))
}

func dueIf(due bool) question {
	if due {
		return ask
	}
	return keep
}

// passesAreFresh reports whether every gate has passed every new instance since the roll began to close.
func (p *planner) passesAreFresh() bool {
	return !slices.ContainsFunc(p.census.members, func(m *member) bool {
		for i := range p.Gates {
			if gate := &p.Gates[i]; m.origin != veteran && !m.outdated && p.applies(gate, false) && gate.Verdicts[m.ID].At.Before(p.memory.closingAt) {
				return true
			}
		}
		return false
	})
}
