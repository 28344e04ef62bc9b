package accessplan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/evenkeel/evenkeel/internal/set"
)

// Wish is a mapping that somebody wants.
type Wish struct {
	Mapping
	// Store insists on one store. If it is empty, the cluster's mode decides.
	Store Store
	// Keep names the parts of an existing mapping that stay as they are.
	Keep Parts
	// AddGroups and RemoveGroups change the groups that are kept.
	AddGroups, RemoveGroups []string
	// OnlyNew refuses a principal that already has a row or an entry.
	OnlyNew bool
}

// Parts is a set of a mapping's fields. One store says that a principal is an administrator
// with a group and the other with a policy, so that is kept only if both of those parts are.
type Parts struct{ Username, Groups, Policies bool }

var allParts = Parts{Username: true, Groups: true, Policies: true}

// Validate reports what is wrong with a wish, whatever the cluster holds.
func (w Wish) Validate() error {
	edits := slices.Concat(w.AddGroups, w.RemoveGroups)
	if len(edits) > 0 && (!w.Keep.Groups || w.NodeType != "") {
		return errors.New("single groups cannot be added or removed together with a whole list of groups or a node type: give one or the other")
	}
	if i := slices.IndexFunc(w.AddGroups, func(group string) bool { return slices.Contains(w.RemoveGroups, group) }); i >= 0 {
		return fmt.Errorf("the group %s is both added and removed", w.AddGroups[i])
	}
	if slices.Contains(w.RemoveGroups, "") {
		return ValidateGroup("")
	}
	if slices.Contains(w.RemoveGroups, MastersGroup) && slices.ContainsFunc(w.Policies, Policy.isAdmin) {
		return fmt.Errorf("%s is what an access entry has in place of %s, so one cannot be given while the other is removed", AdminPolicy, MastersGroup)
	}
	w.Groups = slices.Concat(w.Groups, w.AddGroups)
	return w.Mapping.Validate()
}

// onlyTakes reports whether the wish asks for nothing but that groups go. Such a wish must not create a mapping.
func (w Wish) onlyTakes() bool {
	return len(w.RemoveGroups) > 0 && len(w.AddGroups) == 0 && w.Keep == allParts
}

// SatisfiedBy reports whether a mapping that is in effect is what the wish asks for.
func (w Wish) SatisfiedBy(held Held) bool {
	form, err := w.over(held.Mapping).In(held.Store)
	return err == nil && form.same(held.Mapping) && (w.Store == "" || w.Store == held.Store)
}

// over fills in the parts that the wish keeps. The result grants the same whichever store the existing mapping is in.
func (w Wish) over(existing Mapping) Mapping {
	m := w.Mapping
	if !w.Keep.Groups || !w.Keep.Policies || m.NodeType != "" || slices.Contains(w.RemoveGroups, MastersGroup) {
		existing.Groups = without(existing.Groups, func(group string) bool { return group == MastersGroup })
		existing.Policies = without(existing.Policies, Policy.isAdmin)
	}
	if w.Keep.Policies {
		m.Policies = existing.Policies
	}
	if m.NodeType == "" && w.Keep.Username && w.Keep.Groups && len(w.AddGroups)+len(w.RemoveGroups) == 0 {
		m.NodeType = existing.NodeType
	}
	if m.NodeType != "" {
		return m
	}
	existing = existing.spelledOut()
	if w.Keep.Username {
		m.Username = existing.Username
	}
	if w.Keep.Groups {
		m.Groups = set.Without(unique(slices.Concat(existing.Groups, w.AddGroups)), w.RemoveGroups)
	}
	return m
}

// checkRemovedGroups keeps a misspelt group from passing for one that was removed.
func (w Wish) checkRemovedGroups(plan *Plan, existing Mapping) error {
	has := existing.spelledOut().Groups
	if slices.ContainsFunc(existing.Policies, Policy.isAdmin) {
		has = append(slices.Clone(has), MastersGroup)
	}
	for _, group := range w.RemoveGroups {
		switch meant := misspelt(group); {
		case slices.Contains(has, group):
		case slices.Contains(has, meant):
			return fmt.Errorf("it has no group %s: did you mean %s?", group, meant)
		default:
			plan.warn("%s has no group %s to remove (%s)", w.Principal, group, existing.Summary())
		}
	}
	return nil
}
