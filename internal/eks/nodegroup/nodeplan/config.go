package nodeplan

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// ConfigRequest is one UpdateNodegroupConfig call. Nil and empty fields are left out.
type ConfigRequest struct {
	Min, Desired, Max *int
	Labels            MapChange
	SetTaints         []Taint
	RemoveTaints      []Taint
	UpdateConfig      *UpdateConfig
}

// Resizes reports whether the request holds any size.
func (r ConfigRequest) Resizes() bool { return r.Min != nil || r.Desired != nil || r.Max != nil }

// Empty reports whether there is nothing to send.
func (r ConfigRequest) Empty() bool {
	return !r.Resizes() && r.Labels.Empty() && len(r.SetTaints)+len(r.RemoveTaints) == 0 && r.UpdateConfig == nil
}

// MapChange is what must be written to turn one set of labels or tags into another.
type MapChange struct {
	Set    map[string]string
	Remove []string
}

// Empty reports whether there is nothing to write.
func (c MapChange) Empty() bool { return len(c.Set)+len(c.Remove) == 0 }

// ChangeMap removes only the keys that are ours.
func ChangeMap(have, want map[string]string, ours []string) MapChange {
	var change MapChange
	for key, value := range want {
		if current, present := have[key]; !present || current != value {
			if change.Set == nil {
				change.Set = map[string]string{}
			}
			change.Set[key] = value
		}
	}
	for _, key := range sortedKeys(have) {
		if _, wanted := want[key]; !wanted && slices.Contains(ours, key) {
			change.Remove = append(change.Remove, key)
		}
	}
	return change
}

func (t Taint) sameSlot(other Taint) bool { return t.Key == other.Key && t.Effect == other.Effect }

// ConfigRequest compares the spec with the live group. previous is the spec that was last applied.
func (s Spec) ConfigRequest(live Snapshot, previous Spec) ConfigRequest {
	s = s.KeepingUndeclared(live.Group, previous)
	request := ConfigRequest{Labels: ChangeMap(live.Labels, s.Labels, sortedKeys(live.Labels))}
	for _, taint := range s.Taints {
		if !slices.Contains(live.Taints, taint) {
			request.SetTaints = append(request.SetTaints, taint)
		}
	}
	for _, taint := range live.Taints {
		if !slices.ContainsFunc(s.Taints, taint.sameSlot) {
			request.RemoveTaints = append(request.RemoveTaints, taint)
		}
	}
	if want := s.UpdateConfig.WithDefaults(); s.UpdateConfig != (UpdateConfig{}) && want != live.UpdateConfig.WithDefaults() {
		request.UpdateConfig = &want
	}
	if s.Scaling == nil {
		return request
	}
	desired := live.LiveSize()
	switch want := s.Scaling.Desired; {
	case want == nil:
	case previous.Scaling == nil || previous.Scaling.Desired == nil:
		// As after an import: a size that is declared for the first time must not undo an autoscaler's work.
		desired = max(desired, *want)
	case *previous.Scaling.Desired != *want:
		desired = *want
	}
	desired = s.Scaling.clamp(desired)
	if s.Scaling.Min != live.Sizes.Min || s.Scaling.Max != live.Sizes.Max {
		request.Min, request.Max = &s.Scaling.Min, &s.Scaling.Max
	}
	// EKS checks new bounds against its own record of the desired size, which can lag behind an autoscaler.
	if desired != live.LiveSize() || request.Min != nil && desired != live.Sizes.Desired {
		request.Desired = &desired
	}
	return request
}

// WithDefaults fills in what EKS assumes.
func (c UpdateConfig) WithDefaults() UpdateConfig {
	if c.MaxUnavailablePercentage == 0 {
		c.MaxUnavailable = cmp.Or(c.MaxUnavailable, 1)
	}
	c.Strategy = cmp.Or(c.Strategy, "DEFAULT")
	return c
}

func (s Scaling) clamp(size int) int { return min(max(size, s.Min), s.Max) }

// InitialSizes are the sizes to create a group with, or nil for EKS's defaults. A successor
// starts at its predecessor's live size, so that every pod has somewhere to go.
func (s Spec) InitialSizes(predecessor *Snapshot) *Sizes {
	switch {
	case s.Scaling == nil && predecessor == nil:
		return nil
	case s.Scaling == nil:
		live := predecessor.LiveSize()
		return &Sizes{Min: min(predecessor.Sizes.Min, live), Desired: live, Max: max(predecessor.Sizes.Max, live)}
	}
	desired := *cmp.Or(s.Scaling.Desired, &s.Scaling.Min)
	if predecessor != nil {
		desired = max(desired, predecessor.LiveSize())
	}
	return &Sizes{Min: s.Scaling.Min, Desired: s.Scaling.clamp(desired), Max: s.Scaling.Max}
}

// TagChange leaves alone the tags that other people put on the group.
func (s Spec) TagChange(live Group, previous Spec, owner Owner) MapChange {
	return ChangeMap(live.Tags, owner.Mark(s.Tags), sortedKeys(previous.Tags))
}

// HasTagsOn reports whether the group has the declared tags, and none that only the previous spec declared.
func (s Spec) HasTagsOn(live Group, previous Spec) bool {
	return ChangeMap(live.Tags, s.Tags, sortedKeys(previous.Tags)).Empty()
}

const (
	autoscalerPrefix = "k8s.io/cluster-autoscaler/"
	nodeTemplate     = autoscalerPrefix + "node-template/"
)

// AutoscalerTagChange keeps the tags by which Cluster Autoscaler finds the Auto Scaling group and
// grows it from zero. The two discovery tags are never removed, since EKS sets them too.
func (s Spec) AutoscalerTagChange(have map[string]string, previous Spec) MapChange {
	ours := previous.autoscalerTags()
	maps.DeleteFunc(ours, func(key, _ string) bool { return !strings.HasPrefix(key, nodeTemplate) })
	return ChangeMap(have, s.autoscalerTags(), sortedKeys(ours))
}

func (s Spec) autoscalerTags() map[string]string {
	if !s.AutoscalerTags {
		return nil
	}
	tags := map[string]string{autoscalerPrefix + "enabled": "true", autoscalerPrefix + s.Cluster: "owned"}
	for key, value := range s.Labels {
		tags[nodeTemplate+"label/"+key] = value
	}
	for _, taint := range s.Taints {
		tags[nodeTemplate+"taint/"+taint.Key] = taint.valueAndEffect()
	}
	return tags
}
