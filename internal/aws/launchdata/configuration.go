package launchdata

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/set"
)

const configurationsPerCall = 50

// ReadConfigurations reads launch configurations by name. One that does not exist is left out.
func ReadConfigurations(ctx context.Context, session *awsapi.Session, names ...string) (found []asgtypes.LaunchConfiguration, err error) {
	for batch := range slices.Chunk(set.Of(names), configurationsPerCall) {
		input := &autoscaling.DescribeLaunchConfigurationsInput{LaunchConfigurationNames: batch}
		some, err := awsapi.Pages(ctx, autoscaling.NewDescribeLaunchConfigurationsPaginator(session.AutoScaling, input),
			func(page *autoscaling.DescribeLaunchConfigurationsOutput) []asgtypes.LaunchConfiguration {
				return page.LaunchConfigurations
			})
		if err != nil {
			return nil, err
		}
		found = append(found, some...)
	}
	return found, nil
}

// FromConfiguration flattens a launch configuration as the template that would launch the same.
func FromConfiguration(c asgtypes.LaunchConfiguration) launch.Data {
	data := ec2types.ResponseLaunchTemplateData{
		ImageId: c.ImageId, InstanceType: ec2types.InstanceType(aws.ToString(c.InstanceType)),
		KeyName: c.KeyName, KernelId: c.KernelId, RamDiskId: c.RamdiskId,
		UserData: c.UserData, EbsOptimized: c.EbsOptimized,
		Placement: &ec2types.LaunchTemplatePlacement{Tenancy: ec2types.Tenancy(aws.ToString(c.PlacementTenancy))},
	}
	if c.AssociatePublicIpAddress != nil {
		data.NetworkInterfaces = []ec2types.LaunchTemplateInstanceNetworkInterfaceSpecification{
			{AssociatePublicIpAddress: c.AssociatePublicIpAddress, Groups: c.SecurityGroups},
		}
	} else {
		data.SecurityGroupIds = c.SecurityGroups
	}
	if strings.HasPrefix(aws.ToString(c.IamInstanceProfile), "arn:") {
		data.IamInstanceProfile = &ec2types.LaunchTemplateIamInstanceProfileSpecification{Arn: c.IamInstanceProfile}
	} else {
		data.IamInstanceProfile = &ec2types.LaunchTemplateIamInstanceProfileSpecification{Name: c.IamInstanceProfile}
	}
	if c.InstanceMonitoring != nil {
		data.Monitoring = &ec2types.LaunchTemplatesMonitoring{Enabled: c.InstanceMonitoring.Enabled}
	}
	if options := c.MetadataOptions; options != nil {
		data.MetadataOptions = &ec2types.LaunchTemplateInstanceMetadataOptions{
			HttpEndpoint:            ec2types.LaunchTemplateInstanceMetadataEndpointState(options.HttpEndpoint),
			HttpTokens:              ec2types.LaunchTemplateHttpTokensState(options.HttpTokens),
			HttpPutResponseHopLimit: options.HttpPutResponseHopLimit,
		}
	}
	if aws.ToString(c.SpotPrice) != "" {
		data.InstanceMarketOptions = &ec2types.LaunchTemplateInstanceMarketOptions{
			MarketType: ec2types.MarketTypeSpot, SpotOptions: &ec2types.LaunchTemplateSpotMarketOptions{MaxPrice: c.SpotPrice},
		}
	}
	for _, mapping := range c.BlockDeviceMappings {
		data.BlockDeviceMappings = append(data.BlockDeviceMappings, asTemplateDevice(mapping))
	}
	return FromTemplate(&data)
}

func asTemplateDevice(mapping asgtypes.BlockDeviceMapping) ec2types.LaunchTemplateBlockDeviceMapping {
	device := ec2types.LaunchTemplateBlockDeviceMapping{DeviceName: mapping.DeviceName, VirtualName: mapping.VirtualName}
	if aws.ToBool(mapping.NoDevice) {
		device.NoDevice = new("")
	}
	if ebs := mapping.Ebs; ebs != nil {
		device.Ebs = &ec2types.LaunchTemplateEbsBlockDevice{
			DeleteOnTermination: ebs.DeleteOnTermination, Encrypted: ebs.Encrypted, Iops: ebs.Iops, SnapshotId: ebs.SnapshotId,
			Throughput: ebs.Throughput, VolumeSize: ebs.VolumeSize, VolumeType: ec2types.VolumeType(aws.ToString(ebs.VolumeType)),
		}
	}
	return device
}
