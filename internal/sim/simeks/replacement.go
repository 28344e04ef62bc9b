package simeks

import (
	"cmp"
	"slices"
	"time"
)

// evictionGrace is the wait between a node's last eviction and its termination (user guide).
const evictionGrace = time.Minute

// replacement is a version update on its way through the phases that the user guide
// describes: set-up, scale-up, upgrade and scale-down.
type replacement struct {
	*Service
	group  *nodegroup
	update *Update
	target NodegroupSettings
	force  bool
	// previous is the copy's version before the update.
	previous int
	// phase is called each tick with the Auto Scaling group as it then is. It is nil at the end.
	phase func(fleet)
	// desired is the size before the surge.
	desired  int
	deadline time.Time
	failure  []UpdateError
}

func (r *replacement) step() (done bool) {
	if fleet, exists := r.fleetOf(r.group); exists {
		r.phase(fleet)
	} else {
		r.failure, r.phase = []UpdateError{{Code: "Unknown", Message: "The Auto Scaling group was not found"}}, nil
	}
	if r.phase != nil {
		return false
	}
	if r.failure == nil {
		r.group.Version, r.group.ReleaseVersion, r.group.Template = r.target.Version, r.target.ReleaseVersion, r.target.Template
	}
	r.group.surge = 0
	r.uncordon()
	r.finish(r.group, r.update, r.failure)
	return true
}

func (r *replacement) uncordon() {
	staying, _ := r.fleetOf(r.group)
	for _, m := range staying.machines {
		delete(r.group.retiring, m.id)
	}
}

func (r *replacement) isOld(m machine) bool { return m.copyVersion != r.group.current }

func (r *replacement) setUp(fleet fleet) {
	r.desired, r.phase = fleet.desired, nil
	if r.failure = r.takeFailure(r.group.ClusterName, r.group.Name); r.failure != nil {
		return
	}
	if r.options.SameVersionReplacesNodes || !sameLaunch(r.target, r.group.NodegroupSettings) || len(r.diagnoseCopy(r.group, fleet)) > 0 {
		if r.failure = unknownFailure(r.addCopyVersion(r.group, r.target)); r.failure != nil {
			return
		}
	}
	if r.failure = unknownFailure(r.repoint(r.group)); r.failure != nil || len(fleet.where(r.isOld)) == 0 {
		return
	}
	r.phase, r.deadline = r.upgrade, r.joinDeadline(r.group)
	if r.group.UpdateConfig.Strategy == minimal {
		return
	}
	surge := max(2*fleet.zones, r.group.UpdateConfig.atOnce(r.desired))
	if err := r.resize(r.group, Sizes(fleet.min, fleet.desired+surge, fleet.max+surge)); err != nil {
		r.fail(unknownFailure(err)[0])
		return
	}
	r.group.surge, r.phase = surge, r.scaleUp
}

// scaleUp waits for a ready new node in each zone that has an old one, and then cordons all the old ones.
func (r *replacement) scaleUp(fleet fleet) {
	ready := fleet.where(func(m machine) bool { return m.ready && !r.isOld(m) })
	uncovered := fleet.where(func(old machine) bool {
		return r.isOld(old) && !slices.ContainsFunc(ready, func(m machine) bool { return m.zone == old.zone })
	})
	if len(uncovered) > 0 && len(ready) < r.group.surge {
		r.awaitNodes(fleet)
		return
	}
	for _, m := range fleet.where(r.isOld) {
		r.group.retiring[m.id] = &retirement{}
	}
	r.phase, r.deadline = r.upgrade, r.joinDeadline(r.group)
}

func (r *replacement) awaitNodes(fleet fleet) {
	if r.now().After(r.deadline) {
		absent := fleet.where(func(m machine) bool { return !m.ready && !r.isOld(m) })
		r.fail(UpdateError{"NodeCreationFailure", "Couldn't proceed with upgrade process as new nodes are not joining node group " + r.group.Name, idsOf(absent)})
	}
}

