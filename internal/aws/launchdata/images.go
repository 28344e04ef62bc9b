package launchdata

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/optional"
	"github.com/evenkeel/evenkeel/internal/set"
)

// ReadImages describes images, disabled and deprecated ones too. One that is gone, or is not shared with the account, is left out.
func ReadImages(ctx context.Context, session *awsapi.Session, ids ...string) ([]ec2types.Image, error) {
	// A request by id would fail as a whole on one image that is gone.
	reply, err := session.EC2.DescribeImages(ctx, &ec2.DescribeImagesInput{
		Filters: []ec2types.Filter{{Name: new("image-id"), Values: ids}}, IncludeDisabled: new(true), IncludeDeprecated: new(true),
	})
	return optional.Value(reply).Images, awsapi.Explain(err)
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
