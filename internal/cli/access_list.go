package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/evenkeel/evenkeel/internal/eks/access"
	"github.com/evenkeel/evenkeel/internal/textfile"
)

func newAccessListCommand(target *accessTarget) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "Show the mappings that are in effect, from both stores",
		Example: `  evenkeel access list --cluster prod
  evenkeel access list --cluster prod --json > access.json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			manager, err := target.open(command.Context())
			if err != nil {
				return err
			}
			listing, err := manager.List(command.Context())
			if err != nil && (target.json || len(listing.Mappings) == 0) {
				// Half a list must not pass for the whole, least of all on its way to `apply --prune`.
				return err
			}
			printAccessWarnings(target.Err, listing.Warnings)
			if target.json {
				return writeJSON(target.Out, listing)
			}
			printMappings(target.Out, listing)
			return err
		},
	}
}

func printMappings(out io.Writer, listing access.Listing) {
	if listing.Mode != "" {
		fmt.Fprintf(out, "Authentication mode: %s\n\n", listing.Mode)
	}
	rows := [][]string{{"PRINCIPAL", "STORE", "USERNAME", "GROUPS AND POLICIES"}}
	for _, held := range listing.Mappings {
		rights := slices.Clone(held.Groups)
		if held.NodeType != "" {
			rights = append(rights, string(held.NodeType)+" nodes")
		}
		for _, policy := range held.Policies {
			rights = append(rights, policy.String())
		}
		rows = append(rows, []string{
			held.Principal.String(), string(held.Store), cmp.Or(textfile.Printable(held.Username), "-"), cmp.Or(textfile.Printable(strings.Join(rights, ", ")), "-"),
		})
	}
	printTable(styled(out), rows)
	if len(listing.Inactive) > 0 {
		fmt.Fprintln(out, "\nRows with no effect:")
		printAccessFindings(out, listing.Inactive)
	}
	if listing.Mode == access.ModeConfigMap {
		fmt.Fprintln(out, "\nWhoever created the cluster is an administrator too, and EKS does not show who that is.")
	}
}
