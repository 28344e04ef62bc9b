package access

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/eks/access/accessfile"
	"github.com/evenkeel/evenkeel/internal/eks/access/accessplan"
	"github.com/evenkeel/evenkeel/internal/report"
)

// MaxFileSize is the most text that FileRequest should be given.
const MaxFileSize = accessfile.MaxSize

// Spec is a mapping as a user writes it.
type Spec struct {
	Principal, Username string
	Groups              []string
	// Policies may be named by their ARNs. A list of namespaces that is empty and not nil is a mistake.
	Policies []Policy
	NodeType NodeType
	Store    Store
	Keep     Parts
	// AddGroups and RemoveGroups change the groups that are kept.
	AddGroups, RemoveGroups []string
	// Partial means that a preview knows nothing yet but, perhaps, the principal.
	Partial bool
}

// Known reports whether a setting's value is known yet. In a preview some are not, and stand as zero values.
type Known func(report.Setting) bool

// AllKnown is Known outside a preview.
func AllKnown(report.Setting) bool { return true }

// Wish returns what a spec asks for, once Check has passed it.
func (s Spec) Wish() Wish {
	wish := Wish{Mapping: accessplan.Mapping{Username: s.Username, Groups: s.Groups, NodeType: s.NodeType}, Store: s.Store, Keep: s.Keep}
	wish.AddGroups, wish.RemoveGroups = s.AddGroups, s.RemoveGroups
	wish.Principal, _ = accessplan.ParsePrincipal(s.Principal)
	if s.Partial {
		return Wish{Mapping: accessplan.Mapping{Principal: wish.Principal}, Store: s.Store, Keep: Parts{Username: true, Groups: true, Policies: true}}
	}
	for _, given := range s.Policies {
		policy, _ := accessplan.NewPolicy(given.Name, given.Namespaces)
		wish.Policies = append(wish.Policies, policy)
	}
	return wish
}

// Check finds what is wrong with a spec on any cluster. Each finding blames a setting, such as "groups[0]".
func (s Spec) Check(known Known) (found report.Findings) {
	complete := known("node-type") && known("store")
	blame := func(setting report.Setting, err error) {
		if complete = complete && known(setting); err != nil && known(setting) {
			found = append(found, report.Failure(err).Blaming(setting))
		}
	}
	_, err := accessplan.ParsePrincipal(s.Principal)
	blame("principal", err)
	_, err = accessplan.ParseStore(string(s.Store))
	blame("store", err)
	blame("username", accessplan.ValidateName("username", s.Username))
	for i, group := range s.Groups {
		blame(item("groups", i), accessplan.ValidateGroup(group))
	}
	for i, policy := range s.Policies {
		_, err := accessplan.NewPolicy(policy.Name, policy.Namespaces)
		if blame(item("policies", i), err); policy.Namespaces != nil && len(policy.Namespaces) == 0 {
			blame(item("policies", i)+".namespaces", report.Refuse("the list is empty: name some, or leave it out for the whole cluster"))
		}
	}
	if wish := s.Wish(); complete && len(found) == 0 && known("groups") && known("policies") {
		if err = wish.Validate(); err == nil && s.Store != "" {
			_, err = wish.In(s.Store)
		}
		blame("principal", err)
	}
	return found
}

func item(list report.Setting, i int) report.Setting {
	return report.Setting(fmt.Sprintf("%s[%d]", list, i))
}

// Listed is an item of a cluster's own lists of roles and of users.
type Listed struct {
	Kind          Kind
	ARN, Username string
	Groups        []string
	// Setting is the item's own, such as "role-mappings[0]".
	Setting report.Setting
}

// Spec leaves alone the policies that such an item cannot express.
func (l Listed) Spec(mode Mode) Spec {
	spec := Spec{Principal: l.ARN, Username: l.Username, Groups: l.Groups, Keep: Parts{Policies: true}}
	if mode == ModeAPI {
		spec.Store = AccessEntry
	}
	return spec
}

