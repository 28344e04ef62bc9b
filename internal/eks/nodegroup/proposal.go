package nodegroup

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/optional"
	"github.com/evenkeel/evenkeel/internal/report"
)

var (
	// fixedInEKS are the settings that no update call covers.
	fixedInEKS = []report.Setting{
		nodeplan.SettingNodeRole, nodeplan.SettingSubnets, nodeplan.SettingInstanceTypes, nodeplan.SettingCapacityType,
		nodeplan.SettingAMIType, nodeplan.SettingDiskSize, nodeplan.SettingRemoteAccess,
	}
	// RunByNodes are the settings whose change replaces the nodes.
	RunByNodes = []report.Setting{nodeplan.SettingTemplate, nodeplan.SettingLaunch, nodeplan.SettingVersion, nodeplan.SettingRelease}
)

// Proposal is a spec before it is applied, when some of its values may not be known yet.
type Proposal struct {
	Spec Spec
	// Previous is what was last declared, and has no name for a new group. After an import it has only the name.
	Previous Spec
	// Recorded is the group as it was when that was applied.
	Recorded Group
	Owner    Owner
	// Known reports whether all of these settings have their final values.
	Known func(...report.Setting) bool
	// SameTemplate takes a template of which nothing is known for the present one, so that a new version is an update in place.
	SameTemplate bool
	// ClusterVersion is set if the cluster is about to change. It is empty if its next version is not known yet.
	ClusterVersion *string
	Options
}

// nodesKnown reports whether all that the nodes will run is known. With a custom image, that takes in labels and taints.
func (p Proposal) nodesKnown() bool {
	registers := p.Spec.Launch != nil && p.Spec.Launch.ImageID != ""
	return p.Known(RunByNodes...) && (!registers || p.Known(nodeplan.SettingLabels, nodeplan.SettingTaints))
}

func (c *Client) offerFor(ctx context.Context, p Proposal) nodeplan.Offer {
	offer := c.offer(ctx, p.Spec.Cluster)
	live := offer.ClusterVersion
	offer.ClusterVersion = func() (string, error) {
		if p.ClusterVersion != nil || !p.Known(nodeplan.SettingCluster) {
			return optional.Value(p.ClusterVersion), nil
		}
		version, err := live()
		if errors.Is(err, ErrNotFound) {
			// The same deploy may be about to create it.
			return "", nil
		}
		return version, err
	}
	return offer
}

// assessment is how a live group stands to a proposal.
type assessment struct {
	// live is nil if the group is gone, or was never created whole. Converge then creates it again.
	live *nodeplan.Snapshot
	// replacements name the settings that EKS cannot change in place. Where there are any, the rest is not judged.
	replacements []report.Setting
	// own is for inline settings, and newVersion means that the group's template lacks it.
	own        ownVersion
	newVersion bool
	// plan is for the versions that exist, and refusal is why there is none.
	plan    Plan
	refusal error
	// warnings are about the image and the instance types that the nodes move to.
	warnings report.Findings
}

// moves reports whether the spec asks the nodes to run something other than what the group names.
func (a assessment) moves() bool {
	return a.newVersion || a.refusal != nil || a.plan.Request != nil && !a.plan.Resend
}

