package podplan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/workload"
)

// Mover is one run's memory. What must outlive a kill is also on the Nodes; the rest starts afresh, which only makes waits longer.
type Mover struct {
	rules Rules
	// clock counts the time for which the cluster could be seen, so that an outage uses up no workload's time.
	clock    time.Duration
	lookedAt time.Time

	accounts map[Key]*account
	tallies  map[Key]*tally
	memories map[string]*memory
	daemons  map[Key]constraints
	// refused holds why each pod's last move was turned down.
	refused   map[types.UID]string
	told      map[string]bool
	misfitFor timer
	last      *turn
}

// memory is what is known of one instance's Node from earlier looks.
type memory struct {
	role   workload.Role
	ready  timer
	proven bool
	departure
}

type departure struct {
	// queued orders the drains. It is when the Node was cordoned, or last passed over.
	cordoned, queued            time.Time
	draining, excluded, emptied timer
	// found holds the pods that each workload had here when its first was sent away.
	found             map[Key][]types.UID
	forced, returning bool
}

// tally follows a workload that has or had pods on the old Nodes.
type tally struct {
	// ready is the count at the last look, less the pods that have gone since.
	ready, lowest int
	// turn is its last move by any roll, and since runs from that.
	turn  int
	since timer
}

func (t *tally) lively(clock, limit time.Duration) bool {
	return t != nil && !t.since.passed(clock, limit)
}

// Failure is a fault that may lack its reason.
type Failure struct {
	workload.Fault
	// Unexplained is the pod at fault, if its status does not say why. Its events may.
	Unexplained *Pod
}

// NewMover begins a run.
func NewMover(rules Rules) *Mover {
	return &Mover{
		rules: rules, accounts: map[Key]*account{}, tallies: map[Key]*tally{}, memories: map[string]*memory{},
		daemons: map[Key]constraints{}, refused: map[types.UID]string{}, told: map[string]bool{},
	}
}

// NeedsPods reports whether a look at these hosts needs more of the cluster than its Nodes.
func (m *Mover) NeedsPods(hosts []workload.Host) bool {
	return len(m.tallies)+len(m.daemons) > 0 || slices.ContainsFunc(hosts, func(h workload.Host) bool { return h.Role == workload.Old })
}

// Blind says that a look has failed. Nothing is moved until another succeeds.
func (m *Mover) Blind() { m.lookedAt, m.last = time.Time{}, nil }

// Look judges a reading that began at now, and decides what Orders will give.
func (m *Mover) Look(cluster Cluster, hosts []workload.Host, now time.Time) (workload.View, *Failure, error) {
	c, err := takeCensus(cluster, hosts, m.rules, now)
	if err != nil {
		return workload.View{}, nil, err
	}
	m.clock, m.lookedAt = m.clock+now.Sub(cmp.Or(m.lookedAt, now)), now
	m.remember(c)
	m.proveNew(c)
	view := workload.View{Hosts: make(map[string]workload.State, len(c.hosted)), Absent: "it has not registered as a Node"}
	for _, n := range c.hosted {
		state := workload.State{Name: n.Name, Unready: n.unready, Mark: n.mark}
		if !n.isOld() {
			// Surge is given back by the emptiest Node, so that few pods move twice.
			state.Cost = count(n.pods, func(p *Pod) bool { return !p.resident })
		}
		if n.mark == workload.Draining && !n.isOld() {
			// Its pods are not counted, so it must not pass for empty.
			state.Left, state.Waiting = 1, "it is not being replaced"
		}
		view.Hosts[n.host.ID] = state
	}
	if !m.NeedsPods(hosts) {
		return view, nil, nil
	}
	t := m.newTurn(c)
	followed := t.follow(&view)
	failure := cmp.Or(t.judge(followed, &view), t.checkFit())
	t.drainAll(followed, &view)
	for _, n := range c.hosted {
		state := view.Hosts[n.host.ID]
		state.Owing = slices.ContainsFunc(n.record.Debts, func(d debt) bool { return c.groups[d.Workload].unpaid(d) > 0 })
		view.Hosts[n.host.ID] = state
	}
	for _, finding := range cluster.unchecked() {
		t.warn("unchecked", finding)
	}
	view.Warnings, m.last = t.warnings, t
	return view, failure, nil
}

