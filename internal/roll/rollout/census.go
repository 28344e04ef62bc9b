package rollout

import (
	"slices"
	"time"

	"github.com/evenkeel/evenkeel/internal/report"
)

// census sorts one look's instances. Its sums are in capacity units.
type census struct {
	members []*member
	// leaving are outdated or condemned instances that are still listed.
	leaving []*Instance
	// unseen are condemned instances that reads still show alive.
	unseen []string
	// departed are new instances that left without our asking.
	departed []string
	// unjudged counts instances whose first verdict is missing.
	unjudged int

	capacity int
	// passing is the capacity that no check objects to, and serving the part of it that counts.
	passing, serving int
	// returned is the capacity that has left Standby since the last look.
	returned int
	// kept is the capacity that the roll does not replace, and keptServing the part of it that counts.
	kept, keptServing int
}

func (c *census) where(test func(*member) bool) []*member {
	var found []*member
	for _, m := range c.members {
		if test(m) {
			found = append(found, m)
		}
	}
	return found
}

func (c *census) add(m *member) {
	c.members = append(c.members, m)
	c.capacity += m.Weight
	if m.objection == "" {
		c.passing += m.Weight
	}
	if m.serves() {
		c.serving += m.Weight
	}
	if !m.isOld() {
		c.kept += m.Weight
		if m.serves() {
			c.keptServing += m.Weight
		}
	}
}

func weightOf(members []*member) (weight int) {
	for _, m := range members {
		weight += m.Weight
	}
	return weight
}

func idsOf(members []*member) []string {
	ids := make([]string, len(members))
	for i, m := range members {
		ids[i] = m.ID
	}
	return ids
}

// pending is the capacity that has been asked of AWS and does not count yet.
func (p *planner) pending() int {
	return p.emptySlots() + weightOf(p.census.where((*member).isStarting))
}

func (p *planner) judge() judge {
	j, chosen := &p.journal, scope{}
	if j.Course != Back {
		chosen = scope{cutoff: j.Cutoff, only: p.intent.Only, byName: p.intent.Declared}
	}
	return newJudge(p.Group.Launch.With(j.Pointing), p.Catalog, chosen)
}

// recordOf returns the memory of an instance, starting one if it is new to us, and whether the roll is to replace it.
func (p *planner) recordOf(instance *Instance, judge judge) (r record, outdated, known bool) {
	outdated = judge.find(*instance).outdated()
	if r, known = p.memory.records[instance.ID]; !known {
		r = record{origin: p.originOf(instance, outdated), born: p.now}
		if details := instance.Details; details != nil {
			r.born = details.LaunchedAt
		}
		if r.origin != launched && instance.Phase == InService {
			r.trial.inServiceAt = p.clock.Add(-p.servedAtLeast(instance))
			r.trial.passed = r.origin == inherited && p.journal.Witness.proves(instance)
		}
	}
	// The rollback of a roll of chosen instances takes back only what that roll launched.
	chosenOnly := len(p.intent.Only) > 0 && p.journal.Course == Back && r.origin == veteran
	return r, outdated && !chosenOnly, known
}

func (p *planner) originOf(instance *Instance, outdated bool) origin {
	j := &p.journal
	runsWayBack := slices.Contains(j.Back, instance.Source)
	// After a change of target, an outdated instance may be one of ours that never passed its gates.
	switch mayBeOurs := j.Retargeted && !runsWayBack; {
	case outdated && !mayBeOurs:
		return veteran
	case p.memory.records != nil:
		return launched
	case !outdated && j.Course == Forward && len(p.intent.Only) == 0:
		return inherited
	case !p.memory.resumed:
		return veteran
	case instance.Details == nil:
		return inherited
	}
	// Launch times are in whole seconds.
	if at := instance.Details.LaunchedAt; at.Before(j.Started.Truncate(time.Second)) || runsWayBack && !at.After(j.Started) {
		return veteran
	}
	return inherited
}

// slowestLaunch is the longest that AWS is taken to need from a launch to InService, where no hook holds it.
const slowestLaunch = 2 * time.Minute

// servedAtLeast is how long an instance has surely been InService when we first see it. AWS tells only when it was launched.
func (p *planner) servedAtLeast(instance *Instance) time.Duration {
	if instance.Details == nil {
		return 0
	}
	wait := slowestLaunch
	if p.Group.LaunchHook {
		wait = max(wait, p.policy.ReadyTimeout)
	}
	return max(0, p.now.Sub(instance.Details.LaunchedAt)-wait)
}

