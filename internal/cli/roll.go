package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/evenkeel/evenkeel/internal/roll"
)

type rollOptions struct {
	consent
	fleet      *fleetFlags
	nodeGroups nodeGroupOptions
}

func newRollCommand(a *app) *cobra.Command {
	options := &rollOptions{}
	command := &cobra.Command{
		Use:   "roll [GROUP...]",
		Short: "Replace a group's outdated instances, new ones first",
		Long: `Replace the outdated instances of Auto Scaling groups: new ones first, many at once, and
never with less ready capacity than the floor. Several groups roll side by side,
unless --in-order or the waves of a policy file put them in order.

A roll is safe to kill. Its journal is in the group's tags, and the same command resumes it from any machine.

With --cluster and no group, it updates the cluster's EKS managed node groups instead.`,
		Example: `  evenkeel roll web --dry-run
  evenkeel roll web --to-version 4 --surge 50% --canary 1 --bake 5m
  evenkeel roll web --strategy refresh --alarm web-errors
  evenkeel roll web --update-policy template.yaml
  evenkeel roll --tag env=staging --yes
  evenkeel roll dev staging prod --in-order
  evenkeel roll --config fleet.yaml
  evenkeel roll --cluster prod --nodegroup general --to-version latest
  evenkeel roll --cluster prod --to-release latest`,
		RunE: func(command *cobra.Command, names []string) error { return a.roll(command, names, options) },
	}
	options.addFlags(command)
	options.fleet = addFleetFlags(command, roll.InRoll)
	options.nodeGroups.addFlags(command)
	groupFlags(command, "dry-run", "yes", "to-version", "surge", "health-url")
	return command
}

func (a *app) roll(command *cobra.Command, names []string, options *rollOptions) error {
	request, err := options.fleet.request(command, names)
	if err != nil {
		return err
	}
	spec := request.Given.Spec(roll.InRoll)
	noGroups := !request.NamesGroups()
	managed := noGroups && spec.Nodes.ClusterName != ""
	switch err := options.nodeGroups.check(command, managed); {
	case err != nil:
		return err
	case managed:
		return a.rollNodeGroups(command, options, spec)
	case noGroups:
		return usageError{errors.New("name a group, or choose groups with --tag KEY=VALUE or --config FILE, or a cluster's node groups with --cluster")}
	}
	return a.planAndRun(command.Context(), request, options.consent)
}