func (m *Mover) newTurn(c *census) *turn {
	return &turn{Mover: m, room: newRoom(c), balancers: findBalancers(c.Services), going: map[Key]int{}, spent: map[string]int{}, drains: map[string]*drain{}}
}

func (m *Mover) memoryOf(n *node) *memory {
	if m.memories[n.host.ID] == nil {
		m.memories[n.host.ID] = &memory{role: n.host.Role}
	}
	return m.memories[n.host.ID]
}

func (m *Mover) remember(c *census) {
	turned := false
	for _, n := range c.hosted {
		memory := m.memoryOf(n)
		turned, memory.role = turned || memory.role == workload.New && n.isOld(), n.host.Role
		switch {
		case !n.isDraining():
			memory.departure = departure{}
		case memory.cordoned.IsZero():
			memory.departure = departure{cordoned: c.now, queued: c.now, draining: timer{m.clock, true}, found: map[Key][]types.UID{}}
		case m.last.passedOver(n):
			memory.queued = c.now
		}
	}
	// A rollback is not held to the time that the failed change used up.
	if turned {
		m.misfitFor = timer{}
		for _, a := range m.accounts {
			a.stall = timer{}
			for _, seen := range a.seen {
				seen.unready = timer{}
			}
		}
	}
}

// passedOver reports whether the Node had moves to make, and its orders were not asked for. It must not keep others' turns.
func (t *turn) passedOver(n *node) bool {
	return t != nil && t.drains[n.host.ID] != nil && len(t.drains[n.host.ID].moves) > 0
}

// cameBack reports whether the pod was put on a draining Node in the place of one that we sent away.
func (m *Mover) cameBack(n *node, p *Pod) bool {
	if !n.isDraining() {
		return false
	}
	first, sent := m.memoryOf(n).found[p.Workload]
	return sent && !slices.Contains(first, p.UID)
}

// stays reports whether the pod is left to end with its Node. The scheduler likes an empty Node best, so it puts a pod that
// tolerates cordons straight back, and evicting it again would never end. Only a budget is reason to keep trying.
func (m *Mover) stays(c *census, n *node, p *Pod) bool {
	return m.cameBack(n, p) && p.ignoresCordons() && (m.memoryOf(n).forced || len(c.budgets.matching(p)) == 0)
}

