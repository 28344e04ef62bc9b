package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/evenkeel/evenkeel/internal/diagnose/urn"
	"github.com/evenkeel/evenkeel/internal/report"
)

// maxListed bounds the work of listing what each root takes with it, which can grow with the square of the stack.
const maxListed = 2_000_000

type analysis struct {
	preview  *Preview
	exported map[urn.URN]*state
	// blind means that there are no dependencies to go by.
	blind bool
	// hidden holds the causes of the steps that the preview leaves out.
	hidden map[urn.URN][]Cause
	// changedInside holds a component's changing descendants.
	changedInside map[urn.URN][]*resource
	// nextCondemned is, for a resource deleted first with no reason, the next one that has a reason.
	nextCondemned map[*resource]*resource
	freshText     map[*resource]map[string]bool
	changes       map[urn.URN]*Change
	report        *Report
}

// Explain works out the report. The export may be nil. It adds to the preview, which serves for one call.
func Explain(preview *Preview, export *Export) (*Report, error) {
	a := &analysis{
		preview: preview, exported: map[urn.URN]*state{}, blind: preview.lacksDependencies && export == nil,
		hidden: map[urn.URN][]Cause{}, changedInside: map[urn.URN][]*resource{}, nextCondemned: map[*resource]*resource{},
		freshText: map[*resource]map[string]bool{}, changes: map[urn.URN]*Change{},
		report: &Report{
			Roots: []Root{}, Resources: []*Change{}, Disruptions: []Disruption{}, Drift: append([]Drift{}, preview.drift...),
			Errors: []Error{}, Fixes: []Fix{}, Notes: []string{}, Incomplete: preview.failed,
		},
	}
	if err := a.takeExport(export); err != nil {
		return nil, err
	}
	a.reportFailure()
	a.indexComponents()
	a.indexDeletions()
	a.trace()
	a.spreadCertainty()
	slices.SortStableFunc(a.report.Resources, func(x, y *Change) int { return cmp.Compare(y.gravity(), x.gravity()) })
	a.link()
	a.findRoots()
	a.findDisruptions()
	a.findFixes()
	a.noteLimits()
	return a.report, nil
}

func (a *analysis) takeExport(export *Export) error {
	if export == nil || len(export.states) == 0 {
		return nil
	}
	shared := false
	for _, s := range export.states {
		a.exported[s.URN] = s
		r := a.preview.byURN[s.URN]
		shared = shared || r != nil
		if r != nil && a.preview.lacksDependencies {
			r.before.borrowLinks(s)
			r.after.borrowLinks(s)
		}
	}
	if !shared && len(a.preview.resources) > 0 {
		return fmt.Errorf("the stack export is of another stack: it holds %q and the preview %q; run `%s` on the previewed stack",
			export.states[0].URN, a.preview.resources[0].urn, exportCommand)
	}
	return nil
}

func (a *analysis) indexComponents() {
	const maxAncestors = 8
	for _, r := range a.preview.resources {
		parent := r.after.Parent
		for depth := 0; r.changes() && parent != "" && depth < maxAncestors; depth++ {
			a.changedInside[parent] = append(a.changedInside[parent], r)
			parent = a.stateOf(parent).Parent
		}
	}
}

// stateOf is the newest state that is known of a resource.
func (a *analysis) stateOf(name urn.URN) *state {
	if r := a.preview.byURN[name]; r != nil && r.after.URN != "" {
		return r.after
	}
	return cmp.Or(a.exported[name], &state{})
}

// indexDeletions uses the engine's order: it deletes a resource's dependents just ahead of the resource.
func (a *analysis) indexDeletions() {
	var condemned *resource
	for _, r := range slices.Backward(a.preview.deletedFirst) {
		if len(r.replaceKeys) > 0 {
			condemned = r
		} else {
			a.nextCondemned[r] = condemned
		}
	}
}

// changedAmong picks the dependencies that change. If none does, a component stands for what changes inside it.
func (a *analysis) changedAmong(dependent *resource, dependencies []urn.URN) (sources []*resource, viaComponent bool) {
	const maxGuesses = 20
	for _, name := range dependencies {
		if r := a.preview.byURN[name]; r != nil && r != dependent && r.changes() {
			sources = append(sources, r)
		}
	}
	if len(sources) > 0 {
		return sources, false
	}
	for _, name := range dependencies {
		inside := a.changedInside[name]
		for _, r := range inside[:min(len(inside), maxGuesses)] {
			// What runs on a provider comes after it, and so cannot be its cause.
			if r != dependent && r.after.Provider.urn() != dependent.urn {
				sources = append(sources, r)
			}
		}
	}
	return sources, len(sources) > 0
}

// trace works back from each replacement through everything that causes it.
func (a *analysis) trace() {
	for _, r := range a.preview.resources {
		if r.op == OpReplace {
			a.include(r)
		}
	}
	for i := 0; i < len(a.report.Resources); i++ {
		change := a.report.Resources[i]
		change.Causes = a.causesOf(change.resource)
		for _, cause := range change.Causes {
			if cause.From != "" {
				a.include(a.preview.byURN[cause.From])
			}
		}
	}
	for _, r := range a.preview.resources {
		if r.urn.IsDefaultProvider() {
			continue // only an event log shows that an old one goes, as it does with every upgrade
		}
		if r.op == OpDelete {
			a.report.Resources = append(a.report.Resources, newChange(r, OpDelete, r.before))
		}
		if r.leftover != nil {
			a.report.Resources = append(a.report.Resources, newChange(r, OpDelete, r.leftover))
		}
	}
}

