package podplan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/workload"
)

// account is what we owe a workload whose pods we have moved.
type account struct {
	// ready is how many pods must be ready, unless the owner comes to want fewer.
	ready int
	// pods is how many there were, and unborn how many successors have yet to be seen. Where the owner cannot be read,
	// they tell a successor that was never made from a pod that the owner took away.
	pods, unborn int
	// revisions are those that we moved. Unready pods of any other belong to the owner's own deploy.
	revisions []string
	seen      map[types.UID]*sighting
	// stall runs while the workload is short and no pod gets ready.
	stall timer
}

type sighting struct {
	wasReady bool
	unready  timer
}

// strength is how a workload stands at one look.
type strength struct {
	// serving leaves out the ready pods that are about to end with their Node.
	wanted, serving int
	// short is how far our moves have left it below what it is owed.
	// parked is the part of that which waiting cannot cure, as the successors are on old Nodes themselves.
	short, parked int
	// elsewhere is how far the moves of other rolls have.
	elsewhere int
	// late are the pods that do not serve yet and may be our successors, on Nodes that stay or on none.
	late []*Pod
	// excused is how many pods may be unready through no act of ours.
	excused int
}

func (s strength) awaited() int { return s.short - s.parked }

// measure sets a workload's strength, and brings its account up to date.
func (m *Mover) measure(c *census, g *group) {
	a := m.reopen(c, g)
	g.wanted = a.wanted(g)
	g.serving = count(g.live, func(p *Pod) bool { return m.serves(c, p) })
	for name, d := range g.debts {
		if c.nodes[name].host.ID == "" {
			if _, known := g.declared(); !known {
				g.wanted = max(g.wanted, d.Pods)
			}
			g.elsewhere = max(g.elsewhere, g.unpaid(d))
		}
	}
	if a == nil {
		return
	}
	a.ready = min(a.ready, g.wanted)
	g.excused = g.wanted - a.ready
	restarting := slices.ContainsFunc(g.live, func(p *Pod) bool { return c.nodes[p.node].restarts(p) })
	ours, onOld, returned := max(0, g.wanted-len(g.live)), 0, 0
	for _, p := range g.live {
		if restarting {
			a.own(p)
		}
		if m.serves(c, p) || !slices.Contains(a.revisions, p.revision) {
			continue
		}
		ours++
		switch n := c.nodes[p.node]; {
		case m.stays(c, n, p):
			returned++
		case n.restarts(p):
		case n.isOld():
			onOld++
		default:
			g.late = append(g.late, p)
		}
	}
	g.short = max(0, min(a.ready-g.serving, ours))
	g.parked = min(g.short, returned+max(0, onOld-g.excused))
}

// reopen returns the workload's account, which an earlier run may have left on the roll's Nodes. It is nil if there is none.
// What a run left that gave up counts only once a drain begins again, so that an abort need not wait for it.
func (m *Mover) reopen(c *census, g *group) *account {
	if a := m.accounts[g.Key]; a != nil {
		return a
	}
	var last debt
	var revisions []string
	for name, d := range g.debts {
		if n := c.nodes[name]; n.host.ID != "" && (n.record.Mark == workload.Draining || slices.ContainsFunc(c.old, (*node).isDraining)) {
			if revisions = append(revisions, d.Revisions...); d.Turn > last.Turn {
				last = d
			}
		}
	}
	if last.Turn == 0 {
		return nil
	}
	a := m.open(g)
	slices.Sort(revisions)
	a.ready, a.pods, a.unborn, a.revisions = last.Ready, last.Pods, last.Pods-len(g.live), slices.Compact(revisions)
	return a
}

func (m *Mover) open(g *group) *account {
	if m.accounts[g.Key] == nil {
		a := &account{seen: map[types.UID]*sighting{}}
		for _, p := range g.live {
			a.seen[p.UID] = &sighting{wasReady: p.ready}
		}
		m.accounts[g.Key] = a
	}
	return m.accounts[g.Key]
}

func (a *account) own(p *Pod) {
	if !slices.Contains(a.revisions, p.revision) {
		a.revisions = append(a.revisions, p.revision)
	}
}

// wanted is the owner's word where that can be read, and otherwise what the pods show. The account may be nil.
func (a *account) wanted(g *group) int {
	wanted := g.present()
	if a != nil {
		seen := make(map[types.UID]*sighting, len(g.live))
		for _, p := range g.live {
			if seen[p.UID] = a.seen[p.UID]; seen[p.UID] == nil {
				seen[p.UID] = &sighting{}
				a.unborn--
			}
			if p.ready && !seen[p.UID].wasReady {
				seen[p.UID].wasReady, a.stall = true, timer{}
			}
		}
		a.seen, a.unborn = seen, max(0, min(a.unborn, a.pods-len(g.live)))
		wanted = max(wanted, len(g.live)+a.unborn)
	}
	if replicas, known := g.declared(); known {
		return replicas
	}
	return wanted
}

