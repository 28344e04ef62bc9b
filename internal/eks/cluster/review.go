package cluster

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/evenkeel/evenkeel/internal/eks/access/accessplan"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/optional"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/set"
)

// Proposal is a spec before it is applied, when some of its values may not be known yet.
type Proposal struct {
	Spec
	// Previous is the spec that was last applied, and is nil for a new cluster.
	Previous *Spec
	// Imported means that somebody else created the cluster, so that its creator's rights are not known.
	Imported bool
	// Known reports whether all of these settings have their final values.
	Known func(...report.Setting) bool
}

// Review says what would be refused, and what the user should know first: what opens access, drops a protection or
// cannot be undone. It writes nothing.
func (c Client) Review(ctx context.Context, p Proposal) (report.Findings, error) {
	found := p.problems()
	if p.Previous == nil {
		if found = append(found, p.endpointProblems(defaults)...); len(found) > 0 || p.Version == "" {
			return found, nil
		}
		return c.offered(ctx, p.Version), nil
	}
	if len(found) > 0 {
		return found, nil
	}
	live, err := c.current(ctx, *p.Previous)
	if err != nil {
		return nil, err
	}
	if causes := c.causesOfNewCluster(ctx, p, live); len(causes) > 0 {
		return p.reviewReplacement(causes, live), nil
	}
	found = slices.Concat(p.endpointProblems(live.Settings), p.exposures(live.Settings, live.Settings), p.undeclared(), p.reviewMode(live))
	switch ahead := nodeplan.MinorsBetween(live.Version, p.Version); {
	case ahead > 1:
		found = append(found, report.Refuse("EKS upgrades one minor version at a time, with the nodes in between, and the cluster runs %s", report.Words(live.Version)).Blaming(settingVersion))
	case ahead < 0 && p.Version != p.Previous.Version:
		found = append(found, report.Refuse("the cluster runs %s, and evenkeel does not roll a control plane back", report.Words(live.Version)).Blaming(settingVersion))
	case ahead == 1 && live.ARN != "":
		upgrade, err := c.reviewUpgrade(ctx, live, p.Spec)
		return append(found, upgrade...), err
	}
	return found, nil
}

// current describes the cluster. One that is gone is taken to be as it was declared.
func (c Client) current(ctx context.Context, previous Spec) (Cluster, error) {
	live, err := c.Describe(ctx, previous.Name)
	if errors.Is(err, ErrNotFound) {
		return Cluster{Settings: previous.over(defaults)}, nil
	}
	return live, err
}

// Replacements names the settings for which the cluster will be replaced, or may be once they are known.
func (c Client) Replacements(ctx context.Context, p Proposal) ([]report.Setting, error) {
	if !p.AllowReplacement {
		return nil, nil
	}
	live, err := c.current(ctx, *p.Previous)
	if err != nil {
		return nil, err
	}
	return c.causesOfNewCluster(ctx, p, live), nil
}

// causesOfNewCluster names the changes that no update can make. An unknown value may be one.
func (c Client) causesOfNewCluster(ctx context.Context, p Proposal, live Cluster) (causes []report.Setting) {
	next := p.over(live.Settings)
	fixed := func(setting report.Setting, changed bool) {
		if changed || !p.Known(setting) {
			causes = append(causes, setting)
		}
	}
	fixed(settingName, p.Name != live.Name)
	fixed(settingRole, p.RoleARN != live.RoleARN && p.RoleARN != p.Previous.RoleARN)
	fixed(settingIPFamily, next.IPFamily != live.IPFamily)
	fixed(settingServiceCIDR, next.ServiceCIDR != live.ServiceCIDR)
	if !p.Imported {
		fixed(settingCreatorIsAdmin, p.CreatorIsAdmin != p.Previous.CreatorIsAdmin)
	}
	if live.SecretsKeyARN != "" {
		fixed(settingSecretsKey, next.SecretsKeyARN != live.SecretsKeyARN && next.SecretsKeyARN != optional.Value(p.Previous.SecretsKeyARN) || next.SecretsKeyARN == "")
	}
	// The VPC is the same as long as one subnet stays.
	if live.VPCID != "" && !slices.ContainsFunc(p.SubnetIDs, func(id string) bool { return slices.Contains(live.SubnetIDs, id) }) {
		fixed(settingSubnets, p.Known(settingSubnets) && c.inOtherVPC(ctx, live.VPCID, p.SubnetIDs))
	}
	return causes
}

// inOtherVPC reports whether any of the subnets is known to lie outside a VPC. If EC2 will not say, EKS is left to judge.
func (c Client) inOtherVPC(ctx context.Context, vpcID string, subnetIDs []string) bool {
	reply, err := c.Session.EC2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: subnetIDs})
	return err == nil && slices.ContainsFunc(reply.Subnets, func(subnet ec2types.Subnet) bool { return aws.ToString(subnet.VpcId) != vpcID })
}

