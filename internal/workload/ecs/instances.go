package ecs

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/evenkeel/evenkeel/internal/set"
	"github.com/evenkeel/evenkeel/internal/workload"
)

const (
	active      = string(types.ContainerInstanceStatusActive)
	draining    = string(types.ContainerInstanceStatusDraining)
	registering = string(types.ContainerInstanceStatusRegistering)
	inactive    = "INACTIVE"
)

// member is an instance of the group.
type member struct {
	workload.Host
	firstSeen time.Time
	// arn is empty until it has registered.
	arn, status, statusReason string
	connected                 bool
	// tasks are those that ECS still shows on it, stopped ones included.
	tasks []*task

	// soundAt is when it last had everything that a ready instance has.
	soundAt time.Time
	mark    workload.Mark
	drain   drain
	// undrainedAt is when we set it back to ACTIVE.
	undrainedAt time.Time
}

func (m *member) unstopped() []*task {
	return where(m.tasks, func(t *task) bool { return !t.stopped() })
}

// meet brings the members in line with the hosts, and takes over the drains that an earlier run began.
func (p *Port) meet(hosts []workload.Host) {
	members := make(map[string]*member, len(hosts))
	for _, host := range hosts {
		m := p.members[host.ID]
		if m == nil {
			m = &member{firstSeen: p.now}
		}
		if host.Drained && !m.Drained && m.mark == workload.Unmarked && m.undrainedAt.IsZero() {
			m.mark, m.drain = workload.Draining, drain{ours: !host.FoundDraining, inherited: true}
		}
		m.Host, members[host.ID] = host, m
	}
	p.members = members
}

// sorted keeps calls and messages the same from run to run.
func sorted[Item any](items map[string]*Item) []*Item {
	list := make([]*Item, 0, len(items))
	for _, key := range slices.Sorted(maps.Keys(items)) {
		list = append(list, items[key])
	}
	return list
}

func where[Item any](items []Item, match func(Item) bool) (found []Item) {
	for _, item := range items {
		if match(item) {
			found = append(found, item)
		}
	}
	return found
}

// readInstances describes the group's container instances at each look, and the cluster's others only once.
func (p *Port) readInstances(ctx context.Context) error {
	listed, err := listInstances(ctx, p.session.ECS, &ecs.ListContainerInstancesInput{Cluster: &p.cluster.Name})
	if err != nil {
		return err
	}
	wanted := where(listed, func(arn string) bool { return p.instanceIDs[arn] == "" || p.members[p.instanceIDs[arn]] != nil })
	// An instance that is missing from one list has not thereby left the cluster.
	for _, m := range p.members {
		if m.arn != "" {
			wanted = append(wanted, m.arn)
		}
	}
	records, err := describeInstances(ctx, p.session.ECS, p.cluster.Name, set.Of(wanted))
	if err != nil {
		return err
	}
	for _, record := range records {
		arn := aws.ToString(record.ContainerInstanceArn)
		p.instanceIDs[arn] = cmp.Or(aws.ToString(record.Ec2InstanceId), arn)
	}
	// It may be one of ours, which would then pass for an instance that has nothing to drain.
	if i := slices.IndexFunc(listed, func(arn string) bool { return p.instanceIDs[arn] == "" }); i >= 0 {
		return partialError{listed[i], "MISSING"}
	}
	for _, m := range p.members {
		m.arn = ""
	}
	// An agent that has lost its state registers again, and its earlier record lingers.
	slices.SortStableFunc(records, func(a, b types.ContainerInstance) int {
		return aws.ToTime(a.RegisteredAt).Compare(aws.ToTime(b.RegisteredAt))
	})
	for _, record := range records {
		if m := p.members[aws.ToString(record.Ec2InstanceId)]; m != nil && aws.ToString(record.Status) != inactive {
			m.arn, m.connected = aws.ToString(record.ContainerInstanceArn), record.AgentConnected
			m.status, m.statusReason = aws.ToString(record.Status), aws.ToString(record.StatusReason)
		}
	}
	return nil
}

func (p *Port) joined() []*member {
	return where(sorted(p.members), func(m *member) bool { return m.arn != "" })
}

// drainedByOthers allows for a read that does not yet show our own undrain.
func (p *Port) drainedByOthers(m *member) bool {
	return m.status == draining && !m.drain.ours && p.now.Sub(m.undrainedAt) >= p.readLag()
}

// unready overlooks a short lapse in an instance that was sound, because a sound agent reconnects several times an hour.
func (p *Port) unready(m *member) string {
	switch {
	case p.drainedByOthers(m):
		return "something else has set it DRAINING in ECS"
	case m.status != active && m.status != draining:
		return withReason("its status in ECS is "+m.status, m.statusReason)
	}
	lack := "its ECS agent is not connected"
	if m.connected {
		lack = p.missingDaemon(m)
	}
	if lack == "" {
		m.soundAt = p.now
	} else if p.now.Sub(m.soundAt) >= p.readLag() {
		return lack
	}
	return ""
}

func withReason(what, reason string) string {
	if reason == "" {
		return what
	}
	return what + ": " + reason
}

// missingDaemon expects each daemon that ECS has tried to start there, and each that ran on all of the old instances.
func (p *Port) missingDaemon(m *member) string {
	if m.Role != workload.New || m.status != active {
		return ""
	}
	for _, s := range where(p.services, func(s *service) bool { return s.daemon && s.exists }) {
		own := where(m.tasks, func(t *task) bool { return t.service == s })
		if len(own) == 0 && !s.everywhere || slices.ContainsFunc(own, (*task).running) {
			continue
		}
		lack := "the daemon " + s.name + " is not running on it"
		if failed := where(own, (*task).failed); len(failed) > 0 {
			return withReason(lack, failed[0].stoppedReason)
		}
		return lack
	}
	return ""
}
