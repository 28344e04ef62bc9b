package roll

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
	"github.com/evenkeel/evenkeel/internal/set"
	"github.com/evenkeel/evenkeel/internal/workload/ecs"
	"github.com/evenkeel/evenkeel/internal/workload/kube"
	"github.com/evenkeel/evenkeel/internal/workload/kube/podplan"
)

const (
	clusterTagPrefix = "kubernetes.io/cluster/"
	eksctlClusterTag = "alpha.eksctl.io/cluster-name"
	// Cluster Autoscaler finds its groups by this prefix, with "enabled" and with the cluster's name.
	autoscalerTagPrefix = "k8s.io/cluster-autoscaler/"
	autoscalerEnabled   = "enabled"
)

var noDrainAdvice = report.Say("%s replaces the instances without draining them", settingNoDrain)

// NodeOptions are the settings that say how a group's instances are treated as Kubernetes nodes.
// Kubeconfig and Context come before ClusterName, and that before the group's tags.
type NodeOptions struct {
	NoDrain               bool           `setting:"no-drain" section:"drain" doc:"Replace the instances without draining them, whatever the group's tags say. Their work ends with them."`
	Kubeconfig            string         `setting:"kubeconfig,secret" section:"kubernetes" value:"file" doc:"A kubeconfig's path or contents. The instances are then treated as that cluster's nodes, and drained."`
	Context               string         `setting:"context" section:"kubernetes" value:"name" doc:"The kubeconfig's context. The default is its current one."`
	ClusterName           string         `setting:"cluster" input:"cluster-name" section:"kubernetes" value:"name" doc:"The EKS cluster whose nodes the instances are. The default is the one that the group's tags name."`
	StartupTaints         []string       `setting:"startup-taint" input:"startup-taints" section:"kubernetes" value:"key" doc:"The keys of taints that a new node must have lost before it counts."`
	DeleteEmptyDirData    bool           `setting:"delete-emptydir-data" input:"delete-empty-dir-data" section:"kubernetes" doc:"Also evict pods that have an emptyDir volume on disk, whose contents are lost."`
	DeleteEmptyDirDataIn  []string       `setting:"delete-emptydir-data-in" input:"delete-empty-dir-data-in" section:"kubernetes" value:"namespace[/workload]" doc:"Allow the loss of emptyDir data only in these namespaces or workloads, such as kube-system/coredns."`
	EvictBarePods         bool           `setting:"evict-bare-pods" section:"kubernetes" doc:"Also evict pods that have no controller, which nothing starts again."`
	SingleReplicas        SingleReplicas `setting:"single-replicas" section:"kubernetes" choices:"restart,evict" doc:"How a Deployment with one replica moves. The default, restart, has its new pod ready before the old one goes."`
	DeregistrationTimeout *time.Duration `setting:"deregistration-timeout" section:"kubernetes" doc:"The longest wait for the load balancers of Services to let go of a drained node. The default is 5m."`
}

// SingleReplicas is how a Deployment with one replica leaves a node.
type SingleReplicas string

// The choices of SingleReplicas.
const (
	SingleReplicasRestart SingleReplicas = "restart"
	SingleReplicasEvict   SingleReplicas = "evict"
)

func (o NodeOptions) namesCluster() bool { return o.Kubeconfig+o.Context+o.ClusterName != "" }

func (r resolved) drainRules() kube.Rules {
	return kube.Rules{
		StartupTaints: r.Policy.StartupTaints, DeleteEmptyDirData: r.Nodes.DeleteEmptyDirData, DeleteEmptyDirDataIn: r.Nodes.DeleteEmptyDirDataIn,
		EvictBarePods: r.Nodes.EvictBarePods, EvictSingleReplicas: r.Nodes.SingleReplicas == SingleReplicasEvict, Force: r.ForceDrain,
		Deregistration: *cmp.Or(r.Nodes.DeregistrationTimeout, new(podplan.DefaultDeregistration)),
		Timing:         r.timing(),
	}
}

// expectsNodes reports whether the request has a setting that only a cluster could honour.
func (r Request) expectsNodes() bool {
	nodes := r.Nodes
	return nodes.namesCluster() || len(nodes.StartupTaints)+len(nodes.DeleteEmptyDirDataIn) > 0 || nodes.DeleteEmptyDirData || nodes.EvictBarePods ||
		nodes.SingleReplicas != "" || nodes.DeregistrationTimeout != nil
}

func (r resolved) nodeProblems() report.Findings {
	problems := r.drainRules().Validate()
	if choice := r.Nodes.SingleReplicas; choice != "" && choice != SingleReplicasRestart && choice != SingleReplicasEvict {
		problems = append(problems, report.Invalid("single-replicas", "must be restart or evict, not %s", report.Words(strconv.Quote(string(choice)))))
	}
	if r.Nodes.NoDrain && (r.expectsNodes() || r.ForceDrain) {
		problems = append(problems, report.Invalid(settingNoDrain, "leaves the cluster out altogether, so it goes with no setting for a cluster or a drain"))
	}
	return problems
}

