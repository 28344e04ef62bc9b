package simeks

import (
	"cmp"
	"slices"
)

// UpdateNodegroupConfig changes sizes, labels, taints and the update settings. A size that is
// left out is the live one, so a minimum above the live desired size is refused (reported).
func (s *Service) UpdateNodegroupConfig(request UpdateNodegroupConfig) (Update, error) {
	return once(s, request.Token, request, func() (*Update, error) {
		group, err := s.updatable(request.ClusterName, request.Name)
		if err != nil {
			return nil, err
		}
		params := request.params()
		if len(params) == 0 {
			return nil, invalidParameter("No changes were specified for the node group")
		}
		if err := cmp.Or(request.checkOverlap(), request.applyTo(s.describe(group).NodegroupSettings).checkChangeable()); err != nil {
			return nil, err
		}
		update := s.startUpdate(&group.updates, "ConfigUpdate", params...)
		group.Status = Updating
		s.after(s.options.UpdateTime, func() {
			failure := s.takeFailure(request.ClusterName, request.Name)
			settings := request.applyTo(s.describe(group).NodegroupSettings)
			if failure == nil && request.Scaling != (Scaling{}) {
				failure = unknownFailure(s.resize(group, settings.Scaling))
			}
			if failure == nil {
				group.NodegroupSettings = settings
			}
			s.finish(group, update, failure)
		})
		return update, nil
	})
}

func (r UpdateNodegroupConfig) applyTo(settings NodegroupSettings) NodegroupSettings {
	live := settings.Scaling
	settings.Scaling = Scaling{Min: cmp.Or(r.Scaling.Min, live.Min), Max: cmp.Or(r.Scaling.Max, live.Max), Desired: cmp.Or(r.Scaling.Desired, live.Desired)}
	settings.Labels = Tags(settings.Labels).with(r.Labels.Set, r.Labels.Remove...)
	changed := slices.Concat(r.Taints.Set, r.Taints.Remove)
	kept := slices.DeleteFunc(slices.Clone(settings.Taints), func(taint Taint) bool { return slices.ContainsFunc(changed, taint.sameAs) })
	settings.Taints = slices.Concat(kept, r.Taints.Set)
	settings.UpdateConfig = *cmp.Or(r.UpdateConfig, &settings.UpdateConfig)
	settings.Repair = cmp.Or(r.Repair, settings.Repair)
	return settings
}

func (t Taint) sameAs(other Taint) bool { return t.Key == other.Key && t.Effect == other.Effect }

// checkOverlap refuses to both set and remove one label or taint (reported).
func (r UpdateNodegroupConfig) checkOverlap() error {
	for _, key := range r.Labels.Remove {
		if _, both := r.Labels.Set[key]; both {
			return invalidParameter("The label %s cannot be in both addOrUpdateLabels and removeLabels", key)
		}
	}
	for _, taint := range r.Taints.Remove {
		if slices.ContainsFunc(r.Taints.Set, taint.sameAs) {
			return invalidParameter("The taint %s cannot be in both addOrUpdateTaints and removeTaints", taint.Key)
		}
	}
	return nil
}

func (r UpdateNodegroupConfig) params() []UpdateParam {
	update := cmp.Or(r.UpdateConfig, &UpdateConfig{})
	return slices.DeleteFunc([]UpdateParam{
		param("MinSize", r.Scaling.Min), param("MaxSize", r.Scaling.Max), param("DesiredSize", r.Scaling.Desired),
		param("LabelsToAdd", r.Labels.Set), param("LabelsToRemove", r.Labels.Remove),
		param("TaintsToAdd", r.Taints.Set), param("TaintsToRemove", r.Taints.Remove),
		param("MaxUnavailable", update.MaxUnavailable), param("MaxUnavailablePercentage", update.MaxUnavailablePercentage),
		param("UpdateStrategy", update.Strategy), param("NodeRepairConfig", r.Repair),
	}, func(p UpdateParam) bool { return slices.Contains([]string{"", "null", "[]", "{}"}, p.Value) })
}
