package explain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/diagnose/urn"
)

// causesOf follows the order in which the engine itself decides.
func (a *analysis) causesOf(r *resource) []Cause {
	switch {
	case a.hidden[r.urn] != nil:
		return a.hidden[r.urn]
	case r.op == OpReplace && len(r.replaceKeys) == 0:
		return a.unstatedCauses(r)
	case r.op == OpReplace:
		return a.statedCauses(r)
	case r.op == OpUpdate:
		return a.updateCauses(r)
	case r.op == opRead:
		return []Cause{{Kind: CauseUnknown, Text: "it is read anew, and its values are unknown until the update", force: perhaps}}
	}
	return []Cause{{Kind: CauseCreated, Text: "it is new"}}
}

func (a *analysis) statedCauses(r *resource) []Cause {
	var causes []Cause
	before, after := &tree{value: r.before.Inputs}, &tree{value: r.after.Inputs}
	for _, key := range r.replaceKeys {
		// The engine gives its own reasons alone and with no diff, which tells them from properties of the same name.
		switch byEngine := len(r.replaceKeys) == 1 && !slices.Contains(r.changedKeys, key); {
		case byEngine && key == "provider":
			causes = append(causes, a.providerCause(r))
		case byEngine && key == "id" && r.before.Taint:
			causes = append(causes, Cause{Kind: CauseRequested, Text: "it is tainted"})
		case byEngine && key == "id":
			causes = append(causes, Cause{Kind: CauseRequested, Text: "the Pulumi command asks for it to be replaced, or it is tainted"})
		case byEngine && (key == string(CauseDeletedWith) || key == string(CauseReplaceWith)):
			if causes = a.optionCauses(r.after); len(causes) == 0 {
				causes = []Cause{{Kind: CauseKind(key), Text: "a resource named in its " + key + " option is replaced, and the input does not say which"}}
			}
		default:
			causes = append(causes, a.propertyCauses(r, key, before.at(key), after.at(key))...)
		}
	}
	return causes
}

func (a *analysis) optionCauses(s *state) []Cause {
	var causes []Cause
	add := func(kind CauseKind, source urn.URN) {
		if from := a.preview.byURN[source]; from != nil && from.op == OpReplace {
			causes = append(causes, Cause{Kind: kind, From: source, Text: "its " + string(kind) + " option names " + source.Name(), force: asSureAsItsSource})
		}
	}
	add(CauseDeletedWith, s.DeletedWith)
	for _, source := range s.ReplaceWith {
		add(CauseReplaceWith, source)
	}
	return causes
}

// propertyCauses decides whether a changed input is the resource's own doing or comes from a dependency.
func (a *analysis) propertyCauses(r *resource, path string, before, after value) []Cause {
	cause := Cause{Kind: CauseProperty, Property: path, Text: path + " changes"}
	sources, viaComponent := a.changedAmong(r, r.after.dependenciesOf(topProperty(path)))
	cause.Inferred = viaComponent
	switch {
	case after.isUnknown():
		cause.Kind, cause.force, cause.Text = CauseUnknown, perhaps, path+" is unknown until the update"
		sources = likeliest(sources)
		if len(sources) == 0 {
			cause.Text += ", and the input does not say where it comes from"
		}
	case after.isSecret() && (len(sources) > 0 || a.blind):
		cause.Kind, cause.force, cause.Inferred = CauseSecret, perhaps, true
		cause.Text = path + " is secret, so it may be changed or only unknown"
		sources = likeliest(sources)
	case after.isSecret():
		cause.Text += " (it is secret)"
	case after != nil && before.equal(after):
		cause.Text = path + " is the same in the program, but differs from the resource's recorded state"
		sources = nil
	default:
		sources, cause.Inferred = a.sourcesOfKnownValue(sources, path, before, after), true
	}
	if r.op == OpReplace && coveredBy(path, r.after.ReplaceOnChanges) {
		cause.ReplaceOnChanges = true
		cause.Text += ", and replaceOnChanges covers it"
	}
	if len(sources) == 0 {
		cause.Inferred = false
		return []Cause{cause}
	}
	causes := make([]Cause, len(sources))
	for i, source := range sources {
		causes[i] = cause
		causes[i].From = source.urn
		if isKubernetesProvider(r) && isCluster(source.urn) && source.op == OpReplace && cause.force == perhaps {
			causes[i].force, causes[i].Inferred = asSureAsItsSource, true
			causes[i].Text = path + " will differ, as the new cluster has a new endpoint"
		}
	}
	return causes
}

// likeliest drops updates where there is a new resource, since an update keeps most of its outputs known.
func likeliest(sources []*resource) []*resource {
	if !slices.ContainsFunc(sources, (*resource).isNew) {
		return sources
	}
	return slices.DeleteFunc(sources, func(source *resource) bool { return !source.isNew() })
}

