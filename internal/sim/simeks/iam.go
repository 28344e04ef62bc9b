package simeks

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/evenkeel/evenkeel/internal/sim"
)

const iamPrefix = "arn:aws:iam::" + sim.Account + ":"

// Kind is the kind of an IAM entity, as its ARN spells it.
type Kind string

const (
	Role            Kind = "role"
	User            Kind = "user"
	InstanceProfile Kind = "instance-profile"
)

var (
	idPrefixes     = map[Kind]string{Role: "AROA", User: "AIDA", InstanceProfile: "AIPA"}
	iamNamePattern = regexp.MustCompile(`^[\w+=,.@-]{1,64}$`)
	iamPathPattern = regexp.MustCompile(`^/([!-~]+/)?$`)
)

// Entity is an IAM role, user or instance profile.
type Entity struct {
	Kind Kind
	Name string
	// Path starts and ends with a slash. Empty means "/".
	Path string
	// TrustPolicy is a role's. It is kept, and never evaluated.
	TrustPolicy string
	// RoleName is the role that an instance profile holds.
	RoleName string

	// ID is new each time that the entity is created, even under the same ARN.
	ID        string
	ARN       string
	CreatedAt time.Time
}

// entityKey ignores path and case, as IAM does when it keeps names unique (IAM user guide).
func entityKey(kind Kind, name string) string { return string(kind) + "/" + strings.ToLower(name) }

// CreateEntity adds a role, user or instance profile.
func (s *Service) CreateEntity(entity Entity) (Entity, error) {
	return locked(s, func() (Entity, error) { return s.createEntity(entity) })
}

func (s *Service) createEntity(entity Entity) (Entity, error) {
	entity.Path = cmp.Or(entity.Path, "/")
	switch {
	case !iamNamePattern.MatchString(entity.Name):
		return Entity{}, refusal(http.StatusBadRequest, "ValidationError",
			"The specified value for %sName is invalid. It must contain at most 64 alphanumeric characters and/or the following: +=,.@_-", entity.Kind)
	case !iamPathPattern.MatchString(entity.Path):
		return Entity{}, refusal(http.StatusBadRequest, "ValidationError",
			"The specified value for path is invalid. It must begin and end with / and contain only alphanumeric characters and/or / characters.")
	}
	key := entityKey(entity.Kind, entity.Name)
	if _, taken := s.entities[key]; taken {
		return Entity{}, refusal(http.StatusConflict, "EntityAlreadyExists", "A %s with name %s already exists.", entity.Kind, entity.Name)
	}
	entity.ID = fmt.Sprintf("%s%017X", idPrefixes[entity.Kind], s.nextSerial())
	entity.ARN = iamPrefix + string(entity.Kind) + entity.Path + entity.Name
	entity.CreatedAt = s.now()
	s.entities[key] = entity
	return entity, nil
}

// Entity finds a role, user or instance profile by its bare name.
func (s *Service) Entity(kind Kind, name string) (Entity, error) {
	return locked(s, func() (Entity, error) { return s.entity(kind, name) })
}

func (s *Service) entity(kind Kind, name string) (Entity, error) {
	if !iamNamePattern.MatchString(name) {
		return Entity{}, refusal(http.StatusBadRequest, "ValidationError",
			"The specified value for %sName is invalid. It must contain only alphanumeric characters and/or the following: +=,.@_-", kind)
	}
	entity, ok := s.entities[entityKey(kind, name)]
	if !ok {
		return Entity{}, refusal(http.StatusNotFound, "NoSuchEntity", "The %s with name %s cannot be found.", kind, name)
	}
	return entity, nil
}

// Entities lists one kind, by name.
func (s *Service) Entities(kind Kind) []Entity {
	var found []Entity
	s.do(func() {
		for _, entity := range byKey(s.entities) {
			if entity.Kind == kind {
				found = append(found, entity)
			}
		}
	})
	return found
}

// DeleteEntity removes a role, user or instance profile. Access entries that name it stay.
func (s *Service) DeleteEntity(kind Kind, name string) error {
	return s.try(func() error {
		if _, err := s.entity(kind, name); err != nil {
			return err
		}
		for _, profile := range s.entities {
			if kind == Role && strings.EqualFold(profile.RoleName, name) {
				return refusal(http.StatusConflict, "DeleteConflict", "Cannot delete entity, must remove roles from instance profile first.")
			}
		}
		delete(s.entities, entityKey(kind, name))
		return nil
	})
}

// entityNamedBy finds the role or user of this account that an ARN names, whatever path the ARN gives.
func (s *Service) entityNamedBy(address string) (Entity, bool) {
	resource, ours := strings.CutPrefix(address, iamPrefix)
	kind, _, _ := strings.Cut(resource, "/")
	entity, found := s.entities[entityKey(Kind(kind), lastSegment(resource))]
	return entity, ours && found
}

// trust lets anyone assume a role that exists, named with its path. Other accounts' roles are taken on trust.
func (s *Service) trust(_ *sim.Cloud, caller sim.Identity, roleARN string) (roleID string, err error) {
	if !strings.HasPrefix(roleARN, iamPrefix) {
		return idPrefixes[Role] + "OTHERACCOUNT00000", nil
	}
	if role, _ := s.entityNamedBy(roleARN); role.ARN == roleARN {
		return role.ID, nil
	}
	return "", refusal(http.StatusForbidden, "AccessDenied", "User: %s is not authorized to perform: sts:AssumeRole on resource: %s", caller.ARN, roleARN)
}

// AccessKeyFor returns a key that acts as a user, or as a session of a role. Its secret is sim.SecretKey.
func (s *Service) AccessKeyFor(principalARN, session string) (string, error) {
	return locked(s, func() (string, error) {
		if rolePattern.MatchString(principalARN) {
			return s.cloud.AssumeRole(principalARN, session, 12*time.Hour)
		}
		user, _ := s.entityNamedBy(principalARN)
		key := fmt.Sprintf("AKIA%016X", s.nextSerial())
		s.cloud.SetIdentity(key, sim.Identity{ARN: principalARN, UserID: user.ID})
		return key, nil
	})
}

func lastSegment(path string) string { return path[strings.LastIndex(path, "/")+1:] }

// withoutPath gives a role's ARN as aws-auth needs it.
func withoutPath(role string) string {
	prefix, _, _ := strings.Cut(role, "/")
	return prefix + "/" + lastSegment(role)
}
