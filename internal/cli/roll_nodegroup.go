package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/evenkeel/evenkeel/internal/eks/nodegroup"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll"
)

var (
	// nodeGroupFlags are the flags of `roll` that mean something only when EKS does the replacing.
	nodeGroupFlags = []string{"nodegroup", "to-release", "to-kubernetes"}
	// sharedFlags are the others that do then.
	sharedFlags = []string{"cluster", "to-version", "all", "force-drain", "kubeconfig", "context", "poll", "ready-timeout", "timeout", "dry-run", "yes"}
)

type nodeGroupOptions struct{ name, release, kubernetes string }

func (o *nodeGroupOptions) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&o.name, "nodegroup", "", "with --cluster, the `name` of the one managed node group to update")
	flags.StringVar(&o.release, "to-release", "", "move managed node groups to this `release` of their AMI, or to the latest")
	flags.StringVar(&o.kubernetes, "to-kubernetes", "", "move managed node groups to this Kubernetes `version`; the word cluster means the control plane's")
	putInSection(command, "nodegroup", nodeGroupFlags...)
}

// check refuses these flags in a roll that is not of managed node groups.
func (o *nodeGroupOptions) check(command *cobra.Command, managed bool) error {
	if i := slices.IndexFunc(nodeGroupFlags, command.Flags().Changed); i >= 0 && !managed {
		return usageError{fmt.Errorf("--%s goes with --cluster, and with no group names and no --tag", nodeGroupFlags[i])}
	}
	return rejectEmpty(command, nodeGroupFlags...)
}

func (o *nodeGroupOptions) request(command *cobra.Command, spec roll.Spec) (request nodegroup.Request, err error) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !slices.Contains(nodeGroupFlags, flag.Name) && !slices.Contains(sharedFlags, flag.Name) {
			err = fmt.Errorf("--%s does not apply to a managed node group: EKS replaces its nodes, as the group's update configuration says", flag.Name)
		}
	})
	policy := spec.Policy()
	request = nodegroup.Request{
		Ref:     nodegroup.Ref{Cluster: spec.Nodes.ClusterName, Name: o.name},
		Target:  nodegroup.Target{Version: o.kubernetes, ReleaseVersion: o.release, Always: spec.All, Force: spec.ForceDrain},
		Timeout: policy.Timeout,
		Options: nodegroup.Options{Poll: policy.Poll, ReadyTimeout: policy.ReadyTimeout, Kubeconfig: spec.Nodes.Kubeconfig, Context: spec.Nodes.Context},
	}
	if err == nil && spec.To.Version != "" {
		request.TemplateVersion, err = roll.ParseVersion(spec.To.Version)
	}
	return request, cmp.Or(err, request.Check())
}

// nodeGroupLine opens or closes a node group's stream of JSON events.
type nodeGroupLine struct {
	Kind   string            `json:"kind"`
	Group  string            `json:"group"`
	Plan   *nodegroup.Plan   `json:"plan,omitempty"`
	Result *nodegroup.Result `json:"result,omitempty"`
	Error  string            `json:"error,omitempty"`
	// Issues are EKS's reasons for a failed update.
	Issues []nodegroup.Issue `json:"issues,omitempty"`
}

// rollNodeGroups is `roll --cluster C [--nodegroup N]`. It shows every plan and asks once.
func (a *app) rollNodeGroups(command *cobra.Command, options *rollOptions, spec roll.Spec) error {
	request, err := options.nodeGroups.request(command, spec)
	if err != nil {
		return usageError{err}
	}
	request.Report = a.showNodeGroupEvent
	ctx := command.Context()
	session, err := a.connect(ctx)
	if err != nil {
		return err
	}
	client := nodegroup.New(session)
	plans, err := client.Plans(ctx, request)
	if err != nil {
		return err
	}
	if err := cmp.Or(a.showNodeGroupPlans(plans, options.consent), plans.Refusal()); err != nil || options.dryRun {
		return err
	}
	if slices.ContainsFunc(plans, nodegroup.Plan.HasWork) {
		if err := a.confirm(ctx, options.consent); err != nil {
			return err
		}
	}
	return client.RollAll(ctx, request, plans, a.showNodeGroupResult)
}

func (a *app) showNodeGroupPlans(plans nodegroup.Plans, c consent) error {
	for _, plan := range plans {
		printNodeGroupPlan(styled(a.planStream(c)), plan)
		if !a.json {
			continue
		}
		if err := writeJSONLine(a.Out, nodeGroupLine{Kind: "plan", Group: plan.NodeGroup, Plan: &plan}); err != nil {
			return err
		}
	}
	return nil
}

func printNodeGroupPlan(out io.Writer, plan nodegroup.Plan) {
	fmt.Fprintf(out, "%s: %s\n", styleHeading.Render(plan.NodeGroup), plan.Summary)
	if plan.HasWork() {
		printAccount(out, plan.ARN)
	}
	for _, change := range plan.Changes {
		printRow(out, "changes", change.String())
	}
	if len(plan.Keeps) > 0 {
		printRow(out, "keeps", strings.Join(plan.Keeps, ", "))
	}
	if plan.Busy {
		printRow(out, "waits", "for EKS to finish what it is doing to the group, and sends only what is still needed then")
	}
	if len(plan.Owed) > 0 {
		printRow(out, "waits", "for the workloads that an earlier update left away: "+strings.Join(plan.Owed, ", "))
	}
	for _, warning := range append(plan.Warnings.Spell(report.CommandLine{}), plan.Undo) {
		if warning != "" {
			printRow(out, "warning", styleWarning.Render(warning))
		}
	}
}

func (a *app) showNodeGroupEvent(event nodegroup.Event) {
	if a.json {
		_ = writeJSONLine(a.Out, event) // a reader that has gone must not stop a roll
		return
	}
	line := roll.Event{Time: event.Time, Group: event.Group, Kind: roll.EventInfo, Message: event.Message.Error()}
	if event.Kind == nodegroup.EventWarning {
		line.Kind = roll.EventWarning
	}
	fmt.Fprintln(styled(a.Err), eventLine(line))
}

func (a *app) showNodeGroupResult(plan nodegroup.Plan, result nodegroup.Result, failure error) error {
	if a.json {
		line := nodeGroupLine{Kind: "result", Group: plan.NodeGroup, Result: &result}
		if failure != nil {
			line.Error = failure.Error()
		}
		if failed, ok := errors.AsType[*nodegroup.UpdateError](failure); ok {
			line.Issues = failed.Issues
		}
		return writeJSONLine(a.Out, line)
	}
	if failure == nil && plan.HasWork() {
		fmt.Fprintf(styled(a.Out), "%s: %s in %s; %s\n", styleHeading.Render(plan.NodeGroup),
			styleGood.Render("replaced "+report.Count(result.Replaced, "node")), roughly(time.Duration(result.Seconds*float64(time.Second))), verified(result))
	}
	return nil
}

func verified(result nodegroup.Result) string {
	runs := fmt.Sprintf("Kubernetes %s and AMI %s", result.Version, result.ReleaseVersion)
	if result.TemplateVersion != 0 {
		runs = fmt.Sprintf("version %d, with %s", result.TemplateVersion, runs)
	}
	text := fmt.Sprintf("checked that all %d run %s", result.Instances, runs)
	switch {
	case result.WorkloadsChecked:
		text += ", and that their workloads are back"
	case result.Replaced > 0:
		text += "; their workloads were not checked"
	}
	return text
}
