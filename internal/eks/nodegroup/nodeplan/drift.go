package nodeplan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/report"
)

const (
	fieldKeyName         = "keyName"
	fieldSecurityGroups  = "securityGroupIds"
	fieldInterfaceGroups = "networkInterfaces[0].groups"
)

var (
	// keptFields start the fields that EKS's guide says it takes from a template. AWS does not document the rest.
	keptFields = []string{
		launch.FieldImage, launch.FieldInstanceType, fieldKeyName, fieldSecurityGroups, "blockDeviceMappings[", "tagSpecifications[instance]", "tagSpecifications[volume]",
		"metadataOptions.httpTokens", "metadataOptions.httpPutResponseHopLimit",
	}
	// droppedFields start the fields that users have found missing from every copy.
	droppedFields = []string{"metadataOptions.instanceMetadataTags", "creditSpecification."}
)

func among(prefixes []string, field string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(field, prefix) })
}

// copyDrift lists where EKS's copy departs from the user's version. EKS adds to its copy and leaves things out of it,
// so this compares only what the user set and EKS is known to keep, and the key pair, which EKS never adds.
func copyDrift(source, copied Version) []launch.Change {
	want, got := withGroupsInOnePlace(source.Data), withGroupsInOnePlace(copied.Data)
	return slices.DeleteFunc(got.ChangesTo(want), func(change launch.Change) bool {
		switch {
		case want[change.Field] == "":
			return change.Field != fieldKeyName
		case change.Field == launch.FieldUserData:
			return !source.HasImage()
		case change.From == "":
			// No update can bring a field that EKS leaves out.
			return change.Field != fieldKeyName && change.Field != launch.FieldImage
		default:
			return !among(keptFields, change.Field)
		}
	})
}

// leftOut lists the fields of the user's version that a faithful copy lacks.
func leftOut(source, copied Version) []string {
	want, got := withGroupsInOnePlace(source.Data), withGroupsInOnePlace(copied.Data)
	return slices.DeleteFunc(sortedKeys(want), func(field string) bool {
		// EKS may move the instance type to the Auto Scaling group's overrides.
		return want[field] == "" || got[field] != "" || field == launch.FieldInstanceType
	})
}

// drops reports whether a field would not get past EKS. The group's own copy is better evidence than any report.
func (s Snapshot) drops(field string) bool {
	return among(droppedFields, field) && (s.ScalingGroup == nil || s.Copy.Versions[s.ScalingGroup.Launches.Version].Data[field] == "")
}

// effective lists the differences between two versions of the user's template that can reach a node.
func (s Snapshot) effective(from, to Version) []launch.Change {
	return slices.DeleteFunc(from.Data.ChangesTo(to.Data), func(change launch.Change) bool { return s.drops(change.Field) })
}

// dropWarnings names what a version of the user's template sets in vain.
func (s Snapshot) dropWarnings(number int64) report.Findings {
	fields := slices.DeleteFunc(sortedKeys(s.Source.Versions[number].Data), func(field string) bool { return !s.drops(field) })
	if len(fields) == 0 {
		return nil
	}
	return report.Findings{report.Warn("EKS drops %s from its copy of the template, so that never reaches the nodes", report.Words(strings.Join(fields, ", ")))}
}

// Warnings says what of the template will not reach nodes that are held to this version.
func (t Template) Warnings(number int64) report.Findings {
	unseen := Snapshot{Source: t}
	warnings := unseen.dropWarnings(number)
	if changes := unseen.effective(t.Versions[number], t.Versions[t.Latest]); len(changes) > 0 {
		warnings = append(warnings, report.Warn("the group is held to version %s of launch template %s, so version %s never arrives (%s)",
			report.Number(int(number)), report.Words(t.label()), report.Number(int(t.Latest)), report.Words(joined(changes))).
			FixedBy("unless that is meant, set %s to the template's latest version", SettingTemplateVersion))
	}
	return warnings
}

// joined puts changes or issues on one line.
func joined[T fmt.Stringer](items []T) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return strings.Join(texts, "; ")
}

func withGroupsInOnePlace(data launch.Data) launch.Data {
	moved := maps.Clone(data)
	if groups := moved[fieldInterfaceGroups]; groups != "" {
		moved[fieldSecurityGroups] = groups
		delete(moved, fieldInterfaceGroups)
	}
	return moved
}

// outdated returns the instances that do not run what the Auto Scaling group launches now, and how they differ.
func (s Snapshot) outdated() (ids []string, changes []launch.Change) {
	if s.ScalingGroup == nil {
		return nil, nil
	}
	stale := map[Pin]bool{}
	for _, instance := range s.ScalingGroup.Instances {
		if _, judged := stale[instance.Runs]; !judged {
			differences, comparable := s.changesSince(instance.Runs)
			stale[instance.Runs] = !comparable || len(differences) > 0
			for _, change := range differences {
				if !slices.Contains(changes, change) {
					changes = append(changes, change)
				}
			}
		}
		if stale[instance.Runs] {
			ids = append(ids, instance.ID)
		}
	}
	return ids, changes
}

func (s Snapshot) changesSince(runs Pin) (changes []launch.Change, comparable bool) {
	launches := s.ScalingGroup.Launches
	if runs.ID != launches.ID {
		return nil, false
	}
	if runs.Version == launches.Version {
		return nil, true
	}
	old, oldReadable := s.Copy.Versions[runs.Version]
	current, readable := s.Copy.Versions[launches.Version]
	if !oldReadable || !readable {
		return nil, false
	}
	changes = old.Data.ChangesTo(current.Data)
	if !s.customImage() && withoutLabelsAndTaints(old.UserData) == withoutLabelsAndTaints(current.UserData) {
		changes = slices.DeleteFunc(changes, func(change launch.Change) bool { return change.Field == launch.FieldUserData })
	}
	return changes, true
}

// withoutLabelsAndTaints drops the part of EKS's bootstrap data that it also applies to running
// nodes, so that a new label does not make every node look outdated.
func withoutLabelsAndTaints(userData string) string {
	var document tomlTable
	if toml.Unmarshal([]byte(userData), &document) == nil {
		if kubernetes, ok := kubernetesSettings(document); ok {
			delete(kubernetes, "node-labels")
			delete(kubernetes, "node-taints")
			if text, err := toml.Marshal(document); err == nil {
				return string(text)
			}
		}
	}
	return strings.Join(slices.DeleteFunc(strings.Split(userData, "\n"), func(line string) bool {
		return strings.Contains(line, "eks.amazonaws.com/nodegroup") || strings.Contains(line, "--register-with-taints")
	}), "\n")
}
