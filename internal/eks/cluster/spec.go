package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/eks/access/accessplan"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/optional"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/set"
)

// Mode says where a cluster keeps its mappings.
type Mode = accessplan.Mode

// Settings are all that can be chosen about a control plane.
type Settings struct {
	Name, Version, RoleARN          string
	SubnetIDs, SecurityGroupIDs     []string
	IPFamily, ServiceCIDR           string
	PublicEndpoint, PrivateEndpoint bool
	PublicCIDRs, LogTypes           []string
	SecretsKeyARN                   string
	Mode                            Mode
	DeletionProtection              bool
	Tags                            map[string]string
}

const (
	anywhereIPv4 = "0.0.0.0/0"
	anywhereIPv6 = "::/0"

	// MaxNameLength is EKS's limit on a cluster's name.
	MaxNameLength     = 100
	maxSecurityGroups = 5
)

// defaults are what a new cluster gets for whatever is not declared.
var defaults = Settings{IPFamily: "ipv4", PublicEndpoint: true, PublicCIDRs: []string{anywhereIPv4}, Mode: accessplan.ModeBoth}

// Spec is a control plane as a program declares it. A nil pointer or an empty string declares nothing:
// a new cluster gets the default, and one that exists keeps what it has.
type Spec struct {
	Name, Version, RoleARN          string
	SubnetIDs                       []string
	SecurityGroupIDs                *[]string
	IPFamily, ServiceCIDR           string
	PublicEndpoint, PrivateEndpoint *bool
	PublicCIDRs, LogTypes           *[]string
	SecretsKeyARN                   *string
	Mode                            Mode
	DeletionProtection              *bool
	Tags                            map[string]string
	// CreatorIsAdmin counts only at creation, and EKS does not describe it afterwards.
	CreatorIsAdmin bool

	AllowReplacement, AllowInsightErrors bool
}

const (
	settingName               report.Setting = "name"
	settingVersion            report.Setting = "version"
	settingRole               report.Setting = "role-arn"
	settingSubnets            report.Setting = "subnet-ids"
	settingSecurityGroups     report.Setting = "security-group-ids"
	settingIPFamily           report.Setting = "ip-family"
	settingServiceCIDR        report.Setting = "service-cidr"
	settingPublicEndpoint     report.Setting = "endpoint-public-access"
	settingPrivateEndpoint    report.Setting = "endpoint-private-access"
	settingPublicCIDRs        report.Setting = "public-access-cidrs"
	settingLogTypes           report.Setting = "enabled-cluster-log-types"
	settingSecretsKey         report.Setting = "encryption-config-key-arn"
	settingMode               report.Setting = "authentication-mode"
	settingCreatorIsAdmin     report.Setting = "bootstrap-cluster-creator-admin-permissions"
	settingDeletionProtection report.Setting = "deletion-protection"
	settingTags               report.Setting = "tags"
	settingAllowReplacement   report.Setting = "allow-replacement"
	settingAllowInsightErrors report.Setting = "allow-insight-errors"
)

// Optional lists the settings that change nothing while they are left out.
var Optional = []report.Setting{
	settingVersion, settingSecurityGroups, settingIPFamily, settingServiceCIDR, settingPublicEndpoint, settingPrivateEndpoint,
	settingPublicCIDRs, settingLogTypes, settingSecretsKey, settingMode, settingDeletionProtection,
}

// over gives the settings that result from applying the spec to these.
func (s Spec) over(base Settings) Settings {
	return Settings{
		Name: s.Name, RoleARN: s.RoleARN, SubnetIDs: s.SubnetIDs, Tags: s.Tags,
		Version: cmp.Or(s.Version, base.Version), IPFamily: cmp.Or(s.IPFamily, base.IPFamily),
		ServiceCIDR: cmp.Or(s.ServiceCIDR, base.ServiceCIDR), Mode: cmp.Or(s.Mode, base.Mode),
		SecurityGroupIDs:   *cmp.Or(s.SecurityGroupIDs, &base.SecurityGroupIDs),
		PublicEndpoint:     *cmp.Or(s.PublicEndpoint, &base.PublicEndpoint),
		PrivateEndpoint:    *cmp.Or(s.PrivateEndpoint, &base.PrivateEndpoint),
		PublicCIDRs:        *cmp.Or(s.PublicCIDRs, &base.PublicCIDRs),
		LogTypes:           *cmp.Or(s.LogTypes, &base.LogTypes),
		SecretsKeyARN:      *cmp.Or(s.SecretsKeyARN, &base.SecretsKeyARN),
		DeletionProtection: *cmp.Or(s.DeletionProtection, &base.DeletionProtection),
	}
}

// Refreshed returns the spec with the live values in the settings that it declares. Of the tags, it takes those that
// it declares and those in tagKeys.
func (s Spec) Refreshed(live Cluster, tagKeys []string) Spec {
	found := live.Imported()
	s.RoleARN, s.SubnetIDs = found.RoleARN, found.SubnetIDs
	optional.Refresh(&s.Version, found.Version)
	optional.Refresh(&s.IPFamily, found.IPFamily)
	optional.Refresh(&s.Mode, found.Mode)
	optional.Refresh(&s.SecurityGroupIDs, &live.SecurityGroupIDs)
	optional.Refresh(&s.PublicEndpoint, found.PublicEndpoint)
	optional.Refresh(&s.PrivateEndpoint, found.PrivateEndpoint)
	optional.Refresh(&s.LogTypes, &live.LogTypes)
	optional.Refresh(&s.SecretsKeyARN, &live.SecretsKeyARN)
	optional.Refresh(&s.DeletionProtection, found.DeletionProtection)
	if live.PublicEndpoint && !sameCIDRs(live.PublicCIDRs, optional.Value(s.PublicCIDRs)) {
		optional.Refresh(&s.PublicCIDRs, found.PublicCIDRs)
	}
	ours := slices.AppendSeq(slices.Clone(tagKeys), maps.Keys(s.Tags))
	s.Tags = maps.Clone(live.Tags)
	maps.DeleteFunc(s.Tags, func(key, _ string) bool { return !slices.Contains(ours, key) })
	return s
}

