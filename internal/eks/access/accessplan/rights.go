package accessplan

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/set"
)

// Rights are what a login gets, in one form whichever store they come from. Plans, guards and checks all read them.
type Rights struct {
	LogsIn bool `json:"logsIn,omitempty"`
	// Admin stands for system:masters, the administrator's policy, or a binding to cluster-admin.
	Admin    bool     `json:"admin,omitempty"`
	Username string   `json:"username,omitempty"`
	Groups   []string `json:"groups,omitempty"`
	Policies []Policy `json:"policies,omitempty"`
}

// Shift is what a plan does to one principal's rights.
type Shift struct {
	Principal Principal `json:"principal"`
	Before    Rights    `json:"before"`
	After     Rights    `json:"after"`
	// Gains holds what Before does not already allow.
	Gains Rights `json:"gains"`
	// Notices put the weightiest differences in words. Those that widen rights are warnings.
	Notices report.Findings `json:"notices"`
}

// granted returns the rights that a mapping gives.
func (s State) granted(m Mapping) Rights {
	m = m.neutral().spelledOut()
	rights := Rights{LogsIn: true, Username: m.EffectiveUsername(), Groups: m.Groups, Policies: without(m.Policies, Policy.isAdmin)}
	rights.Admin = len(rights.Policies) < len(m.Policies) || s.adminBinding(rights) != ""
	return rights
}

// adminBinding names the group or username that Kubernetes binds to cluster-admin, if there is one.
func (s State) adminBinding(r Rights) string {
	if i := slices.IndexFunc(r.Groups, func(group string) bool { return slices.Contains(s.AdminGroups, group) }); i >= 0 {
		return "group " + r.Groups[i]
	}
	if slices.Contains(s.AdminUsers, r.Username) {
		return "username " + r.Username
	}
	return ""
}

// rights returns what p gets on logging in: from its access entry, or else its row, or else its account's row.
func (s State) rights(all holdings, p Principal) Rights {
	h := all[p.Key()]
	if s.isStale(h.entry) {
		h.entry = nil
	}
	if held, found := h.effective(); found {
		return s.granted(held.Mapping)
	}
	if _, found := all[Key(p.AccountID())].effective(); found {
		return s.granted(Mapping{Principal: p, Username: p.WithoutRolePath().String()})
	}
	return Rights{}
}

func (r Rights) isNode() bool { return slices.Contains(r.Groups, nodesGroup) }

func (r Rights) none() bool {
	return !r.LogsIn && !r.Admin && r.Username == "" && len(r.Groups)+len(r.Policies) == 0
}

func (r Rights) covers(other Rights) bool { return other.beyond(r).none() }

// beyond returns what r allows and other does not. A username counts, since Kubernetes may bind roles to it.
func (r Rights) beyond(other Rights) Rights {
	// A kubelet needs its own name and groups, however much else it may do.
	if other.Admin && !r.isNode() {
		return Rights{}
	}
	extra := Rights{LogsIn: r.LogsIn && !other.LogsIn, Admin: r.Admin && !other.Admin}
	if r.Username != other.Username {
		extra.Username = r.Username
	}
	extra.Groups = set.Without(r.Groups, other.Groups)
	for _, policy := range r.Policies {
		had, has := other.policy(policy.Name)
		if has && len(policy.Namespaces) > 0 {
			policy.Namespaces = without(policy.Namespaces, had.reaches)
			if len(policy.Namespaces) == 0 {
				continue
			}
		}
		if !has || len(had.Namespaces) > 0 {
			extra.Policies = append(extra.Policies, policy)
		}
	}
	return extra
}

func (r Rights) policy(name string) (Policy, bool) {
	if i := slices.IndexFunc(r.Policies, func(p Policy) bool { return p.Name == name }); i >= 0 {
		return r.Policies[i], true
	}
	return Policy{}, false
}

func (p Policy) reaches(namespace string) bool {
	return len(p.Namespaces) == 0 || slices.ContainsFunc(p.Namespaces, func(pattern string) bool {
		matches, _ := path.Match(pattern, namespace) // a namespace has no character that makes a bad pattern
		return matches
	})
}

// shifts returns one for each principal whose rights the changes alter.
func (s State) shifts(changes []Change) []Shift {
	before, after := s.holdings(), s.After(changes).holdings()
	shifts, seen := []Shift{}, map[Key]bool{}
	for _, change := range changes {
		p := change.Principal
		had, has := s.rights(before, p), s.rights(after, p)
		if !seen[p.Key()] && (!had.covers(has) || !has.covers(had)) {
			shift := Shift{Principal: p, Before: had, After: has, Gains: has.beyond(had)}
			shift.Notices = s.notices(shift)
			shifts = append(shifts, shift)
		}
		seen[p.Key()] = true
	}
	return shifts
}

func (s State) notices(shift Shift) report.Findings {
	notices, who := report.Findings{}, shift.Principal
	switch binding := s.adminBinding(shift.After); {
	case shift.Gains.Admin && binding != "":
		return append(notices, Warning("%s becomes an administrator of the whole cluster, because its %s is bound to cluster-admin", who, binding))
	case shift.Gains.Admin:
		return append(notices, Warning("%s becomes an administrator of the whole cluster", who))
	case shift.Before.Admin && !shift.After.Admin:
		return append(notices, report.Noted("%s is no longer an administrator", report.Words(who.String())))
	case shift.Gains.LogsIn && who.Kind() == Account:
		return append(notices, Warning("every role and user of the account %s can log in to the cluster", who))
	}
	for _, policy := range shift.Gains.Policies {
		scope := "in the whole cluster"
		if slices.Contains(policy.Namespaces, "*") {
			scope = "in every namespace"
		} else if len(policy.Namespaces) > 0 {
			continue
		}
		var limits []string
		for _, had := range shift.Before.Policies {
			if _, stays := shift.After.policy(had.Name); had.Name == policy.Name || !stays {
				limits = append(limits, had.Namespaces...)
			}
		}
		if len(limits) > 0 {
			scope += ", where it was limited to " + strings.Join(unique(limits), ", ")
		}
		notices = append(notices, Warning("%s gets %s %s", who, policy.Name, scope))
	}
	return notices
}

// uncovered says what a principal gains when a removal brings a hidden row into effect, or nothing.
func (shift Shift) uncovered() string {
	gains := shift.Gains
	if gains.Admin {
		return "make it an administrator"
	}
	// A name that is the principal's own ARN is nobody else's to gain.
	if gains.Username == shift.Principal.defaultUsername() || gains.Username == shift.Principal.WithoutRolePath().String() {
		gains.Username = ""
	}
	if gains.none() {
		return ""
	}
	return fmt.Sprintf("give it more (%s)", Mapping{Username: gains.Username, Groups: gains.Groups}.Summary())
}

// GainsNoMoreThan reports whether the plan gives nobody a right that the other plan does not state.
func (p Plan) GainsNoMoreThan(other Plan) bool {
	stated := make(map[Key]Rights, len(other.Rights))
	for _, shift := range other.Rights {
		stated[shift.Principal.Key()] = shift.After
	}
	return !slices.ContainsFunc(p.Rights, func(shift Shift) bool {
		return !shift.Gains.none() && !stated[shift.Principal.Key()].covers(shift.After)
	})
}
