package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/evenkeel/evenkeel/internal/eks/nodegroup"
	"github.com/evenkeel/evenkeel/internal/roll"
)

type statusOptions struct {
	fleet     *fleetFlags
	cluster   string
	nodeGroup string
	check     bool
	watch     bool
	interval  time.Duration
}

func newStatusCommand(a *app) *cobra.Command {
	options := &statusOptions{}
	command := &cobra.Command{
		Use:   "status [GROUP...]",
		Short: "Show what runs what, what is outdated, and why",
		Long: `Show what each group launches from, what its instances run, and the fields that differ.
With no group, it shows every group in the region. With --cluster, it follows each node group's
launch template to its instances and marks the link that is stale. It changes nothing.

With --watch, it follows a roll that runs elsewhere, as in a Terraform apply, and ends when the roll does.
If instances are outdated and no roll has begun, it waits for one. It exits 4 if the roll has paused,
and 1 if it has failed, is unfinished or has left instances outdated.`,
		Example: `  evenkeel status web
  evenkeel status web --watch
  evenkeel status --tag env=prod --check
  evenkeel status --cluster prod`,
		RunE: func(command *cobra.Command, names []string) error {
			request, err := options.fleet.request(command, names)
			if err := cmp.Or(err, rejectEmpty(command, "cluster", "nodegroup")); err != nil {
				return err
			}
			if options.cluster == "" && options.nodeGroup != "" {
				return usageError{errors.New("--nodegroup goes with --cluster")}
			}
			if options.cluster != "" && request.NamesGroups() {
				return usageError{errors.New("--cluster chooses the groups itself: give no group names, no --tag and no policy file that names groups")}
			}
			if err := options.checkWatch(command, request); err != nil {
				return usageError{err}
			}
			return a.status(command.Context(), request, options)
		},
	}
	flags := command.Flags()
	options.fleet = addFleetFlags(command, roll.InStatus)
	flags.StringVar(&options.cluster, "cluster", "", "show the node groups of the EKS cluster of this `name`")
	flags.StringVar(&options.nodeGroup, "nodegroup", "", "with --cluster, the `name` of the one managed node group to show")
	flags.BoolVar(&options.check, "check", false, "exit 3 if an instance is outdated, a roll has failed or is unfinished, or a group is pinned behind a version that differs or lags its cluster")
	flags.BoolVar(&options.watch, "watch", false, "follow a roll that is running, wherever it was started, until it ends")
	flags.DurationVar(&options.interval, "interval", 5*time.Second, "with --watch, the `duration` between two looks")
	return command
}

func (a *app) status(ctx context.Context, request roll.FleetRequest, options *statusOptions) error {
	session, err := a.connect(ctx)
	if err != nil {
		return err
	}
	selection, err := request.Groups(ctx, session)
	if err != nil {
		return err
	}
	var watched []roll.Status
	if options.watch {
		if watched, err = a.watch(ctx, session, selection, options.interval); err != nil {
			return err
		}
	}
	status, err := nodegroup.New(session).Status(ctx, nodegroup.Query{Cluster: options.cluster, NodeGroup: options.nodeGroup, Selection: selection})
	switch {
	case err != nil:
		return err
	case a.json && options.watch:
		err = writeJSONLine(a.Out, status)
	case a.json:
		err = writeJSON(a.Out, status)
	case len(status.Groups) == 0 && status.Cluster == "":
		fmt.Fprintf(a.Out, "There are no Auto Scaling groups in %s.\n", session.Config.Region)
	default:
		a.printStatus(styled(a.Out), status, request.IgnoresPinned)
	}
	if err := cmp.Or(err, roll.Verdict(watched)); err != nil {
		return err
	}
	if options.check && !status.UpToDate(request.IgnoresPinned) {
		return errFound
	}
	return nil
}
