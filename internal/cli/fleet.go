package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/evenkeel/evenkeel/internal/eks/nodegroup"
	"github.com/evenkeel/evenkeel/internal/roll"
	"github.com/evenkeel/evenkeel/internal/roll/policyfile"
)

// fleetFlags say which groups a command is about, and with which settings.
type fleetFlags struct {
	place    roll.Place
	settings *settingFlags
	config   string
	tags     []string
}

func addFleetFlags(command *cobra.Command, place roll.Place) *fleetFlags {
	f := &fleetFlags{place: place}
	command.Flags().StringVar(&f.config, "config", "", "take groups, settings and waves from this policy `file`; flags win over it")
	putInSection(command, "fleet", "config")
	if place != roll.InAbort {
		command.Flags().StringArrayVar(&f.tags, "tag", nil, "choose every group that has this `KEY=VALUE` (repeatable)")
		putInSection(command, "fleet", "tag")
	}
	f.settings = addSettingFlags(command, place)
	return f
}

// request makes wrong usage of whatever is wrong, before any call.
func (f *fleetFlags) request(command *cobra.Command, names []string) (roll.FleetRequest, error) {
	selection, selectionErr := selectGroups(names, f.tags)
	given, err := f.settings.given()
	request := roll.FleetRequest{Selection: selection, Given: given, Abort: f.place == roll.InAbort}
	if err := cmp.Or(selectionErr, err, rejectEmpty(command, "config")); err != nil {
		return request, err
	}
	if f.config != "" {
		if request.Playbook, err = policyfile.Read(f.config); err != nil {
			return request, usageError{err}
		}
	}
	if problems := request.Problems(); len(problems) > 0 {
		return request, usageError{problems[0]}
	}
	return request, nil
}

// planAndRun shows every plan, asks once, and runs them. One refusal stops them all.
func (a *app) planAndRun(ctx context.Context, request roll.FleetRequest, c consent) error {
	session, err := a.connect(ctx)
	if err != nil {
		return err
	}
	fleet, err := roll.PrepareFleet(ctx, session, request)
	if err != nil {
		return nodegroup.New(session).Hint(ctx, err, "roll", request.Selection.Names)
	}
	if err := cmp.Or(a.showPlans(fleet, c), fleet.Refusal()); err != nil || c.dryRun {
		return err
	}
	if fleet.HasWork() {
		if err := a.confirm(ctx, c); err != nil {
			return err
		}
	}
	progress := a.newProgress(fleet)
	result := fleet.Run(ctx, progress.report)
	progress.close()
	if err := errors.Join(result.Err(), a.showResults(result, session.Config.Region)); err != nil || !result.Paused() {
		return err
	}
	return roll.ErrPaused
}
