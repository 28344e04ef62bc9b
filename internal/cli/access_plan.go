package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/evenkeel/evenkeel/internal/eks/access"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/textfile"
)

// printAccessCluster prints nothing with a kubeconfig alone, where there is no ARN.
func printAccessCluster(out io.Writer, clusterARN string) {
	if home, err := arn.Parse(clusterARN); err == nil {
		fmt.Fprintf(out, "Cluster %s, in account %s and region %s\n", strings.TrimPrefix(home.Resource, "cluster/"), home.AccountID, home.Region)
	}
}

func printAccessChanges(stream io.Writer, plan access.Plan) {
	out := styled(stream)
	for _, change := range plan.Changes {
		fmt.Fprintf(out, "%s %s %s\n", styleHeading.Render(string(change.Action)), change.Principal, styleFaint.Render("("+string(change.Store)+")"))
		if change.Before != nil {
			fmt.Fprintln(out, styleBad.Render("  - "+textfile.Printable(change.Before.Summary())))
		}
		if change.After != nil {
			fmt.Fprintln(out, styleGood.Render("  + "+textfile.Printable(change.After.Summary())))
		}
	}
	for _, shift := range plan.Rights {
		for _, notice := range shift.Notices {
			style := styleHeading
			if notice.Severity == report.Warning {
				style = styleWarning
			}
			fmt.Fprintln(out, style.Render("! "+textfile.Printable(notice.Error())))
		}
	}
}

func summarizeAccessChanges(plan access.Plan, applied bool) string {
	count := map[access.Action]int{}
	for _, change := range plan.Changes {
		count[change.Action]++
	}
	switch {
	case len(plan.Changes) == 0:
		return "Nothing to change."
	case applied:
		return fmt.Sprintf("Done: %d added, %d updated, %d removed.", count[access.Add], count[access.Update], count[access.Remove])
	}
	return fmt.Sprintf("Dry run: %d to add, %d to update, %d to remove.", count[access.Add], count[access.Update], count[access.Remove])
}
