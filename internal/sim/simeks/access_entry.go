package simeks

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/sim"
)

// The types of access entry that the simulator treats specially.
const (
	Standard   = "STANDARD"
	EC2Linux   = "EC2_LINUX"
	EC2Windows = "EC2_WINDOWS"

	fargateLinux = "FARGATE_LINUX"
)

const (
	maxEntries   = 3000
	nodeUsername = "system:node:{{EC2PrivateDNSName}}"
)

// nodeEntries is what EKS fills in for each type of node (published output of DescribeAccessEntry).
var nodeEntries = map[string]struct {
	username string
	groups   []string
}{
	EC2Linux:         {nodeUsername, []string{"system:nodes"}},
	EC2Windows:       {nodeUsername, []string{"eks:kube-proxy-windows", "system:nodes"}},
	"EC2":            {"system:node:{{SessionName}}", []string{"system:nodes"}},
	fargateLinux:     {"system:node:{{SessionName}}", []string{"system:bootstrappers", "system:node-proxier", "system:nodes"}},
	"HYBRID_LINUX":   {"system:node:{{SessionName}}", []string{"system:nodes"}},
	"HYPERPOD_LINUX": {"system:node:hyperpod-{{SessionName}}", []string{"system:nodes"}},
}

var principalPattern = regexp.MustCompile(`^arn:([a-z-]+):iam::(\d{12}):(role/.+|user/.+|root)$`)

// AccessEntry is what DescribeAccessEntry returns.
type AccessEntry struct {
	ClusterName  string    `json:"clusterName"`
	PrincipalARN string    `json:"principalArn"`
	ARN          string    `json:"accessEntryArn"`
	Type         string    `json:"type"`
	Username     string    `json:"username"`
	Groups       []string  `json:"kubernetesGroups"`
	Tags         Tags      `json:"tags"`
	CreatedAt    Timestamp `json:"createdAt"`
	ModifiedAt   Timestamp `json:"modifiedAt"`
}

// CreateAccessEntry is the request of that name.
type CreateAccessEntry struct {
	ClusterName  string   `json:"-"`
	PrincipalARN string   `json:"principalArn"`
	Type         string   `json:"type"`
	Username     string   `json:"username"`
	Groups       []string `json:"kubernetesGroups"`
	Tags         Tags     `json:"tags"`
	Token        string   `json:"clientRequestToken"`
}

// UpdateAccessEntry is the request of that name. Nil fields were left out.
type UpdateAccessEntry struct {
	ClusterName  string   `json:"-"`
	PrincipalARN string   `json:"-"`
	Username     *string  `json:"username"`
	Groups       []string `json:"kubernetesGroups"`
	Token        string   `json:"clientRequestToken"`
}

type entry struct {
	AccessEntry
	// principalID binds the entry to one life of its role or user (user guide).
	principalID string
	policies    []AssociatedPolicy
}

// clusterWithEntries refuses every access entry call on a cluster that only has aws-auth.
func (s *Service) clusterWithEntries(name string) (*cluster, error) {
	c, err := s.usableCluster(name)
	if err == nil && c.Access.Mode == ModeConfigMap {
		return nil, invalidRequest("The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP] to perform this operation.")
	}
	return c, err
}

func (s *Service) entry(clusterName, principal string) (*cluster, *entry, error) {
	c, err := s.clusterWithEntries(clusterName)
	if err != nil {
		return nil, nil, err
	}
	e, ok := c.entries[principal]
	if !ok {
		return nil, nil, notFound("The specified principalArn could not be found. You can view your available access entries with 'list-access-entries'.")
	}
	return c, e, nil
}

// CreateAccessEntry lets a principal in, after Options.AccessDelay.
func (s *Service) CreateAccessEntry(request CreateAccessEntry) (AccessEntry, error) {
	return once(s, request.Token, request, func() (*AccessEntry, error) {
		c, err := s.clusterWithEntries(request.ClusterName)
		if err != nil {
			return nil, err
		}
		request.Type = cmp.Or(request.Type, Standard)
		if err := cmp.Or(s.checkPrincipal(request.PrincipalARN, request.Type), checkSubject(request.Type, request.Username, request.Groups), request.Tags.check()); err != nil {
			return nil, err
		}
		switch {
		case c.entries[request.PrincipalARN] != nil:
			return nil, inUse("The specified access entry resource is already in use on this cluster.")
		case len(c.entries) >= maxEntries:
			return nil, limitExceeded("A cluster can have at most %d access entries", maxEntries)
		}
		e := s.addEntry(c, request)
		s.propagate(c, e.PrincipalARN)
		return &e.AccessEntry, nil
	})
}

