package simeks

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/evenkeel/evenkeel/internal/sim/authn"
)

// The ways in which a write to aws-auth fails, which are those of any Kubernetes object.
var (
	ErrNoConfigMap     = errors.New("aws-auth does not exist")
	ErrConfigMapExists = errors.New("aws-auth already exists")
	ErrConflict        = errors.New("the object has been modified; please apply your changes to the latest version and try again")
)

// ConfigMap is kube-system/aws-auth of a cluster that is not linked to a real API server.
type ConfigMap struct {
	UID, ResourceVersion string
	Labels, Annotations  map[string]string
	Data                 map[string]string
}

func (m ConfigMap) clone() ConfigMap {
	m.Labels, m.Annotations, m.Data = maps.Clone(m.Labels), maps.Clone(m.Annotations), maps.Clone(m.Data)
	return m
}

// AWSAuth reads the ConfigMap. A new cluster has none until something writes it.
func (s *Service) AWSAuth(clusterName string) (ConfigMap, error) {
	return s.withAWSAuth(clusterName, func(*cluster) error { return nil })
}

// CreateAWSAuth makes the ConfigMap.
func (s *Service) CreateAWSAuth(clusterName string, content ConfigMap) (ConfigMap, error) {
	return s.withAWSAuth(clusterName, func(c *cluster) error {
		if c.awsAuth != nil {
			return ErrConfigMapExists
		}
		s.storeAWSAuth(c, content)
		return nil
	})
}

// UpdateAWSAuth replaces the ConfigMap: only that ResourceVersion of it, if the content names one.
func (s *Service) UpdateAWSAuth(clusterName string, content ConfigMap) (ConfigMap, error) {
	return s.withAWSAuth(clusterName, func(c *cluster) error {
		switch {
		case c.awsAuth == nil:
			return ErrNoConfigMap
		case content.ResourceVersion != "" && content.ResourceVersion != c.awsAuth.ResourceVersion:
			return ErrConflict
		}
		s.storeAWSAuth(c, content)
		return nil
	})
}

func (s *Service) withAWSAuth(clusterName string, change func(*cluster) error) (ConfigMap, error) {
	return locked(s, func() (ConfigMap, error) {
		c, err := s.cluster(clusterName)
		if err != nil {
			return ConfigMap{}, err
		}
		if err := change(c); err != nil {
			return ConfigMap{}, err
		}
		if c.awsAuth == nil {
			return ConfigMap{}, ErrNoConfigMap
		}
		return c.awsAuth.clone(), nil
	})
}

func (s *Service) storeAWSAuth(c *cluster, content ConfigMap) {
	content = content.clone()
	content.UID, content.ResourceVersion = s.cloud.UUID(), strconv.FormatUint(s.nextSerial(), 10)
	if c.awsAuth != nil {
		content.UID = c.awsAuth.UID
	}
	c.awsAuth, c.table = &content, authn.ReadTable(content.Data)
}

// admit lets in the role of a managed node group or a Fargate profile. See Readings.DualModeUsesAWSAuth.
func (s *Service) admit(c *cluster, roleARN, entryType string) {
	if c.Access.Mode == ModeAPI || c.Access.Mode == ModeBoth && !s.options.DualModeUsesAWSAuth {
		s.addNodeEntry(c, roleARN, entryType)
		return
	}
	node := nodeEntries[entryType]
	groups := slices.Compact(slices.Sorted(slices.Values(append([]string{"system:bootstrappers"}, node.groups...))))
	s.editRoles(c, authn.RoleEdit{Row: authn.Row{RoleARN: withoutPath(roleARN), Username: node.username, Groups: groups}})
}

// dismissNodes removes a role's row with the last managed group that uses it, even if other
// nodes share the role (user guide). The role's access entry is reported to stay.
func (s *Service) dismissNodes(c *cluster, role string) {
	for _, other := range c.nodegroups {
		if withoutPath(other.NodeRole) == withoutPath(role) {
			return
		}
	}
	if c.Access.Mode != ModeAPI {
		s.editRoles(c, authn.RoleEdit{Row: authn.Row{RoleARN: withoutPath(role)}, Remove: true})
	}
}

func (s *Service) editRoles(c *cluster, edit authn.RoleEdit) {
	if s.isLinked(c) {
		s.link.edits = append(s.link.edits, edit)
		return
	}
	content := *cmp.Or(c.awsAuth, &ConfigMap{})
	if edited := edit.Apply(content.Data["mapRoles"]); edited != content.Data["mapRoles"] {
		content.Data = Tags(content.Data).with(Tags{"mapRoles": edited})
		s.storeAWSAuth(c, content)
	}
}
