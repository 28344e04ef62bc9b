package cli

import (
	"context"
	"fmt"

	"github.com/evenkeel/evenkeel/internal/sim/ekswire"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
)

func init() {
	stories = append(stories, story{order: 20, name: "nodegroup", title: "A pinned node group gets its template change", tell: tellPinnedNodeGroup})
}

// addCluster adds EKS, with the sample cluster, to the stage.
func (s *stage) addCluster() (*simeks.Service, error) {
	service := ekswire.Mount(s.server, simeks.Options{AccessDelay: -1})
	kubernetes, err := ekswire.NewKubernetes(s.world, service)
	if err != nil {
		return nil, err
	}
	s.clusterTransport = kubernetes
	return service, service.AddSample()
}

func tellPinnedNodeGroup(ctx context.Context, s *stage) error {
	const cluster, group = simeks.SampleCluster, "general"
	service, err := s.addCluster()
	if err != nil {
		return err
	}
	before, err := service.DescribeNodegroup(cluster, group)
	if err != nil {
		return err
	}
	s.say("The nodes' launch template got a new key pair and IMDSv2. Nothing happened, and the instances show a template that nobody wrote.")
	if err := s.run(ctx, exitFound, "status", "--cluster", cluster, "--check"); err != nil {
		return err
	}
	s.say("A newer AMI is out, which a request with only the template could bring in as well. This one names the release to keep.")
	if err := s.run(ctx, exitDone, "roll", "--cluster", cluster, "--nodegroup", group, "--to-version", "2", "--yes", "--poll", s.poll); err != nil {
		return err
	}
	after, err := service.DescribeNodegroup(cluster, group)
	if err != nil {
		return err
	}
	if after.Template.Version != "2" {
		return fmt.Errorf("%s is pinned to version %s", group, after.Template.Version)
	}
	return s.verifyGroup(after.Resources.AutoScalingGroups[0].Name, simeks.Image(before.AMIType, before.Version, before.ReleaseVersion))
}
