// Package ecs adapts the workload port to ECS: it proves container instances, and drains their tasks.
package ecs

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/workload"
)

// standaloneCost sends an instance with a standalone task to the back of the queue, so that the task has longest to finish.
const standaloneCost = 1000

// Port is one group's instances in one cluster. It is not safe for concurrent use.
type Port struct {
	session *awsapi.Session
	cluster Cluster
	timing  workload.Timing
	force   bool

	// now is when the last look began, and looked means that one has succeeded.
	now, stoppedListedAt time.Time
	looked               bool
	// blamed means that a fault has been laid on the new instances.
	blamed bool

	members map[string]*member
	// instanceIDs holds the EC2 id of each of the cluster's container instances, and tasks its tasks, both by ARN.
	instanceIDs map[string]string
	tasks       map[string]*task
	services    []*service
	// checked holds the task definitions that were seen to have a health check.
	checked map[string]bool

	denied   map[string]bool
	warnings report.Findings
}

var _ workload.Port = (*Port)(nil)

// Open returns the port for a cluster. It makes no call. Force says whether the user lets a drain be forced.
func Open(session *awsapi.Session, cluster Cluster, timing workload.Timing, force bool) *Port {
	return &Port{
		session: session, cluster: cluster, timing: timing, force: force,
		instanceIDs: map[string]string{}, tasks: map[string]*task{}, checked: map[string]bool{}, denied: map[string]bool{},
	}
}

// Name implements workload.Port.
func (p *Port) Name() string {
	return "ACTIVE in the ECS cluster " + p.cluster.Name + " with its daemons running"
}

// readLag is how long a read may lag.
func (p *Port) readLag() time.Duration { return 6 * p.timing.Poll }

// Observe implements workload.Port.
func (p *Port) Observe(ctx context.Context, hosts []workload.Host) (workload.View, error) {
	p.now = time.Now()
	p.meet(hosts)
	if err := p.read(ctx); err != nil {
		return workload.View{}, err
	}
	p.looked = true
	p.measure()

	view := workload.View{
		Hosts: map[string]workload.State{}, Absent: "it has not registered with the ECS cluster " + p.cluster.Name,
		Fault: p.fault(), Warnings: p.warnings, ManagesProtection: p.cluster.ManagesProtection,
	}
	starting := len(p.starting())
	for _, m := range p.joined() {
		state := workload.State{Name: m.ID, Unready: p.unready(m), Mark: m.mark, FoundDraining: p.drainedByOthers(m), Cost: cost(m)}
		if m.mark == workload.Draining {
			state.Left, state.Waiting = p.left(m)
		} else if m.Role == workload.Old {
			state.Held = held(m, starting)
		}
		view.Hosts[m.ID] = state
	}
	for _, s := range p.replicas() {
		view.Services = append(view.Services, workload.Service{Name: s.name, Ready: s.ready, Wanted: s.desired, Lowest: s.lowest})
		if s.weak() {
			view.Away = append(view.Away, fmt.Sprintf("the ECS service %s (%d of %s)", s.name, s.ready, report.Count(s.was, "healthy task")))
		}
	}
	return view, nil
}

func (p *Port) read(ctx context.Context) error {
	if err := p.readInstances(ctx); err != nil {
		return err
	}
	if err := p.readTasks(ctx); err != nil {
		return err
	}
	p.link()
	if err := p.readServices(ctx); err != nil {
		return err
	}
	return p.verifyEmpty(ctx)
}

// cost puts the emptiest instances first. They have the fewest tasks to move, and the most room to attract others.
func cost(m *member) (cost int) {
	for _, t := range m.unstopped() {
		if cost++; t.service == nil {
			cost += standaloneCost
		}
	}
	return cost
}

// starting lists the new instances that should soon count. One that is slow is not waited for.
func (p *Port) starting() []*member {
	return where(sorted(p.members), func(m *member) bool {
		return m.Role == workload.New && (m.arn == "" || m.NeverProven) && !p.lasted(m.firstSeen, p.timing.ReadyTimeout/2)
	})
}

// held gathers drains into waves. ECS cannot bar tasks from an instance without draining it, so a task is
// likeliest to land on a new instance when many of those are ready, and as many old ones drain at once.
func held(m *member, starting int) string {
	moves := where(m.unstopped(), func(t *task) bool { return t.service != nil && !t.isDaemon() })
	if i := slices.IndexFunc(moves, func(t *task) bool { return t.service.weak() && !t.service.moving }); i >= 0 {
		return moves[i].service.shortfall()
	}
	if len(moves) > 0 && starting > 0 && m.status == active {
		return "its tasks wait for the new instances that are still starting, so that they move only once"
	}
	return ""
}
