package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll"
	"github.com/evenkeel/evenkeel/internal/textfile"
)

func (o *statusOptions) checkWatch(command *cobra.Command, request roll.FleetRequest) error {
	switch {
	case !o.watch && command.Flags().Changed("interval"):
		return errors.New("--interval goes with --watch")
	case o.watch && !request.NamesGroups():
		return errors.New("--watch follows Auto Scaling groups: name one, or give --tag")
	case o.interval <= 0:
		return errors.New("--interval must be longer than 0")
	}
	return nil
}

// watch prints a line for each change. Under --json each is a status document of that one group.
func (a *app) watch(ctx context.Context, session *awsapi.Session, selection roll.Selection, interval time.Duration) ([]roll.Status, error) {
	last := map[string]string{}
	return roll.Watch(ctx, session, selection, interval, func(status roll.Status) error {
		if a.json {
			return writeJSONLine(a.Out, nodegroup.Status{Groups: []roll.Status{status}, NodeGroups: []nodegroup.Chain{}})
		}
		if line := watchLine(status); line != last[status.Group] {
			last[status.Group] = line
			fmt.Fprintf(a.Err, "%s %s: %s\n", time.Now().Format(time.TimeOnly), status.Group, line)
		}
		return nil
	})
}

func watchLine(status roll.Status) string {
	counts := fmt.Sprintf("%d of %s outdated", status.Outdated, report.Count(status.Instances, "instance"))
	if !roll.Running(status) {
		return counts + "; waiting for a roll to begin"
	}
	return fmt.Sprintf("%s, target %s; %s", counts, textfile.Printable(status.Target.String()), describeUnfinished(*status.Unfinished))
}
