package accessplan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/evenkeel/evenkeel/internal/report"
)

func (h holding) rowRemoval() Change {
	row := holding{rows: h.rows}.anyMapping()
	return Change{Action: Remove, Store: AWSAuth, Principal: row.Principal, Before: &row.Mapping}
}

// planRemovals takes away what the request names or prunes, apart from the principals that it puts.
func (s State) planRemovals(plan *Plan, request Request, all holdings, named map[Key]bool) (problems []error) {
	removals := slices.Clone(request.Remove)
	if request.Prune {
		for _, h := range all.sorted() {
			// EKS keeps entries for its own service-linked roles.
			if h.entry == nil || !h.entry.Principal.ServiceLinked() {
				removals = append(removals, h.anyMapping().Principal)
			}
		}
	}
	for _, principal := range removals {
		h, mapped := all[principal.Key()]
		switch {
		case named[principal.Key()]:
			continue
		case mapped:
			s.planRemoval(plan, request, h)
		case request.ByHand:
			problems = append(problems, s.notMapped(plan, principal))
		}
		named[principal.Key()] = true
	}
	after := s.After(plan.Changes).holdings()
	for _, principal := range request.Remove {
		if _, own := after[principal.Key()].effective(); !own && s.rights(after, principal).LogsIn {
			plan.warn("%s can still log in, because aws-auth maps its whole account", principal)
		}
	}
	return problems
}

func (s State) planRemoval(plan *Plan, request Request, h holding) {
	removesEntry := h.entry != nil && request.RemoveFrom != AWSAuth
	switch {
	case len(h.rows) == 0:
	case request.RemoveFrom == AccessEntry, removesEntry && request.Yielding && s.RowsOwner != "":
		if row, live := h.liveRow(); live {
			plan.warn("%s keeps access through its row in aws-auth (%s)", row.Principal, row.Summary())
		}
	default:
		plan.Changes = append(plan.Changes, h.rowRemoval())
	}
	if removesEntry {
		plan.Changes = append(plan.Changes, Change{Action: Remove, Store: AccessEntry, Principal: h.entry.Principal, Before: &h.entry.Mapping})
	} else if h.entry != nil {
		plan.warn("%s keeps access through its access entry (%s)", h.entry.Principal, h.entry.Summary())
	}
}

// notMapped keeps a misspelt name from passing for a removal: it is an error if IAM does not know the name either.
func (s State) notMapped(plan *Plan, p Principal) error {
	mapped := slices.Clone(s.Entered)
	for _, row := range s.Rows {
		mapped = append(mapped, row.Principal)
	}
	// A path is no part of a role's name, so it must not make a near name look far.
	keys := map[string]string{}
	for _, principal := range mapped {
		if !principal.IsZero() && principal.Key() != p.Key() {
			keys[string(principal.Key())] = principal.String()
		}
	}
	key, slips := report.Nearest(string(p.Key()), slices.Sorted(maps.Keys(keys)))
	_, asked := s.Directory[p.Key()]
	_, missing := s.fullForm(p)
	var hint string
	if key != "" && (missing != nil || !asked && slips <= maxSlips) {
		hint = ": the nearest name that is mapped is " + keys[key]
	}
	if missing != nil {
		return fmt.Errorf("%s has no mapping, and %s%s", p, missing.Error(), hint)
	}
	plan.warn("%s has no mapping to remove%s", p, hint)
	return nil
}
