// Package access reads and changes a live cluster's access. It gathers the
// state that package accessplan decides on, and carries the decisions out.
package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel/evenkeel/internal/aws/await"
	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/eks/access/accessplan"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/workload/kube"
)

// DefaultSettle is how long a new access entry is given to take effect before the row that it replaces goes.
const DefaultSettle = 15 * time.Second

// Target names a cluster. With a kubeconfig alone only aws-auth is used, and AWS is never called.
type Target struct {
	// Session is needed with ClusterName.
	Session     *awsapi.Session
	ClusterName string
	// Kubeconfig is a path, or the contents.
	Kubeconfig, Context string
}

// Manager works on one cluster. Calls that overlap share their reads and one write of
// aws-auth, in the order they came, so that many callers do not starve each other.
type Manager struct {
	Settle time.Duration
	target Target

	// policies are the names of the access policies, once EKS has listed them.
	policies atomic.Pointer[[]string]
	// warned holds the Owner that was first given each warning.
	warned sync.Map
	// leaving holds the managed node groups that this process is deleting.
	leavingMu sync.Mutex
	leaving   []string

	queueMu sync.Mutex
	queue   []*job
	working bool

	connectMu  sync.Mutex
	connection *kube.Cluster
	// connectedTo tells a cluster from an earlier one of the same name.
	connectedTo string
	// silence is why the API server last gave no answer in time, and counts until silentUntil.
	silence     error
	silentUntil time.Time
}

// New returns a manager. It makes no call.
func New(target Target) *Manager { return &Manager{target: target, Settle: DefaultSettle} }

var shared sync.Map

// Shared returns the one manager that this process has for a target.
func Shared(target Target) *Manager {
	manager, _ := shared.LoadOrStore(target, New(target))
	return manager.(*Manager)
}

// Result is what a call found and did.
type Result struct {
	// Plan holds, after a failure, only the changes that were made.
	accessplan.Plan
	// State has the changes in it only if they were applied. Of the access entries, it is sure to hold only those asked about.
	State accessplan.State
	// ClusterARN is empty with a kubeconfig alone.
	ClusterARN string
}

type jobKind int

const (
	looking jobKind = iota
	planning
	applying
)

type job struct {
	ctx     context.Context
	kind    jobKind
	request accessplan.Request
	// approved, unless it is nil, is all that the job may change.
	approved *Plan

	result Result
	err    error
	// mayHaveWritten is set once a write of the job's rows has gone unanswered.
	mayHaveWritten bool
	done           chan struct{}
}

// Look reads what the stores have on these principals.
func (m *Manager) Look(ctx context.Context, principals ...accessplan.Principal) (Result, error) {
	return m.submit(&job{ctx: ctx, kind: looking, request: accessplan.Request{Remove: principals}})
}

// Plan says what Apply would do.
func (m *Manager) Plan(ctx context.Context, request accessplan.Request) (Result, error) {
	return m.submit(&job{ctx: ctx, kind: planning, request: request})
}

// ApplyApproved carries out a request, unless that now takes a change which the approved plan lacks.
func (m *Manager) ApplyApproved(ctx context.Context, request accessplan.Request, approved accessplan.Plan) (Result, error) {
	result, err := m.submit(&job{ctx: ctx, kind: applying, request: request, approved: &approved})
	if err != nil && len(result.Changes) > 0 {
		err = unfinished(err, fmt.Sprintf("%d of the %d changes had been made", len(result.Changes), len(approved.Changes)))
	}
	return result, err
}

// unfinished says how far a change got. It advises a plain repeat only where that can get further.
func unfinished(err error, progress string) error {
	finding := report.Refuse("%s", report.Words(progress))
	passing := errors.Is(err, context.Canceled) || awsapi.IsTransient(err) || isTransient(err) && !apierrors.IsUnauthorized(err)
	switch {
	case errors.Is(err, errOvertaken):
	case passing:
		finding = finding.FixedBy("%s to do the rest", report.Again)
	default:
		finding = finding.FixedBy("the rest cannot be done until the cause above is fixed")
	}
	return errors.Join(err, finding)
}