func (p Proposal) reviewReplacement(causes []report.Setting, live Cluster) (found report.Findings) {
	if p.AllowReplacement {
		found = p.exposures(live.Settings, defaults)
		if live.DeletionProtection {
			found = append(found, protected(live.Name).Blaming(settingDeletionProtection))
		}
		return found
	}
	found = p.exposures(live.Settings, live.Settings)
	for _, setting := range causes {
		cause := report.Say("EKS cannot change %s", setting)
		if setting == settingSubnets {
			cause = report.Say("EKS cannot move a cluster to another VPC")
		}
		if p.Known(setting, settingAllowReplacement) {
			found = append(found, report.Refuse("%s, so this needs a new cluster and would lose everything in the old one", cause).
				FixedBy("undo the change, or set %s", settingAllowReplacement).Blaming(setting))
		} else {
			found = append(found, report.Warn("%s is not known yet, and will be refused if it needs a new cluster", setting))
		}
	}
	return found
}

func (p Proposal) reviewMode(live Cluster) report.Findings {
	from, to := report.Words(live.Mode), report.Words(p.Mode)
	switch steps := modesBetween(live.Mode, p.Mode); {
	case steps > 0:
		return report.Findings{report.Warn("the authentication mode goes from %s to %s, which cannot be undone", from, to)}
	case steps < 0 && p.Mode != p.Previous.Mode:
		return report.Findings{report.Refuse("it is %s, and EKS cannot take it back", from).Blaming(settingMode)}
	}
	return nil
}

// modesBetween returns how many steps to is ahead of from, or 0 if to is not declared.
func modesBetween(from, to Mode) int {
	if to == "" {
		return 0
	}
	return slices.Index(accessplan.Modes, to) - slices.Index(accessplan.Modes, from)
}

// exposures calls out each change that opens access or drops a protection. base is what undeclared settings will be.
func (p Proposal) exposures(live, base Settings) (found report.Findings) {
	next := p.over(base)
	list := func(words []string) report.Words { return report.Words(strings.Join(words, ", ")) }
	callOut := func(happens bool, setting report.Setting, format string, terms ...report.Term) {
		switch {
		case !p.Known(setting):
			found = append(found, report.Warn("%s is not known yet, so it may open access or drop a protection", setting))
		case happens:
			found = append(found, report.Warn(format, terms...).Blaming(setting))
		}
	}
	ranges := next.PublicCIDRs
	if len(ranges) == 0 {
		ranges = defaults.PublicCIDRs
	}
	opened := slices.DeleteFunc(slices.Clone(ranges), func(cidr string) bool { return covers(live.PublicCIDRs, cidr) })
	silenced, attached := set.Without(live.LogTypes, next.LogTypes), set.Without(next.SecurityGroupIDs, live.SecurityGroupIDs)
	callOut(next.PublicEndpoint && !live.PublicEndpoint, settingPublicEndpoint, "this opens the API server to the internet, from %s", list(ranges))
	callOut(next.PublicEndpoint && live.PublicEndpoint && len(opened) > 0, settingPublicCIDRs, "this opens the API server's public endpoint to %s", list(opened))
	if next.PrivateEndpoint {
		callOut(!live.PrivateEndpoint, settingPrivateEndpoint, "this opens the API server to the cluster's VPC")
	} else {
		callOut(live.PrivateEndpoint, settingPrivateEndpoint, "this turns the private endpoint off, so nodes must reach the API server through the public one")
	}
	callOut(len(attached) > 0, settingSecurityGroups, "this opens the control plane to whoever the rules of %s let in", list(attached))
	callOut(len(silenced) > 0, settingLogTypes, "this turns off the control plane's logs of these types: %s", list(silenced))
	callOut(live.DeletionProtection && !next.DeletionProtection, settingDeletionProtection, "this turns deletion protection off")
	if live.SecretsKeyARN != "" {
		callOut(next.SecretsKeyARN == "", settingSecretsKey, "secrets will no longer be encrypted with %s", report.Words(live.SecretsKeyARN))
	}
	return found
}

// covers reports whether one of the ranges holds all of this one.
func covers(ranges []string, cidr string) bool {
	inner, _ := netip.ParsePrefix(cidr) // what is no range is covered by none
	return slices.ContainsFunc(ranges, func(text string) bool {
		outer, err := netip.ParsePrefix(text)
		return err == nil && outer.Bits() <= inner.Bits() && outer.Contains(inner.Addr())
	})
}

// undeclared names the settings that the program has just dropped, since that does not put their defaults back.
func (p Proposal) undeclared() (found report.Findings) {
	was := p.Previous.over(defaults)
	note := func(dropped bool, setting report.Setting) {
		if dropped && p.Known(setting) {
			found = append(found, report.Warn("%s is not declared, so the cluster keeps what it has", setting).FixedBy("declare a value to change it"))
		}
	}
	note(p.SecurityGroupIDs == nil && len(was.SecurityGroupIDs) > 0, settingSecurityGroups)
	note(p.PublicEndpoint == nil && !was.PublicEndpoint, settingPublicEndpoint)
	note(p.PrivateEndpoint == nil && was.PrivateEndpoint, settingPrivateEndpoint)
	note(p.PublicCIDRs == nil && !sameCIDRs(was.PublicCIDRs, defaults.PublicCIDRs), settingPublicCIDRs)
	note(p.LogTypes == nil && len(was.LogTypes) > 0, settingLogTypes)
	note(p.DeletionProtection == nil && was.DeletionProtection, settingDeletionProtection)
	return found
}

// VersionAfter returns the Kubernetes version that a cluster runs once the spec is applied. It never goes back.
func (s Spec) VersionAfter(running string) string {
	if running == "" || nodeplan.MinorsBetween(running, s.Version) > 0 {
		return s.Version
	}
	return running
}
