package ecs

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ecs/types"

	"github.com/evenkeel/evenkeel/internal/set"
	"github.com/evenkeel/evenkeel/internal/workload"
)

// task is one of the cluster's tasks.
type task struct {
	arn, instanceARN, definition string
	// serviceName is empty for a standalone task.
	serviceName string
	status      string
	// unwanted means that its desired status is STOPPED. It may take minutes more to stop.
	unwanted      bool
	health        types.HealthStatus
	stopCode      types.TaskStopCode
	stoppedReason string
	// endpoints are how a target group may know it.
	endpoints []string
	target    verdict

	firstSeen, runningSince, readAt time.Time
	// excused means that it failed before this run, or has been reported.
	excused bool

	// host is nil outside the group, and service unless the group has run one of its tasks.
	host    *member
	service *service
}

func (t *task) stopped() bool { return t.status == "STOPPED" }

func (t *task) running() bool {
	return t.status == "RUNNING" && !t.unwanted && t.health != types.HealthStatusUnhealthy
}

func (t *task) isDaemon() bool { return t.service != nil && t.service.daemon }

func (t *task) isOnNew() bool { return t.host != nil && t.host.Role == workload.New }

// failed tells a task that broke from one that was stopped on purpose.
func (t *task) failed() bool {
	return t.stopCode == types.TaskStopCodeTaskFailedToStart || t.stopCode == types.TaskStopCodeEssentialContainerExited ||
		strings.HasPrefix(t.stoppedReason, "Task failed")
}

func (t *task) String() string {
	return cmp.Or(t.serviceName, path.Base(t.definition)) + "/" + path.Base(t.arn)
}

// steady is how long a task with no health check must have run. ECS's own 40 seconds are 8 polls by default.
func (p *Port) steady(t *task) bool {
	return p.now.Sub(t.runningSince) >= min(40*time.Second, 8*p.timing.Poll)
}

// healthy follows ECS's rule for a replacement: every check that it has must have passed.
func (p *Port) healthy(t *task) bool {
	passes := t.health == types.HealthStatusHealthy
	if !t.running() || t.target == failing || p.checked[t.definition] && !passes || t.host != nil && t.host.Role == workload.Gone {
		return false
	}
	return t.target == passing || passes && len(t.service.targetGroups) == 0 || p.steady(t)
}

// readTasks lists the whole cluster, which takes fewer calls than a list for each instance or service.
// It describes the tasks that are new or changing, and one batch of the rest in turn.
func (p *Port) readTasks(ctx context.Context) error {
	listed, err := p.listTasks(ctx, nil, types.DesiredStatusRunning)
	if err != nil {
		return err
	}
	live := setOf(listed)
	// This list alone shows a task that started and failed between two looks.
	withStopped := p.now.Sub(p.stoppedListedAt) >= p.readLag()
	if withStopped {
		stopped, err := p.listTasks(ctx, nil, types.DesiredStatusStopped)
		if err != nil {
			return err
		}
		listed = append(listed, stopped...)
	}
	wanted := where(listed, func(arn string) bool { return p.tasks[arn] == nil })
	shown := setOf(listed)
	var quiet []*task
	for _, t := range sorted(p.tasks) {
		switch {
		case t.stopped():
			if withStopped && !shown[t.arn] {
				delete(p.tasks, t.arn)
			}
		case !live[t.arn] || t.service != nil && !p.healthy(t):
			wanted = append(wanted, t.arn)
		case t.service != nil:
			quiet = append(quiet, t)
		}
	}
	slices.SortStableFunc(quiet, func(a, b *task) int { return a.readAt.Compare(b.readAt) })
	for _, t := range quiet[:min(len(quiet), idsPerDescribe)] {
		wanted = append(wanted, t.arn)
	}
	if err := p.learn(ctx, set.Of(wanted)); err != nil {
		return err
	}
	if withStopped {
		p.stoppedListedAt = p.now
	}
	return nil
}

func setOf(arns []string) map[string]bool {
	members := make(map[string]bool, len(arns))
	for _, arn := range arns {
		members[arn] = true
	}
	return members
}

// learn describes tasks, and forgets those that ECS does not know.
func (p *Port) learn(ctx context.Context, arns []string) error {
	records, err := p.describeTasks(ctx, arns)
	if err != nil {
		return err
	}
	unknown := setOf(arns)
	for _, record := range records {
		delete(unknown, aws.ToString(record.TaskArn))
		p.note(record)
	}
	for arn := range unknown {
		delete(p.tasks, arn)
	}
	return nil
}

func (p *Port) note(record types.Task) {
	arn := aws.ToString(record.TaskArn)
	t := p.tasks[arn]
	if t == nil {
		t = &task{arn: arn, definition: aws.ToString(record.TaskDefinitionArn), firstSeen: p.now}
		if name, ofService := strings.CutPrefix(aws.ToString(record.Group), "service:"); ofService {
			t.serviceName = name
		}
		p.tasks[arn] = t
	}
	t.instanceARN, t.status, t.unwanted = aws.ToString(record.ContainerInstanceArn), aws.ToString(record.LastStatus), aws.ToString(record.DesiredStatus) == "STOPPED"
	t.health, t.stopCode, t.stoppedReason, t.readAt = record.HealthStatus, record.StopCode, aws.ToString(record.StoppedReason), p.now
	if t.status == "RUNNING" && t.runningSince.IsZero() {
		t.runningSince = p.now
	}
	// AWS's clock is believed only for what began before ours could have seen it.
	if !p.looked {
		t.excused, t.runningSince = t.unwanted, aws.ToTime(record.StartedAt)
	}
	if t.health == types.HealthStatusHealthy || t.health == types.HealthStatusUnhealthy {
		p.checked[t.definition] = true
	}
	t.endpoints = nil
	for _, container := range record.Containers {
		for _, binding := range container.NetworkBindings {
			t.endpoints = append(t.endpoints, endpoint(p.instanceIDs[t.instanceARN], binding.HostPort))
		}
		for _, network := range container.NetworkInterfaces {
			t.endpoints = append(t.endpoints, aws.ToString(network.PrivateIpv4Address), aws.ToString(network.Ipv6Address))
		}
	}
}

func endpoint(instanceID string, port *int32) string {
	return fmt.Sprintf("%s:%d", instanceID, aws.ToInt32(port))
}

// link gives each member and each service its tasks. A service is followed from the first time that the group runs it.
func (p *Port) link() {
	hosts, services := map[string]*member{}, map[string]*service{}
	for _, m := range p.members {
		if m.tasks = nil; m.arn != "" {
			hosts[m.arn] = m
		}
	}
	for _, s := range p.services {
		s.tasks, services[s.name] = nil, s
	}
	tasks := sorted(p.tasks)
	for _, t := range tasks {
		if t.host = hosts[t.instanceARN]; t.host == nil {
			continue
		}
		t.host.tasks = append(t.host.tasks, t)
		if t.serviceName != "" && services[t.serviceName] == nil {
			services[t.serviceName] = &service{name: t.serviceName, proven: map[string]bool{}}
		}
	}
	for _, t := range tasks {
		if t.service = services[t.serviceName]; t.service != nil {
			t.service.tasks = append(t.service.tasks, t)
		}
	}
	p.services = sorted(services)
}
