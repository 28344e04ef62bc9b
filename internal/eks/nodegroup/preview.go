package nodegroup

import (
	"context"
	"errors"
	"fmt"

	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/report"
)

// Forecast is what applying a proposal will do.
type Forecast struct {
	// Findings are notes and warnings.
	Findings report.Findings
	// Gone means that the group will be created again.
	Gone bool
	// Stays is the group, if its nodes will go on running what they do.
	Stays *Group
}

// PreviewUpdate says what Converge will do, or fails as that would. It writes nothing.
func (c *Client) PreviewUpdate(ctx context.Context, p Proposal) (forecast Forecast, err error) {
	say := func(findings ...report.Finding) { forecast.Findings = append(forecast.Findings, findings...) }
	found, err := c.assess(ctx, p)
	switch {
	case err != nil:
		return forecast, err
	case found.live == nil:
		warnings, err := c.previewMachines(ctx, p)
		return Forecast{Gone: true, Findings: append(warnings, report.Warn("the group is gone or was never created whole, and will be created again"))}, err
	case isMissingVersion(found.refusal):
		say(report.Warn("%s; the update fails unless this deploy creates it", report.Because(found.refusal)))
	case found.refusal != nil:
		return forecast, found.refusal
	}
	live := *found.live
	say(found.warnings...)
	if desired := p.Spec.ConfigRequest(live, p.Previous).Desired; desired != nil && *desired < live.LiveSize() {
		say(report.Warn("the group shrinks from %s to %s, and EKS does not wait for disruption budgets when it shrinks a group", report.Number(live.LiveSize()), report.Number(*desired)))
	}
	switch {
	case !p.nodesKnown() || found.newVersion || found.refusal != nil:
		say(report.Noted("EKS replaces up to %s: template version %s -> a new one", report.Words(report.Count(len(live.InstanceIDs()), "node")), report.Number(int(live.Pin.Version))))
		say(live.UpdateWarnings(p.Spec.ForceDrain)...)
	case found.plan.Request != nil:
		say(report.Noted("%s", report.Words(found.plan.String())))
		say(found.plan.Warnings...)
	case found.plan.HasWork():
		return forecast, nil
	default:
		forecast.Stays = &live.Group
		return forecast, nil
	}
	if p.Known(settingKubeconfig, settingContext) {
		say(c.workloadWarnings(ctx, live, p.Options)...)
	}
	return forecast, nil
}

// PreviewCreate says what to know of a new group, or fails as Create would. It writes nothing.
func (c *Client) PreviewCreate(ctx context.Context, p Proposal, drain Drain) (report.Findings, error) {
	warnings, err := c.previewMachines(ctx, p)
	if err != nil || p.Previous.Name == "" {
		return warnings, err
	}
	found, err := c.previewReplacement(ctx, p, drain)
	return append(found, warnings...), err
}

// previewReplacement says how a new group will take over from the previous one.
func (c *Client) previewReplacement(ctx context.Context, p Proposal, drain Drain) (report.Findings, error) {
	old, err := c.Look(ctx, p.Previous.Ref, "")
	if errors.Is(err, ErrNotFound) || err == nil && old.Cluster != p.Spec.Cluster {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	offer := c.offerFor(ctx, p)
	clusterVersion, err := offer.ClusterVersion()
	if err == nil {
		err = c.checkInherited(ctx, p, old, offer)
	}
	if err != nil {
		return nil, err
	}
	found := report.Findings{report.Noted("a new group is created first, at size %s, and then %s is deleted", report.Number(p.Spec.InitialSizes(&old).Desired), report.Words(old.Name))}
	found = append(found, p.Spec.ReplacementWarnings(old.Group, clusterVersion)...)
	if p.Known(nodeplan.SettingNodeRole) && p.Spec.NodeRole != old.NodeRole {
		hold, err := c.holdRole(ctx, old.Group)
		if found = append(found, hold.Warnings...); err != nil {
			return found, err
		}
	}
	if !drain.Skip && p.Known(settingKubeconfig, settingContext) {
		found = append(found, c.drainWarnings(ctx, old, drain, p.Options)...)
	}
	return found, nil
}

// checkInherited refuses a successor whose versions do not suit the AMI type that it takes from the old group.
func (c *Client) checkInherited(ctx context.Context, p Proposal, old nodeplan.Snapshot, offer nodeplan.Offer) error {
	if p.Spec.AMIType != "" || !p.nodesKnown() || !p.Known(nodeplan.SettingAMIType) {
		return nil
	}
	_, version, err := c.chosenVersion(ctx, p.Spec)
	if isMissingVersion(err) {
		return nil
	} else if err != nil {
		return err
	}
	problems, err := p.Spec.Inheriting(old.Group, version, "").ProblemsOfNewGroup(offer)
	return errors.Join(err, nodeplan.Refused(problems))
}

// Refresh returns a spec with the live values in the settings that it declares, and the group.
func (c *Client) Refresh(ctx context.Context, spec Spec) (Spec, Group, error) {
	live, err := c.Look(ctx, spec.Ref, spec.Target().TemplateVersion)
	return spec.Refreshed(live), live.Group, err
}

// Import returns a spec that declares the group with this id as it is, and the group.
func (c *Client) Import(ctx context.Context, id string, owner Owner) (Spec, Group, error) {
	ref, err := nodeplan.ParseRef(id)
	if err != nil {
		return Spec{}, Group{}, err
	}
	live, err := c.Look(ctx, ref, "")
	if err == nil && owner.Abandoned(live.Group) {
		err = fmt.Errorf("node group %s was left by a deploy of this resource that was cut short: deploy again, with no import, and it is taken up", ref)
	}
	return live.Imported(), live.Group, err
}