// sourcesOfKnownValue keeps the dependencies that the new value shows signs of. Dependencies are recorded for whole
// top-level inputs, so having one does not prove that it is what changed the value.
func (a *analysis) sourcesOfKnownValue(sources []*resource, path string, before, after value) []*resource {
	if len(sources) == 0 {
		return nil
	}
	was, is := before.strings(), after.strings()
	wholeInput := len(splitPath(path)) == 1 && after.kind() == '"'
	return slices.DeleteFunc(sources, func(source *resource) bool {
		if wholeInput && (source.isNew() || source.before.Outputs.holds(before)) {
			return false
		}
		return !a.passesOnNewText(source, was, is)
	})
}

// passesOnNewText tells whether a text that is new in source's inputs is also new in a dependent's value.
func (a *analysis) passesOnNewText(source *resource, was, is map[string]bool) bool {
	fresh, known := a.freshText[source]
	if !known {
		fresh = source.after.Inputs.strings()
		for text := range source.before.Inputs.strings() {
			delete(fresh, text)
		}
		a.freshText[source] = fresh
	}
	for text := range is {
		if fresh[text] && !was[text] {
			return true
		}
	}
	return false
}

// updateCauses explains a resource that is not replaced itself, but whose outputs replace others.
func (a *analysis) updateCauses(r *resource) []Cause {
	before, after := &tree{value: r.before.Inputs}, &tree{value: r.after.Inputs}
	var own, inherited []Cause
	for _, key := range r.differences() {
		for _, cause := range a.propertyCauses(r, key, before.at(key), after.at(key)) {
			if cause.From == "" {
				own = append(own, cause)
			} else {
				inherited = append(inherited, cause)
			}
		}
	}
	if len(own)+len(inherited) == 0 {
		return []Cause{{Kind: CauseUnexplained, Text: "it is updated, and the preview does not say why"}}
	}
	return append(own, inherited...)
}

// differences lists the changed inputs, by the provider's word if it gave any.
func (r *resource) differences() []string {
	if len(r.changedKeys) > 0 {
		return r.changedKeys
	}
	before, after := r.before.Inputs.members(), r.after.Inputs.members()
	all := maps.Clone(before)
	maps.Copy(all, after)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool {
		return strings.HasPrefix(key, "__") || before[key].equal(after[key])
	})
}

// unstatedCauses explains a replacement that carries no reason.
func (a *analysis) unstatedCauses(r *resource) []Cause {
	if !r.createFirst {
		if causes := a.deleteFirstCauses(r); len(causes) > 0 {
			return causes
		}
	}
	if trigger := r.after.ReplacementTrigger; trigger.isUnknown() {
		return []Cause{{Kind: CauseTrigger, Inferred: true, Text: "its replacementTrigger is unknown until the update", force: perhaps}}
	} else if trigger != nil && (trigger.isSecret() || !trigger.equal(r.before.ReplacementTrigger)) {
		return []Cause{{Kind: CauseTrigger, Inferred: true, Text: "its replacementTrigger changes"}}
	}
	if r.before.Provider != "" && r.before.Provider != r.after.Provider {
		cause := a.providerCause(r)
		cause.Inferred = true
		return []Cause{cause}
	}
	if source := a.nextCondemned[r]; source != nil && a.blind {
		cause := deleteFirstCause(source, "")
		cause.Text = "it is deleted just ahead of " + source.urn.Name() + ", so it likely depends on it"
		if len(r.dependentKeys) > 0 {
			cause.Property = r.dependentKeys[0]
			cause.Text += " for " + strings.Join(r.dependentKeys, ", ")
		}
		return []Cause{cause}
	}
	return []Cause{{Kind: CauseUnexplained, Text: "the preview gives no reason, as with a replacementTrigger or a replacement that an earlier update left half done"}}
}

func (a *analysis) deleteFirstCauses(r *resource) []Cause {
	goesFirst := func(name urn.URN) *resource {
		if source := a.preview.byURN[name]; source != nil && source != r && source.op == OpReplace && !source.createFirst {
			return source
		}
		return nil
	}
	if provider := goesFirst(r.before.Provider.urn()); provider != nil {
		return []Cause{{Kind: CauseProvider, From: provider.urn, Inferred: true, force: asSureAsItsSource,
			Text: "its provider " + provider.urn.Name() + " is deleted first"}}
	}
	if causes := append(a.optionCauses(r.before), a.optionCauses(r.after)...); len(causes) > 0 {
		return slices.Compact(causes)
	}
	properties := r.dependentKeys
	if len(properties) == 0 {
		properties = slices.Sorted(maps.Keys(r.before.PropertyDependencies))
	}
	var causes []Cause
	for _, property := range properties {
		for _, name := range r.before.dependenciesOf(topProperty(property)) {
			if source := goesFirst(name); source != nil {
				causes = append(causes, deleteFirstCause(source, property))
			}
		}
	}
	if len(properties) == 0 {
		for _, name := range r.before.Dependencies {
			if source := goesFirst(name); source != nil {
				causes = append(causes, deleteFirstCause(source, ""))
			}
		}
	}
	return causes
}

func deleteFirstCause(source *resource, property string) Cause {
	return Cause{Kind: CauseDeleteBeforeReplace, Property: property, From: source.urn, Inferred: true, force: asSureAsItsSource,
		Text: cmp.Or(property, "it") + " depends on " + source.urn.Name() + ", which is deleted before it is replaced"}
}
