package rollout

import (
	"time"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/workload"
)

// EventKind is what an event is about. Later releases may add kinds.
type EventKind string

const (
	// EventProgress carries a Progress. It is sent whenever the counts or the wait change.
	EventProgress  EventKind = "progress"
	EventStart     EventKind = "start"
	EventTarget    EventKind = "target"
	EventResize    EventKind = "resize"
	EventProcesses EventKind = "processes"
	EventReady     EventKind = "ready"
	EventDrain     EventKind = "drain"
	EventTerminate EventKind = "terminate"
	EventFailure   EventKind = "failure"
	EventInfo      EventKind = "info"
	// EventWarning is also kept in the result.
	EventWarning EventKind = "warning"
)

// Event is one thing that happened in a roll.
type Event struct {
	Time      time.Time `json:"time"`
	Group     string    `json:"group"`
	Kind      EventKind `json:"kind"`
	Message   string    `json:"message"`
	Instances []string  `json:"instances,omitempty"`
	// Finding is the message as data, where it may name a setting. See Spell.
	Finding  *report.Finding `json:"-"`
	Progress *Progress       `json:"progress,omitempty"`
	// Outcome is set where the event ends a group's part in a fleet.
	Outcome Outcome `json:"-"`
}

// Outcome is how a run ended.
type Outcome string

const (
	// Unchanged means that there was nothing to do.
	Unchanged  Outcome = "unchanged"
	Done       Outcome = "done"
	RolledBack Outcome = "rolledBack"
	// Stopped means that the roll was ended where it stood, with the group's settings put back.
	Stopped Outcome = "stopped"
	// Paused means that the run ended early as asked, and that the next goes on.
	Paused Outcome = "paused"
	// Unfinished means that the journal is still there, to be resumed or aborted.
	Unfinished Outcome = "unfinished"
	// Refused means that this run changed nothing.
	Refused Outcome = "refused"
)

// Evidence helps to find why a new instance failed. It is redacted, and is never stored.
type Evidence struct {
	Instance string `json:"instance,omitempty"`
	// Answer is the failed gate's last, and Console the end of the instance's console output.
	Answer  string `json:"answer,omitempty"`
	Console string `json:"console,omitempty"`
	// Kept means that the instance was taken out of the group and left running.
	Kept bool `json:"kept,omitempty"`
}

// Result is the account of one run.
type Result struct {
	Group    string  `json:"group"`
	Outcome  Outcome `json:"outcome"`
	Replaced int     `json:"replaced"`
	Seconds  float64 `json:"seconds"`
	// LowestReady and Peak are in capacity units, over the looks of this run.
	LowestReady int             `json:"lowestReady"`
	Peak        int             `json:"peak"`
	Warnings    report.Findings `json:"warnings,omitempty"`
	// Services are the workloads that the roll moved.
	Services []workload.Service `json:"workloads,omitempty"`
	// Evidence is what is known of the instance that failed the roll.
	Evidence *Evidence `json:"evidence,omitempty"`
	// Status is the group as the last look found it, if the roll is over.
	Status *Status `json:"status,omitempty"`
}

func eventOf(kind EventKind, finding report.Finding, instances ...string) Event {
	return Event{Kind: kind, Message: finding.Error(), Finding: &finding, Instances: instances}
}

// Spell gives the event's message in a front's voice.
func (e Event) Spell(voice report.Voice) string {
	if e.Finding == nil {
		return e.Message
	}
	return e.Finding.Spell(voice)
}
