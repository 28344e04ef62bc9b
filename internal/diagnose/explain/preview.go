// Package explain says why a Pulumi preview replaces what it does.
//
// It names properties and never prints their values.
package explain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/diagnose/urn"
	"github.com/evenkeel/evenkeel/internal/set"
)

// Op is what Pulumi does to a resource.
type Op string

// The operations that a report uses.
const (
	OpCreate  Op = "create"
	OpUpdate  Op = "update"
	OpReplace Op = "replace"
	OpDelete  Op = "delete"
)

// The engine's other operations.
const (
	opSame              Op = "same"
	opRefresh           Op = "refresh"
	opRead              Op = "read"
	opImport            Op = "import"
	opCreateReplacement Op = "create-replacement"
	opDeleteReplaced    Op = "delete-replaced"
)

// Preview is what is kept of a preview: one entry for each resource.
type Preview struct {
	resources []*resource
	byURN     map[urn.URN]*resource
	// deletedFirst is in the order of deletion. Only events and --show-replacement-steps give it.
	deletedFirst      []*resource
	config            map[string]value
	drift             []Drift
	failure           failure
	failed            bool
	lacksDependencies bool
}

// resource gathers the steps of one URN.
type resource struct {
	urn           urn.URN
	op            Op
	before, after *state
	// replaceKeys is what the provider's diff gave. A resource that goes because another is deleted first has none,
	// though its creation may carry dependentKeys.
	replaceKeys, dependentKeys []string
	changedKeys                []string
	deleteFirst, createFirst   bool
	// leftover is an old copy that is deleted besides whatever happens to the current one.
	leftover *state
}

// Export is the state of a stack before the preview.
type Export struct{ states []*state }

// state is a resource as previews, events and exports all write it. Events leave out the dependencies and options.
type state struct {
	URN                  urn.URN              `json:"urn"`
	ID                   string               `json:"id"`
	Parent               urn.URN              `json:"parent"`
	Provider             providerReference    `json:"provider"`
	Inputs               value                `json:"inputs"`
	Outputs              fingerprints         `json:"outputs"`
	Dependencies         []urn.URN            `json:"dependencies"`
	PropertyDependencies map[string][]urn.URN `json:"propertyDependencies"`
	DeletedWith          urn.URN              `json:"deletedWith"`
	ReplaceWith          []urn.URN            `json:"replaceWith"`
	ReplaceOnChanges     []string             `json:"replaceOnChanges"`
	ReplacementTrigger   value                `json:"replacementTrigger"`
	Delete               bool                 `json:"delete"`
	PendingReplacement   bool                 `json:"pendingReplacement"`
	Protect              bool                 `json:"protect"`
	RetainOnDelete       bool                 `json:"retainOnDelete"`
	Taint                bool                 `json:"taint"`
}

// providerReference has the form URN::ID.
type providerReference string

func (p providerReference) urn() urn.URN {
	return urn.URN(p[:max(0, strings.LastIndex(string(p), "::"))])
}

type step struct {
	Op             Op                      `json:"op"`
	URN            urn.URN                 `json:"urn"`
	Provider       providerReference       `json:"provider"`
	OldState       *state                  `json:"oldState"`
	NewState       *state                  `json:"newState"`
	ReplaceReasons []string                `json:"replaceReasons"`
	DiffReasons    []string                `json:"diffReasons"`
	DetailedDiff   map[string]propertyDiff `json:"detailedDiff"`
}

type propertyDiff struct {
	Kind string `json:"kind"`
	// DiffKind is what events call it.
	DiffKind string `json:"diffKind"`
}

type stepEvent struct {
	Metadata struct {
		step
		Old   *state   `json:"old"`
		New   *state   `json:"new"`
		Keys  []string `json:"keys"`
		Diffs []string `json:"diffs"`
	} `json:"metadata"`
}

func (e stepEvent) step() step {
	m := e.Metadata
	m.OldState, m.NewState, m.ReplaceReasons, m.DiffReasons = m.Old, m.New, m.Keys, m.Diffs
	return m.step
}

type preludeEvent struct {
	Config map[string]value `json:"config"`
}