// assess writes nothing. Where the versions are not known yet, it looks only for the replacements that are certain.
func (c *Client) assess(ctx context.Context, p Proposal) (found assessment, err error) {
	spec, target := p.Spec, p.Spec.Target()
	live, err := c.Look(ctx, p.Previous.Ref, target.TemplateVersion)
	if errors.Is(err, ErrNotFound) || err == nil && live.Status == nodeplan.CreateFailed {
		return found, nil
	} else if err != nil {
		return found, err
	}
	found.live = &live
	if spec.Template != nil && !p.nodesKnown() {
		spec.Template = &TemplateChoice{ID: spec.Template.ID, Name: spec.Template.Name, Version: strconv.FormatInt(live.Pin.Version, 10)}
	}
	found.replacements = slices.DeleteFunc(spec.Replacements(live, p.Previous), func(setting report.Setting) bool {
		return slices.Contains(fixedInEKS, setting) && !p.Known(setting)
	})
	if len(found.replacements) > 0 || !p.nodesKnown() {
		return found, nil
	}
	if spec.Launch != nil {
		spec.Ref = p.Previous.Ref
		if found.own, err = c.nextOwnVersion(ctx, spec, p.Previous, live); err != nil {
			return found, err
		}
		number, exists := found.own.in(live)
		if found.newVersion = !exists; exists {
			target.TemplateVersion = strconv.FormatInt(number, 10)
		}
	}
	if found.plan, found.refusal = plan(live, target, c.offerFor(ctx, p)); found.refusal == nil {
		switch {
		case found.newVersion:
			found.warnings, found.refusal = c.checkNextMachines(ctx, live, nodeplan.Version{Data: found.own.fields})
		case found.plan.Request != nil:
			found.warnings, found.refusal = c.checkNextMachines(ctx, live, live.Source.Versions[found.plan.TemplateVersion])
		}
	}
	return found, nil
}

// Review says what would be refused, each on its setting, and what would not work as the user may expect. It writes
// nothing. renamable means that a replacement would get a name of its own.
func (c *Client) Review(ctx context.Context, p Proposal, renamable bool) (report.Findings, error) {
	found := p.certain(p.Spec.Problems(p.Recorded.AMIType))
	if len(found) > 0 {
		return found, nil
	}
	found, err := c.reviewLaunch(ctx, p)
	if err != nil || len(found.Of(report.Refusal)) > 0 {
		return found, err
	}
	if p.Previous.Name == "" {
		versions, err := p.Spec.ProblemsOfNewGroup(c.offerFor(ctx, p))
		return append(found, p.certain(versions)...), err
	}
	if renamable || p.Spec.Ref != p.Previous.Ref {
		return found, nil
	}
	assessed, err := c.assess(ctx, p)
	for _, setting := range assessed.replacements {
		found = append(found, report.Refuse("EKS cannot change this in place, and under the fixed name %s the new group cannot be created before the old one is deleted",
			report.Quoted(p.Spec.Name)).FixedBy("leave %s out, or change it too", nodeplan.SettingName).Blaming(setting))
	}
	return found, err
}

func (c *Client) reviewLaunch(ctx context.Context, p Proposal) (found report.Findings, err error) {
	spec := p.Spec
	if amiType := ekstypes.AMITypes(spec.AMIType); amiType != "" && !slices.Contains(amiType.Values(), amiType) {
		found = append(found, report.Warn("%s is none that evenkeel knows, so EKS will refuse it unless it is new", nodeplan.SettingAMIType.To(spec.AMIType)))
	}
	if spec.Launch != nil && p.Known(nodeplan.SettingLaunch) && spec.Launch.JoinsByItself() && len(spec.Registration().KubeletFlags()) > 0 {
		found = append(found, report.Warn("your user data joins the cluster itself, and EKS adds labels and taints only some 30 seconds later").
			FixedBy("have it give them to the kubelet too"))
	}
	if spec.Template == nil || !p.Known(nodeplan.SettingTemplate) {
		return found, nil
	}
	template, number, err := c.choose(ctx, *spec.Template)
	if isMissingVersion(err) {
		return found, nil
	} else if err != nil {
		return nil, err
	}
	// EKS has taken the version that the group is on, whatever we make of it.
	taken := template.ID == p.Recorded.Pin.ID && number == p.Recorded.Pin.Version
	problems := slices.DeleteFunc(spec.ProblemsWith(template.Versions[number], p.Recorded.AMIType), func(problem report.Finding) bool {
		return taken && problem.Setting == nodeplan.SettingTemplate
	})
	return slices.Concat(found, p.certain(problems), template.Warnings(number)), nil
}

// isMissingVersion is no fault in a preview, as the same deploy may be about to create the version.
func isMissingVersion(err error) bool {
	_, missing := errors.AsType[nodeplan.MissingError](err)
	return missing
}

