package nodegroup

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/launchdata"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/optional"
	"github.com/evenkeel/evenkeel/internal/report"
)

// template reads these versions of a template, by id if there is one. What does not exist is left out.
func (c *Client) template(ctx context.Context, id, name string, versions ...string) (nodeplan.Template, error) {
	template := nodeplan.Template{ID: id, Name: name, Versions: map[int64]nodeplan.Version{}}
	found, err := launchdata.ReadVersions(ctx, c.aws, id, name, versions...)
	for _, version := range found {
		number := aws.ToInt64(version.VersionNumber)
		template.ID, template.Name = aws.ToString(version.LaunchTemplateId), aws.ToString(version.LaunchTemplateName)
		template.Latest = max(template.Latest, number)
		if aws.ToBool(version.DefaultVersion) {
			template.Default = number
		}
		// EC2 stores only valid base64, and the digest in Data covers the text as it came.
		userData, _ := base64.StdEncoding.DecodeString(aws.ToString(optional.Value(version.LaunchTemplateData).UserData))
		template.Versions[number] = nodeplan.Version{
			Description: aws.ToString(version.VersionDescription),
			Data:        launchdata.FromTemplate(version.LaunchTemplateData),
			UserData:    string(userData),
		}
	}
	return template, err
}

// choose reads a template, and finds the version that a choice stands for. A MissingError means that there is none, or none yet.
func (c *Client) choose(ctx context.Context, choice TemplateChoice) (nodeplan.Template, int64, error) {
	template, err := c.template(ctx, choice.ID, choice.Name, launch.Latest, launch.Default, choice.Version)
	if err != nil {
		return template, 0, err
	}
	number, err := template.Resolve(choice.Version)
	return template, number, err
}

// chosenVersion finds the template version that a new group would start on. Inline settings have no pin yet.
func (c *Client) chosenVersion(ctx context.Context, spec Spec) (Pin, nodeplan.Version, error) {
	if spec.Template == nil {
		return Pin{}, spec.Launch.Outline(), nil
	}
	template, number, err := c.choose(ctx, *spec.Template)
	return Pin{ID: template.ID, Version: number}, template.Versions[number], err
}

// ownVersion is a version of the template that is kept for inline settings. Its description holds
// a digest of its data, by which it is found again.
type ownVersion struct {
	data        *ec2types.RequestLaunchTemplateData
	description string
	// fields are the data as EC2 will describe it.
	fields launch.Data
}

// in finds the version among those of the group's template. The pinned one serves if it launches the same, whatever its digest.
func (v ownVersion) in(live nodeplan.Snapshot) (number int64, found bool) {
	if live.Launches(v.fields) {
		return live.Pin.Version, true
	}
	return live.Source.Described(v.description)
}

// join is what the group's own template must tell a node, which is nothing unless the image is a custom one.
func (c *Client) join(ctx context.Context, spec Spec) (nodeplan.Join, error) {
	if spec.Launch.ImageID == "" {
		return nodeplan.Join{}, nil
	}
	cluster, err := c.cluster(ctx, spec.Cluster)
	return nodeplan.Join{Cluster: cluster, Registration: spec.Registration()}, err
}

// nextOwnVersion renders the inline settings for a group that exists. A version that lacks only the labels and taints
// is not worth replacing every node for, so it serves until they or anything else in it change.
func (c *Client) nextOwnVersion(ctx context.Context, spec, previous Spec, live nodeplan.Snapshot) (ownVersion, error) {
	join, err := c.join(ctx, spec)
	if err != nil {
		return ownVersion{}, err
	}
	whole, err := render(*spec.Launch, live.AMIType, join)
	if _, exists := whole.in(live); exists || err != nil || !slices.Equal(join.KubeletFlags(), previous.Registration().KubeletFlags()) {
		return whole, err
	}
	bare, err := render(*spec.Launch, live.AMIType, nodeplan.Join{Cluster: join.Cluster})
	if live.Launches(bare.fields) {
		return bare, err
	}
	return whole, err
}

func render(launch Launch, amiType string, join nodeplan.Join) (ownVersion, error) {
	userData, err := launch.Render(amiType, join)
	if err != nil {
		return ownVersion{}, err
	}
	data := launchData(launch, launch.Family(amiType), userData)
	encoded, err := json.Marshal(data)
	if err != nil {
		return ownVersion{}, err
	}
	var described ec2types.ResponseLaunchTemplateData
	err = json.Unmarshal(encoded, &described)
	return ownVersion{data: data, description: "evenkeel:v1:" + nodeplan.Digest(encoded), fields: launchdata.FromTemplate(&described)}, err
}

