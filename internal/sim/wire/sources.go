package wire

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/evenkeel/evenkeel/internal/sim"
)

// sourceOf reads the three ways to name what a group launches, which exclude one another (API reference).
func sourceOf(current sim.Source, config *string, template *types.LaunchTemplateSpecification, mixed *types.MixedInstancesPolicy) (sim.Source, error) {
	switch {
	case config != nil && template == nil && mixed == nil:
		return sim.Source{LaunchConfig: *config}, nil
	case config == nil && template != nil && mixed == nil:
		ref, err := refOf(template)
		return sim.Source{Template: ref}, err
	case config == nil && template == nil && mixed != nil:
		return mixedSourceOf(current, mixed)
	}
	return sim.Source{}, sim.Invalid("Valid requests must contain either LaunchTemplate, LaunchConfigurationName, InstanceId or MixedInstancesPolicy parameter.")
}

// mixedSourceOf keeps the parts of a mixed policy that an update omits.
func mixedSourceOf(source sim.Source, policy *types.MixedInstancesPolicy) (_ sim.Source, err error) {
	if !source.Mixed() {
		source = sim.Source{}
	}
	source.Distribution = cmp.Or(policy.InstancesDistribution, source.Distribution, &types.InstancesDistribution{})
	sent := cmp.Or(policy.LaunchTemplate, &types.LaunchTemplate{})
	if sent.LaunchTemplateSpecification != nil {
		if source.Template, err = refOf(sent.LaunchTemplateSpecification); err != nil {
			return source, err
		}
	}
	if sent.Overrides != nil {
		source.Overrides = nil
	}
	for _, line := range sent.Overrides {
		override := sim.Override{InstanceType: aws.ToString(line.InstanceType), Requirements: line.InstanceRequirements, Image: aws.ToString(line.ImageId)}
		if line.WeightedCapacity != nil {
			if override.Weight, err = strconv.Atoi(*line.WeightedCapacity); err != nil || override.Weight < 1 {
				return source, sim.Invalid("WeightedCapacity must be between 1 and 999.")
			}
		}
		if line.LaunchTemplateSpecification != nil {
			if override.Template, err = refOf(line.LaunchTemplateSpecification); err != nil {
				return source, err
			}
		}
		source.Overrides = append(source.Overrides, override)
	}
	return source, nil
}

// refOf refuses an id together with a name, although replies carry both.
func refOf(sent *types.LaunchTemplateSpecification) (sim.TemplateRef, error) {
	if (sent.LaunchTemplateId == nil) == (sent.LaunchTemplateName == nil) {
		return sim.TemplateRef{}, sim.Invalid("Valid requests must contain either launchTemplateId or LaunchTemplateName")
	}
	return sim.TemplateRef{ID: aws.ToString(sent.LaunchTemplateId), Name: aws.ToString(sent.LaunchTemplateName), Version: aws.ToString(sent.Version)}, nil
}

func refRecord(ref sim.TemplateRef) *types.LaunchTemplateSpecification {
	if ref.ID == "" {
		return nil
	}
	return &types.LaunchTemplateSpecification{LaunchTemplateId: &ref.ID, LaunchTemplateName: &ref.Name, Version: optional(ref.Version)}
}

func sourceRecord(source sim.Source) (*types.LaunchTemplateSpecification, *types.MixedInstancesPolicy) {
	if !source.Mixed() {
		return refRecord(source.Template), nil
	}
	overrides := each(source.Overrides, func(o sim.Override) types.LaunchTemplateOverrides {
		return types.LaunchTemplateOverrides{
			InstanceType: optional(o.InstanceType), InstanceRequirements: o.Requirements, ImageId: optional(o.Image),
			LaunchTemplateSpecification: refRecord(o.Template), WeightedCapacity: weightRecord(o.Weight, o.Weight > 0),
		}
	})
	return nil, &types.MixedInstancesPolicy{
		InstancesDistribution: source.Distribution,
		LaunchTemplate:        &types.LaunchTemplate{LaunchTemplateSpecification: refRecord(source.Template), Overrides: overrides},
	}
}

func weightRecord(weight int, weighted bool) *string {
	if !weighted {
		return nil
	}
	return new(strconv.Itoa(weight))
}

func createLaunchConfig(c *sim.Cloud, in *autoscaling.CreateLaunchConfigurationInput) (*autoscaling.CreateLaunchConfigurationOutput, error) {
	if in.InstanceId != nil {
		return nil, NotModelled("the parameter InstanceId of CreateLaunchConfiguration")
	}
	var config sim.LaunchConfig
	if err := recode(&config, in); err != nil {
		return nil, err
	}
	return nil, c.CreateLaunchConfig(config)
}

func deleteLaunchConfig(c *sim.Cloud, in *autoscaling.DeleteLaunchConfigurationInput) (*autoscaling.DeleteLaunchConfigurationOutput, error) {
	return nil, c.DeleteLaunchConfig(*in.LaunchConfigurationName)
}

func describeLaunchConfigs(c *sim.Cloud, in *autoscaling.DescribeLaunchConfigurationsInput) (*autoscaling.DescribeLaunchConfigurationsOutput, error) {
	configs := slices.DeleteFunc(c.LaunchConfigs(), func(config *sim.LaunchConfig) bool {
		return !wanted(in.LaunchConfigurationNames, *config.LaunchConfigurationName)
	})
	configs, token, err := page(configs, usualPages, in.MaxRecords, in.NextToken)
	return &autoscaling.DescribeLaunchConfigurationsOutput{
		LaunchConfigurations: each(configs, func(config *sim.LaunchConfig) sim.LaunchConfig { return *config }), NextToken: token,
	}, cmp.Or(err, atMost(50, "launch configuration names", in.LaunchConfigurationNames))
}
