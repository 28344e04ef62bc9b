package sim

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

// The dummy credentials that clients are given. Signatures are not checked, so any key works.
const (
	AccessKey = "AKIASIMULATOR0000000"
	SecretKey = "simulator"
	// CallerARN is the identity of every access key that was given no other.
	CallerARN = "arn:aws:iam::" + Account + ":user/operator"
)

// Identity is who an access key belongs to.
type Identity struct {
	ARN, UserID string
	// Expires is zero for a key that lasts.
	Expires time.Time
}

// TrustPolicy decides an AssumeRole call, and returns the role's unique id.
type TrustPolicy func(c *Cloud, caller Identity, roleARN string) (roleID string, err error)

// SetIdentity says who an access key belongs to.
func (c *Cloud) SetIdentity(accessKey string, identity Identity) { c.identities[accessKey] = identity }

// Identity returns who an access key belongs to.
func (c *Cloud) Identity(accessKey string) Identity {
	if identity, ok := c.identities[accessKey]; ok {
		return identity
	}
	return Identity{ARN: CallerARN, UserID: "AIDASIMULATOR00000000"}
}

// Caller returns who makes the call being served.
func (c *Cloud) Caller() Identity { return c.Identity(c.caller) }

// SetTrustPolicy replaces the default, under which anyone may assume any role.
func (c *Cloud) SetTrustPolicy(policy TrustPolicy) { c.trust = policy }

// AssumeRole returns a new access key for a session of the role.
func (c *Cloud) AssumeRole(roleARN, session string, lasts time.Duration) (string, error) {
	role, err := arn.Parse(roleARN)
	if err != nil || !strings.HasPrefix(role.Resource, "role/") {
		return "", Invalid("%s is invalid", roleARN)
	}
	roleID := fmt.Sprintf("AROA0%016X", c.stream(roleARN, 0).Uint64())
	if c.trust != nil {
		if roleID, err = c.trust(c, c.Caller(), roleARN); err != nil {
			return "", err
		}
	}
	key := fmt.Sprintf("ASIA%016X", c.next())
	// IAM user guide: a session's ARN leaves out the role's path.
	c.SetIdentity(key, Identity{
		ARN:     fmt.Sprintf("arn:%s:sts::%s:assumed-role/%s/%s", role.Partition, role.AccountID, path.Base(role.Resource), session),
		UserID:  roleID + ":" + session,
		Expires: c.now.Add(lasts),
	})
	return key, nil
}