// taggedClusters returns the clusters that a group's tags give it to. The autoscaler's are
// only a convention, so they count where no other does.
func taggedClusters(tags map[string]string) []string {
	names, byAutoscaler := []string{tags[rollout.TagEKSCluster], tags[eksctlClusterTag]}, []string{}
	for key := range tags {
		if name, found := strings.CutPrefix(key, clusterTagPrefix); found {
			names = append(names, name)
		} else if name, found := strings.CutPrefix(key, autoscalerTagPrefix); found && name != autoscalerEnabled && !strings.Contains(name, "/") {
			byAutoscaler = append(byAutoscaler, name)
		}
	}
	if names = slices.DeleteFunc(names, func(name string) bool { return name == "" }); len(names) == 0 {
		names = byAutoscaler
	}
	return set.Of(names)
}

// taggedAsNodes also holds where the tags do not say of which cluster.
func taggedAsNodes(tags map[string]string) bool {
	_, autoscaled := tags[autoscalerTagPrefix+autoscalerEnabled]
	return autoscaled || len(taggedClusters(tags)) > 0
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
		return "", report.Refuse("the group's tags name more than one cluster (%s)", report.Words(strings.Join(tagged, ", "))).FixedBy("choose with %s", rollout.SettingCluster)
	case journal.Drains && len(r.Workloads) == 0 && !slices.Contains(journal.Care.Needs, rollout.SettingDrainCommand):
		return "", report.Refuse("the unfinished roll drains nodes or ECS tasks").
			FixedBy("name their cluster again, with %s or %s, or with %s. Or %s", rollout.SettingCluster, settingKubeconfig, ecs.SettingCluster, noDrainAdvice)
	case taggedAsNodes(group.Tags):
		return "", report.Refuse("the group is tagged for Cluster Autoscaler, and no tag names its cluster").FixedBy("give %s or %s. Or %s", rollout.SettingCluster, settingKubeconfig, noDrainAdvice)
	case r.expectsNodes():
		return "", report.Refuse("there are settings for draining, but the group's tags name no cluster").FixedBy("give %s or %s", rollout.SettingCluster, settingKubeconfig)
	default:
		return "", nil
	}
}

// openNodes finds no nodes for a group that is no part of a cluster. Its error becomes a refusal in the plan.
func (r *Roll) openNodes(ctx context.Context) (err error) {
	request, tags := r.request, r.snapshot.Group.Tags
	// The drains of an unfinished roll may be those of a port that is open already.
	request.Workloads = r.workloads
	options := request.Nodes
	source := kube.Source{Kubeconfig: options.Kubeconfig, Context: options.Context, Session: r.session}
	if source.ClusterName, err = request.clusterName(r.snapshot.Group); err != nil || source.ClusterName == "" && !options.namesCluster() {
		return err
	}
	cluster, err := kube.Connect(ctx, source)
	if err == nil {
		err = cluster.Ping(ctx)
	}
	vouched := source.Kubeconfig+source.Context == "" && slices.Contains(taggedClusters(tags), source.ClusterName)
	// Every kind of cluster uses the other tags, so one that EKS does not know may be running elsewhere.
	wasEKS := slices.Contains([]string{options.ClusterName, tags[rollout.TagEKSCluster], tags[eksctlClusterTag]}, source.ClusterName)
	gone := wasEKS && awsapi.HasCode(err, "ResourceNotFoundException")
	switch {
	case request.Abort && !request.Rollback && (vouched || request.deleting) && gone:
		return nil
	case err != nil && options.namesCluster():
		return err
	case err != nil:
		return report.Refuse("the group's tags make its instances nodes of cluster %s, but: %s. %s gives another way in, and %s",
			report.Words(source.ClusterName), report.Because(err), settingKubeconfig, noDrainAdvice)
	}
	r.workloads = append(r.workloads, kube.Over(cluster, request.drainRules()))
	if !vouched {
		r.unvouched = cluster.Name
	}
	return nil
}

// checkRightCluster follows a look at the nodes. In the wrong cluster every instance would look like one that
// never registered, and those go without a drain, in an abort too.
func (r *Roll) checkRightCluster() error {
	if r.unvouched == "" || r.Plan.Instances == 0 {
		return nil
	}
	// A drain command gives every instance an entry.
	if view := r.snapshot.Workload; view != nil {
		for _, state := range view.Hosts {
			if view.Absent == "" || state.Unready != view.Absent {
				return nil
			}
		}
	}
	return report.Refuse("cluster %s has no node for any instance of %s", report.Words(r.unvouched), report.Words(r.request.Group)).
		FixedBy("check that it is the right one. If they never joined, %s", noDrainAdvice)
}
