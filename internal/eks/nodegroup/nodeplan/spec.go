package nodeplan

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/report"
)

// Spec is a node group as a program declares it. Where a field that EKS has a default for
// is empty, the group gets that default and later keeps whatever it has.
type Spec struct {
	Ref
	NodeRole       string
	Subnets        []string
	InstanceTypes  []string
	CapacityType   string
	AMIType        string
	Version        string
	ReleaseVersion string
	DiskSize       int
	RemoteAccess   *RemoteAccess
	// Scaling is nil if the sizes are somebody else's.
	Scaling *Scaling
	// Labels and Taints are nil if they are not declared, and otherwise all that the group has.
	Labels       map[string]string
	Taints       []Taint
	UpdateConfig UpdateConfig
	Tags         map[string]string

	// At most one of these is set.
	Template *TemplateChoice
	Launch   *Launch

	AutoscalerTags bool
	ForceDrain     bool
}

// Scaling is the declared sizes. Desired is applied at creation and when it is changed, and at no other time.
type Scaling struct {
	Min, Max int
	Desired  *int
}

// TemplateChoice names a template of the user's, by id or by name.
type TemplateChoice struct{ ID, Name, Version string }

const (
	// MaxNameLength is EKS's limit on a node group's name.
	MaxNameLength    = 63
	maxInstanceTypes = 20
)

var validName = regexp.MustCompile(`^[0-9A-Za-z][A-Za-z0-9_-]*$`)

// Problems lists what EKS would refuse, as far as that can be told without asking AWS.
// It only finds fault with what is set, so a field that is not yet known may be left empty.
// liveAMIType is that of the group which exists, if one does.
func (s Spec) Problems(liveAMIType string) (found report.Findings) {
	if s.Name != "" && (!validName.MatchString(s.Name) || len(s.Name) > MaxNameLength) {
		refuse(&found, SettingName, "a name starts with a letter or digit, holds only those, - and _, and has at most %s characters", report.Number(MaxNameLength))
	}
	if len(s.InstanceTypes) > maxInstanceTypes {
		refuse(&found, SettingInstanceTypes, "EKS takes at most %s instance types", report.Number(maxInstanceTypes))
	}
	if s.Version != "" && !IsMinor(s.Version) {
		refuse(&found, SettingVersion, `%s is not a minor version such as "1.34"`, report.Quoted(s.Version))
	}
	for _, key := range sortedKeys(s.Tags) {
		if reservedTag(key) {
			refuse(&found, SettingTags, "the tag %s is reserved: keys may not start with aws: or evenkeel:", report.Quoted(key))
		}
	}
	return slices.Concat(found, s.nodeProblems(), s.sizeProblems(), s.launchProblems(liveAMIType))
}

func (s Spec) nodeProblems() (found problems) {
	check := func(setting report.Setting, key, value string) {
		if reasons := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...); len(reasons) > 0 {
			refuse(&found, setting, "Kubernetes does not accept %s: %s", report.Quoted(key+"="+value), report.Words(reasons[0]))
		}
	}
	for _, key := range sortedKeys(s.Labels) {
		check(SettingLabels, key, s.Labels[key])
	}
	for i, taint := range s.Taints {
		if check(SettingTaints, taint.Key, taint.Value); slices.ContainsFunc(s.Taints[:i], taint.sameSlot) {
			refuse(&found, SettingTaints, "the taint %s is given twice with the effect %s", report.Words(taint.Key), report.Words(taint.Effect))
		}
	}
	return found
}

func (s Spec) sizeProblems() (found problems) {
	if scaling := s.Scaling; scaling != nil {
		switch {
		case scaling.Max < scaling.Min:
			refuse(&found, SettingScaling+".max-size", "the maximum size must be at least the minimum")
		case scaling.Desired != nil && (*scaling.Desired < scaling.Min || *scaling.Desired > scaling.Max):
			refuse(&found, SettingScaling+".desired-size", "the desired size must lie between the minimum and the maximum")
		}
	}
	if s.UpdateConfig.MaxUnavailable != 0 && s.UpdateConfig.MaxUnavailablePercentage != 0 {
		refuse(&found, SettingUpdateConfig, "give %s or %s, not both", SettingUpdateConfig+".max-unavailable", SettingUpdateConfig+".max-unavailable-percentage")
	}
	return found
}

