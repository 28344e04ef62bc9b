package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/evenkeel/evenkeel/internal/eks/access"
	"github.com/evenkeel/evenkeel/internal/eks/cluster"
)

type accessMigration struct {
	*accessTarget
	consent
	options      access.MigrateOptions
	settle, poll time.Duration
}

func newAccessMigrateCommand(target *accessTarget) *cobra.Command {
	migration := &accessMigration{accessTarget: target}
	command := &cobra.Command{
		Use:   "migrate",
		Short: "Move aws-auth to access entries, with no loss of rights",
		Long: `Move the rows of aws-auth to access entries, with no loss of rights. A row goes only once its entry is whole.
If it is stopped, run it again. Exits 3 if some rows cannot move, and 1 if that stops --switch-to-api.`,
		Example: `  evenkeel access migrate --cluster prod --dry-run
  evenkeel access migrate --cluster prod --switch-to-api`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return migration.run(command.Context()) },
	}
	flags := command.Flags()
	flags.BoolVar(&migration.options.SwitchToAPI, "switch-to-api", false, "once everything has moved, turn aws-auth off; this cannot be undone")
	flags.BoolVar(&migration.options.KeepRows, "keep-rows", false, "create the entries, and leave aws-auth as it is")
	flags.DurationVar(&migration.settle, "settle", access.DefaultSettle, "how long new entries get to take effect before their rows go")
	flags.DurationVar(&migration.poll, "poll", cluster.DefaultPoll, "the wait between two looks at a cluster update")
	migration.addFlags(command)
	return command
}

func (m *accessMigration) run(ctx context.Context) error {
	if m.ClusterName == "" {
		return usageError{errors.New("access entries are kept by EKS: name the cluster with --cluster")}
	}
	if m.settle < 0 || m.poll <= 0 {
		return usageError{errors.New("--settle cannot be negative, and --poll must be positive")}
	}
	manager, err := m.open(ctx)
	if err != nil {
		return err
	}
	manager.Settle = m.settle
	outcome, err := manager.PlanMigration(ctx, m.options)
	if err != nil {
		return err
	}
	printMigration(m.planStream(m.consent), outcome)
	printAccessWarnings(m.Err, outcome.Warnings)
	applied := !m.dryRun && outcome.Pending()
	if applied {
		if err := m.confirm(ctx, m.consent); err != nil {
			return err
		}
		foreseen := len(outcome.Stuck)
		m.options.Progress = func(waitingFor string) { fmt.Fprintln(m.Err, waitingFor) }
		clusters := cluster.Client{Session: m.Session, Poll: m.poll, Progress: m.options.Progress}
		if outcome, err = manager.Migrate(ctx, clusters, m.options); err != nil {
			return err
		}
		if len(outcome.Stuck) != foreseen && !m.json {
			printStuck(m.Out, outcome.Stuck)
		}
	}
	return m.conclude(outcome, applied)
}

func (m *accessMigration) conclude(outcome access.MigrationReport, applied bool) error {
	switch {
	case m.json:
		if err := writeJSON(m.Out, struct {
			access.MigrationReport
			Applied bool `json:"applied"`
		}{outcome, applied}); err != nil {
			return err
		}
	case m.dryRun:
		fmt.Fprintln(m.Out, summarizeAccessChanges(outcome.Plan, false))
	default:
		fmt.Fprintf(m.Out, "%s The authentication mode is %s.\n", summarizeAccessChanges(outcome.Plan, applied), outcome.To)
	}
	if len(outcome.Stuck) == 0 {
		return nil
	}
	return cmp.Or(outcome.Shortfall(m.options), errFound)
}

func printMigration(out io.Writer, outcome access.MigrationReport) {
	switchTo := func(mode access.Mode) {
		fmt.Fprintf(styled(out), "%s the authentication mode to %s, which cannot be undone\n", styleHeading.Render("switch"), mode)
	}
	printAccessCluster(out, outcome.ClusterARN)
	if outcome.From == access.ModeConfigMap {
		switchTo(access.ModeBoth)
	}
	printAccessChanges(out, outcome.Plan)
	printStuck(out, outcome.Stuck)
	if outcome.To == access.ModeAPI && outcome.From != outcome.To {
		switchTo(access.ModeAPI)
	}
}

func printStuck(out io.Writer, rows []access.Stuck) {
	for _, row := range rows {
		printAboutRow(out, styleWarning.Render("cannot move"), row.Principal, row.Place, row.Reason)
	}
}
