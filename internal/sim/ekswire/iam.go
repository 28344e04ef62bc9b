package ekswire

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
	"github.com/evenkeel/evenkeel/internal/sim/wire"
)

type iamService struct{ *simeks.Service }

func newIAM(service *simeks.Service) *wire.Query {
	s := iamService{service}
	q := &wire.Query{Prefix: "iam", Version: "2010-05-08", Namespace: "https://iam.amazonaws.com/doc/2010-05-08/"}
	wire.Handle(q, "RoleName! AssumeRolePolicyDocument! Path", s.createRole)
	wire.Handle(q, "RoleName!", s.getRole)
	wire.Handle(q, "RoleName!", s.deleteRole)
	wire.Handle(q, "PathPrefix Marker MaxItems", s.listRoles)
	wire.Handle(q, "UserName", s.getUser)
	wire.Handle(q, "InstanceProfileName!", s.getInstanceProfile)
	return q
}

func asRole(role simeks.Entity) types.Role {
	return types.Role{
		Arn: &role.ARN, Path: &role.Path, RoleName: &role.Name, RoleId: &role.ID, CreateDate: &role.CreatedAt,
		// IAM returns policies URL-encoded (API reference).
		AssumeRolePolicyDocument: new(url.PathEscape(cmp.Or(role.TrustPolicy, "{}"))),
	}
}

func (s iamService) createRole(_ *sim.Cloud, in *iam.CreateRoleInput) (*iam.CreateRoleOutput, error) {
	if !json.Valid([]byte(*in.AssumeRolePolicyDocument)) {
		return nil, sim.Errorf("MalformedPolicyDocument", "This policy contains invalid Json")
	}
	role, err := s.CreateEntity(simeks.Entity{Kind: simeks.Role, Name: *in.RoleName, Path: aws.ToString(in.Path), TrustPolicy: *in.AssumeRolePolicyDocument})
	return &iam.CreateRoleOutput{Role: new(asRole(role))}, err
}

func (s iamService) getRole(_ *sim.Cloud, in *iam.GetRoleInput) (*iam.GetRoleOutput, error) {
	role, err := s.Entity(simeks.Role, *in.RoleName)
	return &iam.GetRoleOutput{Role: new(asRole(role))}, err
}

func (s iamService) deleteRole(_ *sim.Cloud, in *iam.DeleteRoleInput) (*iam.DeleteRoleOutput, error) {
	return nil, s.DeleteEntity(simeks.Role, *in.RoleName)
}

func (s iamService) listRoles(_ *sim.Cloud, in *iam.ListRolesInput) (*iam.ListRolesOutput, error) {
	roles := slices.DeleteFunc(s.Entities(simeks.Role), func(role simeks.Entity) bool { return !strings.HasPrefix(role.Path, aws.ToString(in.PathPrefix)) })
	size := int(*cmp.Or(in.MaxItems, aws.Int32(100)))
	if size < 1 || size > 1000 {
		return nil, sim.Invalid("MaxItems must be between 1 and 1000")
	}
	page, next, ok := cut(roles, aws.ToString(in.Marker), size)
	if !ok {
		return nil, sim.Invalid("Invalid Marker.")
	}
	return &iam.ListRolesOutput{Roles: pluck(page, asRole), Marker: next, IsTruncated: next != nil}, nil
}

func (s iamService) getUser(c *sim.Cloud, in *iam.GetUserInput) (*iam.GetUserOutput, error) {
	caller := c.Caller().ARN
	if in.UserName == nil && !strings.Contains(caller, ":user/") {
		return nil, sim.Invalid("Must specify userName when calling with non-User credentials")
	}
	user, err := s.Entity(simeks.User, cmp.Or(aws.ToString(in.UserName), path.Base(caller)))
	return &iam.GetUserOutput{User: &types.User{Arn: &user.ARN, Path: &user.Path, UserName: &user.Name, UserId: &user.ID, CreateDate: &user.CreatedAt}}, err
}

func (s iamService) getInstanceProfile(_ *sim.Cloud, in *iam.GetInstanceProfileInput) (*iam.GetInstanceProfileOutput, error) {
	profile, err := s.Entity(simeks.InstanceProfile, *in.InstanceProfileName)
	roles := []types.Role{}
	if role, err := s.Entity(simeks.Role, profile.RoleName); err == nil {
		roles = append(roles, asRole(role))
	}
	return &iam.GetInstanceProfileOutput{InstanceProfile: &types.InstanceProfile{
		Arn: &profile.ARN, Path: &profile.Path, InstanceProfileName: &profile.Name, InstanceProfileId: &profile.ID, CreateDate: &profile.CreatedAt, Roles: roles,
	}}, err
}
