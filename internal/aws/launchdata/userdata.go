package launchdata

import (
	"context"
	"encoding/base64"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
)

// ReadUserData returns the user data of a launch configuration or, if none is named, of a template's version.
// It is empty for one that does not exist. It may hold secrets, so it must never be shown.
func ReadUserData(ctx context.Context, session *awsapi.Session, configuration, templateID, version string) (string, error) {
	var encoded *string
	if configuration != "" {
		found, err := ReadConfigurations(ctx, session, configuration)
		if len(found) == 0 {
			return "", err
		}
		encoded = found[0].UserData
	} else if templateID != "" {
		versions, err := ReadVersions(ctx, session, templateID, "", version)
		if len(versions) == 0 || versions[0].LaunchTemplateData == nil {
			return "", err
		}
		encoded = versions[0].LaunchTemplateData.UserData
	}
	text, _ := base64.StdEncoding.DecodeString(aws.ToString(encoded)) // AWS accepts nothing else
	return string(text), nil
}
