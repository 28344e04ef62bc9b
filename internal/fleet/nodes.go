package fleet

import (
	"context"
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

// openNodes returns nil nodes for a group that is no part of a cluster. Its error becomes a refusal in the plan.
func openNodes(ctx context.Context, session *awsapi.Session, group rollout.Group, request Request) (nodes rollout.Nodes, closeNodes func(), err error) {
	options, tagged := request.Nodes, taggedClusters(group.Tags)
	source := kube.Source{Kubeconfig: options.Kubeconfig, Context: options.Context, ClusterName: options.ClusterName, Session: session}
	switch {
	case options.namesCluster():
	case options.NoDrain, len(tagged) == 0 && !request.expectsNodes():
		return nil, nil, nil
	case len(tagged) == 0:
		return nil, nil, fmt.Errorf("there are settings for draining, but the tags of %s name no cluster: give --cluster or --kubeconfig", group.Name)
	case len(tagged) > 1:
		return nil, nil, fmt.Errorf("the group's tags name more than one cluster (%s): choose with --cluster", strings.Join(tagged, ", "))
	default:
		source.ClusterName = tagged[0]
	}
	cluster, err := kube.Connect(ctx, source)
	if err == nil {
		err = cluster.Ping(ctx)
	}
	switch {
	case err != nil && options.namesCluster():
		return nil, nil, err
	case err != nil:
		return nil, nil, fmt.Errorf("the group's tags make its instances nodes of cluster %s, but: %w. --kubeconfig gives another way in, and %s",
			source.ClusterName, err, noDrainAdvice)
	}
	nodes = cluster.Nodes(request.drainRules())
	if source.Kubeconfig+source.Context != "" || !slices.Contains(tagged, source.ClusterName) {
		nodes = unvouchedNodes{nodes, cluster.Name, group}
	}
	return nodes, nil, nil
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
