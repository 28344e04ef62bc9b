package accessplan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/report"
)

// Problem is a kind of finding.
type Problem string

// The problems that Check finds.
const (
	Unreadable          Problem = "unreadable"
	Duplicate           Problem = "duplicate"
	NeverMatches        Problem = "never-matches"
	Malformed           Problem = "malformed"
	Shadowed            Problem = "shadowed"
	MissingPrincipal    Problem = "missing-principal"
	StaleEntry          Problem = "stale-entry"
	UnmappedNodeRole    Problem = "unmapped-node-role"
	WrongNodeType       Problem = "wrong-node-type"
	MisspeltGroup       Problem = "misspelt-group"
	MisspeltPlaceholder Problem = "misspelt-placeholder"
	UnsafeName          Problem = "unsafe-name"
)

// Finding is one thing that is wrong with a cluster's access.
type Finding struct {
	Problem   Problem   `json:"problem"`
	Principal Principal `json:"principal,omitzero"`
	// Place is a row's list and line.
	Place  string `json:"place,omitempty"`
	Detail string `json:"detail"`
	// harmless marks what is worth a note, and is no fault.
	harmless bool
}

// InactiveRows reports the rows of aws-auth that have no effect, and why.
func (s State) InactiveRows() []Finding {
	all, findings := s.holdings(), []Finding{}
	seen := map[Key]int{}
	for _, row := range s.Rows {
		key := row.Principal.Key()
		h, position := all[key], seen[key]
		seen[key]++
		finding := Finding{Principal: row.Principal, Place: row.Place()}
		switch winner := Winner(h.rows); {
		case row.NeverMatches != "":
			finding.Problem, finding.Detail = NeverMatches, row.NeverMatches
		case h.entry != nil:
			finding.Problem = Shadowed
			finding.Detail, finding.harmless = describeHidden(s.granted(row.Mapping), s.granted(h.entry.Mapping))
		case winner == position:
			continue
		case row.List == MapUsers && h.rows[winner].List == MapUsers && row.Principal != h.rows[winner].Principal:
			finding.Problem, finding.Detail = Duplicate, h.rows[winner].Place()+" differs only in case, and either may win"
		default:
			finding.Problem, finding.Detail = Duplicate, h.rows[winner].Place()+" maps it too and wins; groups are not merged"
		}
		findings = append(findings, finding)
	}
	return findings
}

func describeHidden(row, entry Rights) (detail string, harmless bool) {
	const hidden = "its access entry wins, so this row has no effect"
	switch {
	case row.Admin && !entry.Admin:
		return hidden + ", but would make it an administrator if the entry went", false
	case !entry.covers(row) || !row.covers(entry):
		return hidden + ", and the two grant different rights", false
	}
	return "its access entry hides this row, and grants the same", true
}

// Check reports everything that is wrong, and apart from that what is only worth knowing.
func (s State) Check() (findings, notes []Finding) {
	findings = s.InactiveRows()
	if s.RowsErr != nil {
		findings = append(findings, Finding{Problem: Unreadable, Detail: s.RowsErr.Error()})
	}
	for _, row := range s.Rows {
		if row.Flaw != "" {
			findings = append(findings, Finding{Problem: Malformed, Principal: row.Principal, Place: row.Place(), Detail: row.Flaw})
		}
	}
	all := s.holdings()
	for _, h := range all.sorted() {
		for _, flaw := range s.flaws(h.anyMapping().Mapping) {
			if row, live := h.liveRow(); live && h.entry == nil {
				flaw.Place = row.Place()
			}
			findings = append(findings, flaw)
		}
	}
	for _, entry := range s.Entries {
		if s.isStale(&entry) {
			findings = append(findings, Finding{Problem: StaleEntry, Principal: entry.Principal,
				Detail: "it was created again after this access entry, which still belongs to the old one: map it again to get a new entry"})
		}
	}
	for _, role := range s.NodeRoles {
		if held, found := all[role.Role.Key()].effective(); !held.isNode() && (found || s.Unseen(role.Role) == nil) {
			findings = append(findings, Finding{Problem: UnmappedNodeRole, Principal: role.Role,
				Detail: fmt.Sprintf("%s uses it, but it is not mapped for nodes", role.UsedBy)})
		}
	}
	return without(findings, func(f Finding) bool { return f.harmless }), without(findings, func(f Finding) bool { return !f.harmless })
}

