package nodegroup

import (
	"math"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/optional"
)

func size(n *int) *int32 {
	if n == nil {
		return nil
	}
	return new(int32(min(*n, math.MaxInt32)))
}

func groupFrom(described *ekstypes.Nodegroup) nodeplan.Group {
	scaling, update := optional.Value(described.ScalingConfig), optional.Value(described.UpdateConfig)
	group := nodeplan.Group{
		Ref:            nodeplan.Ref{Cluster: aws.ToString(described.ClusterName), Name: aws.ToString(described.NodegroupName)},
		ARN:            aws.ToString(described.NodegroupArn),
		Status:         nodeplan.Status(described.Status),
		CreatedAt:      aws.ToTime(described.CreatedAt),
		NodeRole:       aws.ToString(described.NodeRole),
		Subnets:        described.Subnets,
		InstanceTypes:  described.InstanceTypes,
		CapacityType:   string(described.CapacityType),
		AMIType:        string(described.AmiType),
		Version:        aws.ToString(described.Version),
		ReleaseVersion: aws.ToString(described.ReleaseVersion),
		DiskSize:       int(optional.Value(described.DiskSize)),
		Sizes:          nodeplan.Sizes{Min: int(optional.Value(scaling.MinSize)), Desired: int(optional.Value(scaling.DesiredSize)), Max: int(optional.Value(scaling.MaxSize))},
		Labels:         described.Labels,
		Tags:           described.Tags,
		UpdateConfig: nodeplan.UpdateConfig{
			MaxUnavailable: int(optional.Value(update.MaxUnavailable)), MaxUnavailablePercentage: int(optional.Value(update.MaxUnavailablePercentage)),
			Strategy: string(update.UpdateStrategy),
		},
		AutoScalingGroup: scalingGroupName(described),
		HasWarmPool:      aws.ToBool(optional.Value(described.WarmPoolConfig).Enabled),
	}
	if access := described.RemoteAccess; access != nil {
		group.RemoteAccess = &nodeplan.RemoteAccess{KeyName: aws.ToString(access.Ec2SshKey), SourceSecurityGroups: access.SourceSecurityGroups}
	}
	if source := described.LaunchTemplate; source != nil {
		group.Pin = nodeplan.Pin{ID: aws.ToString(source.Id), Name: aws.ToString(source.Name), Version: number(aws.ToString(source.Version), nodeplan.Template{})}
	}
	for _, taint := range described.Taints {
		group.Taints = append(group.Taints, nodeplan.Taint{Key: aws.ToString(taint.Key), Value: aws.ToString(taint.Value), Effect: string(taint.Effect)})
	}
	for _, issue := range optional.Value(described.Health).Issues {
		group.Issues = append(group.Issues, nodeplan.NewIssue(string(issue.Code), aws.ToString(issue.Message), issue.ResourceIds))
	}
	return group
}

// number reads a version, which may be an alias or may have been deleted. It is 0 if there is no telling.
func number(version string, template nodeplan.Template) int64 {
	if parsed, err := strconv.ParseInt(version, 10, 64); err == nil {
		return parsed
	}
	resolved, _ := template.Resolve(version)
	return resolved
}

func scalingGroupName(described *ekstypes.Nodegroup) string {
	if scalingGroups := optional.Value(described.Resources).AutoScalingGroups; len(scalingGroups) > 0 {
		return aws.ToString(scalingGroups[0].Name)
	}
	return ""
}

func launchedBy(scaling asgtypes.AutoScalingGroup) *asgtypes.LaunchTemplateSpecification {
	if scaling.MixedInstancesPolicy != nil {
		return optional.Value(scaling.MixedInstancesPolicy.LaunchTemplate).LaunchTemplateSpecification
	}
	return scaling.LaunchTemplate
}

func scalingGroupFrom(described asgtypes.AutoScalingGroup, copied nodeplan.Template) *nodeplan.ScalingGroup {
	pin := func(specification *asgtypes.LaunchTemplateSpecification) nodeplan.Pin {
		if specification == nil {
			return nodeplan.Pin{}
		}
		return nodeplan.Pin{ID: aws.ToString(specification.LaunchTemplateId), Version: number(aws.ToString(specification.Version), copied)}
	}
	scaling := &nodeplan.ScalingGroup{
		Name: aws.ToString(described.AutoScalingGroupName), Desired: int(optional.Value(described.DesiredCapacity)), Max: int(optional.Value(described.MaxSize)),
		Zones: len(described.AvailabilityZones), Launches: pin(launchedBy(described)), Tags: tagsOf(described),
	}
	for _, instance := range described.Instances {
		if state := string(instance.LifecycleState); !strings.HasPrefix(state, "Terminat") && !strings.HasPrefix(state, "Detach") {
			scaling.Instances = append(scaling.Instances, nodeplan.Instance{
				ID: aws.ToString(instance.InstanceId), Zone: aws.ToString(instance.AvailabilityZone), Type: aws.ToString(instance.InstanceType),
				InService: instance.LifecycleState == asgtypes.LifecycleStateInService, Runs: pin(instance.LaunchTemplate),
			})
		}
	}
	return scaling
}

func taintsFor(taints []nodeplan.Taint) []ekstypes.Taint {
	var converted []ekstypes.Taint
	for _, taint := range taints {
		converted = append(converted, ekstypes.Taint{Key: &taint.Key, Value: optional.Of(taint.Value), Effect: ekstypes.TaintEffect(taint.Effect)})
	}
	return converted
}

func updateConfigFor(config nodeplan.UpdateConfig) *ekstypes.NodegroupUpdateConfig {
	if config == (nodeplan.UpdateConfig{}) {
		return nil
	}
	config = config.WithDefaults()
	return &ekstypes.NodegroupUpdateConfig{
		MaxUnavailable: size(optional.Of(config.MaxUnavailable)), MaxUnavailablePercentage: size(optional.Of(config.MaxUnavailablePercentage)),
		UpdateStrategy: ekstypes.NodegroupUpdateStrategies(config.Strategy),
	}
}

// templateFor names a template by id alone: EKS refuses the id and the name together.
func templateFor(id string, version int64) *ekstypes.LaunchTemplateSpecification {
	if id == "" {
		return nil
	}
	return &ekstypes.LaunchTemplateSpecification{Id: &id, Version: new(strconv.FormatInt(version, 10))}
}
