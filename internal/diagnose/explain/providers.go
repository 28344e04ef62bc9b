package explain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/diagnose/urn"
	"github.com/evenkeel/evenkeel/internal/report"
)

// providerCause explains a resource that is replaced because its provider is another one now.
func (a *analysis) providerCause(r *resource) Cause {
	was, is := r.before.Provider.urn(), r.after.Provider.urn()
	was = cmp.Or(was, is)
	cause := Cause{Kind: CauseProvider, From: is, force: asSureAsItsSource, Text: "its provider " + is.Name() + " is replaced"}
	if was != is {
		cause.Text = "its provider changes from " + was.Name() + " to " + is.Name()
	}
	provider := a.preview.byURN[is]
	switch shown := provider != nil && provider.isNew(); {
	case is == "":
		cause.Text = "its provider changes"
	case shown && provider.op == OpCreate:
		if provider.after.Inputs.isUnknown() {
			cause.force = perhaps
			cause.Text += ", whose settings are unknown until the update"
		}
	case shown:
	case was == is || (was.IsDefaultProvider() && is.IsDefaultProvider() && a.exported[is] == nil):
		a.revealProvider(was, is)
	default:
		cause.From, cause.force = "", surely
	}
	cause.Inferred = a.hidden[cause.From] != nil
	return cause
}

// revealProvider adds the step that Pulumi leaves out for a default provider.
func (a *analysis) revealProvider(was, is urn.URN) {
	provider := a.preview.resource(is)
	provider.op, provider.createFirst = OpReplace, true
	if was != is {
		provider.op = OpCreate
	}
	var causes []Cause
	for _, setting := range a.changedSettings(was) {
		causes = append(causes, Cause{Kind: CauseProperty, Property: setting, Inferred: true,
			Text: is.ProviderPackage() + ":" + setting + " in the stack's configuration differs from the export"})
	}
	if len(causes) == 0 {
		causes = []Cause{{Kind: CauseProvider, Property: "configuration", Inferred: true, Text: "its configuration changes"}}
		a.note("Pulumi hides the steps of default providers, so the setting that changed is not known. " +
			"Look at the provider's part of the stack's configuration, and at the environment. " +
			report.Noted("With %s, changed configuration is named unless it is secret.", settingExport).Error())
	}
	a.hidden[is] = causes
}

// changedSettings compares the stack's configuration with what a default provider was last given.
func (a *analysis) changedSettings(provider urn.URN) []string {
	exported := a.exported[provider]
	if exported == nil {
		return nil
	}
	inputs := exported.Inputs.members()
	var changed []string
	for _, key := range slices.Sorted(maps.Keys(a.preview.config)) {
		setting, ours := strings.CutPrefix(key, provider.ProviderPackage()+":")
		before, after := inputs[setting], a.preview.config[key]
		if ours && !before.isSecret() && !after.isSecret() && before.text() != after.text() {
			changed = append(changed, setting)
		}
	}
	return changed
}

func isKubernetesProvider(r *resource) bool { return r.urn.ProviderPackage() == "kubernetes" }