// foresee plans a request for a cluster that does not exist yet, and so has no mappings and nothing to guard.
func (m *Manager) foresee(ctx context.Context, request Request) (Plan, error) {
	v := m.blank()
	if v.Session != nil {
		caller, err := v.Session.Caller(ctx)
		if err != nil {
			return Plan{}, err
		}
		v.Mode, v.Partition, v.Account = cmp.Or(request.Mode, ModeBoth), caller.Partition, caller.AccountID
	}
	draft, err := v.Draft(request)
	if err == nil {
		err = v.learnNames(ctx, draft.Changes, true)
	}
	if err != nil {
		return Plan{}, err
	}
	plan, err := v.Plan(request)
	plan.Warnings = append(plan.Warnings, v.skipped...)
	return plan, err
}

// Apply carries out a request for a deploy, in which the role or the cluster may be only
// seconds old. It waits a while for IAM to know the one, and for the other to let us in.
func (m *Manager) Apply(ctx context.Context, request accessplan.Request) (result Result, err error) {
	const patience = 30 * time.Second
	var made []accessplan.Change
	deadline := time.Now().Add(patience)
	// An interrupted wait leaves the last attempt's error, which says more.
	_ = await.Waiter{}.Until(ctx, func() (string, error) {
		result, err = m.submit(&job{ctx: ctx, kind: applying, request: request})
		made = append(made, result.Changes...)
		_, missing := errors.AsType[accessplan.MissingPrincipalError](err)
		if (missing || isTransient(err)) && !m.isGone(err) && time.Now().Before(deadline) {
			return "waiting for IAM or the cluster", nil
		}
		return "", nil
	})
	result.Changes = made
	return result, err
}

func (m *Manager) submit(j *job) (Result, error) {
	j.done = make(chan struct{})
	m.queueMu.Lock()
	m.queue = append(m.queue, j)
	if !m.working {
		m.working = true
		go m.work()
	}
	m.queueMu.Unlock()
	// Even a caller who has given up must learn whether its change was made.
	<-j.done
	return j.result, j.err
}

func (m *Manager) work() {
	for jobs := m.nextBatch(); len(jobs) > 0; jobs = m.nextBatch() {
		ctx, release := whileAnyWaits(jobs)
		err := m.runBatch(awsapi.About(ctx, m.target.ClusterName), jobs)
		release()
		for _, j := range jobs {
			j.err = cmp.Or(j.err, err)
			close(j.done)
		}
	}
}

// nextBatch takes the waiting jobs, but for those that change a principal which an earlier one changes too.
func (m *Manager) nextBatch() []*job {
	m.queueMu.Lock()
	defer m.queueMu.Unlock()
	var batch, later []*job
	claimed, pruning := map[accessplan.Key]bool{}, false
	for _, j := range m.queue {
		principals := j.request.Principals()
		clashes := pruning || j.request.Prune && len(batch) > 0 ||
			slices.ContainsFunc(principals, func(p accessplan.Principal) bool { return claimed[p.Key()] })
		if clashes {
			later = append(later, j)
		} else {
			batch = append(batch, j)
		}
		if j.kind == applying {
			pruning = pruning || j.request.Prune
			for _, principal := range principals {
				claimed[principal.Key()] = true
			}
		}
	}
	m.queue, m.working = later, len(batch) > 0
	return batch
}

// whileAnyWaits returns a context that ends when those of all the jobs have.
func whileAnyWaits(jobs []*job) (context.Context, func()) {
	if len(jobs) == 1 {
		return context.WithCancel(jobs[0].ctx)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var gone atomic.Int64
	stops := make([]func() bool, len(jobs))
	for i, j := range jobs {
		stops[i] = context.AfterFunc(j.ctx, func() {
			if gone.Add(1) == int64(len(jobs)) {
				cancel()
			}
		})
	}
	return ctx, func() {
		for _, stop := range stops {
			stop()
		}
		cancel()
	}
}
