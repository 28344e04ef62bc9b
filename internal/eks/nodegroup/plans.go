package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/report"
)

// Request is a roll of one node group or, without a name, of each in a cluster.
type Request struct {
	Ref
	// An empty template version means the newest, and is then no demand on a group without a template.
	Target
	// Timeout, if it is positive, is how long to wait for all the groups.
	Timeout time.Duration
	Options
}

// Check finds fault with a request before any call.
func (r Request) Check() error {
	_, notNumber := strconv.Atoi(r.TemplateVersion)
	switch {
	case notNumber == nil && r.Name == "":
		return report.Refuse("a version number belongs to one template").
			FixedBy("add %s, or give %s or default", report.Setting("nodegroup"), report.Setting("to-version").To("latest"))
	case r.Version != "" && r.Version != nodeplan.OfCluster && !nodeplan.IsMinor(r.Version):
		return report.Invalid("to-kubernetes", "takes a minor version such as 1.34, or the word cluster, and not %s", report.Quoted(r.Version))
	case r.ReleaseVersion != "" && r.ReleaseVersion != nodeplan.LatestRelease && !strings.Contains(r.ReleaseVersion, "-"):
		return report.Invalid("to-release", "takes a release such as 1.34.1-20260115, or the word latest, and not %s", report.Quoted(r.ReleaseVersion))
	}
	return nil
}

// Plans are what a request would do, a group at a time.
type Plans []Plan

// Refusal is not nil if any group is refused, which stops them all.
func (plans Plans) Refusal() error {
	var refusals []error
	for _, plan := range plans {
		if plan.Refusal != nil {
			refusals = append(refusals, fmt.Errorf("node group %s: %w", plan.NodeGroup, *plan.Refusal))
		}
	}
	if len(refusals) > 0 && len(refusals) < len(plans) {
		refusals = append(refusals, report.Refuse("so none was changed").FixedBy("%s takes the others one at a time", report.Setting("nodegroup")))
	}
	return errors.Join(refusals...)
}

// Plans says what RollAll would do. It writes nothing.
func (c *Client) Plans(ctx context.Context, request Request) (Plans, error) {
	if request.Kubeconfig != "" || request.Context != "" {
		// A cluster that cannot be reached is only a warning, but a kubeconfig that cannot be read is a mistake.
		if _, err := c.connect(ctx, request.Cluster, request.Options); err != nil {
			return nil, err
		}
	}
	described, err := c.describeChosen(ctx, request.Cluster, request.Name)
	if err != nil {
		return nil, err
	}
	if len(described) == 0 {
		return nil, fmt.Errorf("cluster %s has no managed node groups: roll its self-managed groups by name", request.Cluster)
	}
	scalingGroups, err := c.scalingGroups(ctx, described...)
	if err != nil {
		return nil, err
	}
	offer := c.offer(ctx, request.Cluster)
	return each(ctx, described, func(ctx context.Context, group *ekstypes.Nodegroup) (Plan, error) {
		snapshot, err := c.complete(ctx, group, scalingGroups, request.TemplateVersion)
		if err != nil {
			return Plan{}, err
		}
		target := request.Target
		if snapshot.Pin.ID != "" {
			target.TemplateVersion = cmp.Or(target.TemplateVersion, launch.Latest)
		} else if request.Name == "" {
			target.TemplateVersion = ""
		}
		planned, err := plan(snapshot, target, offer)
		if err == nil && planned.Request != nil {
			var warnings report.Findings
			warnings, err = c.checkNextMachines(ctx, snapshot, snapshot.Source.Versions[planned.TemplateVersion])
			planned.Warnings = append(planned.Warnings, warnings...)
		}
		if err != nil {
			planned.Summary, planned.Request, planned.Refusal = "refused", nil, new(report.Failure(err))
		} else if planned.Request != nil {
			planned.Warnings = append(planned.Warnings, c.workloadWarnings(ctx, snapshot, request.Options)...)
		}
		return planned, nil
	})
}

func plan(snapshot nodeplan.Snapshot, target Target, offer nodeplan.Offer) (Plan, error) {
	target, err := snapshot.Aim(target, offer)
	if err != nil {
		return snapshot.Unplanned(), err
	}
	return snapshot.Plan(target)
}

// RollAll carries the plans out in turn, until one fails. ended is told of each, and may fail too.
func (c *Client) RollAll(ctx context.Context, request Request, plans Plans, ended func(Plan, Result, error) error) error {
	if err := plans.Refusal(); err != nil {
		return err
	}
	if request.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, request.Timeout, report.Refuse("%s has passed", report.Setting("timeout").To(request.Timeout.String())))
		defer cancel()
	}
	for _, plan := range plans {
		result := Result{Cluster: plan.Cluster, NodeGroup: plan.NodeGroup, TemplateVersion: plan.PinnedVersion, Instances: plan.Instances}
		var err error
		if plan.HasWork() {
			result, err = c.Roll(ctx, Ref{Cluster: plan.Cluster, Name: plan.NodeGroup}, plan.Target, request.besides(plan.Warnings))
		}
		if err = errors.Join(err, ended(plan, result, err)); err != nil {
			return err
		}
	}
	return nil
}

// besides returns options that do not repeat the warnings which a plan has given.
func (o Options) besides(told report.Findings) Options {
	quiet := o
	quiet.Report = func(event Event) {
		if o.Report != nil && !slices.Contains(told.Spell(report.CommandLine{}), event.Message.Error()) {
			o.Report(event)
		}
	}
	return quiet
}