func (s *Service) addEntry(c *cluster, request CreateAccessEntry) *entry {
	principal, _ := s.entityNamedBy(request.PrincipalARN)
	fields := strings.SplitN(request.PrincipalARN, ":", 6)
	kind, _, _ := strings.Cut(fields[5], "/")
	e := &entry{principalID: principal.ID, AccessEntry: AccessEntry{
		ClusterName: c.Name, PrincipalARN: request.PrincipalARN, Type: request.Type,
		ARN:      sim.ARN("eks", fmt.Sprintf("access-entry/%s/%s/%s/%s/%s", c.Name, kind, fields[4], lastSegment(fields[5]), s.cloud.UUID())),
		Username: cmp.Or(request.Username, generatedUsername(request.PrincipalARN)),
		Groups:   append([]string{}, request.Groups...), Tags: Tags{}.with(request.Tags),
		CreatedAt: s.timestamp(), ModifiedAt: s.timestamp(),
	}}
	if node, ok := nodeEntries[request.Type]; ok {
		e.Username, e.Groups = node.username, node.groups
	}
	c.entries[e.PrincipalARN] = e
	return e
}

// generatedUsername is a user's own ARN, or a role's assumed form (user guide).
func generatedUsername(principal string) string {
	prefix, _, isRole := strings.Cut(principal, ":role/")
	if !isRole {
		return principal
	}
	return strings.Replace(prefix, ":iam:", ":sts:", 1) + ":assumed-role/" + lastSegment(principal) + "/{{SessionName}}"
}

// checkPrincipal wants a principal that exists, with its path (reported). The simulator has one
// account, so it takes a principal of any other on trust.
func (s *Service) checkPrincipal(principal, entryType string) error {
	match := principalPattern.FindStringSubmatch(principal)
	if match == nil || match[1] != "aws" {
		return invalidParameter("The principalArn parameter format is not valid")
	}
	account, resource := match[2], match[3]
	if strings.HasPrefix(resource, "role/aws-service-role/") {
		return invalidParameter("The caller is not allowed to modify access entries with a principalArn value of a Service Linked Role")
	}
	if entity, _ := s.entityNamedBy(principal); account == sim.Account && resource != "root" && entity.ARN != principal {
		return invalidParameter("The specified principalArn is invalid: invalid principal.")
	}
	_, isNode := nodeEntries[entryType]
	switch {
	case !isNode && entryType != Standard:
		return invalidParameter("The type %s is not a valid access entry type", entryType)
	case isNode && (account != sim.Account || !rolePattern.MatchString(principal)):
		return invalidParameter("The principalArn of an access entry of type %s must be an IAM role in the cluster's account", entryType)
	}
	return nil
}

// checkSubject holds a username and groups against the user guide's rules.
func checkSubject(entryType, username string, groups []string) error {
	for _, prefix := range []string{"system:", "eks:", "aws:", "amazon:", "iam:"} {
		if strings.HasPrefix(username, prefix) {
			return invalidParameter("The username must not begin with %s", prefix)
		}
	}
	if before, _, found := strings.Cut(username, "{{SessionName"); found && !strings.Contains(before, ":") {
		return invalidParameter("The username must have a colon somewhere before {{SessionName}} or {{SessionNameRaw}}")
	}
	for _, group := range groups {
		switch {
		case strings.HasPrefix(group, "system:"):
			return invalidParameter("The kubernetes group name %s is invalid, it cannot start with system:", group)
		case strings.TrimSpace(group) == "":
			return invalidParameter("A kubernetes group name cannot be empty")
		}
	}
	if entryType != Standard && (username != "" || len(groups) > 0) {
		return invalidParameter("Setting the username or kubernetesGroups is not allowed when the type is %s", entryType)
	}
	return nil
}

// DescribeAccessEntry finds an entry by its principal's exact ARN.
func (s *Service) DescribeAccessEntry(clusterName, principal string) (AccessEntry, error) {
	return locked(s, func() (AccessEntry, error) {
		_, e, err := s.entry(clusterName, principal)
		if err != nil {
			return AccessEntry{}, err
		}
		return e.AccessEntry, nil
	})
}