// CheckListed is Check for all the items of a cluster that is to be in this mode.
func CheckListed(items []Listed, mode Mode, known Known) (found report.Findings) {
	earlier := map[accessplan.Key]report.Setting{}
	for _, listed := range items {
		arn := listed.Setting + report.Setting("."+listed.Kind+"-arn")
		within := func(setting report.Setting) report.Setting {
			if setting == "principal" {
				return arn
			}
			return listed.Setting + "." + setting
		}
		inItem := func(setting report.Setting) bool {
			return slices.Contains([]report.Setting{"node-type", "store", "policies"}, setting) || known(within(setting))
		}
		for _, finding := range listed.Spec(mode).Check(inItem) {
			found = append(found, finding.Blaming(within(finding.Setting)))
		}
		switch principal, err := accessplan.ParsePrincipal(listed.ARN); {
		case err != nil:
		case principal.Kind() != listed.Kind:
			found = append(found, report.Failure(fmt.Errorf("%s is not a %s", principal, listed.Kind)).Blaming(arn))
		case earlier[principal.Key()] != "":
			found = append(found, report.Refuse("%s maps %s already", earlier[principal.Key()], report.Words(listed.ARN)).Blaming(arn))
		default:
			earlier[principal.Key()] = listed.Setting
		}
	}
	return found
}

// CheckLogin refuses to drop the item of the role that a cluster's kubeconfig logs in as.
func CheckLogin(roleARN string, before, after []Listed, allow Overrides) report.Findings {
	isLogin := func(listed Listed) bool { return SamePrincipal(listed.ARN, roleARN) }
	if roleARN == "" || allow.SelfLockout || !slices.ContainsFunc(before, isLogin) || slices.ContainsFunc(after, isLogin) {
		return nil
	}
	return report.Findings{report.Refuse("%s would lose its mapping, and the kubeconfig logs in as it", report.Words(roleARN)).Blaming("role-mappings").
		FixedBy("change %s (%s overrides this)", report.Setting("kubeconfig-options.role-arn"), accessplan.SelfLockout.Override())}
}

// RemovalRequest asks for the mappings of these principals to go, from one store or else from both.
func RemovalRequest(principals []string, from Store) (Request, error) {
	_, err := accessplan.ParseStore(string(from))
	// Access that may live on in an unread row has not been taken away.
	request := Request{RemoveFrom: from, NeedsRows: from != AccessEntry, ByHand: true}
	for _, text := range principals {
		principal, parseErr := accessplan.ParsePrincipal(text)
		request.Remove, err = append(request.Remove, principal), cmp.Or(err, parseErr)
	}
	return request, err
}

// FileRequest asks for the mappings in a file to be true. It refuses a file that says it is for another cluster.
func (m *Manager) FileRequest(text []byte) (Request, report.Findings, error) {
	file, err := accessfile.Parse(text)
	for _, meant := range file.Clusters {
		if m.target.ClusterName == "" {
			file.Warnings = append(file.Warnings, accessplan.Warning("the file is for %s, and a kubeconfig alone does not tell whether this is that cluster", nameCluster(meant)))
			continue
		}
		actual := accessfile.Cluster{Name: m.target.ClusterName, Region: m.target.Session.Config.Region}
		if cmp.Or(meant.Name, actual.Name) != actual.Name || cmp.Or(meant.Region, actual.Region) != actual.Region {
			return Request{}, nil, report.Refuse("it is for %s, not for %s", nameCluster(meant), nameCluster(actual)).
				FixedBy("check %s and %s, or change the file's metadata", report.Setting("cluster"), report.Setting("region"))
		}
	}
	return Request{Put: file.Wishes}, file.Warnings, err
}

func nameCluster(cluster accessfile.Cluster) report.Words {
	return report.Words(strings.TrimSuffix("the cluster "+cmp.Or(cluster.Name, "(unnamed)")+" in "+cluster.Region, " in "))
}
