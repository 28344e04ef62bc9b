package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/evenkeel/evenkeel/internal/eks/nodegroup"
	"github.com/evenkeel/evenkeel/internal/report"
)

// printStatus prints the node groups' chains, and then the other groups.
func (a *app) printStatus(out io.Writer, status nodegroup.Status, ignorePinned func(group string) bool) {
	if status.Version != "" {
		fmt.Fprintf(out, "Cluster %s runs Kubernetes %s.%s\n\n", status.Cluster, status.Version, describeSupport(status.EndOfStandardSupport))
	}
	for _, chain := range status.NodeGroups {
		printChain(out, chain, status.Cluster == "", ignorePinned(chain.ScalingGroup()))
		a.printFix(out, chain.Fix)
		fmt.Fprintln(out)
	}
	if len(status.NodeGroups) > 0 {
		for line := range strings.Lines(nodegroup.CopyNote) {
			fmt.Fprintln(out, styleFaint.Render(strings.TrimSpace(line)))
		}
	} else if status.Cluster != "" {
		fmt.Fprintf(out, "Cluster %s has no managed node groups.\n", status.Cluster)
	}
	others := status.Unmanaged()
	switch {
	case len(others) > 0 && status.Cluster != "":
		fmt.Fprintf(out, "\nSelf-managed groups:\n\n")
	case len(others) > 0 && len(status.NodeGroups) > 0:
		fmt.Fprintln(out)
	}
	printStatuses(out, others, ignorePinned)
	for _, warning := range status.Warnings {
		printRow(out, "warning", styleWarning.Render(warning.Error()))
	}
}

func describeSupport(end time.Time) string {
	switch {
	case end.IsZero():
		return ""
	case time.Now().After(end):
		return styleWarning.Render(" Its standard support ended on " + end.Format(time.DateOnly) + ".")
	}
	return " Its standard support ends on " + end.Format(time.DateOnly) + "."
}

func printChain(out io.Writer, chain nodegroup.Chain, nameCluster, ignorePinned bool) {
	verdict := styleGood.Render("up to date")
	if findings := chain.Findings(ignorePinned); len(findings) > 0 {
		verdict = styleWarning.Render(strings.Join(findings, ", "))
	} else if chain.Unpatched() {
		verdict += ", but a newer AMI release is out"
	}
	name := styleHeading.Render(chain.Name)
	if nameCluster {
		name += " (a managed node group of cluster " + chain.Cluster + ")"
	}
	fmt.Fprintf(out, "%s: %s\n", name, verdict)
	const row = "  %2s %s %s\n"
	label := func(text string) string { return styleFaint.Render(fmt.Sprintf("%-18s", text)) }
	arrow := ""
	for _, link := range chain.Links {
		summary := link.Summary
		if link.Broken() {
			summary += "  " + styleBad.Render("<- "+strings.ToUpper(string(link.State)))
		}
		fmt.Fprintf(out, row, arrow, label(link.Kind.Title()), summary)
		for _, change := range link.Changes {
			fmt.Fprintf(out, row, "", label(""), "  "+change.String())
		}
		for _, field := range link.Dropped {
			fmt.Fprintf(out, row, "", label(""), "  "+field+": EKS drops it, so it never reaches the nodes")
		}
		arrow = "->"
	}
	fmt.Fprintf(out, row, "", label("Kubernetes"), against(chain.Version, chain.ClusterVersion, "the cluster's"))
	fmt.Fprintf(out, row, "", label("AMI release"), against(chain.ReleaseVersion, chain.NewestRelease, "the newest"))
	for _, issue := range chain.Issues {
		printRow(out, "health", styleWarning.Render(issue.String()))
	}
}

// against sets a version beside the one that it is measured by, if that is known.
func against(version, measure, name string) string {
	switch measure {
	case "":
		return version
	case version:
		return version + ", which is " + name
	}
	return fmt.Sprintf("%s; %s is %s", version, name, measure)
}

func (a *app) printFix(out io.Writer, fix *nodegroup.Fix) {
	if fix == nil {
		return
	}
	command := fix.Command
	for _, flag := range [][2]string{{"--region", a.region}, {"--profile", a.profile}} {
		if flag[1] != "" {
			command += " " + flag[0] + " " + report.ShellWord(flag[1])
		}
	}
	if fix.Program != "" {
		printRow(out, "fix", "1. in the program: "+fix.Program+". In Pulumi:")
		printRow(out, "", "   launchTemplate: { id: template.id, version: template.latestVersion }")
		printRow(out, "", "2. deploy, or run: "+command)
		printRow(out, "warning", styleWarning.Render(fix.Warning))
		return
	}
	printRow(out, "fix", fix.Advice)
	if fix.Command != "" {
		printRow(out, "", command)
	}
}
