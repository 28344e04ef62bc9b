package fleet

import (
	"fmt"
	"strings"
	"testing"

	"github.com/evenkeel/evenkeel/internal/awsapi"
	"github.com/evenkeel/evenkeel/internal/rollout"
	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/ekstest"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
)

func TestWhichClusterAGroupBelongsTo(t *testing.T) {
	type tags = map[string]string
	prod := tags{"kubernetes.io/cluster/prod": "owned"}
	for _, c := range []struct {
		tags          tags
		options       NodeOptions
		name, refusal string
	}{
		{tags: tags{"env": "prod", "eks:cluster-name": ""}},
		{tags: prod, name: "prod"},
		{tags: tags{"alpha.eksctl.io/cluster-name": "prod", "eks:cluster-name": "prod", "kubernetes.io/cluster/prod": "shared"}, name: "prod"},
		{tags: prod, options: NodeOptions{ClusterName: "other"}, name: "other"},
		{tags: prod, options: NodeOptions{Kubeconfig: "config"}},
		{tags: prod, options: NodeOptions{NoDrain: true}},
		{tags: tags{"eks:cluster-name": "a", "kubernetes.io/cluster/b": "owned"}, refusal: "more than one cluster (a, b)"},
		{options: NodeOptions{DeleteEmptyDirData: true}, refusal: "name no cluster"},
	} {
		name, err := Request{Nodes: c.options}.clusterName(rollout.Group{Tags: c.tags})
		if name != c.name || (err != nil) != (c.refusal != "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%+v: got %q, %v", c, name, err)
		}
	}
}

func TestNodeSettingsThatCannotWork(t *testing.T) {
	for setting, options := range map[string]NodeOptions{
		"startupTaint": {StartupTaints: []string{"cni=true:NoSchedule"}},
		"noDrain":      {NoDrain: true, ClusterName: "prod"},
	} {
		if problems := (Request{Policy: rollout.DefaultPolicy(), Nodes: options}).Problems(); len(problems) != 1 || problems[0].Setting != setting {
			t.Errorf("%s: %v", setting, problems)
		}
	}
}

func TestOnlyAnAbortMayDoWithoutADeletedCluster(t *testing.T) {
	aws := simtest.New(t, sim.Options{})
	ekstest.New(t, aws, simeks.Options{})
	session := awsapi.New(aws.Config(), awsapi.Tuning{})
	for _, c := range []struct {
		tagged  string
		request Request
		allowed bool
	}{
		{"gone", Request{Abort: true}, true},
		{"gone", Request{Abort: true, Nodes: NodeOptions{ClusterName: "gone"}}, true},
		{"gone", Request{}, false},
		{"gone", Request{Abort: true, Rollback: true}, false},
		{"prod", Request{Abort: true, Nodes: NodeOptions{ClusterName: "mistyped"}}, false},
		{"kops.example.com", Request{Abort: true}, false},
	} {
		group := rollout.Group{Tags: map[string]string{clusterTagPrefix + c.tagged: "owned"}}
		if nodes, err := openNodes(t.Context(), session, group, c.request); nodes != nil || (err == nil) != c.allowed {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
