package rollout

import (
	"slices"

	"github.com/evenkeel/evenkeel/internal/set"
)

// Guard is the scale-in protection that a roll sets where AWS might otherwise end a serving instance of its own choice.
// It is set no more widely than that, because it hides any protection that the owner sets meanwhile.
type Guard struct {
	// On covers the light instances of a group with unequal weights: AWS ends one when a heavy launch takes the group past desired.
	// All covers the rest too, where somebody else may take the surge away, or where desired is about to fall while AWS may still launch.
	On, All bool
	// Owners had protection before, and it is not ours to lift.
	Owners digests
}

func (l Launch) heaviest() (weight int) {
	for _, override := range l.Overrides {
		weight = max(weight, override.Weight)
	}
	return weight
}

func (l Launch) hasUnequalWeights() bool {
	return slices.ContainsFunc(l.Overrides, func(o Override) bool { return o.Weight < l.heaviest() })
}

// covers reports whether an instance's protection, if it has any, is ours.
func (g Guard) covers(instance *Instance, group *Group) bool {
	return g.On && (g.All || instance.Weight < group.Launch.heaviest()) && !slices.Contains(g.Owners, digestOf(instance.ID))
}

// userProtects reports whether an instance has scale-in protection that is its owner's wish.
func (s *Snapshot) userProtects(instance *Instance, guard Guard) bool {
	return instance.Protected && (s.Workload == nil || !s.Workload.ManagesProtection) && !guard.covers(instance, &s.Group)
}

// guard comes before every launch, and lets the later steps act in the same decision.
func (p *planner) guard() bool {
	j := &p.journal
	// A deploy that took the surge away now would leave the group with the instances that do not serve.
	struggles := func(m *member) bool { return m.isStarting() && m.trial.unready >= p.policy.ReadyTimeout/4 }
	if j.Surge() > 0 && slices.ContainsFunc(p.census.members, struggles) {
		p.guardAgainstOthers()
	}
	if p.Group.Launch.hasUnequalWeights() && !j.Guard.On && p.census.kept < p.census.capacity && j.Course != Stop && !p.windingDown() {
		p.widenGuard(false)
	}
	p.protectExposed()
	return false
}

// guardAgainstOthers is a precaution against a scale-in that somebody else may bring about. It gives way to the owner's protection.
func (p *planner) guardAgainstOthers() {
	if !p.policy.heedsProtection() {
		p.guardOwnScaleIn()
	}
}

// guardOwnScaleIn comes before a write of ours after which AWS may choose an instance to end.
func (p *planner) guardOwnScaleIn() {
	if !p.journal.Guard.All {
		p.widenGuard(true)
	}
}

// mayBePutBack reports whether a deploy is likely to take this surge away, even if the run is killed before it can guard anything.
// Putting max back lowers desired with it, and a program may declare desired itself. Instances that neither take requests
// nor run workloads are spared the second doubt: they may be queue workers, which protect themselves while they are busy.
func (p *planner) mayBePutBack(surged Sizes) bool {
	owner := p.journal.Owner
	return surged.Desired > owner.Max || surged.Desired > owner.Desired && p.intent.Declared && p.isVetted()
}

// heedsProtection reports whether the owner's protection steers the roll. Ours would hide it.
func (p Policy) heedsProtection() bool {
	return p.Protected == ProtectedSkip || p.Protected == ProtectedWait
}

// partingGuard is the guard that a run leaves behind with its surge, and the actions that set it.
// The owner's next deploy may take that surge away.
func (p *planner) partingGuard() (Guard, []Action) {
	if p.journal.Surge() > 0 || p.journal.Unconfirmed {
		p.takeCensus()
		p.guardAgainstOthers()
		p.protectExposed()
	}
	return p.journal.Guard, p.out.Actions
}

func (p *planner) widenGuard(all bool) {
	current := p.journal.Guard
	wider := Guard{On: true, All: all, Owners: slices.Clone(current.Owners)}
	for _, m := range p.census.members {
		if m.Protected && wider.covers(m.Instance, &p.Group) && !current.covers(m.Instance, &p.Group) {
			wider.Owners = append(wider.Owners, digestOf(m.ID))
		}
	}
	if len(wider.Owners) <= tagRoomOf(p.Group.Tags).protected && !p.Group.ProtectsNew && !p.memory.cannotGuard {
		p.journal.Guard = wider
		p.protectExposed()
	}
}

func (p *planner) protectExposed() {
	// Once the owner has lifted a protection, the instance needs ours.
	for _, m := range p.census.members {
		if owners := p.journal.Guard.Owners; len(owners) > 0 && !m.Protected && slices.Contains(owners, digestOf(m.ID)) {
			p.journal.Guard.Owners = set.Without(owners, []string{digestOf(m.ID)})
		}
	}
	guard := p.journal.Guard
	exposed := p.census.where(func(m *member) bool {
		// Where desired falls, AWS must be left the unproven to choose from.
		wanted := !guard.All || m.origin == veteran || m.trial.passed
		return wanted && m.Phase == InService && !m.Protected && guard.covers(m.Instance, &p.Group) && !p.recently(m.guardedAt)
	})
	for _, m := range exposed {
		m.guardedAt = p.clock
		p.remember(m)
	}
	if len(exposed) > 0 {
		// Nothing waits for this to show, so the next look need not hurry.
		p.out.Actions = append(p.out.Actions, Protect{IDs: idsOf(exposed), On: true})
	}
}

// unguardRefreshed lifts the protection once AWS has given a cancelled refresh's capacity back, or the next refresh would skip those instances.
func (p *planner) unguardRefreshed() bool {
	if !p.journal.Guard.On {
		return p.recently(p.memory.unguardedAt) && p.waitBusy("AWS to show that our scale-in protection is lifted")
	}
	p.memory.unguardedAt = p.clock
	return p.awaitScaleIn() || p.unguard()
}

// unguard lifts our protection, also where reads do not show it yet.
func (p *planner) unguard() (acted bool) {
	var ours []string
	for i := range p.Group.Instances {
		if instance := &p.Group.Instances[i]; (instance.Phase == InService || instance.Phase == Aside) && p.journal.Guard.covers(instance, &p.Group) {
			ours = append(ours, instance.ID)
		}
	}
	if len(ours) == 0 {
		p.journal.Guard = Guard{}
		return false
	}
	return p.act(Protect{IDs: ours})
}
