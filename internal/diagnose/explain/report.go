package explain

import "github.com/evenkeel/evenkeel/internal/diagnose/urn"

// Report is the answer, and the stable machine form.
type Report struct {
	Roots []Root `json:"roots"`
	// Resources holds everything that is replaced or deleted, and the other changes that lead to a replacement.
	// What can lose data or access comes first.
	Resources []*Change `json:"resources"`
	// Disruptions are the steps that restart machines or cannot be undone. Those of one resource stand together.
	Disruptions []Disruption `json:"disruptions"`
	// Drift is what a refresh found. Pulumi changes nothing by it but its own state.
	Drift []Drift `json:"drift"`
	// Errors say why the preview failed.
	Errors []Error `json:"errors"`
	Fixes  []Fix   `json:"fixes"`
	// Notes say what was inferred and what cannot be known.
	Notes []string `json:"notes"`
	// Incomplete means that the preview failed, so that the real change may be larger.
	Incomplete bool `json:"incomplete"`
}

// Root is a resource whose own change starts replacements, or that is replaced for its own reasons.
type Root struct {
	URN urn.URN `json:"urn"`
	// Reasons are the properties that change, or the name of the option at work.
	Reasons []string `json:"reasons"`
	// Replaces holds all the others that it takes with it.
	Replaces []urn.URN `json:"replaces"`

	change *Change
}

// Change is what happens to one resource, and why.
type Change struct {
	URN urn.URN `json:"urn"`
	Op  Op      `json:"op"`
	// Certain is false where the change only follows from a value that is unknown or secret in the preview.
	Certain     bool `json:"certain"`
	DeleteFirst bool `json:"deleteFirst,omitempty"`
	Protected   bool `json:"protected,omitempty"`
	// Retained means that Pulumi forgets the old resource and does not delete it.
	Retained bool `json:"retained,omitempty"`
	// Hidden means that the preview has no step for it: the change is inferred.
	Hidden bool    `json:"hidden,omitempty"`
	Risk   *Risk   `json:"risk,omitempty"`
	Causes []Cause `json:"causes"`

	resource *resource
	effects  []effect
}

// effect is an edge of the tree: a change that follows, with those of its causes that lead to it from here.
type effect struct {
	change *Change
	causes []Cause
}

// CauseKind says how a change comes about.
type CauseKind string

// The kinds of cause.
const (
	CauseProperty            CauseKind = "property"
	CauseUnknown             CauseKind = "unknown"
	CauseSecret              CauseKind = "secret"
	CauseProvider            CauseKind = "provider"
	CauseDeleteBeforeReplace CauseKind = "deleteBeforeReplace"
	CauseDeletedWith         CauseKind = "deletedWith"
	CauseReplaceWith         CauseKind = "replaceWith"
	CauseTrigger             CauseKind = "replacementTrigger"
	CauseRequested           CauseKind = "requested"
	CauseCreated             CauseKind = "created"
	CauseUnexplained         CauseKind = "unexplained"
)

// Cause is one reason for a change.
type Cause struct {
	Kind     CauseKind `json:"kind"`
	Property string    `json:"property,omitempty"`
	// From is the resource that it comes from, and empty for the resource's own change.
	From urn.URN `json:"from,omitempty"`
	// ReplaceOnChanges means that the option of that name covers the property.
	ReplaceOnChanges bool `json:"replaceOnChanges,omitempty"`
	// Inferred means that the preview does not state this.
	Inferred bool   `json:"inferred,omitempty"`
	Text     string `json:"text"`

	force force
}

// force is how surely a cause brings its change about.
type force int

const (
	surely force = iota
	// asSureAsItsSource holds if the change that it comes from does.
	asSureAsItsSource
	perhaps
)

// Risk is what the loss of a resource costs.
type Risk struct {
	// Loses is "data" or "access".
	Loses string `json:"loses"`
	Text  string `json:"text"`
}

// DisruptionKind says why a step needs care.
type DisruptionKind string

// The kinds of disruption.
const (
	DisruptionRestart      DisruptionKind = "restart"
	DisruptionIrreversible DisruptionKind = "irreversible"
)

// Disruption is an effect of a step on what is running, which Pulumi's own display does not tell of.
type Disruption struct {
	URN  urn.URN        `json:"urn"`
	Op   Op             `json:"op"`
	Kind DisruptionKind `json:"kind"`
	// Certain is false where it depends on an unknown value, or on what the instances run.
	Certain    bool     `json:"certain"`
	Properties []string `json:"properties,omitempty"`
	Text       string   `json:"text"`
}

// Drift is a resource that is gone, or that differs from the stack's state.
type Drift struct {
	URN        urn.URN  `json:"urn"`
	Gone       bool     `json:"gone"`
	Properties []string `json:"properties,omitempty"`
}

// Error is a redacted message of a failed preview. It may have several lines.
type Error struct {
	URN  urn.URN `json:"urn,omitempty"`
	Text string  `json:"text"`
}

// Fix is advice for a known pattern.
type Fix struct {
	Pattern string    `json:"pattern"`
	URNs    []urn.URN `json:"urns"`
	Text    string    `json:"text"`
}

func (c *Change) destroys() bool { return !c.Hidden && (c.Op == OpReplace || c.Op == OpDelete) }
