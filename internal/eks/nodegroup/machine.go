package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/launchdata"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/report"
)

// checkMachines fails for instance types that cannot run their image. A read that is denied is only a warning.
func (c *Client) checkMachines(ctx context.Context, machines nodeplan.Machines) (warnings report.Findings, err error) {
	var architecture string
	supported, err := launchdata.TypeArchitectures(ctx, c.aws, machines.Types())
	if err == nil && strings.HasPrefix(machines.Image, "ami-") {
		var images []ec2types.Image
		if images, err = launchdata.ReadImages(ctx, c.aws, machines.Image); len(images) > 0 {
			architecture = string(images[0].Architecture)
		}
	}
	if warning, denied := awsapi.Unchecked(err, "the image's architecture was not checked against the instance types"); denied {
		return report.Findings{warning}, nil
	}
	found := machines.Misfits(architecture, supported)
	return found.Of(report.Warning), cmp.Or(err, found.Of(report.Refusal).Err())
}

// checkNextMachines is checkMachines for a group that exists, and that is to move to this version of its template.
func (c *Client) checkNextMachines(ctx context.Context, live nodeplan.Snapshot, next nodeplan.Version) (report.Findings, error) {
	if !live.ChangesMachines(next) {
		return nil, nil
	}
	return c.checkMachines(ctx, nodeplan.MachinesOf(live.AMIType, live.InstanceTypes, next))
}

// previewMachines is checkMachines for a group that is yet to be created, with what it would inherit.
func (c *Client) previewMachines(ctx context.Context, p Proposal) (report.Findings, error) {
	if !p.Known(nodeplan.SettingInstanceTypes, nodeplan.SettingAMIType, nodeplan.SettingImage, nodeplan.SettingTemplate) {
		return nil, nil
	}
	var predecessor *nodeplan.Snapshot
	var err error
	if p.Known(nodeplan.SettingCluster) {
		predecessor, err = c.predecessor(ctx, p.Spec.Ref, p.Previous.Ref, p.Owner)
	} else if p.Previous.Name != "" {
		// Whether it inherits anything depends on the cluster.
		return nil, nil
	}
	// The same deploy may be about to create the cluster, or the template's version.
	if err != nil && !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	spec := p.Spec
	if predecessor != nil && predecessor.Ref == p.Previous.Ref {
		spec = spec.KeepingUndeclared(predecessor.Group, p.Previous)
	}
	_, version, err := c.chosenVersion(ctx, spec)
	if isMissingVersion(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if predecessor != nil {
		spec = spec.Inheriting(predecessor.Group, version, "")
	}
	return c.checkMachines(ctx, nodeplan.MachinesOf(spec.AMIType, spec.InstanceTypes, version))
}