// Imported returns a spec that declares the cluster as it is.
func (c Cluster) Imported() Spec {
	spec := Spec{
		Name: c.Name, Version: c.Version, RoleARN: c.RoleARN, SubnetIDs: c.SubnetIDs, SecurityGroupIDs: &c.SecurityGroupIDs,
		IPFamily: c.IPFamily, PublicEndpoint: &c.PublicEndpoint, PrivateEndpoint: &c.PrivateEndpoint, LogTypes: &c.LogTypes,
		SecretsKeyARN: optional.Of(c.SecretsKeyARN), Mode: c.Mode, DeletionProtection: &c.DeletionProtection, Tags: c.Tags,
	}
	if len(c.PublicCIDRs) > 0 {
		spec.PublicCIDRs = &c.PublicCIDRs
	}
	return spec
}

// sameCIDRs compares two lists of who may reach the public endpoint. EKS adds all of IPv6 to a
// dual-stack cluster that is open to all of IPv4.
func sameCIDRs(live, want []string) bool {
	return set.Same(live, want) || set.Same(want, []string{anywhereIPv4}) && set.Same(live, []string{anywhereIPv4, anywhereIPv6})
}

var namePattern = regexp.MustCompile(`^[0-9A-Za-z][\w-]{0,99}$`)

// problems lists what EKS would refuse in any cluster.
func (p Proposal) problems() (found report.Findings) {
	require := func(ok bool, setting report.Setting, format string, terms ...report.Term) {
		if !ok && p.Known(setting) {
			found = append(found, report.Refuse(format, terms...).Blaming(setting))
		}
	}
	role, _ := accessplan.ParsePrincipal(p.RoleARN)
	require(namePattern.MatchString(p.Name), settingName, "%s must start with a letter or digit, and have at most %s letters, digits, - and _", report.Quoted(p.Name), report.Number(MaxNameLength))
	require(p.Version == "" || nodeplan.IsMinor(p.Version), settingVersion, `%s is not a minor version such as "1.34"`, report.Quoted(p.Version))
	require(role.Kind() == accessplan.Role, settingRole, "%s is not the ARN of an IAM role", report.Quoted(p.RoleARN))
	require(len(set.Of(p.SubnetIDs)) >= 2, settingSubnets, "EKS needs at least two subnets, in different zones")
	require(len(optional.Value(p.SecurityGroupIDs)) <= maxSecurityGroups, settingSecurityGroups, "EKS takes at most %s security groups", report.Number(maxSecurityGroups))
	require(p.CreatorIsAdmin || p.Mode != accessplan.ModeConfigMap, settingCreatorIsAdmin, "nobody could ever write aws-auth: use access entries, or leave this on")
	for i, cidr := range optional.Value(p.PublicCIDRs) {
		item := report.Setting(fmt.Sprintf("%s[%d]", settingPublicCIDRs, i))
		prefix, err := netip.ParsePrefix(cidr)
		require(err == nil, item, "%s is not a range such as 203.0.113.0/24", report.Quoted(cidr))
		require(!prefix.Addr().IsPrivate(), item, "%s is a private range, which EKS refuses here: to be reached from inside the VPC, set %s", report.Quoted(cidr), settingPrivateEndpoint)
	}
	if services, err := netip.ParsePrefix(p.ServiceCIDR); p.ServiceCIDR != "" {
		require(err == nil && services.Addr().Is4() && services.Bits() >= 12 && services.Bits() <= 24, settingServiceCIDR, "%s is not an IPv4 range between /12 and /24", report.Quoted(p.ServiceCIDR))
		require(p.IPFamily != "ipv6", settingServiceCIDR, "EKS chooses the range of an IPv6 cluster")
	}
	for key := range p.Tags {
		require(!strings.HasPrefix(strings.ToLower(key), "aws:"), settingTags, "the key %s starts with aws:, which is reserved", report.Quoted(key))
	}
	return found
}

// endpointProblems lists what is wrong with the endpoint once the spec is applied to these settings.
func (p Proposal) endpointProblems(base Settings) report.Findings {
	switch next := p.over(base); {
	case !p.Known(settingPublicEndpoint, settingPrivateEndpoint, settingPublicCIDRs):
	case !next.PublicEndpoint && !next.PrivateEndpoint:
		return report.Findings{report.Refuse("nobody could reach the cluster").FixedBy("set %s", settingPrivateEndpoint).Blaming(settingPublicEndpoint)}
	case next.PublicEndpoint && p.PublicCIDRs != nil && len(next.PublicCIDRs) == 0:
		return report.Findings{report.Refuse("EKS would take an empty list to mean everyone").
			FixedBy("name some ranges, or turn %s off", settingPublicEndpoint).Blaming(settingPublicCIDRs)}
	}
	return nil
}