// upgrade drains and terminates old nodes, a few at once. Auto Scaling replaces each.
func (r *replacement) upgrade(fleet fleet) {
	old := fleet.where(r.isOld)
	atOnce := r.group.UpdateConfig.atOnce(r.desired)
	serving := len(fleet.where(func(m machine) bool { return m.ready && !r.group.isDraining(m) }))
	floor := min(r.desired, fleet.desired)
	if len(old) == 0 && serving >= floor {
		r.phase = r.scaleDown
		return
	}
	if r.group.UpdateConfig.Strategy == minimal {
		floor -= atOnce
	}
	busy := fleet.where(r.group.isDraining)
	for _, m := range old {
		if len(busy) < atOnce && !r.group.isDraining(m) && (!m.ready || serving > floor) {
			busy = append(busy, m)
			if m.ready {
				serving--
			}
		}
	}
	if len(busy) == 0 {
		r.awaitNodes(fleet)
		return
	}
	r.deadline = r.joinDeadline(r.group)
	for _, m := range busy {
		switch state := r.drain(r.group, m, drainTimeout); {
		case state == stuck && !r.force:
			r.fail(UpdateError{"PodEvictionFailure", "Reached max retries while trying to evict pods from nodes in node group " + r.group.Name, []string{m.name}})
			return
		case state != draining:
			r.terminate(m, false)
		}
	}
}

// fail points the Auto Scaling group back and uncordons the old nodes. What EKS does with the
// nodes that it has already replaced is unconfirmed: see Readings.FailedUpdateRevertsNodes.
func (r *replacement) fail(cause UpdateError) {
	r.group.current = r.previous
	r.failure = append([]UpdateError{cause}, unknownFailure(r.repoint(r.group))...)
	r.uncordon()
	r.phase = r.scaleDown
}

// scaleDown takes the surge away, with drains that give up in silence. It stops early and leaves
// the size alone if something else has grown the group meanwhile (user guide).
func (r *replacement) scaleDown(fleet fleet) {
	if fleet.desired != r.desired+r.group.surge {
		r.group.surge = 0
	}
	surplus := min(r.group.surge, max(len(fleet.machines)-r.desired, 0))
	r.putFirst(fleet.machines, surplus)
	var waiting bool
	for i, m := range fleet.machines {
		if i >= surplus && (r.failure == nil || !r.isOld(m) || m.ready && !r.options.FailedUpdateRevertsNodes) {
			continue
		}
		waiting = true
		if r.drain(r.group, m, drainTimeout) != draining && r.terminate(m, i < surplus) && i < surplus {
			r.group.surge--
		}
	}
	if !waiting {
		desired := fleet.desired - r.group.surge
		r.failure = append(r.failure, unknownFailure(r.resize(r.group, Sizes(fleet.min, desired, max(*r.group.Scaling.Max, desired))))...)
		r.phase = nil
	}
}

// putFirst moves to the front the machines that should go: those of a failed update, then those
// that never joined, then the newest of the fullest zone.
func (r *replacement) putFirst(machines []machine, count int) {
	inZone := map[string]int{}
	for _, m := range machines {
		inZone[m.zone]++
	}
	for i := range count {
		slices.SortStableFunc(machines[i:], func(a, b machine) int {
			return cmp.Or(first(r.group.isDraining(a), r.group.isDraining(b)), first(r.isOld(a), r.isOld(b)), first(!a.ready, !b.ready),
				inZone[b.zone]-inZone[a.zone], b.launchedAt.Compare(a.launchedAt))
		})
		inZone[machines[i].zone]--
	}
}

// first orders what is true before what is false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// retirement is a cordoned node's progress. The times are zero until its drain starts and ends.
type retirement struct{ started, emptied time.Time }

func (g *nodegroup) isDraining(m machine) bool {
	return g.retiring[m.id] != nil && !g.retiring[m.id].started.IsZero()
}

type drainState int

const (
	draining drainState = iota
	drained
	stuck
)

// drain starts a node's drain or looks how far it is.
func (s *Service) drain(group *nodegroup, m machine, timeout time.Duration) drainState {
	if !group.isDraining(m) {
		group.retiring[m.id] = &retirement{started: s.now()}
	}
	progress := group.retiring[m.id]
	// The stand-in for a budget guards the nodes that were there first: its pod never moved.
	empty := !group.drainBlocked || !sameLaunch(group.builds[m.copyVersion], group.NodegroupSettings)
	if s.isLinked(group.cluster) {
		empty = empty && s.link.nodes[m.id].Drained
	}
	if empty && progress.emptied.IsZero() {
		progress.emptied = s.now()
	}
	switch {
	case !m.registers || !progress.emptied.IsZero() && s.now().Sub(progress.emptied) >= s.scaled(evictionGrace):
		return drained
	case progress.emptied.IsZero() && s.now().Sub(progress.started) >= s.patience(group.cluster, s.options.DrainTimeout, timeout):
		return stuck
	}
	return draining
}
