package nodeplan

import (
	"strconv"

	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/optional"
)

// Refreshed returns the spec with the live group's values in the fields that it declares.
// An alias stays an alias, and the desired size stays as declared, since it is an autoscaler's to change.
func (s Spec) Refreshed(live Snapshot) Spec {
	s.Ref, s.NodeRole, s.Subnets = live.Ref, live.NodeRole, live.Subnets
	optional.Refresh(&s.RemoteAccess, live.RemoteAccess)
	s.Tags = live.tagsAmong(s.Tags)
	if s.Labels != nil {
		s.Labels = live.Labels
	}
	if s.Taints != nil {
		s.Taints = live.Taints
	}
	optional.Refresh(&s.CapacityType, live.CapacityType)
	optional.Refresh(&s.AMIType, live.AMIType)
	optional.Refresh(&s.Version, live.Version)
	if s.ReleaseVersion != LatestRelease {
		optional.Refresh(&s.ReleaseVersion, live.ReleaseVersion)
	}
	optional.Refresh(&s.DiskSize, live.DiskSize)
	if len(s.InstanceTypes) > 0 {
		s.InstanceTypes = live.InstanceTypes
	}
	if s.UpdateConfig.WithDefaults() != live.UpdateConfig.WithDefaults() {
		optional.Refresh(&s.UpdateConfig, live.UpdateConfig)
	}
	if s.Scaling != nil {
		s.Scaling = &Scaling{Min: live.Sizes.Min, Max: live.Sizes.Max, Desired: s.Scaling.Desired}
	}
	if s.Template != nil {
		declared, err := strconv.ParseInt(s.Template.Version, 10, 64)
		if err == nil && !live.launchesTheSame(declared) {
			s.Template = &TemplateChoice{ID: s.Template.ID, Name: s.Template.Name, Version: strconv.FormatInt(live.Pin.Version, 10)}
		}
	}
	if s.AutoscalerTags && live.ScalingGroup != nil {
		s.AutoscalerTags = s.AutoscalerTagChange(live.ScalingGroup.Tags, Spec{}).Empty()
	}
	return s
}

func (s Snapshot) launchesTheSame(number int64) bool {
	other, exists := s.Source.Versions[number]
	return exists && s.Launches(other.Data)
}

// Launches reports whether the pinned version has the same effect on a node as this data.
func (s Snapshot) Launches(data launch.Data) bool {
	pinned, readable := s.pinned()
	return readable && len(s.effective(pinned, Version{Data: data})) == 0
}

// Imported returns a spec that declares the live group. It pins neither the desired size nor the image's release.
func (s Snapshot) Imported() Spec {
	pinned, _ := s.pinned()
	spec := Spec{CapacityType: s.CapacityType, Scaling: &Scaling{}, Tags: s.Tags, Labels: s.Labels, Taints: s.Taints}
	if !s.customImage() {
		spec.AMIType = s.AMIType
	}
	if pinned.Data[launch.FieldInstanceType] == "" {
		spec.InstanceTypes = s.InstanceTypes
	}
	if s.UpdateConfig.WithDefaults() != (UpdateConfig{}).WithDefaults() {
		spec.UpdateConfig = s.UpdateConfig
	}
	if s.Pin.ID == "" {
		spec.DiskSize, spec.RemoteAccess = s.DiskSize, s.RemoteAccess
	} else {
		spec.Template = &TemplateChoice{ID: s.Pin.ID, Version: strconv.FormatInt(s.Pin.Version, 10)}
	}
	return spec.Refreshed(s)
}
