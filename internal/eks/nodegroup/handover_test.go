package nodegroup

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/ekstest"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
	"github.com/evenkeel/evenkeel/internal/workload/kube/kubetest"
)

const drainTimeout = 15 * time.Minute

// clusterScene is a cluster whose group "blue" has three Nodes. The three instances of "green" have not joined.
type clusterScene struct {
	*testing.T
	*kubetest.Cluster
	aws    *simtest.AWS
	eks    *ekstest.EKS
	client *Client
}

func inClusterScene(t *testing.T, name string, test func(clusterScene)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			aws := simtest.New(t, sim.Options{})
			s := clusterScene{T: t, Cluster: kubetest.New(), aws: aws, eks: ekstest.New(t, aws, simeks.Options{}), client: New(awsapi.New(aws.Config(), awsapi.Tuning{}))}
			s.eks.Cluster("prod", simeks.ModeAPI)
			s.eks.Nodegroup("prod", "blue", 3)
			s.eks.Nodegroup("prod", "green", 3)
			s.join("blue", kubetest.Node{Labels: map[string]string{"role": "edge"}})
			test(s)
		})
	})
}

func (s clusterScene) instances(group string) (ids []string) {
	for _, instance := range s.eks.Group("prod", group).Instances {
		ids = append(ids, instance.ID)
	}
	return ids
}

func (s clusterScene) join(group string, like kubetest.Node) {
	for i, id := range s.instances(group) {
		like.Instance, like.Zone = id, string(rune('a'+i))
		s.AddNode(like)
	}
}

// count says how many of a group's Nodes have this text anywhere.
func (s clusterScene) count(group, text string) int {
	return len(slices.DeleteFunc(s.instances(group), func(id string) bool { return !strings.Contains(s.Node(id).String(), text) }))
}

// run wants these texts in the outcome, and no mark left on a node that stays but the note of a pod that has not come back.
func (s clusterScene) run(force bool, texts ...string) (took time.Duration) {
	s.Helper()
	started := time.Now()
	err := s.client.newHandover(Deletion{
		Ref: Ref{Cluster: "prod", Name: "blue"}, Drain: Drain{Timeout: drainTimeout, Force: force}, Options: Options{Poll: 30 * time.Second},
	}, Ref{Cluster: "prod", Name: "green"}, s.Cluster).run(s.Context())
	for _, text := range texts {
		if !strings.Contains(fmt.Sprint(err), text) {
			s.Errorf("got %v, want %q", err, text)
		}
	}
	notes := strings.Count(fmt.Sprint(err), "did not come back")
	if err != nil && (s.count("blue", "evenkeel") != notes || s.count("blue", "Unschedulable:true")+s.count("blue", corev1.LabelNodeExcludeBalancers) > 0) {
		s.Error("the old nodes keep marks")
	}
	if _, gone := s.eks.DescribeNodegroup("prod", "green"); gone == nil && s.count("green", "scale-down-disabled") > 0 {
		s.Error("the new nodes are still shielded")
	}
	return time.Since(started)
}

func (s clusterScene) wantOn(group, app string, replicas, lowest int) {
	s.Helper()
	hosts := slices.DeleteFunc(s.Hosts(app), func(id string) bool { return !slices.Contains(s.instances(group), id) })
	if len(hosts) != replicas || s.Lowest(app) != lowest {
		s.Errorf("%s has %d ready on %s and had %d at the lowest, want %d and %d", app, len(hosts), group, s.Lowest(app), replicas, lowest)
	}
}

