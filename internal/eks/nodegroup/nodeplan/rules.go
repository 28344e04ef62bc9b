package nodeplan

import (
	"maps"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/report"
)

// barredFields may not be in a node group's template, whatever their list index or sub-field.
var barredFields = []struct{ prefix, suffix, reason string }{
	{"iamInstanceProfile.", "", "an instance profile, which EKS makes from the node role"},
	{"networkInterfaces[", ".subnetId", "a subnet, which belongs in the node group's subnets"},
	{"instanceInitiatedShutdownBehavior", "", "a shutdown behaviour, which EKS must control"},
}

// contentProblems lists what EKS refuses in a template version, whichever group uses it.
func contentProblems(version Version, amiType string) problems {
	var found problems
	fields := slices.Collect(maps.Keys(version.Data))
	has := func(prefix, suffix string) bool {
		return slices.ContainsFunc(fields, func(field string) bool {
			return strings.HasPrefix(field, prefix) && strings.HasSuffix(field, suffix)
		})
	}
	for _, barred := range barredFields {
		if has(barred.prefix, barred.suffix) {
			refuse(&found, SettingTemplate, "the template sets %s", report.Words(barred.reason))
		}
	}
	if version.Data["instanceMarketOptions.marketType"] == "spot" || has("instanceMarketOptions.spotOptions.", "") {
		refuse(&found, SettingTemplate, "the template requests Spot instances, which is done with the node group's capacity type")
	}
	if version.Data["hibernationOptions.configured"] == "true" {
		refuse(&found, SettingTemplate, "the template turns on hibernation, which node groups do not support")
	}
	if (has(fieldSecurityGroups, "") || has("securityGroups", "")) && has("networkInterfaces[", ".groups") {
		refuse(&found, SettingTemplate, "the template names security groups on both the instance and a network interface")
	}
	if !version.HasImage() {
		if err := checkMergeable(version.UserData, familyOf(amiType)); err != nil {
			refuse(&found, SettingTemplate, "the template's user data %s", report.Because(err))
		}
	}
	return found
}

// versionProblems lists why EKS would not move the group to this version of its template.
func (s Snapshot) versionProblems(number int64) problems {
	target := s.Source.Versions[number]
	return append(s.needsNewGroup(target), contentProblems(target, s.AMIType)...)
}

// needsNewGroup lists what is fine in a version, but not for a group that began without it.
func (s Snapshot) needsNewGroup(target Version) problems {
	var found problems
	switch {
	case target.HasImage() && !s.customImage():
		refuse(&found, SettingTemplate, "the version names an image but the group uses EKS's, and that change needs a new node group")
	case !target.HasImage() && s.customImage():
		refuse(&found, SettingTemplate, "the version names no image but the group uses a custom one, and that change needs a new node group")
	}
	pinned, readable := s.pinned()
	if readable && len(s.InstanceTypes) > 0 && pinned.Data[launch.FieldInstanceType] == "" && target.Data[launch.FieldInstanceType] != "" {
		refuse(&found, SettingTemplate, "the version names an instance type but the group has its own (%s), and that change needs a new node group",
			report.Words(strings.Join(s.InstanceTypes, ", ")))
	}
	return found
}
