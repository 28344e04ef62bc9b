package pulumi

import (
	"cmp"
	"context"

	"github.com/evenkeel/evenkeel/internal/eks/nodegroup"
	"github.com/evenkeel/evenkeel/internal/pulumi/typed"
)

type nodeGroupState = typed.State[nodeGroupInputs, nodeGroupOutputs]

// proposal is the spec as far as a preview knows it. An unknown launch or launchTemplate is taken to
// be of the old one's kind, so that a new version is planned as an update in place.
func (in nodeGroupInputs) proposal(ctx context.Context, c *typed.Call, old *nodeGroupState) (*nodegroup.Client, nodegroup.Proposal, error) {
	old = cmp.Or(old, &nodeGroupState{})
	p := nodegroup.Proposal{
		Spec: in.spec(), Previous: old.Inputs.declared(), Recorded: old.Outputs.group(),
		Owner: nodegroup.OwnerOf(string(c.URN)), Known: knownSettings(c), Options: in.options(c),
	}
	if c.Given("launchTemplate") && p.Spec.Template == nil {
		p.Spec.Template = &nodegroup.TemplateChoice{}
		p.SameTemplate = true
	}
	switch {
	case c.Given("launch") && p.Spec.Launch == nil:
		p.Spec.Launch = cmp.Or(p.Previous.Launch, &nodegroup.Launch{})
	case p.Spec.Launch != nil && !c.Known("launch.imageId"):
		p.Spec.Launch.ImageID = "unknown"
	}
	if !c.Known("scaling") {
		p.Spec.Scaling = nil
	}
	session, err := c.AWS(ctx)
	p.ClusterVersion = plannedVersion(session, in.ClusterName)
	return nodegroup.New(session), p, err
}

func checkNodeGroup(ctx context.Context, c *typed.Check[nodeGroupInputs, nodeGroupOutputs]) error {
	named := c.Given("name")
	renamable := c.AutoName("name", nodegroup.MaxNameLength)
	client, proposal, err := c.Inputs.proposal(ctx, &c.Call, c.Old)
	if err != nil {
		return err
	}
	found, err := client.Review(ctx, proposal, renamable)
	if err = cmp.Or(err, review(&c.Validation, found)); err != nil || c.Failed() || named || c.Old != nil || !c.Known("clusterName") {
		return err
	}
	// This has Create take up the group of a deploy that was killed, where it would make a second one.
	name, err := client.Abandoned(ctx, c.Inputs.ClusterName, c.URN.Name(), proposal.Owner)
	if name != "" {
		c.Set("name", name)
	}
	return err
}

func diffNodeGroup(ctx context.Context, d *typed.Diff[nodeGroupInputs, nodeGroupOutputs]) error {
	nodeGroupDiffs.Store(d.URN, nodeGroupDiff{old: d.Old, declared: d.Inputs})
	client, proposal, err := d.Inputs.proposal(ctx, &d.Call, &d.Old)
	if err != nil {
		return err
	}
	diff, err := client.Diff(ctx, proposal)
	if err != nil {
		return err
	}
	d.Ignore("__asFound")
	if d.Old.Inputs.AsFound && d.Known("tags") {
		// The tags that an import found were never the program's, so it does not remove them.
		d.Ignore("tags")
	}
	for _, input := range inputsFor(diff.Same) {
		d.Ignore(input)
	}
	for _, input := range inputsFor(diff.Differ) {
		d.Drift(input)
	}
	for _, input := range inputsFor(diff.Replace) {
		d.Drift(input)
		d.SetReplace(input, true)
	}
	if diff.Unfinished {
		d.Drift("status")
	}
	if diff.NewTemplate && !d.Changed(inputsFor(nodegroup.RunByNodes)...) {
		d.Drift("launchTemplateVersion")
	}
	if diff.NewRelease {
		d.Drift("releaseVersion")
	}
	return nil
}

func previewNodeGroup(ctx context.Context, c *nodeGroupChange) error {
	old := c.Old
	if diff, replacing := lastNodeGroupDiff(&c.Call); old == nil && replacing {
		old = &diff.old
	}
	client, proposal, err := c.Inputs.proposal(ctx, &c.Call, old)
	if err != nil {
		return err
	}
	if c.Old == nil {
		found, err := client.PreviewCreate(ctx, proposal, c.Inputs.drain())
		c.Tell(found...)
		return err
	}
	forecast, err := client.PreviewUpdate(ctx, proposal)
	c.Tell(forecast.Findings...)
	if forecast.Gone {
		c.SetKnown(false, "arn", "autoScalingGroupName", "launchTemplateId", "amiType", "capacityType")
	}
	if forecast.Stays != nil {
		c.Outputs = nodeGroupOutputsOf(*forecast.Stays)
		c.SetKnown(true, "launchTemplateVersion", "version", "releaseVersion")
	}
	return err
}
