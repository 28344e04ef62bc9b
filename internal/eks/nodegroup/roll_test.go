package nodegroup_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/ekstest"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
)

var (
	general = nodeplan.Ref{Cluster: simeks.SampleCluster, Name: "general"}
	newest  = nodeplan.Target{TemplateVersion: launch.Latest}
)

// scene is the sample cluster, whose group "general" is pinned behind its template and one AMI release behind.
type scene struct {
	*nodegroup.Client
	t       *testing.T
	aws     *simtest.AWS
	eks     *ekstest.EKS
	options nodegroup.Options
}

// underBothReadings runs a test under each answer to what AWS leaves unconfirmed.
func underBothReadings(t *testing.T, test func(scene)) {
	for name, readings := range map[string]simeks.Readings{"usual": {}, "opposite": simeks.Opposite()} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				aws := simtest.New(t, sim.Options{})
				eks := ekstest.Sample(t, aws, simeks.Options{Readings: readings})
				options := nodegroup.Options{Poll: time.Minute}
				test(scene{nodegroup.New(awsapi.New(aws.Config(), awsapi.Tuning{ClusterTransport: eks.Kubernetes})), t, aws, eks, options})
			})
		})
	}
}

func (s scene) roll(target nodeplan.Target) nodegroup.Result {
	s.t.Helper()
	result, err := s.Roll(s.t.Context(), general, target, s.options)
	if err != nil {
		s.t.Fatal(err)
	}
	return result
}

func (s scene) chain() nodeplan.Chain {
	s.t.Helper()
	status, err := s.Status(s.t.Context(), nodegroup.Query{Cluster: general.Cluster, NodeGroup: general.Name})
	if err != nil {
		s.t.Fatal(err)
	}
	return status.NodeGroups[0]
}

// wantUpdates requires that so many updates were sent, and that nothing else was written.
func (s scene) wantUpdates(count int) {
	s.t.Helper()
	var writes []string
	for _, call := range s.aws.Writes() {
		writes = append(writes, call.Action)
	}
	if !slices.Equal(writes, slices.Repeat([]string{"eks:UpdateNodegroupVersion"}, count)) {
		s.t.Errorf("wrote %v, want %d updates", writes, count)
	}
}

func TestAPinnedGroupIsExplainedAndThenBroughtUpToDate(t *testing.T) {
	underBothReadings(t, func(s scene) {
		before := s.chain()
		const want = "[keyName: ops-2025 -> ops-2026 metadataOptions.httpTokens: optional -> required]"
		if pin := before.Links[1]; pin.State != nodeplan.Stale || fmt.Sprint(pin.Changes) != want || slices.ContainsFunc(before.Links[2:], nodeplan.Link.Broken) {
			s.t.Errorf("the chain is %+v", before)
		}
		if result := s.roll(newest); result.Replaced != 3 || result.Instances != 3 || result.TemplateVersion != 2 {
			s.t.Errorf("the result is %+v", result)
		}
		if after := s.chain(); !after.UpToDate || after.ReleaseVersion != before.ReleaseVersion || after.Version != before.Version {
			s.t.Errorf("the chain went from %+v to %+v", before, after)
		}
		s.roll(newest)
		s.wantUpdates(1)
	})
}

func TestAnInterruptedRollIsAwaitedAndNotSentTwice(t *testing.T) {
	underBothReadings(t, func(s scene) {
		ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
		defer cancel()
		if _, err := s.Roll(ctx, general, newest, s.options); !strings.Contains(fmt.Sprint(err), "which EKS carries on with") {
			s.t.Fatalf("got %v", err)
		}
		s.aws.SetFaults(sim.Faults{Lag: 30 * time.Second})
		s.roll(newest)
		if s.wantUpdates(1); !s.chain().UpToDate {
			s.t.Errorf("the chain is %+v", s.chain())
		}
	})
}

func TestAFailedDrainIsNeverForcedUnasked(t *testing.T) {
	underBothReadings(t, func(s scene) {
		s.eks.Must(s.eks.BlockDrains(general.Cluster, general.Name, true))
		_, err := s.Roll(s.t.Context(), general, newest, s.options)
		if failed, ok := errors.AsType[*nodegroup.UpdateError](err); !ok || failed.Issues[0].Code != "PodEvictionFailure" || s.chain().UpToDate {
			s.t.Fatalf("got %v", err)
		}
		s.wantUpdates(1)
		s.roll(nodeplan.Target{TemplateVersion: "2", Force: true})
		if s.wantUpdates(2); !s.chain().UpToDate {
			s.t.Errorf("the chain is %+v", s.chain())
		}
	})
}

func TestARollWaitsOutThrottlingAndASiblingsUpdate(t *testing.T) {
	underBothReadings(t, func(s scene) {
		_, err := s.eks.UpdateNodegroupVersion(simeks.UpdateNodegroupVersion{ClusterName: general.Cluster, Name: "system"})
		s.eks.Must(err)
		s.aws.SetFaults(sim.Faults{Throttle: 0.2, LoseReplies: 0.2})
		s.roll(newest)
		s.aws.SetFaults(sim.Faults{})
		if !s.chain().UpToDate {
			s.t.Errorf("the chain is %+v", s.chain())
		}
	})
}

func TestADeletedPinIsShownAndCanBeLeft(t *testing.T) {
	underBothReadings(t, func(s scene) {
		s.roll(newest)
		s.aws.AddVersion("prod-nodes", sim.LaunchData{KeyName: new("third")})
		s.aws.Must(func(c *sim.Cloud) error { return c.DeleteVersion("prod-nodes", "2") })
		if pin := s.chain().Links[1]; pin.Summary != "pinned to version 2, which was deleted" {
			s.t.Errorf("the pin is %+v", pin)
		}
		if result := s.roll(newest); result.TemplateVersion != 3 {
			s.t.Errorf("the result is %+v", result)
		}
	})
}

func TestARollToAnInstanceTypeThatCannotRunTheImageIsRefusedInItsPlan(t *testing.T) {
	underBothReadings(t, func(s scene) {
		template := s.chain().Links[0].Name
		s.aws.AddVersion(template, sim.LaunchData{InstanceType: "m5.large"})
		s.eks.Nodegroup(general.Cluster, "typed", 1, func(settings *simeks.NodegroupSettings) {
			settings.Template = &simeks.TemplateRef{Name: template, Version: "3"}
		})
		s.aws.AddVersion(template, sim.LaunchData{InstanceType: "m7g.large"})
		plans, err := s.Plans(s.t.Context(), nodegroup.Request{Ref: nodegroup.Ref{Cluster: general.Cluster, Name: "typed"}})
		if err != nil || !strings.Contains(fmt.Sprint(plans.Refusal()), "which m7g.large cannot run") || plans[0].HasWork() {
			s.t.Errorf("got %v and the plans %+v", err, plans)
		}
	})
}
