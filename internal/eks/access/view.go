package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel/evenkeel/internal/aws/eksapi"
	"github.com/evenkeel/evenkeel/internal/eks/access/accessplan"
	"github.com/evenkeel/evenkeel/internal/optional"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/workload/kube"
)

// callsAtOnce keeps the session's rate limit filled without opening a connection for each call.
const callsAtOnce = 8

// view is one reading of a cluster. It learns costly facts only when a decision needs them.
type view struct {
	accessplan.State
	Target
	manager *Manager
	cluster types.Cluster
	// kube and configMap are nil if they could not be had.
	kube      *kube.Cluster
	configMap *corev1.ConfigMap
	// undescribed are the access entries that are only known to exist.
	undescribed map[accessplan.Key][]accessplan.Principal
	// pendingARNs are the ARNs of the entries that still carry pendingAdminTag.
	pendingARNs                           map[accessplan.Key]string
	learnt                                accessplan.Needs
	knowsCaller, askedPolicies, iamFailed bool
	// skipped says which checks could not be made.
	skipped report.Findings
}

// blank returns a view that has read nothing.
func (m *Manager) blank() *view {
	return &view{
		State: accessplan.State{Mode: accessplan.ModeConfigMap, Directory: map[accessplan.Key]accessplan.Identity{}}, Target: m.target, manager: m,
		undescribed: map[accessplan.Key][]accessplan.Principal{}, pendingARNs: map[accessplan.Key]string{},
	}
}

func (v *view) skip(warning report.Finding) { v.skipped = append(v.skipped, warning) }

func (m *Manager) open(ctx context.Context) (*view, error) {
	v := m.blank()
	if v.ClusterName != "" {
		if err := v.describeCluster(ctx); err != nil {
			return nil, err
		}
	}
	var group errgroup.Group
	if v.Mode.Uses(accessplan.AccessEntry) {
		group.Go(func() error { return v.listEntries(ctx) })
	}
	if v.Mode.Uses(accessplan.AWSAuth) {
		v.readRows(ctx)
	}
	return v, errors.Join(group.Wait(), ctx.Err())
}

func (v *view) describeCluster(ctx context.Context) error {
	if arn.IsARN(v.ClusterName) {
		return fmt.Errorf("%s is an ARN: give the cluster's name, %s", v.ClusterName, path.Base(v.ClusterName))
	}
	cluster, err := eksapi.Cluster(ctx, v.Session, v.ClusterName)
	switch {
	case err != nil:
		return err
	case cluster.Status == types.ClusterStatusDeleting:
		return eksapi.NoCluster(v.ClusterName + " is being deleted")
	case cluster.Status == types.ClusterStatusCreating:
		return report.Refuse("the cluster %s is still being created", report.Words(v.ClusterName)).FixedBy("%s once it is active", report.Again)
	}
	home, _ := arn.Parse(aws.ToString(cluster.Arn)) // EKS made it
	v.cluster, v.Partition, v.Account = cluster, home.Partition, home.AccountID
	v.Mode = cmp.Or(Mode(optional.Value(cluster.AccessConfig).AuthenticationMode), ModeConfigMap)
	return nil
}

func (v *view) clusterARN() string { return aws.ToString(v.cluster.Arn) }

func (m *Manager) openAll(ctx context.Context) (*view, error) {
	v, err := m.open(ctx)
	if err != nil {
		return nil, err
	}
	return v, v.describeAllEntries(ctx)
}

// isGone reports whether an error means that the cluster no longer exists. With a
// kubeconfig alone, the only sign of that is that its endpoint's name has gone.
func (m *Manager) isGone(err error) bool {
	lookup, failed := errors.AsType[*net.DNSError](err)
	return errors.Is(err, eksapi.ErrNotFound) || m.target.ClusterName == "" && failed && lookup.IsNotFound
}

// logChange leaves out what the mapping grants, which a program may have marked as secret.
func (v *view) logChange(ctx context.Context, change accessplan.Change) {
	if v.Session != nil {
		v.Session.Decided(ctx, v.ClusterName, string(change.Action), fmt.Sprintf("%s (%s)", change.Principal, change.Store))
	}
}

func (v *view) principals() []accessplan.Principal {
	var principals []accessplan.Principal
	for _, row := range v.Rows {
		principals = append(principals, row.Principal)
	}
	for _, entry := range v.Entries {
		principals = append(principals, entry.Principal)
	}
	return principals
}

// learnNames finds out whether the roles, users and policies that these changes name exist.
// A row is written whether its principal exists or not, so for rows that is asked only to warn in a plan.
func (v *view) learnNames(ctx context.Context, changes []accessplan.Change, planning bool) error {
	const maxRowsLookedUp = 50
	added := map[Store][]Principal{}
	for _, change := range changes {
		if change.Action == Add {
			added[change.Store] = append(added[change.Store], change.Principal)
		}
		if change.After != nil && !v.askedPolicies && slices.ContainsFunc(change.After.Policies, func(p Policy) bool { return p.Name != AdminPolicy }) {
			v.askedPolicies = true
			if err := v.learnPolicies(ctx); err != nil {
				v.skip(accessplan.Warning("the names of access policies were not checked: %v", err))
			}
		}
	}
	if !planning || v.Session == nil {
		added[AWSAuth] = nil
	} else if len(added[AWSAuth]) > maxRowsLookedUp {
		added[AWSAuth] = nil
		v.skip(report.Warn("so many new rows are not looked up in IAM: `%s` does that", report.Command(report.Words("access"), report.Words("check"))))
	}
	return v.learnIdentities(ctx, append(added[AccessEntry], added[AWSAuth]...))
}

// learnFor learns what it takes to plan these changes for good.
func (v *view) learnFor(ctx context.Context, changes []accessplan.Change, planning bool) error {
	if len(changes) == 0 {
		return ctx.Err()
	}
	if err := v.learnNames(ctx, changes, planning); err != nil {
		return err
	}
	if err := v.learnCaller(ctx); err != nil {
		return err
	}
	first := v.Needs(changes)
	if first.Bindings && !v.learnt.Bindings {
		v.learnt.Bindings = true
		// Where aws-auth could not be read either, the plan says so already.
		if err := v.learnBindings(ctx); err != nil && (v.configMap != nil || v.RowsErr == nil) {
			v.skip(accessplan.Warning("the plan cannot say who is an administrator through a ClusterRoleBinding: %v", err))
		}
	}
	if first.Rights {
		if err := v.describeEntries(ctx, []accessplan.Principal{v.Caller}); err != nil {
			return err
		}
	}
	needs := v.Needs(changes)
	if needs.NodeRoles && !v.learnt.NodeRoles {
		v.learnt.NodeRoles = true
		_ = v.learnNodeRoles(ctx) // a failure becomes NodeRolesDoubt
	}
	if !needs.Admins {
		return ctx.Err()
	}
	if err := v.describeAllEntries(ctx); err != nil {
		return err
	}
	return v.learnIdentities(ctx, v.Admins())
}

// forEach calls work for every item, some at once, and hands each outcome to collect, one at a time.
func forEach[T, R any](items []T, work func(T) (R, error), collect func(T, R, error)) {
	var group errgroup.Group
	var collecting sync.Mutex
	group.SetLimit(callsAtOnce)
	for _, item := range items {
		group.Go(func() error {
			outcome, err := work(item)
			collecting.Lock()
			defer collecting.Unlock()
			collect(item, outcome, err)
			return nil
		})
	}
	_ = group.Wait() // errors go to collect
}