// certain keeps the problems that do not rest on an unknown.
func (p Proposal) certain(problems report.Findings) report.Findings {
	return slices.DeleteFunc(problems, func(problem report.Finding) bool {
		grounds := []report.Setting{problem.Setting}
		switch {
		case problem.Setting == nodeplan.SettingUserData, strings.HasPrefix(string(problem.Setting), string(nodeplan.SettingDisks)):
			grounds = append(grounds, nodeplan.SettingAMIType, nodeplan.SettingImageFamily)
		case problem.Setting == nodeplan.SettingAMIType, problem.Setting == nodeplan.SettingRelease:
			grounds = append(grounds, nodeplan.SettingVersion)
		}
		return !p.Known(grounds...)
	})
}

// Difference is how a live group stands to a proposal. It goes by the group rather than by what was last declared:
// an alias moves with no setting changing, and a setting may change only to say in another way what is already so.
type Difference struct {
	// Unfinished means that the group must be created again, or that workloads were not back after its last update.
	Unfinished bool
	// Replace names the settings that need a new group, or may once they are known.
	Replace []report.Setting
	// Same names those that ask for nothing, however they were edited. Differ names those that the group departs from.
	Same, Differ []report.Setting
	// NewTemplate and NewRelease say why EKS would replace the nodes.
	NewTemplate, NewRelease bool
}

// Diff compares a group that exists with a proposal, and writes nothing.
func (c *Client) Diff(ctx context.Context, p Proposal) (diff Difference, err error) {
	found, err := c.assess(ctx, p)
	if err != nil || found.live == nil {
		return Difference{Unfinished: true}, err
	}
	diff.Replace, diff.Unfinished = found.replacements, len(found.plan.Owed) > 0
	for _, setting := range fixedInEKS {
		if !p.Known(setting) {
			diff.Replace = append(diff.Replace, setting)
		} else if !slices.Contains(found.replacements, setting) {
			diff.Same = append(diff.Same, setting)
		}
	}
	if p.Spec.Template != nil && !p.SameTemplate && !p.Known(nodeplan.SettingTemplateID, nodeplan.SettingTemplateName) {
		diff.Replace = append(diff.Replace, nodeplan.SettingTemplate)
	}
	if len(found.replacements) == 0 {
		p.diffInPlace(found, &diff)
	}
	return diff, nil
}

func (p Proposal) diffInPlace(found assessment, diff *Difference) {
	spec, live := p.Spec, *found.live
	request := spec.ConfigRequest(live, p.Previous)
	// Where a setting is neither the same nor different, an edit to it is still worth recording.
	judge := func(setting report.Setting, same, differs bool) {
		switch {
		case !p.Known(setting):
		case differs:
			diff.Differ = append(diff.Differ, setting)
		case same:
			diff.Same = append(diff.Same, setting)
		}
	}
	judge(nodeplan.SettingLabels, spec.Labels == nil, !request.Labels.Empty())
	judge(nodeplan.SettingTaints, spec.Taints == nil, len(request.SetTaints)+len(request.RemoveTaints) > 0)
	judge(nodeplan.SettingTags, true, !spec.HasTagsOn(live.Group, p.Previous))
	judge(nodeplan.SettingUpdateConfig, request.UpdateConfig == nil, false)
	judge(nodeplan.SettingScaling, !request.Resizes() && (spec.Scaling == nil || p.Previous.Scaling == nil || p.Previous.Scaling.Desired == nil), false)
	switch {
	case !p.nodesKnown():
	case found.moves():
		diff.NewRelease = found.plan.Request != nil && found.plan.Request.ReleaseVersion != live.ReleaseVersion && spec.ReleaseVersion != ""
		diff.NewTemplate = !diff.NewRelease || found.newVersion || len(found.plan.Changes) > 0
	case live.Pin.Version == p.Recorded.Pin.Version && live.ReleaseVersion == p.Recorded.ReleaseVersion:
		diff.Same = append(diff.Same, nodeplan.SettingTemplate, nodeplan.SettingVersion, nodeplan.SettingRelease)
	}
}
