package explain

import (
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/set"
)

const (
	nodeGroupType = "evenkeel:index:NodeGroup"

	replacesOutdated = "the group's outdated instances are replaced"
	replacesNodes    = "the group's nodes are drained and replaced"
)

// disruptiveUpdates lists the properties whose change looks like any other update in a preview.
var disruptiveUpdates = []struct {
	types, properties []string
	kind              DisruptionKind
	text              string
}{
	{[]string{rolloutType}, []string{"triggers"}, DisruptionRestart, "every instance of the group is replaced"},
	{[]string{rolloutType}, []string{"launchTemplate", "launchConfiguration", "runs"}, DisruptionRestart, replacesOutdated},
	{nodeGroupTypes, []string{"launchTemplate", "launchTemplateVersion", "launch", "version", "releaseVersion"}, DisruptionRestart, replacesNodes},
	{[]string{nodeGroupType}, []string{"status"}, DisruptionRestart, "the group is gone or incomplete, and is created again"},
	{[]string{instanceType, "aws-native:ec2:Instance"}, []string{"instanceType", "userData", "userDataBase64"}, DisruptionRestart, "the instance is stopped and started"},
	{[]string{"aws:rds/instance:Instance", "aws:rds/clusterInstance:ClusterInstance"}, []string{"instanceClass"}, DisruptionRestart,
		"the database restarts, at once or in its maintenance window"},
	{[]string{"aws:rds/instance:Instance", "aws:rds/cluster:Cluster"}, []string{"engineVersion"}, DisruptionIrreversible,
		"the database restarts on a new engine version, and cannot be downgraded"},
	{eksClusterTypes, []string{"version"}, DisruptionIrreversible,
		"the control plane moves to another Kubernetes version, and EKS can take an upgrade back only within 7 days"},
	{eksClusterTypes, []string{"authenticationMode", "accessConfig.authenticationMode"}, DisruptionIrreversible,
		"EKS never lets a cluster go back to an earlier authentication mode"},
	{eksClusterTypes, []string{"encryptionConfigKeyArn", "encryptionConfig"}, DisruptionIrreversible,
		"the key that encrypts the cluster's secrets can never be changed or removed"},
}

func (a *analysis) findDisruptions() {
	for _, r := range a.preview.resources {
		found := a.disruptionsOf(r)
		for i := range found {
			found[i].URN, found[i].Op = r.urn, r.op
		}
		a.report.Disruptions = append(a.report.Disruptions, found...)
	}
}

func (a *analysis) disruptionsOf(r *resource) []Disruption {
	restart := func(certain bool, text string) []Disruption {
		return []Disruption{{Kind: DisruptionRestart, Certain: certain, Text: text}}
	}
	switch kind := r.urn.Type(); {
	case kind == rolloutType && r.isNew() && !a.dependsOn(r, isNewGroup):
		return restart(false, replacesOutdated)
	case r.op == OpReplace && slices.Contains(nodeGroupTypes, kind):
		return restart(a.changes[r.urn].Certain, "all its nodes give way to those of a new group")
	case r.op == OpReplace && slices.Contains(groupTypes, kind):
		return restart(a.changes[r.urn].Certain, "all its instances give way to those of a new group")
	case r.op == OpReplace && kind == instanceType:
		return restart(a.changes[r.urn].Certain, "the instance gives way to a new one")
	case r.op != OpUpdate:
		return nil
	case kind == cloudFormationType && a.dependsOn(r, changesLaunchData):
		return restart(false, "the stack's update policy replaces the instances that use the changed launch data")
	case slices.Contains(groupTypes, kind):
		return r.disruptedBy(refreshTriggers(r.after), DisruptionRestart, "an instance refresh replaces the group's instances")
	}
	var found []Disruption
	for _, update := range disruptiveUpdates {
		if slices.Contains(update.types, r.urn.Type()) {
			found = append(found, r.disruptedBy(update.properties, update.kind, update.text)...)
		}
	}
	if len(found) == 0 && r.urn.Type() == rolloutType {
		// Whatever the reason for its update, a Rollout brings the group to what is declared.
		return restart(false, replacesOutdated)
	}
	return found
}

func (a *analysis) dependsOn(r *resource, wanted func(*resource) bool) bool {
	sources, _ := a.changedAmong(r, r.after.Dependencies)
	return slices.ContainsFunc(sources, wanted)
}

func isNewGroup(r *resource) bool {
	return r.op == OpCreate && slices.Contains(groupTypes, r.urn.Type())
}

// refreshTriggers lists the properties whose change makes the AWS provider start an instance refresh.
func refreshTriggers(group *state) []string {
	refresh := group.Inputs.at("instanceRefresh")
	if refresh == nil {
		return nil
	}
	properties := []string{"launchConfiguration", "launchTemplate", "mixedInstancesPolicy"}
	for trigger := range refresh.at("triggers").strings() {
		// These are Terraform's names, such as "tag" or "vpc_zone_identifier". Pulumi puts lists in the plural.
		words := strings.Split(trigger, "_")
		for i, word := range words[1:] {
			words[i+1] = strings.ToUpper(word[:min(len(word), 1)]) + word[min(len(word), 1):]
		}
		properties = append(properties, strings.Join(words, ""), strings.Join(words, "")+"s")
	}
	return set.Of(properties)
}

// disruptedBy gives one disruption if any of the properties takes a new value, and otherwise none.
func (r *resource) disruptedBy(properties []string, kind DisruptionKind, text string) []Disruption {
	found := Disruption{Kind: kind, Text: text}
	differences := r.differences()
	before, after := &tree{value: r.before.Inputs}, &tree{value: r.after.Inputs}
	for _, property := range properties {
		named := slices.ContainsFunc(differences, func(path string) bool { return coveredBy(path, []string{property}) })
		switch was, is := before.at(property), after.at(property); {
		case !named:
		case was != nil && is == nil: // no longer declared, which leaves it as it is
		case was == nil && r.before.Outputs.holds(is): // newly declared, as it already is
		case strings.Contains(property, ".") && was.equal(is): // the provider named only the object around it
		default:
			found.Properties = append(found.Properties, property)
			found.Certain = found.Certain || !is.isUnknown()
		}
	}
	if len(found.Properties) == 0 {
		return nil
	}
	return []Disruption{found}
}
