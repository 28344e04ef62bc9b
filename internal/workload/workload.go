// Package workload is the port for what runs on an instance, such as pods, tasks or a user's own work, and the
// bookkeeping of drains that rolls and node group replacements share. Its subfolders adapt it.
package workload

import (
	"context"
	"time"

	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/report"
)

// Port is one system that places work on a group's instances. No call waits for work to move.
// Its errors may have the method `Transient() bool`, for what waiting may cure.
type Port interface {
	// Name is how a plan lists the proof that it asks of a new instance, such as "the Node is Ready".
	// It is empty for a port that proves nothing.
	Name() string
	// Review says, for a plan, what would hinder or harm. It writes nothing.
	Review(ctx context.Context, hosts []Host) (report.Findings, error)
	// Observe fails, rather than answer from stale or partial knowledge, when the system cannot be seen.
	Observe(ctx context.Context, hosts []Host) (View, error)
	// Mark leaves each instance with exactly this mark of ours. One that has not joined is no error.
	Mark(ctx context.Context, marks map[string]Mark) error
	// Evict asks once for as much of the work on these draining instances as may move now. A refusal is no
	// error: the next Observe reports it. With force, the work is ended instead.
	Evict(ctx context.Context, instanceIDs []string, force bool) error
}

// Host is an instance, as a port is told of it.
type Host struct {
	ID   string
	Zone string
	Type string
	Role Role
	// InService is false while AWS is still starting it.
	InService bool
	// NeverProven means that the roll launched it and never counted on it.
	NeverProven bool
	// Drained means that the journal says that we began its drain, in this run or an earlier one, and have not undone that.
	Drained bool
	// FoundDraining is what its State said when we did.
	FoundDraining bool
	// Addresses is nil until EC2 lists the instance, and unless the roll has a command.
	Addresses *launch.Details
}

// Role is what is to become of an instance.
type Role int

const (
	// Staying was there before, and is not being replaced.
	Staying Role = iota
	// Old is to be drained and ended.
	Old
	// New runs the target, and is on trial or has passed it.
	New
	// Gone is on its way out of the group, or in Standby. Nothing may count on it.
	Gone
)

// Mark is what a roll has done to an instance in a port's system.
type Mark string

const (
	// Unmarked is an instance as its owner had it.
	Unmarked Mark = ""
	// Shielded keeps an autoscaler from removing a new instance.
	Shielded Mark = "shielded"
	// Tainted steers work away from an old instance.
	Tainted Mark = "tainted"
	// Draining takes no new work, and is giving up what it has.
	Draining Mark = "draining"
)

// View is one look at a system.
type View struct {
	// Hosts has an entry, by instance id, for each instance that has joined.
	Hosts map[string]State
	// Absent says what an instance without an entry has failed to do, such as "it has not registered as a Node".
	Absent string
	// Away says what we moved that is not yet as ready as it was. A roll does not end before it is empty.
	// The port bounds that wait, by reporting a Fault.
	Away []string
	// Fault ends the roll.
	Fault *Fault
	// Room lists the zones in which work that must move lacks room, and one further instance could give it.
	// An empty name stands for any zone.
	Room []string
	// Services sums up the workloads that have work on old instances or were moved.
	Services []Service
	// ManagesProtection means that scale-in protection on the group is the system's doing, and not the user's.
	ManagesProtection bool
	// StopsAtTimeout means that no further drain begins once one has timed out. Otherwise the others get their turn first.
	StopsAtTimeout bool
	// Warnings are each told once.
	Warnings report.Findings
}

// State is what a roll needs to know of one instance that has joined.
type State struct {
	// Name is the system's own for it.
	Name string
	// Unready says why it does not count, and is empty when it does. Our marks play no part in it.
	Unready string
	// Mark is the last one given. A system that has no use for a mark echoes it all the same.
	Mark Mark
	// Held says why the drain of an old instance should not begin yet, such as a pod that has no room to go to.
	// The drain timeout runs for it only while nothing else in the roll can move.
	Held string
	// Cost orders the old instances of one zone. The lowest goes first.
	Cost int
	// FoundDraining means that somebody else had begun to drain it.
	FoundDraining bool
	// Owing means that its mark holds the note of work that was moved off it and has not come back. Tainted keeps that note.
	Owing bool

	// The rest is known only while Draining. Left counts what must still happen before the instance may end, and Waiting names it.
	Left    int
	Waiting string
	// Blocked names what refuses to leave, and why. It is empty for a wait that time is known to end.
	Blocked string
	// Bounded means that the drain waits only for something that the port limits itself, by a Fault. Until then the drain timeout starts over.
	Bounded bool
	// Irreversible means that nothing can undo its drain, so a rollback replaces it too.
	Irreversible bool
	// Output is the redacted end of a failed command's output. It is shown, and never stored.
	Output string
}

// Fault is work that cannot run, or did not come back.
type Fault struct {
	Cause report.Finding
	// BlamesNew means that the new instances are at fault, so the roll fails as for a gate.
	// Otherwise it stops where it stands, as for a drain that timed out.
	BlamesNew bool
	// StaysDrained means that a drain could not be undone, and that waiting longer would not help.
	StaysDrained bool
	// Output is the redacted end of a command's output. It is shown, and never stored.
	Output string
}

// Service is one workload's strength.
type Service struct {
	Name   string `json:"name"`
	Ready  int    `json:"ready"`
	Wanted int    `json:"wanted"`
	// Lowest is the fewest that were seen ready in this run.
	Lowest int `json:"lowestReady"`
}

// Timing is a roll's limits, as ports need them.
type Timing struct {
	Poll         time.Duration
	ReadyTimeout time.Duration
	DrainTimeout time.Duration
}

// Hosts makes hosts of one role out of instance ids.
func Hosts(role Role, instanceIDs []string) []Host {
	hosts := make([]Host, len(instanceIDs))
	for i, id := range instanceIDs {
		hosts[i] = Host{ID: id, Role: role, InService: true}
	}
	return hosts
}

// IDs lists the hosts' instance ids.
func IDs(hosts []Host) []string {
	ids := make([]string, len(hosts))
	for i, host := range hosts {
		ids[i] = host.ID
	}
	return ids
}
