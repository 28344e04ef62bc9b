package nodegroup

import (
	"cmp"
	"context"
	"time"

	"github.com/evenkeel/evenkeel/internal/aws/await"
	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/report"
)

// defaultReadyTimeout is how long workloads get to come back once EKS has replaced their nodes.
const defaultReadyTimeout = 15 * time.Minute

// Options say how to wait, how to reach the cluster, and whom to tell.
type Options struct {
	// Poll is the longest wait between two looks.
	Poll time.Duration
	// ReadyTimeout replaces defaultReadyTimeout when it is positive.
	ReadyTimeout time.Duration
	// Kubeconfig is a path, or the contents. Without one, the group's own cluster is reached through EKS.
	Kubeconfig, Context string
	// Report receives progress, information and warnings. It may be nil.
	Report func(Event)
}

// EventKind is what an event is about.
type EventKind string

// The kinds of event.
const (
	EventProgress EventKind = "progress"
	EventInfo     EventKind = "info"
	EventWarning  EventKind = "warning"
)

// Event is one thing that happened to a node group.
type Event struct {
	Time    time.Time      `json:"time"`
	Group   string         `json:"group"`
	Kind    EventKind      `json:"kind"`
	Message report.Finding `json:"message"`
}

func (o Options) report(kind EventKind, message report.Finding) {
	if o.Report != nil {
		o.Report(Event{Time: time.Now(), Kind: kind, Message: message})
	}
}

func (o Options) progress(waitingFor string) {
	o.report(EventProgress, report.Noted("%s", report.Words(waitingFor)))
}

func (o Options) info(message string) { o.report(EventInfo, report.Noted("%s", report.Words(message))) }

func (o Options) warn(warnings ...report.Finding) {
	for _, warning := range warnings {
		warning.Severity = report.Warning
		o.report(EventWarning, warning)
	}
}

// logging names the group in events and in the log's records of calls, and logs each event as a decision.
func (c *Client) logging(ctx context.Context, ref nodeplan.Ref, options Options) (context.Context, Options) {
	ctx = awsapi.About(ctx, ref.Name)
	tell := options.Report
	options.Report = func(event Event) {
		c.aws.Decided(ctx, ref.Name, string(event.Kind), event.Message.Error())
		if event.Group = ref.Name; tell != nil {
			tell(event)
		}
	}
	return ctx, options
}

func (o Options) poll() time.Duration { return cmp.Or(o.Poll, await.DefaultPoll) }

func (o Options) readyTimeout() time.Duration { return cmp.Or(o.ReadyTimeout, defaultReadyTimeout) }

func (o Options) waiter() await.Waiter { return await.Waiter{Poll: o.Poll, Progress: o.progress} }

func (o Options) until(ctx context.Context, look func() (waitingFor string, err error)) error {
	return o.waiter().Until(ctx, look)
}
