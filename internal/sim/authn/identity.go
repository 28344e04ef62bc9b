package authn

import (
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

// Identity is who STS says signed a token.
type Identity struct {
	// ARN is a user's, the root's or an assumed role's.
	ARN         string
	AccessKeyID string
	// PrivateDNSName is set for the credentials of an instance.
	PrivateDNSName string
}

// User is an identity as Kubernetes sees it.
type User struct {
	Name   string
	Groups []string
}

// Canonical gives the ARN that is looked up: an assumed role becomes its role, which has no path here.
func (i Identity) Canonical() string {
	parsed, session := i.split()
	if session == "" {
		return i.ARN
	}
	role := strings.Split(parsed.Resource, "/")[1]
	return fmt.Sprintf("arn:%s:iam::%s:role/%s", parsed.Partition, parsed.AccountID, role)
}

func (i Identity) split() (parsed arn.ARN, session string) {
	// An ARN that does not parse has no account and no session, and so matches nothing.
	parsed, _ = arn.Parse(i.ARN)
	if parts := strings.Split(parsed.Resource, "/"); len(parts) == 3 && parts[0] == "assumed-role" {
		session = parts[2]
	}
	return parsed, session
}

// Render fills in the placeholders of a mapping's username and groups.
func (i Identity) Render(mapping User) (User, error) {
	parsed, session := i.split()
	replacer := strings.NewReplacer(
		"{{AccountID}}", parsed.AccountID,
		"{{SessionName}}", strings.ReplaceAll(session, "@", "-"),
		"{{SessionNameRaw}}", session,
		"{{AccessKeyID}}", i.AccessKeyID,
		"{{EC2PrivateDNSName}}", i.PrivateDNSName,
	)
	var rendered []string
	for _, text := range append([]string{mapping.Name}, mapping.Groups...) {
		if strings.Contains(text, "{{EC2PrivateDNSName}}") && i.PrivateDNSName == "" {
			return User{}, errors.New("the mapping holds {{EC2PrivateDNSName}}, and the caller is not an instance")
		}
		rendered = append(rendered, replacer.Replace(text))
	}
	return User{Name: rendered[0], Groups: rendered[1:]}, nil
}
