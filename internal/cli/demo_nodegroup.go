package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/ekswire"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
)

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
	var nodes sim.Group
	if err := s.world.Try(func(c *sim.Cloud) (err error) {
		nodes, err = c.Group(after.Resources.AutoScalingGroups[0].Name)
		return err
	}); err != nil {
		return err
	}
	kept := simeks.Image(before.AMIType, before.Version, before.ReleaseVersion)
	upgraded := slices.ContainsFunc(nodes.Instances, func(instance sim.Instance) bool { return instance.Image != kept })
	if after.Template.Version != "2" || upgraded || nodes.LowestServing < nodes.Desired {
		return fmt.Errorf("%s is on version %s and release %s, and fell to %d nodes", group, after.Template.Version, after.ReleaseVersion, nodes.LowestServing)
	}
	s.say(fmt.Sprintf("The simulator agrees: %s is on version 2 with the same AMI, and never fewer than %d were serving.", group, nodes.LowestServing))
	return nil
}
