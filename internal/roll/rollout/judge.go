package rollout

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/evenkeel/evenkeel/internal/launch"
)

// finding is how an instance compares with what the group would launch.
type finding struct {
	// why is empty for an instance that is up to date.
	why     string
	changes []launch.Change
	// against is the source that it was compared with.
	against Source
}

func (f finding) outdated() bool { return f.why != "" }

const (
	whyDiffers    = "its launch data differs"
	whyUnreadable = "what it was launched from can no longer be read"
	whyRenamed    = "it was launched from another configuration or template"
	whyTypeGone   = "its instance type is no longer in the group's policy"
	whyCutoff     = "it is to be replaced although it looks current"
)

// scope is which instances a run replaces besides, or in place of, those that differ from the target.
type scope struct {
	// Instances launched up to cutoff are outdated too.
	cutoff time.Time
	// only, unless empty, are the ids of the only outdated ones.
	only   []string
	byName bool
}

// endOfTime is a cutoff that every instance falls under.
var endOfTime = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// scopeFor is the scope that a run would work to, as far as the instances of this moment go.
func scopeFor(journal Journal, intent Intent, course Course, now time.Time) scope {
	switch key := intent.cutoffKey(); {
	case course == Back:
		return scope{}
	case key == "" || key == journal.CutoffKey && journal.Course == Forward:
		return scope{cutoff: journal.Cutoff, only: intent.Only, byName: intent.Declared}
	case intent.All != "":
		return scope{cutoff: endOfTime, only: intent.Only, byName: intent.Declared}
	}
	return scope{cutoff: now.Add(-intent.OlderThan), only: intent.Only, byName: intent.Declared}
}

// judge decides what is outdated. Instances of one make are compared once.
type judge struct {
	scope
	settings Launch
	catalog  Catalog
	findings map[instanceMake]finding
}

type instanceMake struct {
	source       Source
	instanceType string
	imageID      string
}

func newJudge(settings Launch, catalog Catalog, scope scope) judge {
	return judge{scope: scope, settings: settings, catalog: catalog, findings: map[instanceMake]finding{}}
}

func (j judge) find(instance Instance) finding {
	if len(j.only) > 0 && !slices.Contains(j.only, instance.ID) {
		return finding{}
	}
	found := j.findInPool(instance)
	if len(j.only) > 0 && !found.outdated() {
		found.why = whyCutoff
	}
	return found
}

// findInPool leaves the chosen instances out of it: any launch may draw on the warm pool.
func (j judge) findInPool(instance Instance) finding {
	key := instanceMake{instance.Source, instance.Type, instance.ImageID}
	found, ok := j.findings[key]
	if !ok {
		found = j.compare(key)
		j.findings[key] = found
	}
	underCutoff := j.cutoff.Equal(endOfTime) || !j.cutoff.IsZero() && instance.Details != nil && !instance.Details.LaunchedAt.After(j.cutoff)
	if underCutoff && !found.outdated() {
		return finding{why: whyCutoff}
	}
	return found
}

// compare finds an instance current if any override that could have launched it would launch the same today.
func (j judge) compare(instance instanceMake) finding {
	ran, ok := j.catalog[instance.source]
	if !ok {
		return finding{why: whyUnreadable}
	}
	overrides := j.settings.overridesFor(instance.instanceType)
	if len(overrides) == 0 {
		return finding{why: whyTypeGone}
	}
	var nearest finding
	for _, override := range overrides {
		changes := j.changes(instance, ran.Data, override)
		switch {
		case len(changes) > 0:
		case j.byName && !slices.ContainsFunc(j.settings.Sources(), instance.source.sharesName):
			return finding{why: whyRenamed}
		default:
			return finding{}
		}
		if nearest.changes == nil || len(changes) < len(nearest.changes) {
			nearest = finding{why: whyDiffers, changes: changes, against: cmp.Or(override.Source, j.settings.Base)}
		}
	}
	return nearest
}

func (j judge) changes(instance instanceMake, ranData launch.Data, override Override) []launch.Change {
	ran, wanted := launch.Data{}, launch.Data{}
	maps.Copy(ran, ranData)
	target := j.catalog[cmp.Or(override.Source, j.settings.Base)]
	maps.Copy(wanted, target.Data)

	if len(j.settings.Overrides) > 0 {
		// The policy chooses the type, whatever the templates say.
		choosesType := func(field, _ string) bool {
			return field == launch.FieldInstanceType || strings.HasPrefix(field, "instanceRequirements.")
		}
		maps.DeleteFunc(ran, choosesType)
		maps.DeleteFunc(wanted, choosesType)
	} else if wanted[launch.FieldInstanceType] != "" && instance.instanceType != "" {
		ran[launch.FieldInstanceType] = instance.instanceType
	}

	// An instance is judged by its real image, where both that and the parameter's are known.
	if override.ImageID != "" {
		wanted[launch.FieldImage] = override.ImageID
	} else if target.Image != "" && (instance.imageID != "" || !ran.HidesImage()) {
		wanted[launch.FieldImage] = target.Image
	}
	switch hidden := wanted.HidesImage(); {
	case instance.imageID == "":
	case !hidden:
		ran[launch.FieldImage] = instance.imageID
	case override.ImageID != "":
		// An image id cannot be held against the name of a parameter.
		ran[launch.FieldImage] = override.ImageID
	}
	return ran.ChangesTo(wanted)
}

// overridesFor lists the overrides that can launch this type. A group without any has one that changes nothing.
func (l Launch) overridesFor(instanceType string) []Override {
	if len(l.Overrides) == 0 {
		return []Override{{}}
	}
	var matching []Override
	for _, override := range l.Overrides {
		if override.InstanceType == instanceType || override.InstanceType == "" || instanceType == "" {
			matching = append(matching, override)
		}
	}
	return matching
}
