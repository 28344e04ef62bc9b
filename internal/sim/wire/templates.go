package wire

import (
	"cmp"
	"encoding/base64"
	"reflect"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/evenkeel/evenkeel/internal/sim"
)

const maxUserData = 16 << 10

var templatePages = pageSize{200, 200}

// clientTokens remembers creations, so that a retry gets the first reply. The world's lock guards it.
type clientTokens struct {
	templates map[string]answered[ec2.CreateLaunchTemplateInput, ec2.CreateLaunchTemplateOutput]
	versions  map[string]answered[ec2.CreateLaunchTemplateVersionInput, ec2.CreateLaunchTemplateVersionOutput]
}

type answered[In, Out any] struct {
	input  *In
	output *Out
}

func once[In, Out any](seen *map[string]answered[In, Out], token *string, in *In, create func() (*Out, error)) (*Out, error) {
	key := aws.ToString(token)
	if len(key) > 128 {
		return nil, sim.Errorf("InvalidParameterValue", "The client token may have at most 128 characters.")
	}
	if earlier, ok := (*seen)[key]; ok {
		if !reflect.DeepEqual(earlier.input, in) {
			return nil, sim.Errorf("IdempotentParameterMismatch", "Client token already used before with different parameters.")
		}
		return earlier.output, nil
	}
	out, err := create()
	if err == nil && key != "" {
		if *seen == nil {
			*seen = map[string]answered[In, Out]{}
		}
		(*seen)[key] = answered[In, Out]{in, out}
	}
	return out, err
}

func findTemplate(c *sim.Cloud, id, name *string) (*sim.Template, error) {
	switch {
	case id != nil && name != nil:
		return nil, sim.Errorf("InvalidParameterCombination", "Either provide launch template ID or launch template name to modify the template.")
	case id == nil && name == nil:
		return nil, sim.Errorf("MissingParameter", "The request must contain the parameter launchTemplateName or launchTemplateId")
	}
	return c.Template(*cmp.Or(id, name))
}

// launchDataOf lays the fields that were sent over those of a source version (API reference).
func launchDataOf(base sim.LaunchData, sent *types.RequestLaunchTemplateData) (sim.LaunchData, error) {
	if userData, err := base64.StdEncoding.DecodeString(aws.ToString(sent.UserData)); err != nil {
		return base, sim.Errorf("InvalidUserData.Malformed", "Invalid BASE64 encoding of user data.")
	} else if len(userData) > maxUserData {
		return base, sim.Errorf("InvalidUserData.Malformed", "User data is limited to %d bytes", maxUserData)
	}
	err := overlay(&base, *sent)
	return base, err
}

func (t *clientTokens) createTemplate(c *sim.Cloud, in *ec2.CreateLaunchTemplateInput) (*ec2.CreateLaunchTemplateOutput, error) {
	return once(&t.templates, in.ClientToken, in, func() (*ec2.CreateLaunchTemplateOutput, error) {
		data, err := launchDataOf(sim.LaunchData{}, in.LaunchTemplateData)
		if err != nil {
			return nil, err
		}
		template, err := c.CreateTemplate(*in.LaunchTemplateName, data)
		if err != nil {
			return nil, err
		}
		template.Versions[0].Description = aws.ToString(in.VersionDescription)
		template.Tags = tagMap(slices.Concat(each(in.TagSpecifications, func(s types.TagSpecification) []types.Tag { return s.Tags })...))
		return &ec2.CreateLaunchTemplateOutput{LaunchTemplate: new(templateRecord(template))}, nil
	})
}

func (t *clientTokens) createVersion(c *sim.Cloud, in *ec2.CreateLaunchTemplateVersionInput) (*ec2.CreateLaunchTemplateVersionOutput, error) {
	return once(&t.versions, in.ClientToken, in, func() (*ec2.CreateLaunchTemplateVersionOutput, error) {
		template, err := findTemplate(c, in.LaunchTemplateId, in.LaunchTemplateName)
		if err != nil {
			return nil, err
		}
		source := &sim.Version{}
		if in.SourceVersion != nil {
			if source, err = template.Version(*in.SourceVersion); err != nil {
				return nil, err
			}
		}
		data, err := launchDataOf(source.Data, in.LaunchTemplateData)
		if err != nil {
			return nil, err
		}
		version, err := c.AddVersion(template.ID, data)
		if err != nil {
			return nil, err
		}
		version.Description = aws.ToString(in.VersionDescription)
		return &ec2.CreateLaunchTemplateVersionOutput{LaunchTemplateVersion: new(versionRecord(template, version))}, nil
	})
}

func modifyTemplate(c *sim.Cloud, in *ec2.ModifyLaunchTemplateInput) (*ec2.ModifyLaunchTemplateOutput, error) {
	template, err := findTemplate(c, in.LaunchTemplateId, in.LaunchTemplateName)
	if err != nil {
		return nil, err
	}
	err = c.SetDefaultVersion(template.ID, *in.DefaultVersion)
	return &ec2.ModifyLaunchTemplateOutput{LaunchTemplate: new(templateRecord(template))}, err
}

func deleteTemplate(c *sim.Cloud, in *ec2.DeleteLaunchTemplateInput) (*ec2.DeleteLaunchTemplateOutput, error) {
	template, err := findTemplate(c, in.LaunchTemplateId, in.LaunchTemplateName)
	if err != nil {
		return nil, err
	}
	return &ec2.DeleteLaunchTemplateOutput{LaunchTemplate: new(templateRecord(template))}, c.DeleteTemplate(template.ID)
}

