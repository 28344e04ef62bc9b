// Package workers rolls a group of the sample fleet that `evenkeel sim` serves.
package workers

import (
	"cmp"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"

	"github.com/evenkeel/evenkeel/sdk/go/evenkeel"
)

// Program can be run by the Pulumi CLI, or inline through the Automation API.
func Program(ctx *pulumi.Context) error {
	// Pulumi does not show evenkeel the stack's aws:* settings.
	// The endpoint and the credentials come from the environment that the simulator prints.
	provider, err := evenkeel.NewProvider(ctx, "evenkeel", &evenkeel.ProviderArgs{
		Region:            pulumi.String("us-east-1"),
		AllowedAccountIds: pulumi.StringArray{pulumi.String("123456789012")},
	})
	if err != nil {
		return err
	}

	// Version 2 of the sample template is good. Version 3 never turns healthy.
	version := cmp.Or(config.GetInt(ctx, "templateVersion"), 2)
	rollout, err := evenkeel.NewRollout(ctx, "workers", &evenkeel.RolloutArgs{
		GroupName:      pulumi.String("workers"),
		LaunchTemplate: evenkeel.RolloutLaunchTemplateArgs{Name: pulumi.String("workers"), Version: pulumi.Int(version)},
		Surge:          pulumi.String("50%"),
		OnFailure:      evenkeel.RolloutOnFailureRollback,
		// Simulated instances boot in seconds. Leave these two out on AWS.
		Poll:         pulumi.String("250ms"),
		ReadyTimeout: pulumi.String("20s"),
	}, pulumi.Provider(provider))
	if err != nil {
		return err
	}

	// Taking the name from the Rollout makes this wait for the roll.
	status := evenkeel.GetStatusOutput(ctx, evenkeel.GetStatusOutputArgs{GroupNames: pulumi.StringArray{rollout.GroupName}}, pulumi.Provider(provider))
	ctx.Export("replaced", rollout.Replaced)
	ctx.Export("outdated", status.Groups().Index(pulumi.Int(0)).Outdated())
	return nil
}
