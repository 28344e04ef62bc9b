package ecs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/workload"
)

// drain is the state of a member that is marked Draining.
type drain struct {
	// ours means that we may have set it DRAINING, and inherited that an earlier run marked it.
	ours, inherited bool
	// begunAt is when it was marked, and shownSince since when ECS has shown it DRAINING.
	begunAt, shownSince, forcedAt time.Time
	// obstacle is why it is not DRAINING yet.
	obstacle string
	// verified means that the instance's own lists have shown nothing but stopped tasks.
	verified bool
}

// concerns reports whether a task on the instance is one that this drain moves.
func (d drain) concerns(t *task) bool {
	return d.inherited || !t.stopped() || !t.readAt.Before(d.begunAt) && !t.excused
}

// Mark sets back to ACTIVE what we set DRAINING. ECS has nothing for the other marks, and Evict begins a drain.
func (p *Port) Mark(ctx context.Context, marks map[string]workload.Mark) error {
	changed := where(p.joined(), func(m *member) bool {
		mark, given := marks[m.ID]
		return given && mark != m.mark
	})
	refused, err := p.setStatus(ctx, arnsOf(where(changed, func(m *member) bool { return m.drain.ours })), types.ContainerInstanceStatusActive)
	if err != nil {
		return err
	}
	for _, m := range changed {
		if reason := refused[m.arn]; reason != "" {
			err = fmt.Errorf("ECS did not set %s back to ACTIVE: %s", m.ID, reason)
			continue
		}
		if m.drain.ours {
			m.undrainedAt = time.Now()
		}
		m.mark, m.drain = marks[m.ID], drain{begunAt: time.Now()}
	}
	return err
}

func arnsOf(members []*member) (arns []string) {
	for _, m := range members {
		arns = append(arns, m.arn)
	}
	return arns
}

// Evict sets the instances DRAINING. AWS does not say that a task's protection holds in a drain,
// so an instance with a protected task stays ACTIVE for as long as that lasts.
func (p *Port) Evict(ctx context.Context, instanceIDs []string, force bool) error {
	leaving := where(p.joined(), func(m *member) bool { return m.mark == workload.Draining && slices.Contains(instanceIDs, m.ID) })
	due := where(leaving, func(m *member) bool { return m.status == active })
	var tasks []*task
	for _, m := range due {
		if m.drain.obstacle = ""; !force {
			tasks = append(tasks, m.tasks...)
		}
	}
	protected, err := p.protectedAmong(ctx, tasks)
	if err != nil {
		return err
	}
	for _, t := range where(tasks, func(t *task) bool { return protected[t.arn] }) {
		t.host.drain.obstacle = "the task " + t.String() + " is protected"
	}
	due = where(due, func(m *member) bool { return m.drain.obstacle == "" })
	for _, m := range due {
		// The reply may be lost.
		m.drain.ours = true
	}
	refused, err := p.setStatus(ctx, arnsOf(due), types.ContainerInstanceStatusDraining)
	for _, m := range where(due, func(m *member) bool { return refused[m.arn] != "" }) {
		m.drain.obstacle = "ECS would not set it DRAINING: " + refused[m.arn]
	}
	if err != nil || !force {
		return err
	}
	return p.stopTasks(ctx, where(leaving, func(m *member) bool { return m.status != active }))
}

// stopTasks takes daemons last. For half of the time that force has, it leaves to ECS the tasks that ECS can move,
// and takes those of other services one by one, as they are replaced.
func (p *Port) stopTasks(ctx context.Context, members []*member) error {
	hit := map[*service]bool{}
	for _, m := range members {
		m.drain.forcedAt = cmp.Or(m.drain.forcedAt, p.now)
		gently := m.connected && !p.lasted(m.drain.forcedAt, p.timing.DrainTimeout/2)
		busy := m.connected && slices.ContainsFunc(m.unstopped(), func(t *task) bool { return !t.isDaemon() })
		for _, t := range m.unstopped() {
			s := t.service
			if t.unwanted || t.isDaemon() && busy || s != nil && !s.daemon && gently && (hit[s] || s.weak() || !s.neverDrains() && s.unplaced() == "") {
				continue
			}
			hit[s] = true
			_, err := p.session.ECS.StopTask(ctx, &ecs.StopTaskInput{Cluster: &p.cluster.Name, Task: &t.arn, Reason: new("evenkeel forced the drain of " + m.ID)})
			// This is ECS's answer for a task that it no longer has.
			if err != nil && !awsapi.HasCode(err, "InvalidParameterException") {
				return awsapi.Explain(err)
			}
		}
	}
	return nil
}

// verifyEmpty has the last word on an instance that seems empty. It waits for reads to catch up with the drain,
// and then asks for the instance's own tasks, with those that ECS already wants stopped.
func (p *Port) verifyEmpty(ctx context.Context) error {
	for _, m := range where(p.joined(), func(m *member) bool { return m.mark == workload.Draining }) {
		d := &m.drain
		d.shownSince = p.since(d.shownSince, m.status != active && m.status != registering)
		if !p.lasted(d.shownSince, p.readLag()) || len(m.unstopped()) > 0 {
			d.verified = false
			continue
		}
		if d.verified {
			continue
		}
		var listed []string
		for _, desired := range []types.DesiredStatus{types.DesiredStatusRunning, types.DesiredStatusStopped} {
			arns, err := p.listTasks(ctx, &m.arn, desired)
			if err != nil {
				return err
			}
			listed = append(listed, arns...)
		}
		d.verified = !slices.ContainsFunc(listed, func(arn string) bool { return p.tasks[arn] == nil || !p.tasks[arn].stopped() })
	}
	return nil
}

// left counts what must still happen before a draining instance may end, and names the weightiest of it.
func (p *Port) left(m *member) (count int, waiting string) {
	tasks, forced := m.unstopped(), !m.drain.forcedAt.IsZero()
	// An agent that is cut off never reports that a task has stopped.
	if forced && !m.connected && !slices.ContainsFunc(tasks, func(t *task) bool { return !t.unwanted }) {
		return 0, ""
	}
	if m.drain.shownSince.IsZero() {
		return len(tasks) + 1, cmp.Or(m.drain.obstacle, "ECS is to set it DRAINING")
	}
	if len(tasks) > 0 {
		return len(tasks) + 1, report.Count(len(tasks), "task") + " left" + hindrance(m, tasks)
	}
	for _, t := range m.tasks {
		if s := t.service; s != nil && !forced && m.drain.concerns(t) && s.weak() {
			return 1, s.shortfall()
		}
	}
	if !m.drain.verified {
		return 1, "making sure that it has no task left"
	}
	return 0, ""
}

func hindrance(m *member, tasks []*task) string {
	if !m.connected {
		return ", and its ECS agent is not connected"
	}
	for _, t := range where(tasks, func(t *task) bool { return !t.unwanted && !t.isDaemon() }) {
		switch s := t.service; {
		case s == nil:
			return ", of which " + t.String() + " belongs to no service, so ECS will not stop it"
		case s.neverDrains():
			return ", and " + s.stalemate()
		case s.unplaced() != "":
			return ", and ECS says: " + s.unplaced()
		}
	}
	return ""
}