// deleteVersions reports its failures item by item (API reference).
func deleteVersions(c *sim.Cloud, in *ec2.DeleteLaunchTemplateVersionsInput) (*ec2.DeleteLaunchTemplateVersionsOutput, error) {
	template, err := findTemplate(c, in.LaunchTemplateId, in.LaunchTemplateName)
	if err = cmp.Or(err, atMost(200, "versions", in.Versions)); err != nil {
		return nil, err
	}
	out := &ec2.DeleteLaunchTemplateVersionsOutput{}
	for _, name := range in.Versions {
		number, _ := strconv.ParseInt(name, 10, 64)
		code := types.LaunchTemplateErrorCodeUnexpectedError
		if version, err := template.Version(name); err != nil {
			code = types.LaunchTemplateErrorCodeLaunchTemplateVersionDoesNotExist
		} else {
			number = int64(version.Number)
		}
		if err := c.DeleteVersion(template.ID, name); err != nil {
			out.UnsuccessfullyDeletedLaunchTemplateVersions = append(out.UnsuccessfullyDeletedLaunchTemplateVersions, types.DeleteLaunchTemplateVersionsResponseErrorItem{
				LaunchTemplateId: &template.ID, LaunchTemplateName: &template.Name, VersionNumber: &number,
				ResponseError: &types.ResponseError{Code: code, Message: new(sim.MessageOf(err))},
			})
			continue
		}
		out.SuccessfullyDeletedLaunchTemplateVersions = append(out.SuccessfullyDeletedLaunchTemplateVersions, types.DeleteLaunchTemplateVersionsResponseSuccessItem{
			LaunchTemplateId: &template.ID, LaunchTemplateName: &template.Name, VersionNumber: &number,
		})
	}
	return out, nil
}

func describeTemplates(c *sim.Cloud, in *ec2.DescribeLaunchTemplatesInput) (*ec2.DescribeLaunchTemplatesOutput, error) {
	var templates []*sim.Template
	for _, key := range slices.Concat(in.LaunchTemplateIds, in.LaunchTemplateNames) {
		template, err := c.Template(key)
		if err != nil {
			return nil, err
		}
		templates = append(templates, template)
	}
	if templates == nil {
		templates = c.Templates()
	}
	templates, filterErr := filterable[*sim.Template]{
		tags:   func(t *sim.Template) map[string]string { return t.Tags },
		fields: map[string]func(*sim.Template) string{"launch-template-name": func(t *sim.Template) string { return t.Name }},
	}.keepEC2(templates, in.Filters)
	templates, token, err := page(templates, templatePages, in.MaxResults, in.NextToken)
	return &ec2.DescribeLaunchTemplatesOutput{LaunchTemplates: each(templates, templateRecord), NextToken: token}, cmp.Or(filterErr, err)
}

func describeVersions(c *sim.Cloud, in *ec2.DescribeLaunchTemplateVersionsInput) (*ec2.DescribeLaunchTemplateVersionsOutput, error) {
	template, err := findTemplate(c, in.LaunchTemplateId, in.LaunchTemplateName)
	if err != nil {
		return nil, err
	}
	var named []*sim.Version
	for _, name := range in.Versions {
		version, err := template.Version(name)
		if err != nil {
			return nil, err
		}
		named = append(named, version)
	}
	lowest, lowErr := strconv.Atoi(cmp.Or(aws.ToString(in.MinVersion), "1"))
	highest, highErr := strconv.Atoi(cmp.Or(aws.ToString(in.MaxVersion), strconv.Itoa(template.LatestVersion())))
	if lowErr != nil || highErr != nil {
		return nil, sim.Errorf("InvalidParameterValue", "MinVersion and MaxVersion must be numbers.")
	}
	var versions []*sim.Version
	for _, version := range slices.Backward(template.Versions) {
		if (named == nil || slices.Contains(named, version)) && version.Number >= lowest && version.Number <= highest {
			versions = append(versions, version)
		}
	}
	versions, token, err := page(versions, templatePages, in.MaxResults, in.NextToken)
	return &ec2.DescribeLaunchTemplateVersionsOutput{NextToken: token, LaunchTemplateVersions: each(versions, func(version *sim.Version) types.LaunchTemplateVersion {
		record := versionRecord(template, version)
		if data := record.LaunchTemplateData; aws.ToBool(in.ResolveAlias) && data.ImageId != nil {
			data.ImageId = optional(c.ResolveImage(*data.ImageId))
		}
		return record
	})}, err
}

func templateRecord(t *sim.Template) types.LaunchTemplate {
	return types.LaunchTemplate{
		LaunchTemplateId: &t.ID, LaunchTemplateName: &t.Name, CreateTime: &t.CreatedAt, CreatedBy: new(sim.CallerARN), Tags: ec2Tags(t.Tags),
		DefaultVersionNumber: new(int64(t.DefaultVersion)), LatestVersionNumber: new(int64(t.LatestVersion())),
	}
}

func versionRecord(t *sim.Template, v *sim.Version) types.LaunchTemplateVersion {
	return types.LaunchTemplateVersion{
		LaunchTemplateId: &t.ID, LaunchTemplateName: &t.Name, CreateTime: &v.CreatedAt, CreatedBy: new(sim.CallerARN),
		VersionNumber: new(int64(v.Number)), VersionDescription: optional(v.Description), DefaultVersion: new(v.Number == t.DefaultVersion),
		LaunchTemplateData: new(v.Data),
	}
}
