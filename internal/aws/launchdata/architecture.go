package launchdata

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/optional"
	"github.com/evenkeel/evenkeel/internal/set"
)

// ImageArchitecture returns the architecture that an image is built for. It is empty if EC2 does not list the image.
func ImageArchitecture(ctx context.Context, session *awsapi.Session, id string) (string, error) {
	// A request by id would fail on an image that is gone.
	reply, err := session.EC2.DescribeImages(ctx, &ec2.DescribeImagesInput{Filters: []ec2types.Filter{{Name: new("image-id"), Values: []string{id}}}, IncludeDeprecated: new(true)})
	if err != nil || len(reply.Images) == 0 {
		return "", awsapi.Explain(err)
	}
	return string(reply.Images[0].Architecture), nil
}

// TypeArchitectures returns the architectures that each instance type can run. It leaves out a type that EC2 does not list.
func TypeArchitectures(ctx context.Context, session *awsapi.Session, names []string) (map[string][]string, error) {
	if names = set.Without(set.Of(names), []string{""}); len(names) == 0 {
		return nil, nil
	}
	input := &ec2.DescribeInstanceTypesInput{Filters: []ec2types.Filter{{Name: new("instance-type"), Values: names}}}
	described, err := awsapi.Pages(ctx, ec2.NewDescribeInstanceTypesPaginator(session.EC2, input),
		func(page *ec2.DescribeInstanceTypesOutput) []ec2types.InstanceTypeInfo { return page.InstanceTypes })
	supported := map[string][]string{}
	for _, info := range described {
		name := string(info.InstanceType)
		for _, architecture := range optional.Value(info.ProcessorInfo).SupportedArchitectures {
			supported[name] = append(supported[name], string(architecture))
		}
	}
	return supported, err
}
