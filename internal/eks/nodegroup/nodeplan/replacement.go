package nodeplan

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/set"
)

// Replacements names the settings whose change EKS cannot make to the live group.
func (s Spec) Replacements(live Snapshot, previous Spec) []report.Setting {
	changed := func(want, have string) bool { return want != "" && want != have }
	owned := live.Pin.ID != "" && live.Pin.Name == OwnTemplateName(live.Ref)
	forced := map[report.Setting]bool{
		SettingCluster:       changed(s.Cluster, live.Cluster),
		SettingName:          changed(s.Name, live.Name),
		SettingNodeRole:      changed(s.NodeRole, live.NodeRole),
		SettingCapacityType:  changed(s.CapacityType, live.CapacityType),
		SettingAMIType:       changed(s.AMIType, live.AMIType),
		SettingSubnets:       len(s.Subnets) > 0 && !set.Same(s.Subnets, live.Subnets),
		SettingInstanceTypes: len(s.InstanceTypes) > 0 && !slices.Equal(s.InstanceTypes, live.InstanceTypes),
		SettingDiskSize:      s.DiskSize != 0 && s.DiskSize != live.DiskSize,
		SettingRemoteAccess:  (s.RemoteAccess != nil || previous.RemoteAccess != nil) && !sameAccess(s.RemoteAccess, live.RemoteAccess),
	}
	switch {
	case s.Launch != nil:
		forced[SettingLaunch] = !owned || len(live.Source.Versions) == 0 || (s.Launch.ImageID != "") != live.customImage()
	case s.Template != nil:
		number, missing := live.Source.Resolve(s.Template.Version)
		forced[SettingTemplate] = live.Pin.ID == "" || changed(s.Template.ID, live.Pin.ID) || changed(s.Template.Name, live.Pin.Name) ||
			missing == nil && len(live.needsNewGroup(live.Source.Versions[number])) > 0
	default:
		// A template that was never declared stays.
		forced[SettingLaunch], forced[SettingTemplate] = previous.Launch != nil, previous.Template != nil && live.Pin.ID != ""
	}
	return thoseThatHold(forced)
}

// KeepingUndeclared fills in what neither this spec nor the previous one declares, and what would otherwise
// be taken to mean none at all.
func (s Spec) KeepingUndeclared(old Group, previous Spec) Spec {
	if s.Labels == nil && previous.Labels == nil {
		s.Labels = old.Labels
	}
	if s.Taints == nil && previous.Taints == nil {
		s.Taints = old.Taints
	}
	if s.Template != nil || s.Launch != nil || previous.Template != nil || previous.Launch != nil {
		return s
	}
	if previous.RemoteAccess == nil {
		s.RemoteAccess = cmp.Or(s.RemoteAccess, old.RemoteAccess)
	}
	if old.Pin.ID != "" && s.DiskSize == 0 && s.RemoteAccess == nil {
		s.Template = &TemplateChoice{ID: old.Pin.ID, Version: strconv.FormatInt(old.Pin.Version, 10)}
	}
	return s
}

// Inheriting fills what the spec leaves open from the group that it replaces, as far as the new
// group's template allows. Otherwise a replacement would fall back on EKS's defaults.
func (s Spec) Inheriting(old Group, template Version, clusterVersion string) Spec {
	s.CapacityType = cmp.Or(s.CapacityType, old.CapacityType)
	if !template.HasImage() && old.AMIType != CustomAMI {
		s.AMIType = cmp.Or(s.AMIType, old.AMIType)
		// A release belongs to one AMI type and one Kubernetes version, and a new group must have the cluster's.
		if s.AMIType == old.AMIType && old.Version == clusterVersion && cmp.Or(s.Version, old.Version) == old.Version {
			s.ReleaseVersion = cmp.Or(s.ReleaseVersion, old.ReleaseVersion)
		}
	}
	if len(s.InstanceTypes) == 0 && template.Data[launch.FieldInstanceType] == "" {
		s.InstanceTypes = old.InstanceTypes
	}
	if s.Template == nil && s.Launch == nil {
		s.DiskSize = cmp.Or(s.DiskSize, old.DiskSize)
	}
	s.UpdateConfig = cmp.Or(s.UpdateConfig, old.UpdateConfig)
	return s
}

// ReplacementWarnings names what a new group cannot keep of the one that it replaces.
func (s Spec) ReplacementWarnings(old Group, clusterVersion string) (warnings report.Findings) {
	if s.Version == "" && old.AMIType != CustomAMI && MinorsBetween(old.Version, clusterVersion) != 0 {
		warnings = append(warnings, report.Warn("the nodes go from Kubernetes %s to %s: EKS creates groups only at the cluster's version", report.Words(old.Version), report.Words(clusterVersion)))
	}
	if old.HasWarmPool {
		warnings = append(warnings, report.Warn("the new group does not get the old one's warm pool"))
	}
	return warnings
}

func sameAccess(a, b *RemoteAccess) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.KeyName == b.KeyName && set.Same(a.SourceSecurityGroups, b.SourceSecurityGroups)
}
