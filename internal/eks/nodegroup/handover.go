package nodegroup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/workload"
	"github.com/evenkeel/evenkeel/internal/workload/kube"
	"github.com/evenkeel/evenkeel/internal/workload/kube/podplan"
)

// Drain says how a group's pods move to the group that replaces it.
type Drain struct {
	// Skip leaves the pods to EKS's own brief drain.
	Skip bool
	// Timeout is how long one node may take, and Force deletes the pods that are left then.
	Timeout time.Duration
	Force   bool
}

// rules allows the loss of emptyDir data and of bare pods, as the nodes end in any case.
func (d Drain) rules(options Options) kube.Rules {
	return kube.Rules{
		DeleteEmptyDirData: true, EvictBarePods: true, Force: d.Force, Deregistration: podplan.DefaultDeregistration,
		Timing: workload.Timing{Poll: options.poll(), ReadyTimeout: options.readyTimeout(), DrainTimeout: d.Timeout},
	}
}

// drainWarnings names what would hinder a handover, and whom it would harm.
func (c *Client) drainWarnings(ctx context.Context, old nodeplan.Snapshot, drain Drain, options Options) (found report.Findings) {
	if len(old.InstanceIDs()) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	cluster, err := c.connect(ctx, old.Cluster, options)
	if err == nil {
		found, err = kube.Over(cluster, drain.rules(options)).Review(ctx, workload.Hosts(workload.Old, old.InstanceIDs()))
	}
	if err != nil {
		return report.Findings{unchecked(err)}
	}
	// The deploy may have rights that a preview lacks, and may move the pods itself first.
	for i := range found {
		found[i].Severity = min(found[i].Severity, report.Warning)
	}
	return found
}

// handOver moves the group's pods to its successor, if it has one.
func (c *Client) handOver(ctx context.Context, deletion Deletion) error {
	if deletion.Skip {
		return nil
	}
	old, err := c.Look(ctx, deletion.Ref, "")
	if err != nil || len(old.InstanceIDs()) == 0 || !old.Status.Serving() {
		return err
	}
	groups, err := c.Groups(ctx, old.Cluster)
	if err != nil {
		return err
	}
	successor, found := deletion.Owner.Successor(groups, old.Group)
	if !found {
		return nil
	}
	deletion.info(fmt.Sprintf("moving the pods of %s to %s", old.Name, successor.Name))
	cluster, err := c.connect(ctx, old.Cluster, deletion.Options)
	if err == nil {
		err = c.newHandover(deletion, successor.Ref, cluster).run(ctx)
	}
	if err == nil || errors.Is(err, ErrNotFound) {
		return nil
	}
	return report.Refuse("node group %s was kept, as its pods could not be moved to %s: %s. Mend that and %s. Or set %s to override budgets, or %s to skip the drain",
		report.Words(old.Name), report.Words(successor.Name), report.Because(err), report.Again, nodeplan.SettingForceDrain, settingNoDrain)
}

// handover empties the nodes of a group that has a successor. They stay until EKS deletes the whole group.
type handover struct {
	Deletion
	client    *Client
	successor Ref
	nodes     workload.Port
	drains    workload.Drains

	// old and fresh are the two groups' instances at the last look.
	old, fresh []string
	// marked means that a Node may have a mark of ours.
	marked bool
	// seen is the last look that succeeded.
	seen workload.View
	// waitsSince holds when each kind of wait began that nothing else limits.
	waitsSince map[wait]time.Time
}

type wait int

const (
	forCluster wait = iota
	forSuccessor
	forNewNodes
	forRoom
)

func (c *Client) newHandover(deletion Deletion, successor Ref, cluster kube.API) *handover {
	return &handover{
		Deletion: deletion, client: c, successor: successor, nodes: kube.Over(cluster, deletion.rules(deletion.Options)),
		drains: workload.Drains{Timeout: deletion.Timeout, Force: deletion.Force}, waitsSince: map[wait]time.Time{},
	}
}

// outlasts reports whether a wait, which goes on while waiting is true, has passed its limit.
func (h *handover) outlasts(kind wait, waiting bool, limit time.Duration) bool {
	if !waiting {
		delete(h.waitsSince, kind)
		return false
	}
	if h.waitsSince[kind].IsZero() {
		h.waitsSince[kind] = time.Now()
	}
	return time.Since(h.waitsSince[kind]) >= limit
}

