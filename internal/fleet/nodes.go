package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/awsapi"
	"github.com/evenkeel/evenkeel/internal/kube"
	"github.com/evenkeel/evenkeel/internal/rollout"
)

const (
	clusterTagPrefix = "kubernetes.io/cluster/"
	eksctlClusterTag = "alpha.eksctl.io/cluster-name"
	noDrainAdvice    = "--no-drain replaces the instances without draining them"
)

// NodeOptions say how a group's instances are treated as Kubernetes nodes.
type NodeOptions struct {
	// Kubeconfig is a path or the file's contents. It and Context come before ClusterName, and that before the group's tags.
	Kubeconfig  string
	Context     string
	ClusterName string
	NoDrain     bool

	StartupTaints      []string
	DeleteEmptyDirData bool
	EvictBarePods      bool
}

func (o NodeOptions) namesCluster() bool { return o.Kubeconfig+o.Context+o.ClusterName != "" }

func (r Request) drainRules() kube.Rules {
	return kube.Rules{
		StartupTaints: r.Nodes.StartupTaints, DeleteEmptyDirData: r.Nodes.DeleteEmptyDirData,
		EvictBarePods: r.Nodes.EvictBarePods, Force: r.Policy.ForceDrain,
	}
}

// expectsNodes reports whether the request has a setting that only a cluster could honour.
func (r Request) expectsNodes() bool {
	return r.Nodes.namesCluster() || len(r.Nodes.StartupTaints) > 0 || r.Nodes.DeleteEmptyDirData || r.Nodes.EvictBarePods || r.Policy.ForceDrain
}

func (r Request) nodeProblems() (problems []rollout.Problem) {
	if err := r.drainRules().Validate(); err != nil {
		problems = append(problems, rollout.Problem{Setting: "startupTaint", Reason: err.Error()})
	}
	if r.Nodes.NoDrain && r.expectsNodes() {
		problems = append(problems, rollout.Problem{Setting: "noDrain", Reason: "leaves the cluster out altogether, so it goes with no setting for a cluster or a drain"})
	}
	return problems
}

// taggedClusters returns the clusters that a group's tags give it to.
func taggedClusters(tags map[string]string) (names []string) {
	for key, value := range tags {
		if name, found := strings.CutPrefix(key, clusterTagPrefix); found {
			names = append(names, name)
		} else if key == rollout.TagEKSCluster || key == eksctlClusterTag {
			names = append(names, value)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// clusterName is the EKS cluster of the request or of the group's tags. It is empty where a kubeconfig is
// given instead, and for a group that is rolled as plain instances.
func (r Request) clusterName(group rollout.Group) (string, error) {
	tagged := taggedClusters(group.Tags)
	// A journal that cannot be read has been refused already.
	journal, _ := rollout.ReadJournal(group.Tags)
	switch {
	case r.Nodes.namesCluster(), r.Nodes.NoDrain:
		return r.Nodes.ClusterName, nil
	case len(tagged) == 1:
		return tagged[0], nil
	case len(tagged) > 1:
		return "", fmt.Errorf("the group's tags name more than one cluster (%s): choose with --cluster", strings.Join(tagged, ", "))
	case journal.Drains:
		return "", fmt.Errorf("the unfinished roll drains nodes: name their cluster again, with --cluster or --kubeconfig. Or %s", noDrainAdvice)
	case r.expectsNodes():
		return "", errors.New("there are settings for draining, but the group's tags name no cluster: give --cluster or --kubeconfig")
	default:
		return "", nil
	}
}

// openNodes returns nil nodes for a group that is no part of a cluster. Its error becomes a refusal in the plan.
func openNodes(ctx context.Context, session *awsapi.Session, group rollout.Group, request Request) (nodes rollout.Nodes, err error) {
	options := request.Nodes
	source := kube.Source{Kubeconfig: options.Kubeconfig, Context: options.Context, Session: session}
	if source.ClusterName, err = request.clusterName(group); err != nil || source.ClusterName == "" && !options.namesCluster() {
		return nil, err
	}
	cluster, err := kube.Connect(ctx, source)
	if err == nil {
		err = cluster.Ping(ctx)
	}
	vouched := source.Kubeconfig+source.Context == "" && slices.Contains(taggedClusters(group.Tags), source.ClusterName)
	switch {
	case request.Abort && !request.Rollback && vouched && isDeleted(source.ClusterName, err):
		return nil, nil
	case err != nil && options.namesCluster():
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("the group's tags make its instances nodes of cluster %s, but: %w. --kubeconfig gives another way in, and %s",
			source.ClusterName, err, noDrainAdvice)
	}
	nodes = cluster.Nodes(request.drainRules())
	if !vouched {
		nodes = unvouchedNodes{nodes, cluster.Name, group}
	}
	return nodes, nil
}

// isDeleted reports an EKS cluster that is gone, pods and all. A name with a dot in it, as kOps gives, was never EKS's.
func isDeleted(cluster string, err error) bool {
	return awsapi.HasCode(err, "ResourceNotFoundException") && !strings.Contains(cluster, ".")
}

// ClusterIsGone reports whether EKS says that the cluster which the request names does not exist. One that
// merely cannot be reached may still have pods.
func (r *Roll) ClusterIsGone(ctx context.Context) bool {
	name := r.request.Nodes.ClusterName
	_, err := openNodes(ctx, r.session, r.snapshot.Group, r.request.Request)
	return name != "" && isDeleted(name, err)
}

// unvouchedNodes is a cluster that only the user says the group belongs to. In the wrong cluster,
// every instance would look like one that never registered, and those go without a drain.
type unvouchedNodes struct {
	rollout.Nodes
	cluster string
	group   rollout.Group
}

func (u unvouchedNodes) Review(ctx context.Context, instanceIDs []string) (warnings, refusals []string, err error) {
	snapshot := rollout.Snapshot{Group: u.group}
	if err := rollout.ObserveNodes(ctx, u.Nodes, &snapshot); err != nil {
		return nil, nil, err
	}
	if len(snapshot.Nodes) == 0 {
		return nil, []string{fmt.Sprintf("cluster %s has no node for any instance of %s: check that it is the right one. If they never joined, %s",
			u.cluster, u.group.Name, noDrainAdvice)}, nil
	}
	return u.Nodes.Review(ctx, instanceIDs)
}