// warnOfFlaws says of each mapping that a plan writes what Check would say afterwards.
func (s State) warnOfFlaws(plan *Plan) {
	for _, change := range plan.Changes {
		if change.After != nil {
			for _, flaw := range s.flaws(*change.After) {
				plan.warn("%s: %s", change.Principal, flaw.Detail)
			}
		}
	}
}

// flaws finds the ways in which one mapping does not do what it seems to.
func (s State) flaws(m Mapping) (found []Finding) {
	flaw := func(problem Problem, format string, args ...any) {
		found = append(found, Finding{Problem: problem, Principal: m.Principal, Detail: fmt.Sprintf(format, args...)})
	}
	if _, err := s.fullForm(m.Principal); err != nil {
		flaw(MissingPrincipal, "%v, so this mapping lets nobody in today", err)
	}
	const chosenByCaller = "the %s %s starts with the session's name, which whoever assumes the role chooses, so they can take another's: put a prefix such as dev: before it"
	if m.Principal.Kind() == Role && startsWithSession(m.Username) {
		flaw(UnsafeName, chosenByCaller, "username", m.Username)
	}
	for _, found := range placeholderLike.FindAllString(m.Username+" "+strings.Join(m.Groups, " "), -1) {
		if !slices.Contains(placeholders, found) {
			flaw(MisspeltPlaceholder, "EKS does not fill in %s: it knows only %s", found, strings.Join(placeholders, ", "))
		}
	}
	for _, group := range m.Groups {
		if meant := misspelt(group); meant != "" {
			flaw(MisspeltGroup, "the group %s means nothing to Kubernetes: did you mean %s?", group, meant)
		} else if m.Principal.Kind() == Role && startsWithSession(group) {
			flaw(UnsafeName, chosenByCaller, "group", group)
		}
	}
	for _, role := range s.NodeRoles {
		if role.Role.Key() == m.Principal.Key() && m.isNode() {
			if lack := role.lack(s.granted(m)); lack != "" {
				flaw(WrongNodeType, "%s needs it to be mapped as %s, and it lacks %s", role.UsedBy, role.Needs, lack)
			}
		}
	}
	return found
}

// placeholderLike also matches one with too few or too many braces, as a template language can leave it.
var placeholderLike = regexp.MustCompile(`\{+ *\w+ *\}+`)

func startsWithSession(name string) bool {
	return strings.HasPrefix(name, sessionName) || strings.HasPrefix(name, sessionNameRaw)
}

var builtInGroups = []string{MastersGroup, nodesGroup, bootstrappersGroup, proxierGroup, windowsGroup, "system:authenticated", "system:unauthenticated", "system:monitoring"}

// maxSlips is how far a name may be from another to count as a misspelling of it.
const maxSlips = 2

// misspelt returns the built-in group that this one is a slip away from, if any.
func misspelt(group string) string {
	if meant, slips := report.Nearest(group, builtInGroups); slips <= maxSlips && meant != group {
		return meant
	}
	return ""
}

// lack names what these nodes need and the rights do not give, or nothing.
func (n NodeRole) lack(rights Rights) string {
	needed := Mapping{NodeType: n.Needs}.spelledOut()
	for _, group := range append([]string{nodesGroup}, needed.Groups...) {
		// Nodes on EKS do without the bootstrappers' group.
		if group != bootstrappersGroup && !slices.Contains(rights.Groups, group) {
			return "the group " + group
		}
	}
	if needed.Username != "" && rights.Username != needed.Username {
		return "the username " + needed.Username
	}
	return ""
}