// ListAccessEntries returns the principals in order: all, or those that have a given policy.
func (s *Service) ListAccessEntries(clusterName, policyARN string) ([]string, error) {
	return locked(s, func() (principals []string, err error) {
		c, err := s.clusterWithEntries(clusterName)
		if err != nil {
			return nil, err
		}
		for _, e := range byKey(c.entries) {
			if policyARN == "" || e.policyIndex(policyARN) >= 0 {
				principals = append(principals, e.PrincipalARN)
			}
		}
		return principals, nil
	})
}

// UpdateAccessEntry changes the username and groups. See Readings.EntryUpdateKeepsOmitted.
func (s *Service) UpdateAccessEntry(request UpdateAccessEntry) (AccessEntry, error) {
	return once(s, request.Token, request, func() (*AccessEntry, error) {
		c, e, err := s.entry(request.ClusterName, request.PrincipalARN)
		if err != nil {
			return nil, err
		}
		username := *cmp.Or(request.Username, new(""))
		if err := checkSubject(e.Type, username, request.Groups); err != nil {
			return nil, err
		}
		if clears := !s.options.EntryUpdateKeepsOmitted; e.Type == Standard {
			if request.Username != nil || clears {
				e.Username = cmp.Or(username, generatedUsername(e.PrincipalARN))
			}
			if request.Groups != nil || clears {
				e.Groups = append([]string{}, request.Groups...)
			}
		}
		e.ModifiedAt = s.timestamp()
		s.propagate(c, e.PrincipalARN)
		return &e.AccessEntry, nil
	})
}

// DeleteAccessEntry removes an entry with its policies. Nothing keeps callers from locking themselves out.
func (s *Service) DeleteAccessEntry(clusterName, principal string) error {
	return s.try(func() error {
		c, _, err := s.entry(clusterName, principal)
		if err == nil {
			delete(c.entries, principal)
			s.propagate(c, principal)
		}
		return err
	})
}

// propagate tells the authenticator of a write, which takes some seconds (user guide).
func (s *Service) propagate(c *cluster, principal string) {
	if s.options.AccessDelay == 0 {
		c.publish(principal)
		return
	}
	s.after(s.options.AccessDelay, func() { c.publish(principal) })
}

func (c *cluster) publish(principal string) {
	if e, ok := c.entries[principal]; ok {
		c.grants[principal] = *e
	} else {
		delete(c.grants, principal)
	}
}

// enableEntries makes the entries that EKS makes by itself when a cluster gains them: the
// creator's, and those of the managed node groups. Nobody else's rows are moved (reported).
func (s *Service) enableEntries(c *cluster) {
	if c.creator != "" {
		creator, _ := s.entityNamedBy(c.creator)
		e := s.addEntry(c, CreateAccessEntry{PrincipalARN: cmp.Or(creator.ARN, c.creator), Type: Standard})
		e.policies = []AssociatedPolicy{{PolicyARN: PolicyARN(ClusterAdminPolicy), Scope: Scope{"cluster", []string{}}, AssociatedAt: e.CreatedAt, ModifiedAt: e.CreatedAt}}
		c.publish(e.PrincipalARN)
	}
	for _, group := range byKey(c.nodegroups) {
		s.addNodeEntry(c, group.NodeRole, group.entryType())
	}
	for _, profile := range byKey(c.fargate) {
		s.addNodeEntry(c, profile.RoleARN, fargateLinux)
	}
}

func (s *Service) addNodeEntry(c *cluster, roleARN, entryType string) {
	role, ok := s.entityNamedBy(roleARN)
	if !ok || c.entries[role.ARN] != nil {
		return
	}
	s.addEntry(c, CreateAccessEntry{PrincipalARN: role.ARN, Type: entryType})
	c.publish(role.ARN)
}

func (g *nodegroup) entryType() string {
	if familyOf(g.AMIType) == windows {
		return EC2Windows
	}
	return EC2Linux
}

func (e *entry) policyIndex(policyARN string) int {
	return slices.IndexFunc(e.policies, func(policy AssociatedPolicy) bool { return policy.PolicyARN == policyARN })
}