func (s Spec) launchProblems(liveAMIType string) (found problems) {
	if s.Template == nil && s.Launch == nil {
		if s.AMIType == CustomAMI {
			refuse(&found, SettingAMIType, "%s needs an image, in %s or in a launch template", SettingAMIType.To(CustomAMI), SettingImage)
		}
		return found
	}
	if s.Template != nil && s.Launch != nil {
		refuse(&found, SettingLaunch, "give %s or %s, not both", SettingLaunch, SettingTemplate)
	}
	if s.DiskSize != 0 {
		refuse(&found, SettingDiskSize, "%s cannot go with a launch template: set the disk there, or in %s", SettingDiskSize, SettingDisks)
	}
	if s.RemoteAccess != nil {
		refuse(&found, SettingRemoteAccess, "%s cannot go with a launch template: set the key pair there, or in %s", SettingRemoteAccess, SettingLaunch+".key-name")
	}
	if template := s.Template; template != nil {
		if template.ID == "" && template.Name == "" {
			refuse(&found, SettingTemplate, "give the template's id or its name")
		} else if template.ID != "" && template.Name != "" {
			refuse(&found, SettingTemplateName, "give the template's id or its name, not both")
		}
		if err := checkVersion(cmp.Or(template.Version, launch.Default)); err != nil {
			refuse(&found, SettingTemplateVersion, "%s", report.Because(err))
		}
	}
	if s.Launch != nil {
		found = append(found, s.Launch.problems(s, cmp.Or(s.AMIType, liveAMIType))...)
	}
	return found
}

// ProblemsWith lists what EKS would refuse in the template version that the spec resolves to.
func (s Spec) ProblemsWith(version Version, liveAMIType string) report.Findings {
	found := contentProblems(version, cmp.Or(s.AMIType, liveAMIType))
	if version.HasImage() {
		found = append(found, s.imageProblems()...)
	} else if s.AMIType == CustomAMI {
		refuse(&found, SettingAMIType, "%s needs an image, and the template names none", SettingAMIType.To(CustomAMI))
	}
	if len(s.InstanceTypes) > 0 && version.Data[launch.FieldInstanceType] != "" {
		refuse(&found, SettingInstanceTypes, "instance types go in the template or in %s, not in both", SettingInstanceTypes)
	}
	return found
}

func (s Spec) imageProblems() (found problems) {
	given := map[report.Setting]bool{SettingAMIType: s.AMIType != "" && s.AMIType != CustomAMI, SettingVersion: s.Version != "", SettingRelease: s.ReleaseVersion != ""}
	for _, setting := range thoseThatHold(given) {
		refuse(&found, setting, "%s must be left out with a custom image, which decides it", setting)
	}
	return found
}

func thoseThatHold(conditions map[report.Setting]bool) []report.Setting {
	return slices.DeleteFunc(sortedKeys(conditions), func(setting report.Setting) bool { return !conditions[setting] })
}

// Target is what the spec asks of the nodes. For inline settings, the caller adds the template version.
func (s Spec) Target() Target {
	target := Target{Version: s.Version, ReleaseVersion: s.ReleaseVersion, Force: s.ForceDrain}
	if s.Template != nil {
		target.TemplateVersion = cmp.Or(s.Template.Version, launch.Default)
	}
	return target
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func reservedTag(key string) bool {
	return strings.HasPrefix(key, "aws:") || strings.HasPrefix(key, "evenkeel:")
}

// tagsAmong returns the group's tags that have one of these keys, without AWS's and ours.
func (g Group) tagsAmong(declared map[string]string) map[string]string {
	tags := maps.Clone(g.Tags)
	maps.DeleteFunc(tags, func(key, _ string) bool {
		_, isDeclared := declared[key]
		return !isDeclared || reservedTag(key)
	})
	return tags
}