func (m *Mover) serves(c *census, p *Pod) bool {
	n := c.nodes[p.node]
	return p.ready && !n.isGone() && !n.restarts(p) && !m.stays(c, n, p) && (n.isOld() || m.steady(c, p))
}

// steady reports whether a ready pod has lasted long enough to be counted on.
func (m *Mover) steady(c *census, p *Pod) bool {
	minReady := min(c.groups[p.Workload].minReady, m.rules.ReadyTimeout/2)
	return !m.justRestarted(c, p) && (minReady == 0 || c.now.Sub(p.readyAt) >= minReady)
}

// justRestarted knows the pod that is ready between its crashes, as one with no readiness probe is.
func (m *Mover) justRestarted(c *census, p *Pod) bool {
	return !p.restartedAt.IsZero() && c.now.Sub(p.restartedAt) < m.rules.settling()
}

// overdue reports whether the workload has had its time to come back, and names the pod that has not. That is nil if none was made.
func (m *Mover) overdue(c *census, g *group) (culprit *Pod, failed bool) {
	a := m.accounts[g.Key]
	var overdue []*Pod
	for _, p := range g.live {
		if n := c.nodes[p.node]; n.isOld() || p.ready && !n.isGone() && !m.justRestarted(c, p) {
			a.seen[p.UID].unready = timer{}
		}
	}
	for _, p := range g.late {
		if a.seen[p.UID].unready.passed(m.clock, m.rules.ReadyTimeout) {
			overdue = append(overdue, p)
		}
	}
	// A member's successor is not made until the member has used its grace period.
	if g.awaited() == 0 || g.stateful() && slices.ContainsFunc(g.leaving, func(p *Pod) bool { return c.now.Before(p.graceEnds) }) {
		a.stall = timer{}
		return nil, false
	}
	if stalled := a.stall.passed(m.clock, m.rules.ReadyTimeout); !stalled && len(overdue) <= g.excused {
		return nil, false
	}
	if len(overdue) == 0 {
		overdue = g.late
	}
	if len(overdue) == 0 {
		return nil, true
	}
	// Those that were excused have been unready the longest.
	return slices.MaxFunc(overdue, func(p, q *Pod) int { return cmp.Compare(a.seen[p.UID].unready.began, a.seen[q.UID].unready.began) }), true
}

// failure blames the new Nodes only where they have not shown that they can run the workload.
func (m *Mover) failure(c *census, g *group, culprit *Pod) *Failure {
	failed := &Failure{Fault: workload.Fault{
		Cause: report.Refuse("%s", wordsf("%s did not come back within %s: %s", g.Key, m.rules.ReadyTimeout, g.shortfall(culprit))),
	}}
	if culprit == nil {
		return failed
	}
	if culprit.trouble == "" {
		failed.Unexplained = culprit
	}
	failed.BlamesNew = c.nodes[culprit.node].isNew() &&
		!slices.ContainsFunc(g.live, func(p *Pod) bool { return m.serves(c, p) && p.revision == culprit.revision && c.nodes[p.node].isNew() })
	return failed
}

// shortfall says what a workload that is short is waiting for. The pod may be nil.
func (g *group) shortfall(late *Pod) string {
	_, known := g.declared()
	switch {
	case late != nil:
		return late.unreadiness()
	case len(g.leaving) > 0 && g.stateful():
		return fmt.Sprintf("pod %s is still terminating", g.leaving[0])
	case g.creationFailure() != "":
		return "its next pod cannot be created (" + g.creationFailure() + ")"
	case len(g.live) >= g.wanted:
		return "its next pod is not ready on a node that stays"
	case !known:
		return fmt.Sprintf("it has %d of its %s, and its owner could not be read to tell whether it was scaled down", len(g.live), report.Count(g.wanted, "pod"))
	}
	return fmt.Sprintf("only %d of its %s exist", len(g.live), report.Count(g.wanted, "pod"))
}

func (g *group) absence() string {
	var late *Pod
	if len(g.late) > 0 {
		late = g.late[0]
	}
	return fmt.Sprintf("%s is not back yet: %s", g.Key, g.shortfall(late))
}

func (g *group) creationFailure() string {
	for _, condition := range cmp.Or(g.deployment, &appsv1.Deployment{}).Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return Brief(condition.Message)
		}
	}
	return ""
}

// owes reports whether the workload's shortfall is more than later moves off other Nodes account for.
func (g *group) owes(c *census, d debt) bool {
	left := g.awaited() - count(g.late, (*Pod).heldBySpread)
	for name, later := range g.debts {
		if later.Turn > d.Turn && !c.nodes[name].isGone() {
			left -= later.Moved
		}
	}
	return left > 0
}

// unpaid is how many more serving pods the debt asks for than the workload has.
func (g *group) unpaid(d debt) int { return min(d.Ready, g.wanted) - g.serving }

// timer measures from the first time that it is asked.
type timer struct {
	began   time.Duration
	running bool
}

func (t *timer) passed(clock, limit time.Duration) bool {
	if !t.running {
		*t = timer{clock, true}
	}
	return clock-t.began >= limit
}
