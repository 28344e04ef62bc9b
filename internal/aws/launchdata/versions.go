package launchdata

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/set"
)

var noTemplateCodes = []string{"InvalidLaunchTemplateId.NotFound", "InvalidLaunchTemplateId.Malformed", "InvalidLaunchTemplateName.NotFoundException"}

// ReadVersions reads versions of a template, by number or alias, and returns them oldest first.
// The template goes by its id if one is given. A template or a version that does not exist is left out.
func ReadVersions(ctx context.Context, session *awsapi.Session, id, name string, versions ...string) ([]ec2types.LaunchTemplateVersion, error) {
	input := ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: &id, Versions: versions}
	if id == "" {
		input.LaunchTemplateId, input.LaunchTemplateName = nil, &name
	}
	return readVersions(ctx, session, input)
}

// ErrNoVersion means that the version to resolve does not exist.
var ErrNoVersion = errors.New("the launch template version does not exist")

// ResolveImage returns the image that a version's SSM parameter names now. It is empty if there is none.
func ResolveImage(ctx context.Context, session *awsapi.Session, id, version string) (string, error) {
	found, err := readVersions(ctx, session, ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: &id, Versions: []string{version}, ResolveAlias: new(true)})
	if len(found) == 0 || found[0].LaunchTemplateData == nil {
		return "", cmp.Or(err, ErrNoVersion)
	}
	return aws.ToString(found[0].LaunchTemplateData.ImageId), nil
}

func readVersions(ctx context.Context, session *awsapi.Session, input ec2.DescribeLaunchTemplateVersionsInput) ([]ec2types.LaunchTemplateVersion, error) {
	versions := set.Without(set.Of(input.Versions), []string{""})
	input.Versions = versions
	found, err := awsapi.Pages(ctx, ec2.NewDescribeLaunchTemplateVersionsPaginator(session.EC2, &input),
		func(page *ec2.DescribeLaunchTemplateVersionsOutput) []ec2types.LaunchTemplateVersion {
			return page.LaunchTemplateVersions
		})
	switch noVersion := awsapi.HasCode(err, "InvalidLaunchTemplateId.VersionNotFound"); {
	case noVersion && len(versions) > 1:
		// One missing version fails the whole call.
		for _, version := range versions {
			input.Versions = []string{version}
			one, err := readVersions(ctx, session, input)
			if err != nil {
				return nil, err
			}
			found = append(found, one...)
		}
	case err != nil && !noVersion && !awsapi.HasCode(err, noTemplateCodes...):
		return nil, err
	}
	byNumber := func(a, b ec2types.LaunchTemplateVersion) int {
		return cmp.Compare(aws.ToInt64(a.VersionNumber), aws.ToInt64(b.VersionNumber))
	}
	slices.SortFunc(found, byNumber)
	return slices.CompactFunc(found, func(a, b ec2types.LaunchTemplateVersion) bool { return byNumber(a, b) == 0 }), nil
}