// takeCensus sorts the instances and brings their records up to date.
func (p *planner) takeCensus() {
	judge, previous := p.judge(), p.memory.records
	records := make(map[string]record, len(p.Group.Instances))
	members := make([]member, 0, len(p.Group.Instances))
	var victims map[string]bool
	if previous == nil {
		victims = p.journal.Victims.set()
	}
	othersHealthy := slices.ContainsFunc(p.Group.Instances, func(i Instance) bool { return p.objection(i) == "" })
	var arrived bool
	var promoted []string

	for i := range p.Group.Instances {
		instance := &p.Group.Instances[i]
		r, outdated, known := p.recordOf(instance, judge)
		if len(victims) > 0 && victims[digestOf(instance.ID)] {
			r.condemnedAt, r.replaced = p.journal.VictimsAt.Add(-p.memory.paused), outdated
		}
		arrives := !known && previous != nil && instance.isCapacity()
		if arrived = arrived || arrives; outdated && (arrives || r.watch == watched && instance.isCapacity()) {
			p.memory.bornOutdated++
			p.memory.targetInDoubt = true
		}
		if r.aside && instance.isCapacity() {
			p.census.returned += instance.Weight
		}
		r.lastSeen, r.weight, r.aside = p.clock, instance.Weight, instance.Phase == Aside
		if instance.isCapacity() && !r.condemnedAt.IsZero() && !p.recently(r.condemnedAt) {
			p.journal.spare(&r)
		}
		switch condemned := !r.condemnedAt.IsZero(); {
		case instance.isCapacity() && !condemned:
			members = append(members, member{Instance: instance, record: r, outdated: outdated})
			m := &members[len(members)-1]
			if p.assess(m, othersHealthy) {
				promoted = append(promoted, m.ID)
			}
			p.census.add(m)
			r = m.record
		case instance.isCapacity():
			p.census.unseen = append(p.census.unseen, instance.ID)
			p.census.leaving = append(p.census.leaving, instance)
		case instance.Phase == Aside:
			r.watch, r.trial = unwatched, trial{passed: r.trial.passed}
		case r.watch == watched:
			p.census.departed = append(p.census.departed, instance.ID)
			r.lastSeen = previous[instance.ID].lastSeen
		case instance.Phase == Leaving && (condemned || outdated):
			p.census.leaving = append(p.census.leaving, instance)
		}
		records[instance.ID] = r
	}
	p.keepUnlisted(previous, records)
	p.memory.records = records
	p.memory.outdatedLeft = slices.ContainsFunc(p.census.members, func(m *member) bool { return m.outdated && m.isOld() })
	awaitsProtected := p.policy.Protected == ProtectedWait && slices.ContainsFunc(p.census.members, func(m *member) bool { return m.outdated })
	p.journal.Replacing = p.journal.Replacing || p.census.kept < p.census.capacity || awaitsProtected

	if arrived || p.emptySlots() == 0 {
		p.memory.starvedSince, p.memory.launchFailures = time.Time{}, nil
	}
	p.memory.starvedSince = p.timer(p.memory.starvedSince, p.emptySlots() > 0)
	if len(promoted) > 0 && previous != nil {
		p.tell(EventReady, "ready: "+report.Few(promoted), promoted...)
	}
}

// keepUnlisted keeps the records of instances that have just gone, since a lagging read may list them again.
func (p *planner) keepUnlisted(previous, records map[string]record) {
	for id, r := range previous {
		mayExplainSizes := p.journal.Unconfirmed && !r.condemnedAt.IsZero()
		if _, listed := records[id]; !listed && (r.watch == watched || p.recently(r.lastSeen) || mayExplainSizes) {
			records[id] = r
			if r.watch == watched {
				p.census.departed = append(p.census.departed, id)
			}
		}
	}
	slices.Sort(p.census.departed)
}

// remember stores a member's record after a step has changed it.
func (p *planner) remember(m *member) { p.memory.records[m.ID] = m.record }

// awaitFacts holds decisions back while they would rest on a guess.
func (p *planner) awaitFacts() bool {
	// An instance that is outdated from birth may mean that an alias or a parameter has moved.
	if p.memory.targetInDoubt = p.memory.targetInDoubt && !p.Fresh; p.memory.targetInDoubt {
		p.out.Want.Fresh, p.out.Soon = true, true
		return p.wait("AWS to say what the group launches now")
	}
	// An instance that the gates have not answered for looks broken, and broken ones go first.
	if p.census.unjudged > 0 && p.memory.resumed && !p.lasted(p.memory.begun, 2*p.policy.lag()) {
		p.out.Soon = true
		return p.waitBusy("the first health checks")
	}
	return false
}