func launchData(launch nodeplan.Launch, family nodeplan.Family, userData string) *ec2types.RequestLaunchTemplateData {
	data := &ec2types.RequestLaunchTemplateData{
		KeyName:          optional.Of(launch.KeyName),
		ImageId:          optional.Of(launch.ImageID),
		UserData:         optional.Of(base64.StdEncoding.EncodeToString([]byte(userData))),
		SecurityGroupIds: slices.Sorted(slices.Values(launch.SecurityGroups)),
		MetadataOptions: &ec2types.LaunchTemplateInstanceMetadataOptionsRequest{
			HttpEndpoint:            ec2types.LaunchTemplateInstanceMetadataEndpointStateEnabled,
			HttpTokens:              ec2types.LaunchTemplateHttpTokensState(launch.Metadata.HTTPTokens),
			HttpPutResponseHopLimit: size(&launch.Metadata.HopLimit),
		},
	}
	for _, disk := range launch.Disks {
		data.BlockDeviceMappings = append(data.BlockDeviceMappings, ec2types.LaunchTemplateBlockDeviceMappingRequest{
			DeviceName: new(disk.DeviceIn(family)),
			Ebs: &ec2types.LaunchTemplateEbsBlockDeviceRequest{
				VolumeSize: size(optional.Of(disk.Size)), VolumeType: ec2types.VolumeType(disk.Type),
				Iops: size(optional.Of(disk.IOPS)), Throughput: size(optional.Of(disk.Throughput)),
				Encrypted: optional.Of(disk.Encrypted), KmsKeyId: optional.Of(disk.KMSKeyID), DeleteOnTermination: new(true),
			},
		})
	}
	if tags := ec2Tags(launch.InstanceTags); len(tags) > 0 {
		data.TagSpecifications = []ec2types.LaunchTemplateTagSpecificationRequest{
			{ResourceType: ec2types.ResourceTypeInstance, Tags: tags},
			{ResourceType: ec2types.ResourceTypeVolume, Tags: tags},
		}
	}
	return data
}

func ec2Tags(tags map[string]string) []ec2types.Tag {
	var converted []ec2types.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		converted = append(converted, ec2types.Tag{Key: &key, Value: new(tags[key])})
	}
	return converted
}

// keep makes sure that the group's own template holds the version, and adds nothing if it does.
func (c *Client) keep(ctx context.Context, change Change, template nodeplan.Template, version ownVersion) (nodeplan.Pin, error) {
	pin := nodeplan.Pin{ID: template.ID, Name: template.Name}
	if number, found := template.Described(version.description); found {
		pin.Version = number
		return pin, nil
	}
	if len(template.Versions) == 0 {
		reply, err := c.aws.EC2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
			LaunchTemplateName: &template.Name, LaunchTemplateData: version.data, VersionDescription: &version.description,
			TagSpecifications: []ec2types.TagSpecification{{ResourceType: ec2types.ResourceTypeLaunchTemplate, Tags: ec2Tags(change.Owner.Mark(change.Spec.Tags))}},
		})
		if err != nil {
			return pin, fmt.Errorf("creating launch template %s: %w", template.Name, awsapi.Explain(err))
		}
		pin.ID, pin.Version = aws.ToString(optional.Value(reply.LaunchTemplate).LaunchTemplateId), 1
		return pin, c.awaitVersion(ctx, change.Options, pin, reply.Warning)
	}
	reply, err := c.aws.EC2.CreateLaunchTemplateVersion(ctx, &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateId: &template.ID, LaunchTemplateData: version.data, VersionDescription: &version.description,
	})
	if err != nil {
		return pin, fmt.Errorf("adding a version to launch template %s: %w", template.Name, awsapi.Explain(err))
	}
	pin.Version = aws.ToInt64(optional.Value(reply.LaunchTemplateVersion).VersionNumber)
	return pin, c.awaitVersion(ctx, change.Options, pin, reply.Warning)
}

// awaitVersion reports what EC2 found wrong with a version that it stored all the same, and waits until its reads show it.
func (c *Client) awaitVersion(ctx context.Context, options Options, pin nodeplan.Pin, warning *ec2types.ValidationWarning) error {
	for _, problem := range optional.Value(warning).Errors {
		options.warn(report.Warn("EC2 doubts the launch settings: %s", report.Words(aws.ToString(problem.Message))))
	}
	return options.waiter().CatchUp(ctx, func() error {
		_, _, err := c.choose(ctx, nodeplan.TemplateChoice{ID: pin.ID, Version: fmt.Sprint(pin.Version)})
		return err
	})
}

func (c *Client) deleteOwnTemplate(ctx context.Context, ref nodeplan.Ref) error {
	_, err := c.aws.EC2.DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: new(nodeplan.OwnTemplateName(ref))})
	if awsapi.HasCode(err, "InvalidLaunchTemplateName.NotFoundException") {
		return nil
	}
	return awsapi.Explain(err)
}