func (a *analysis) include(r *resource) {
	if a.changes[r.urn] != nil {
		return
	}
	change := newChange(r, r.op, r.before)
	change.Hidden = r.urn.IsDefaultProvider() || a.hidden[r.urn] != nil
	a.changes[r.urn] = change
	a.report.Resources = append(a.report.Resources, change)
}

func newChange(r *resource, op Op, old *state) *Change {
	change := &Change{URN: r.urn, Op: op, Certain: op == OpDelete, DeleteFirst: op == OpReplace && r.deleteFirst, Causes: []Cause{}, resource: r}
	if change.destroys() {
		change.Protected, change.Retained = old.Protect && (op == OpDelete || r.after.Protect), old.RetainOnDelete
		if !change.Retained {
			change.Risk = riskOf(r.urn, old)
		}
	}
	return change
}

func (a *analysis) spreadCertainty() {
	var certain []*Change
	followers := map[urn.URN][]*Change{}
	for _, change := range a.report.Resources {
		for _, cause := range change.Causes {
			switch {
			case cause.force == surely || (cause.force == asSureAsItsSource && cause.From == ""):
				certain = append(certain, change)
			case cause.force == asSureAsItsSource:
				followers[cause.From] = append(followers[cause.From], change)
			}
		}
	}
	for i := 0; i < len(certain); i++ {
		if change := certain[i]; !change.Certain {
			change.Certain = true
			certain = append(certain, followers[change.URN]...)
		}
	}
}

func (c *Change) gravity() int {
	switch {
	case c.Risk != nil && c.Certain:
		return 2
	case c.Risk != nil:
		return 1
	}
	return 0
}

// link turns causes into the edges of the tree.
func (a *analysis) link() {
	for _, change := range a.report.Resources {
		for _, cause := range change.Causes {
			source := a.changes[cause.From]
			if source == nil {
				continue
			}
			if last := len(source.effects) - 1; last < 0 || source.effects[last].change != change {
				source.effects = append(source.effects, effect{change: change})
			}
			edge := &source.effects[len(source.effects)-1]
			edge.causes = append(edge.causes, cause)
		}
	}
}

func (c *Change) ownCauses() []Cause {
	return slices.DeleteFunc(slices.Clone(c.Causes), func(cause Cause) bool { return cause.From != "" })
}

func (a *analysis) findRoots() {
	reachedBy := map[*Change]*Change{}
	gravity := map[*Change]int{}
	work := 0
	add := func(start *Change, causes []Cause) {
		root := Root{URN: start.URN, Replaces: []urn.URN{}, change: start}
		for _, cause := range causes {
			root.Reasons = append(root.Reasons, cmp.Or(cause.Property, string(cause.Kind)))
		}
		root.Reasons = slices.Compact(root.Reasons)
		listOnce := work > maxListed
		if listOnce {
			a.note("So many roots share so many replacements that the later roots list only what no earlier one does.")
		}
		reachedBy[start] = start
		for queue := []*Change{start}; len(queue) > 0; queue = queue[1:] {
			change := queue[0]
			gravity[start] = max(gravity[start], change.gravity())
			if change != start && change.destroys() {
				root.Replaces = append(root.Replaces, change.URN)
			}
			for _, edge := range change.effects {
				work++
				if earlier := reachedBy[edge.change]; earlier == nil || (earlier != start && !listOnce) {
					reachedBy[edge.change] = start
					queue = append(queue, edge.change)
				}
			}
		}
		slices.Sort(root.Replaces)
		a.report.Roots = append(a.report.Roots, root)
	}
	for _, change := range a.report.Resources {
		if own := change.ownCauses(); len(own) > 0 {
			add(change, own)
		}
	}
	// Only a damaged preview, or a wrong guess about a component, has a circle of causes.
	for _, change := range a.report.Resources {
		if change.Op != OpDelete && reachedBy[change] == nil {
			a.note("Some causes form a circle, so their root is picked arbitrarily.")
			add(change, change.Causes)
		}
	}
	slices.SortStableFunc(a.report.Roots, func(x, y Root) int {
		return cmp.Or(cmp.Compare(gravity[y.change], gravity[x.change]), cmp.Compare(len(y.Replaces), len(x.Replaces)), cmp.Compare(x.URN, y.URN))
	})
}

func (a *analysis) note(text string) {
	if !slices.Contains(a.report.Notes, text) {
		a.report.Notes = append(a.report.Notes, text)
	}
}

func (a *analysis) noteLimits() {
	var inferred, uncertain, secret bool
	for _, change := range a.report.Resources {
		uncertain = uncertain || (change.Op == OpReplace && !change.Certain)
		for _, cause := range change.Causes {
			inferred = inferred || cause.Inferred
			secret = secret || cause.Kind == CauseSecret
		}
	}
	if a.blind && len(a.report.Roots) > 0 {
		a.note(report.Noted("Events do not say what depends on what, so a root here may itself follow from another. Run `%s` and add `%s`.",
			report.Words(exportCommand), settingExport.To("stack.json")).Error())
	}
	if inferred {
		a.note(`The preview does not state the reasons marked "inferred". They are worked out from its dependencies, provider references and order of steps.`)
	}
	if uncertain {
		a.note(`"may be replaced" follows only from a value that the preview does not show. The update compares again with the real value, and keeps the resource if that is unchanged.`)
	}
	if secret {
		a.note("A preview hides a secret's value, and with it whether the value is known.")
	}
}
