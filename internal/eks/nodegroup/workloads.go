package nodegroup

import (
	"context"
	"fmt"
	"time"

	"github.com/evenkeel/evenkeel/internal/aws/eksapi"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/optional"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/workload/kube"
)

// reviewTimeout keeps a cluster with a private endpoint from holding up an update that does not need it.
const reviewTimeout = 15 * time.Second

const (
	settingKubeconfig report.Setting = "kubeconfig"
	settingContext    report.Setting = "context"
	settingNoDrain    report.Setting = "no-drain"
)

// survey reads what runs on the group's nodes. It is nil for a group that has none, and owes no workload.
func (c *Client) survey(ctx context.Context, group nodeplan.Snapshot, options Options) (*kube.Survey, error) {
	instances := group.InstanceIDs()
	if len(instances)+len(group.Owed()) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	cluster, err := c.connect(ctx, group.Cluster, options)
	if err != nil {
		return nil, err
	}
	return kube.TakeSurvey(ctx, cluster, instances, group.UpdateConfig.AtOnce(len(instances)))
}

func unchecked(err error) report.Finding {
	return report.Warn("workloads and their disruption budgets were not checked: %s", report.Because(err))
}

// workloadWarnings names the budgets that would block EKS's drain and the workloads that it may take down.
func (c *Client) workloadWarnings(ctx context.Context, group nodeplan.Snapshot, options Options) report.Findings {
	survey, err := c.survey(ctx, group, options)
	if err != nil {
		return report.Findings{unchecked(err)}
	}
	return optional.Value(survey).Findings
}

// watch holds an update by EKS to the workloads that ran before it, and to those that an earlier update left away.
type watch struct {
	client  *Client
	options Options
	// group is set once stock has been taken. before is nil if there was nothing to read, or if that failed with unread.
	group  *Group
	before *kube.Survey
	unread error
}

// begin takes stock, the first time that it is called. A cluster that cannot be read then does not stop the update.
func (w *watch) begin(ctx context.Context, group nodeplan.Snapshot) {
	if w.group != nil {
		return
	}
	w.group = &group.Group
	if w.before, w.unread = w.client.survey(ctx, group, w.options); w.unread != nil {
		w.options.warn(unchecked(w.unread))
	} else if w.before != nil {
		w.before.Expect(group.Owed())
	}
}

// end waits until the workloads are as ready as they were. Once they have been seen, silence from the cluster is a failure.
func (w *watch) end(ctx context.Context) (checked bool, err error) {
	if w.unread != nil && len(w.group.Owed()) > 0 {
		return false, report.Refuse("an earlier update left %s away, and the cluster cannot be read", report.Words(report.Few(w.group.Owed()))).
			FixedBy("check them yourself, and then remove the node group's tag %s", report.Words(nodeplan.OwedTag))
	}
	if w.before == nil {
		return false, nil
	}
	warnings, err := w.before.Await(ctx, w.options.poll(), w.options.readyTimeout(), w.options.progress)
	w.options.warn(warnings...)
	if err != nil {
		if unrecorded := w.record(ctx, nodeplan.OwedValue(w.before.Owed())); unrecorded != nil {
			w.options.warn(report.Warn("the next run will not know that workloads are away: %s", report.Because(unrecorded)))
		}
		return false, fmt.Errorf("EKS has replaced the nodes, but %w", err)
	}
	if err := w.record(ctx, ""); err != nil {
		w.options.warn(report.Warn("the workloads are back, but the tag %s stays: %s", report.Words(nodeplan.OwedTag), report.Because(err)))
	}
	return true, nil
}

// record sets the group's OwedTag, even after an interrupt. An empty value removes it.
func (w *watch) record(ctx context.Context, value string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout)
	defer cancel()
	switch value {
	case w.group.Tags[nodeplan.OwedTag]:
		return nil
	case "":
		return eksapi.Retag(ctx, w.client.aws, w.group.ARN, nil, nodeplan.OwedTag)
	}
	return eksapi.Retag(ctx, w.client.aws, w.group.ARN, map[string]string{nodeplan.OwedTag: value})
}