// run leaves the successor's nodes as it found them, and the old ones too if it fails.
func (h *handover) run(ctx context.Context) error {
	err := h.until(ctx, func() (string, error) {
		waitingFor, err := h.look(ctx)
		failure, fromCluster := errors.AsType[*kube.Error](err)
		outage := fromCluster && failure.Transient() && h.marked
		if !h.outlasts(forCluster, outage, h.Timeout) && outage {
			return "waiting for the cluster: " + err.Error(), nil
		}
		return waitingFor, err
	})
	if !h.marked {
		return err
	}
	marks := marking(h.fresh, workload.Unmarked)
	if err != nil {
		for _, id := range h.old {
			marks[id] = h.seen.Hosts[id].MarkToLeave()
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
	defer cancel()
	return errors.Join(err, h.nodes.Mark(ctx, marks))
}

func marking(instances []string, mark workload.Mark) map[string]workload.Mark {
	marks := map[string]workload.Mark{}
	for _, id := range instances {
		marks[id] = mark
	}
	return marks
}

func (h *handover) look(ctx context.Context) (waitingFor string, err error) {
	// In a destroy the successor goes too, and then there is nowhere for the pods to go.
	successor, err := h.client.Look(ctx, h.successor, "")
	if errors.Is(err, ErrNotFound) || err == nil && !successor.Status.Serving() {
		return "", nil
	} else if err != nil {
		return "", err
	}
	switch unfit := successor.CanTakePods(); {
	case h.outlasts(forSuccessor, unfit != nil, h.readyTimeout()):
		return "", unfit
	case unfit != nil:
		return fmt.Sprintf("waiting for %s: %v", successor.Name, unfit), nil
	}
	old, err := h.client.Look(ctx, h.Ref, "")
	if err != nil {
		return "", err
	}
	h.old, h.fresh = old.InstanceIDs(), successor.InstanceIDs()
	hosts := slices.Concat(old.Hosts(workload.Old), successor.Hosts(workload.New))
	if !h.marked {
		found, err := h.nodes.Review(ctx, hosts)
		if err = errors.Join(err, found.Of(report.Refusal).Err()); err != nil {
			return "", err
		}
		h.warn(found.Of(report.Warning)...)
		h.marked = true
	}
	view, err := h.nodes.Observe(ctx, hosts)
	if err != nil {
		return "", err
	}
	h.seen = view
	if h.warn(view.Warnings...); view.Fault != nil {
		return "", view.Fault.Cause
	}
	return h.act(ctx, view, old.UpdateConfig.AtOnce(len(h.old)))
}

func (h *handover) act(ctx context.Context, view workload.View, atOnce int) (waitingFor string, err error) {
	unproven := nodeplan.Unproven(view, h.fresh)
	if unproven != "" {
		atOnce = 0
	}
	turns, held := nodeplan.Turns(view, h.old, atOnce)
	marks := marking(h.old, workload.Tainted)
	for _, id := range h.fresh {
		marks[id] = workload.Shielded
	}
	var step workload.Step
	h.drains, step = h.drains.Next(view, marks, turns, time.Now())
	stuck := slices.DeleteFunc(turns, func(id string) bool { return !h.drains.Stuck(view, id) })
	remaining := slices.ContainsFunc(h.old, func(id string) bool { return !view.Empty(id) })
	switch {
	case len(stuck) > 0:
		return "", errors.New(h.drains.Explain(view, stuck))
	case h.outlasts(forNewNodes, remaining && unproven != "", h.readyTimeout()):
		return "", fmt.Errorf("a new node is not ready after %s: %s", h.readyTimeout(), unproven)
	case h.outlasts(forRoom, held != "" && step.Waiting == "" && unproven == "", h.Timeout):
		return "", report.Refuse("after %s, %s", report.Words(h.Timeout.String()), report.Words(held)).
			FixedBy("a larger %s gives the new group more room", nodeplan.SettingScaling+".desired-size")
	case step.Waiting != "":
		waitingFor = "waiting for " + step.Waiting
	case remaining && unproven != "":
		waitingFor = "waiting for the new node " + unproven
	case remaining && held != "":
		waitingFor = "waiting, as " + held
	case remaining:
		waitingFor = "cordoning the old nodes in turn"
	case len(view.Away) > 0:
		waitingFor = "waiting for " + report.Few(view.Away) + " to be ready again"
	}
	return waitingFor, step.Apply(ctx, h.nodes)
}
