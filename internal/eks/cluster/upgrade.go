package cluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/eksapi"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/optional"
	"github.com/evenkeel/evenkeel/internal/report"
)

// reviewUpgrade checks a step of one minor version. A check that IAM denies is left out, and that is said.
func (c Client) reviewUpgrade(ctx context.Context, live Cluster, want Spec) (report.Findings, error) {
	found := append(c.offered(ctx, want.Version), report.Warn(
		"the control plane goes from Kubernetes %s to %s. That cannot be paused and is hard to undo: EKS can go back only within 7 days, and evenkeel never does",
		report.Words(live.Version), report.Words(want.Version)))
	for _, check := range []struct {
		subject string
		run     func(context.Context, Cluster, Spec) (report.Findings, error)
	}{{"the node groups' versions", c.laggingGroups}, {"upgrade insights", c.insights}, {"add-ons", c.unfitAddOns}} {
		some, err := check.run(ctx, live, want)
		found = append(found, some...)
		if warning, denied := awsapi.Unchecked(err, check.subject+" were not checked"); denied {
			found = append(found, warning)
		} else if err != nil {
			return nil, awsapi.Explain(err)
		}
	}
	return found, nil
}

// offered refuses a Kubernetes version that EKS does not list.
func (c Client) offered(ctx context.Context, version string) report.Findings {
	versions, err := nodegroup.New(c.Session).Support(ctx)
	if err != nil {
		return report.Findings{report.Warn("whether EKS offers Kubernetes %s was not checked: %s", report.Words(version), report.Because(err))}
	}
	if _, listed := versions[version]; !listed {
		return report.Findings{report.Refuse("EKS does not offer Kubernetes %s", report.Words(version)).Blaming(settingVersion)}
	}
	return nil
}

func (c Client) laggingGroups(ctx context.Context, live Cluster, _ Spec) (found report.Findings, err error) {
	groups, err := nodegroup.New(c.Session).Groups(ctx, live.Name)
	for _, group := range groups {
		if nodeplan.MinorsBetween(group.Version, live.Version) > 0 && group.Status != nodeplan.Deleting {
			found = append(found, report.Refuse("node group %s still runs Kubernetes %s, and EKS wants every managed group on the cluster's %s before an upgrade",
				report.Words(group.Name), report.Words(group.Version), report.Words(live.Version)).
				FixedBy("%s", group.WayTo(live.Version)).Blaming(settingVersion))
		}
	}
	return found, err
}

func (c Client) insights(ctx context.Context, live Cluster, want Spec) (found report.Findings, err error) {
	input := &eks.ListInsightsInput{ClusterName: &live.Name, Filter: &types.InsightsFilter{Categories: []types.Category{types.CategoryUpgradeReadiness}}}
	insights, err := awsapi.Pages(ctx, eks.NewListInsightsPaginator(c.Session.EKS, input), func(page *eks.ListInsightsOutput) []types.InsightSummary { return page.Insights })
	for _, insight := range insights {
		status := optional.Value(insight.InsightStatus)
		if status.Status == types.InsightStatusValuePassing || nodeplan.MinorsBetween(want.Version, aws.ToString(insight.KubernetesVersion)) > 0 {
			continue
		}
		reason := cmp.Or(aws.ToString(status.Reason), "EKS gives no reason")
		finding := report.Warn(`the upgrade insight "%s" is %s (%s)`, report.Words(aws.ToString(insight.Name)), report.Words(status.Status), report.Words(reason))
		if status.Status == types.InsightStatusValueError && !want.AllowInsightErrors {
			finding.Severity = report.Refusal
			finding = finding.Blaming(settingVersion).
				FixedBy("mend it first. EKS can go on reporting a deprecated API for 30 days after its last use, so if it is mended already, set %s", settingAllowInsightErrors)
		}
		found = append(found, finding)
	}
	return found, err
}

func (c Client) unfitAddOns(ctx context.Context, live Cluster, want Spec) (found report.Findings, err error) {
	pages := eks.NewListAddonsPaginator(c.Session.EKS, &eks.ListAddonsInput{ClusterName: &live.Name})
	names, err := awsapi.Pages(ctx, pages, func(page *eks.ListAddonsOutput) []string { return page.Addons })
	for _, name := range names {
		reply, err := c.Session.EKS.DescribeAddon(ctx, &eks.DescribeAddonInput{ClusterName: &live.Name, AddonName: &name})
		if eksapi.IsNotFound(err) {
			continue
		} else if err != nil {
			return found, err
		}
		fitting, usual, err := c.addOnVersions(ctx, name, want.Version)
		if err != nil {
			return found, err
		}
		if installed := aws.ToString(optional.Value(reply.Addon).AddonVersion); !slices.Contains(fitting, installed) {
			finding := report.Warn("add-on %s %s does not support Kubernetes %s", report.Words(name), report.Words(installed), report.Words(want.Version))
			if usual != "" {
				finding = finding.FixedBy("update it yourself, as neither EKS nor evenkeel does. The default there is %s", report.Words(usual))
			}
			found = append(found, finding)
		}
	}
	return found, err
}

// addOnVersions lists the versions of an add-on that suit a Kubernetes version, and names the default among them.
func (c Client) addOnVersions(ctx context.Context, name, kubernetes string) (fitting []string, usual string, err error) {
	pages := eks.NewDescribeAddonVersionsPaginator(c.Session.EKS, &eks.DescribeAddonVersionsInput{AddonName: &name, KubernetesVersion: &kubernetes})
	addOns, err := awsapi.Pages(ctx, pages, func(page *eks.DescribeAddonVersionsOutput) []types.AddonInfo { return page.Addons })
	for _, addOn := range addOns {
		for _, version := range addOn.AddonVersions {
			fitting = append(fitting, aws.ToString(version.AddonVersion))
			if slices.ContainsFunc(version.Compatibilities, func(suits types.Compatibility) bool {
				return suits.DefaultVersion && aws.ToString(suits.ClusterVersion) == kubernetes
			}) {
				usual = aws.ToString(version.AddonVersion)
			}
		}
	}
	return fitting, usual, err
}