type summaryEvent struct {
	ResourceChanges map[Op]value `json:"resourceChanges"`
	Result          string       `json:"result"`
}

func newPreview() *Preview { return &Preview{byURN: map[urn.URN]*resource{}} }

func (e *Export) add(s *state) {
	if s != nil && !s.Delete {
		s.Outputs = nil
		e.states = append(e.states, s)
	}
}

func (p *Preview) resource(name urn.URN) *resource {
	r := p.byURN[name]
	if r == nil {
		r = &resource{urn: name, op: opSame, before: &state{}, after: &state{}}
		p.byURN[name] = r
		p.resources = append(p.resources, r)
	}
	return r
}

func (p *Preview) addStep(s step) {
	if s.URN == "" {
		return
	}
	r := p.resource(s.URN)
	if s.OldState == nil {
		s.OldState = &state{}
	}
	if s.NewState == nil {
		s.NewState = &state{}
	}
	s.NewState.Provider = cmp.Or(s.NewState.Provider, s.Provider)
	s.NewState.Outputs = nil
	switch s.Op {
	case OpReplace:
		r.take(s)
		r.replaceKeys = s.replaceKeys()
		r.deleteFirst = r.deleteFirst || s.OldState.PendingReplacement
		r.createFirst = !r.deleteFirst && (r.createFirst || s.OldState.Delete)
	case opCreateReplacement:
		r.dependentKeys = s.ReplaceReasons
		r.createFirst = r.createFirst || r.op != OpReplace
	case opDeleteReplaced:
		if r.op != OpReplace && !s.OldState.Delete {
			// It stays a deletion unless the program registers it again.
			r.op, r.before, r.deleteFirst = OpDelete, s.OldState, true
			p.deletedFirst = append(p.deletedFirst, r)
		} else if r.op != OpReplace {
			r.leftover = s.OldState
		}
	case OpDelete:
		if s.OldState.Delete || r.op != opSame {
			r.leftover = s.OldState
		} else {
			r.take(s)
		}
	case OpCreate, OpUpdate, opRead, opImport, opSame:
		// Where a file holds two runs of one stack, the graver step stands.
		if r.op == opSame {
			r.take(s)
		}
	}
}

func (r *resource) take(s step) {
	r.op, r.before, r.after, r.changedKeys = s.Op, s.OldState, s.NewState, s.changedKeys()
}

func (s step) changedKeys() []string {
	if len(s.DetailedDiff) > 0 {
		return slices.Sorted(maps.Keys(s.DetailedDiff))
	}
	return s.DiffReasons
}

// replaceKeys prefers the detailed diff's full paths to the top-level names that many providers give.
func (s step) replaceKeys() []string {
	var keys []string
	detailed := map[string]bool{}
	for path, diff := range s.DetailedDiff {
		if strings.HasSuffix(diff.Kind+diff.DiffKind, "-replace") {
			keys = append(keys, path)
			detailed[topProperty(path)] = true
		}
	}
	for _, key := range s.ReplaceReasons {
		if !detailed[key] {
			keys = append(keys, key)
		}
	}
	return set.Of(keys)
}

// changes tells whether the step can give dependents new values.
func (r *resource) changes() bool { return r.op != opSame && r.op != OpDelete }

// isNew tells whether every output of the resource may differ afterwards.
func (r *resource) isNew() bool { return r.op == OpReplace || r.op == OpCreate }

// dependenciesOf lists what one top-level input is computed from. Old programs record that only for the whole resource.
func (s *state) dependenciesOf(property string) []urn.URN {
	if s.PropertyDependencies == nil {
		return s.Dependencies
	}
	return s.PropertyDependencies[property]
}

// borrowLinks fills in what an event leaves out.
func (s *state) borrowLinks(exported *state) {
	if s.Dependencies == nil && s.PropertyDependencies == nil {
		s.Dependencies, s.PropertyDependencies = exported.Dependencies, exported.PropertyDependencies
		s.DeletedWith, s.ReplaceWith, s.ReplaceOnChanges = exported.DeletedWith, exported.ReplaceWith, exported.ReplaceOnChanges
	}
}