// follow measures the workloads that the roll touches, and returns them in order.
func (t *turn) follow(view *workload.View) (followed []*group) {
	track := func(key Key) {
		if t.tallies[key] == nil {
			t.tallies[key] = &tally{lowest: t.group(key).readyPods()}
		}
	}
	for _, n := range t.hosted {
		for _, p := range n.leavers {
			if p.replaced() {
				track(p.Workload)
			}
		}
		for _, d := range n.record.Debts {
			track(d.Workload)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(t.tallies), Key.compare) {
		g, tally := t.group(key), t.tallies[key]
		t.measure(t.census, g)
		if last := g.lastDebt().Turn; last != tally.turn {
			tally.turn, tally.since = last, timer{}
		}
		tally.ready = g.readyPods()
		tally.lowest = min(tally.lowest, tally.ready)
		view.Services = append(view.Services, workload.Service{Name: key.String(), Ready: g.readyPods(), Wanted: g.wanted, Lowest: tally.lowest})
		guarded := func(p *Pod) bool { return p.guardedAt(t.now) }
		if g.awaited()+g.elsewhere > 0 && (slices.ContainsFunc(g.live, guarded) || slices.ContainsFunc(g.leaving, guarded)) {
			t.careFor = g
		}
		followed = append(followed, g)
	}
	return followed
}

// judge lists the workloads that are not back, and fails for one that is out of time.
func (t *turn) judge(followed []*group, view *workload.View) (first *Failure) {
	for _, g := range followed {
		if t.accounts[g.Key] == nil {
			continue
		}
		if g.short > 0 {
			view.Away = append(view.Away, g.absence())
		}
		if culprit, failed := t.overdue(t.census, g); failed {
			if failure := t.failure(t.census, g, culprit); first == nil || failure.BlamesNew && !first.BlamesNew {
				first = failure
			}
		}
	}
	return first
}

// checkFit finds a pod that the new Nodes cannot run and the others have no room for.
func (t *turn) checkFit() *Failure {
	var misfits []*Pod
	for _, p := range t.movers() {
		switch {
		case !t.needsRoom(p) || t.stays(t.census, t.nodes[p.node], p):
		case t.pinned(p) && !t.rules.Force:
			return &Failure{Fault: workload.Fault{Cause: refusePinned([]*Pod{p})}}
		case t.beyondLaunches(p) != "" && !t.pinned(p) && !t.place(p):
			misfits = append(misfits, p)
		}
	}
	if len(misfits) == 0 {
		t.misfitFor = timer{}
		return nil
	}
	// Labels and devices reach a Node some time after it is Ready.
	first := misfits[0]
	t.misfit = string(wordsf("%s would have nowhere to run: for pod %s, %s",
		report.Few(workloadsOf(misfits, func(*Pod) bool { return true })), first, t.beyondLaunches(first)))
	if !t.misfitFor.passed(t.clock, t.rules.settling()) {
		return nil
	}
	return &Failure{Fault: workload.Fault{Cause: report.Refuse("%s", report.Words(t.misfit)), BlamesNew: true}}
}

// drainAll gives room and turns first to the drains that began first, so that each of them ends.
func (t *turn) drainAll(followed []*group, view *workload.View) {
	unscheduled := t.keepRoomForSuccessors(followed)
	draining := slices.DeleteFunc(slices.Clone(t.old), func(n *node) bool { return !n.isDraining() })
	slices.SortStableFunc(draining, func(a, b *node) int { return t.memoryOf(a).queued.Compare(t.memoryOf(b).queued) })
	var homeless []*Pod
	stuck := true
	for _, n := range draining {
		d, state := t.drain(n), view.Hosts[n.host.ID]
		d.describe(&state, t.memoryOf(n).returning)
		t.drains[n.host.ID], view.Hosts[n.host.ID] = d, state
		homeless, stuck = append(homeless, d.homeless...), stuck && len(d.homeless) > 0
	}
	// A drain that lacks room holds its slot, so the Nodes behind it cannot make room for it.
	waitsForSlot := len(draining) > 0
	for _, n := range t.old {
		if n.isDraining() {
			continue
		}
		state := view.Hosts[n.host.ID]
		lacking := t.try(slices.DeleteFunc(slices.Clone(n.leavers), func(p *Pod) bool { return !t.needsRoom(p) || t.pinned(p) }))
		if state.Held = t.misfit; state.Held == "" && len(lacking) > 0 {
			state.Held = t.lackOf(lacking[0])
		}
		if view.Hosts[n.host.ID] = state; !waitsForSlot {
			homeless, stuck = append(homeless, lacking...), stuck && len(lacking) > 0
		}
	}
	if !stuck {
		homeless = nil
	}
	joining := slices.ContainsFunc(t.hosts, func(h workload.Host) bool {
		state, joined := view.Hosts[h.ID]
		return h.Role == workload.New && (!joined || state.Unready != "")
	})
	if joining || t.misfit != "" {
		return
	}
	for _, p := range slices.Concat(homeless, unscheduled) {
		view.Room = append(view.Room, t.zoneFor(p))
	}
	slices.Sort(view.Room)
	view.Room = slices.Compact(view.Room)
}

// keepRoomForSuccessors serves the pods that are on their way before any other. It returns those that the scheduler has no room for.
func (t *turn) keepRoomForSuccessors(followed []*group) (unscheduled []*Pod) {
	for _, g := range followed {
		// A spread constraint is met once the draining Node is gone, or else by an empty Node.
		keepsNode := slices.ContainsFunc(g.live, func(p *Pod) bool { return t.nodes[p.node].isDraining() })
		for _, p := range g.late {
			if p.node == "" && (!t.place(p) && p.unschedulable || p.heldBySpread() && keepsNode && g.short >= g.allowance()) && g.short > 0 {
				unscheduled = append(unscheduled, p)
			}
		}
		for _, p := range g.leaving {
			if g.stateful() && t.nodes[p.node].isOld() {
				t.place(p)
			}
		}
	}
	return unscheduled
}
