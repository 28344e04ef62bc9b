package rollout

import (
	"fmt"
	"maps"
	"slices"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/set"
)

// zonesInUse lists, sorted, the zones that hold capacity and that the group still launches in.
func (g Group) zonesInUse() (zones []string) {
	for _, instance := range g.Instances {
		if instance.isCapacity() && !slices.Contains(zones, instance.Zone) && g.launchesIn(instance.Zone) {
			zones = append(zones, instance.Zone)
		}
	}
	slices.Sort(zones)
	return zones
}

func (g Group) launchesIn(zone string) bool {
	return len(g.Zones) == 0 || slices.Contains(g.Zones, zone)
}

func (p *planner) zoneCount() int { return max(len(p.Group.Zones), p.journal.Zones, 1) }

// emptiesZone reports, and notes, that a victim is the last that may serve in a zone which must stay served.
// A group with fewer instances than zones cannot keep each, so it keeps their number.
func (p *planner) emptiesZone(m *member, r reserve) bool {
	if m.standing == idle || r.zones[m.Zone][m.standing] > 1 || !p.Group.launchesIn(m.Zone) || slices.Contains(p.memory.zonesGivenUp, m.Zone) {
		return false
	}
	if instances := max(1, p.journal.Owner.Desired*len(p.census.members)/p.census.capacity); instances < p.zoneCount() {
		others := 0
		for zone, backing := range r.zones {
			if zone != m.Zone && backing[m.standing] > 0 {
				others++
			}
		}
		if others >= min(instances, p.journal.Zones) {
			return false
		}
	}
	p.lastInZone = append(p.lastInZone, m)
	return true
}

// coverZones is for victims that wait for a new instance in their zone when none is coming. AWS launches in the
// emptiest zone, so further launches get there, unless the zone is full or the user's surge has no room for them.
func (p *planner) coverZones() bool {
	j := &p.journal
	if len(p.lastInZone) == 0 {
		return false
	}
	m := p.lastInZone[0]
	spare := p.window(m.Weight) - j.room() - p.overshoot()
	if spare > 0 && j.Extra < p.zoneCount() && j.Course != Stop && !p.windingDown() && !p.inCanary() {
		j.Extra++
		return p.raiseBy(p.overshoot()+1, "launching for "+m.Zone+", which has no new instance")
	}
	p.memory.zonesGivenUp = append(slices.Clone(p.memory.zonesGivenUp), m.Zone)
	p.tell(EventWarning, fmt.Sprintf("AWS has launched nothing that serves in %s within the surge, so %s leaves it unserved for now", m.Zone, m.ID), m.ID)
	p.out.Soon = true
	return p.waitBusy("the last instance in " + m.Zone + " to go")
}

// makeRoom launches further instances for work that has nowhere to go, at most one for each zone.
func (p *planner) makeRoom() bool {
	j := &p.journal
	if p.Workload == nil || len(p.Workload.Room) == 0 || p.pending() > 0 || j.Extra >= p.zoneCount() || p.inCanary() || p.windingDown() {
		return false
	}
	more := min(len(set.Of(p.Workload.Room)), p.zoneCount()-j.Extra)
	j.Extra += more
	return p.raiseBy(p.overshoot()+more, "launching "+report.Count(more, "further instance")+" for work that has no room")
}

// evenOut launches in the thin zones, once, so that giving that surge back leaves the zones balanced.
// AWS would otherwise rebalance them after the roll, with no gates and no drain.
func (p *planner) evenOut() bool {
	j := &p.journal
	if j.Course == Stop || p.memory.evenedOut || !slices.Contains(j.Suspended, processAZRebalance) || p.windingDown() {
		return false
	}
	// A zone that a narrow surge or heavy instances have left empty is where AWS launches first.
	heaviest, emptied, units := max(1, p.Group.Launch.heaviest()), p.memory.zonesGivenUp, map[string]int{}
	if heaviest > 1 {
		emptied = p.Group.Zones
	}
	for _, zone := range emptied {
		units[zone] = 0
	}
	for _, m := range p.census.members {
		units[m.Zone] += m.Weight
	}
	maps.DeleteFunc(units, func(zone string, _ int) bool { return !p.Group.launchesIn(zone) })
	spread := slices.Sorted(maps.Values(units))
	if len(spread) == 0 || spread[len(spread)-1]-spread[0] <= heaviest {
		return false
	}
	lacking, crowded, total := 0, 0, 0
	for _, held := range spread {
		total += held
	}
	for _, held := range spread {
		lacking += max(0, total/len(spread)-held)
		crowded += max(0, held-(total+len(spread)-1)/len(spread))
	}
	more := min(max(lacking, crowded), p.window(heaviest)-j.room()-p.overshoot())
	p.memory.evenedOut = more > 0
	return more > 0 && p.raiseBy(p.overshoot()+more, "launching to even out the zones")
}

// hasLoneInstance reports whether some zone rests on one instance.
func (g Group) hasLoneInstance() bool {
	inZone := map[string]int{}
	for _, instance := range g.Instances {
		if instance.isCapacity() {
			inZone[instance.Zone]++
		}
	}
	return slices.Contains(slices.Collect(maps.Values(inZone)), 1)
}
