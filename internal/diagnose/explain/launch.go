package explain

import (
	"maps"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/diagnose/urn"
	"github.com/evenkeel/evenkeel/internal/set"
)

var (
	launchTypes = []string{
		"aws:ec2/launchTemplate:LaunchTemplate", "aws:ec2/launchConfiguration:LaunchConfiguration",
		"aws-native:ec2:LaunchTemplate", "aws-native:autoscaling:LaunchConfiguration",
	}
	groupTypes     = []string{"aws:autoscaling/group:Group", "aws-native:autoscaling:AutoScalingGroup"}
	nodeGroupTypes = []string{"aws:eks/nodeGroup:NodeGroup", "aws-native:eks:Nodegroup", nodeGroupType}
	// harmlessLaunchInputs belong to the template itself and reach no instance.
	harmlessLaunchInputs = []string{"tags", "tagsAll", "description", "versionDescription", "updateDefaultVersion", "latestVersion"}
)

const (
	rolloutType        = "evenkeel:index:Rollout"
	cloudFormationType = "aws:cloudformation/stack:Stack"
	instanceType       = "aws:ec2/instance:Instance"
)

// findUncarriedLaunchChanges looks for new launch data that no step brings to running instances.
func (a *analysis) findUncarriedLaunchChanges() {
	var users *usage
	for _, launch := range a.preview.resources {
		if !changesLaunchData(launch) {
			continue
		}
		if users == nil {
			users = a.indexUsage()
		}
		if !a.carried(launch, users) {
			a.fix(patternLaunchChange, launch.urn, "Its launch data changes, but nothing in this preview carries that to the running instances: only later launches can get it. "+
				"For an Auto Scaling group, add an evenkeel.Rollout that takes the template's latestVersion or the configuration's name, or run `evenkeel roll GROUP` afterwards. "+
				"For an EKS managed node group, pass latestVersion as its template's version, or use evenkeel.NodeGroup.")
		}
	}
}

func changesLaunchData(r *resource) bool {
	if (r.op != OpReplace && r.op != OpUpdate) || !slices.Contains(launchTypes, r.urn.Type()) {
		return false
	}
	return r.op == OpReplace || slices.ContainsFunc(r.differences(), func(path string) bool {
		return !slices.Contains(harmlessLaunchInputs, topProperty(path))
	})
}

// usage finds the resources that may bear on instances by what they refer to: a URN, an id or a name.
type usage struct {
	byDependency map[urn.URN][]urn.URN
	byText       map[string][]urn.URN
}

func (a *analysis) indexUsage() *usage {
	index := &usage{byDependency: map[urn.URN][]urn.URN{}, byText: map[string][]urn.URN{}}
	for _, name := range set.Of(slices.Collect(maps.Keys(a.exported)), slices.Collect(maps.Keys(a.preview.byURN))) {
		kind := name.Type()
		if !slices.Contains(groupTypes, kind) && !slices.Contains(nodeGroupTypes, kind) && kind != rolloutType && kind != cloudFormationType && kind != instanceType {
			continue
		}
		r := a.preview.byURN[name]
		if r != nil && r.op == OpDelete {
			continue
		}
		current := a.stateOf(name)
		for _, dependency := range current.Dependencies {
			index.byDependency[dependency] = append(index.byDependency[dependency], name)
		}
		texts := current.Inputs.strings()
		if r != nil {
			maps.Copy(texts, r.before.Inputs.strings())
		}
		for text := range texts {
			index.byText[text] = append(index.byText[text], name)
		}
	}
	return index
}

func (u *usage) of(name urn.URN, id string) []urn.URN {
	if id == "" {
		return u.byDependency[name]
	}
	return slices.Concat(u.byDependency[name], u.byText[id])
}

// carried tells whether something brings the change to instances, and no group that is known to use it is left out.
func (a *analysis) carried(launch *resource, users *usage) bool {
	carried := false
	for _, name := range users.of(launch.urn, launch.before.ID) {
		isGroup := slices.Contains(groupTypes, name.Type())
		switch {
		case a.replacesInstances(name), isGroup && a.isRolled(name, users):
			carried = true
		case isGroup || slices.Contains(nodeGroupTypes, name.Type()):
			return false
		}
	}
	return carried
}

func (a *analysis) isRolled(group urn.URN, users *usage) bool {
	id := a.stateOf(group).ID
	if r := a.preview.byURN[group]; r != nil && r.before.ID != "" {
		id = r.before.ID
	}
	return slices.ContainsFunc(users.of(group, id), func(name urn.URN) bool {
		return name.Type() == rolloutType && a.replacesInstances(name)
	})
}

func (a *analysis) replacesInstances(name urn.URN) bool {
	r := a.preview.byURN[name]
	switch kind := name.Type(); {
	case r == nil || !r.changes():
		return false
	case r.isNew() || kind == rolloutType || kind == cloudFormationType:
		return true
	case slices.Contains(groupTypes, kind) && r.after.Inputs.at("instanceRefresh") == nil:
		return false
	}
	return slices.ContainsFunc(r.differences(), func(path string) bool {
		return strings.HasPrefix(path, "launch") || strings.HasPrefix(path, "mixedInstancesPolicy")
	})
}