func TestAHandoverKeepsWorkloadsUp(t *testing.T) {
	inClusterScene(t, "with no budgets", func(s clusterScene) {
		s.Deploy(kubetest.App{Name: "web", Replicas: 2, Starts: time.Minute})
		s.Deploy(kubetest.App{Name: "db", Kind: kubetest.StatefulSet, Replicas: 3, Starts: time.Minute})
		s.Deploy(kubetest.App{Name: "single", Replicas: 1, Starts: time.Minute})
		s.join("green", kubetest.Node{})
		s.run(false, "<nil>")
		s.wantOn("green", "web", 2, 1)
		s.wantOn("green", "db", 3, 2)
		s.wantOn("green", "single", 1, 1)
	})
	inClusterScene(t, "behind a load balancer, beside an autoscaler", func(s clusterScene) {
		s.Deploy(kubetest.App{Name: "ingress", Replicas: 3, Apart: true, Starts: time.Minute})
		s.Expose("ingress", corev1.ServiceExternalTrafficPolicyLocal)
		s.join("green", kubetest.Node{})
		time.AfterFunc(3*time.Minute, func() {
			if excluded, shielded := s.count("blue", corev1.LabelNodeExcludeBalancers), s.count("green", "scale-down-disabled"); excluded != 1 || shielded != 3 {
				s.Errorf("in the first node's turn, %d are out of the load balancer and %d are shielded", excluded, shielded)
			}
		})
		if took := s.run(false, "<nil>"); took < 3*5*time.Minute {
			s.Errorf("it took %s, which leaves no time to deregister", took)
		}
		s.wantOn("green", "ingress", 3, 2)
	})
}

func TestAHandoverEvictsNothingThatCouldNotRun(t *testing.T) {
	for name, c := range map[string]struct {
		green *kubetest.Node
		app   kubetest.App
		want  string
	}{
		"a missing label":       {&kubetest.Node{}, kubetest.App{Selector: map[string]string{"role": "edge"}}, "lacks the label role=edge"},
		"nodes that are small":  {&kubetest.Node{MilliCPU: 1000}, kubetest.App{MilliCPU: 2000}, "cpu"},
		"nodes that never join": {nil, kubetest.App{}, "has not registered as a Node"},
	} {
		inClusterScene(t, name, func(s clusterScene) {
			c.app.Name, c.app.Replicas = "web", 3
			if s.Deploy(c.app); c.green != nil {
				s.join("green", *c.green)
			}
			s.run(false, c.want)
			s.wantOn("blue", "web", 3, 3)
		})
	}
	inClusterScene(t, "too little room", func(s clusterScene) {
		s.Deploy(kubetest.App{Name: "web", Replicas: 6, MilliCPU: 2000})
		s.join("green", kubetest.Node{MilliCPU: 2000})
		if s.run(false, "cannot be drained", "desired-size"); s.Ready("web") != 6 {
			s.Errorf("%d pods are ready", s.Ready("web"))
		}
	})
	inClusterScene(t, "pods that fail on the new nodes", func(s clusterScene) {
		s.Deploy(kubetest.App{Name: "web", Replicas: 3})
		s.join("green", kubetest.Node{Breaks: []string{"web"}})
		for range 2 {
			s.run(false, "shop/web")
			s.wantOn("blue", "web", 2, 2)
		}
	})
}

func TestHowABlockedHandoverEnds(t *testing.T) {
	blocked := func(name string, test func(clusterScene)) {
		inClusterScene(t, name, func(s clusterScene) {
			s.Deploy(kubetest.App{Name: "db", Kind: kubetest.StatefulSet, Replicas: 1, MaxUnavailable: new(0)})
			s.join("green", kubetest.Node{})
			test(s)
		})
	}
	blocked("it gives up and uncordons", func(s clusterScene) {
		s.run(false, "did not drain in 15m", "budget")
		s.wantOn("blue", "db", 1, 1)
	})
	blocked("it is forced only after the wait", func(s clusterScene) {
		if took := s.run(true, "<nil>"); took < drainTimeout {
			s.Errorf("it took %s", took)
		}
		s.wantOn("green", "db", 1, 0)
	})
	blocked("it ends when the successor goes too", func(s clusterScene) {
		time.AfterFunc(time.Minute, func() { _, _ = s.eks.DeleteNodegroup("prod", "green") })
		if took := s.run(false, "<nil>"); took > drainTimeout {
			s.Errorf("it took %s", took)
		}
	})
}
