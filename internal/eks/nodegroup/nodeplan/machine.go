package nodeplan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/report"
)

// defaultInstanceType is what EKS gives a group when neither it nor its template names a type.
const defaultInstanceType = "t3.medium"

// Machines are what a group's nodes boot, and what they boot it on.
type Machines struct {
	// Image is a custom one. Without it, EKS chooses one of AMIType.
	Image, AMIType string
	// types is empty where EKS chooses.
	types []string
}

// MachinesOf combines a group's own settings with a version of its template.
func MachinesOf(amiType string, instanceTypes []string, version Version) Machines {
	if own := version.Data[launch.FieldInstanceType]; own != "" {
		instanceTypes = []string{own}
	}
	return Machines{Image: version.Data[launch.FieldImage], AMIType: amiType, types: instanceTypes}
}

// Types lists the instance types.
func (m Machines) Types() []string {
	if len(m.types) == 0 {
		return []string{defaultInstanceType}
	}
	return m.types
}

// ChangesMachines reports whether a version of the template has another image or instance type than the pinned one.
func (s Snapshot) ChangesMachines(next Version) bool {
	pinned, _ := s.pinned()
	return next.Data[launch.FieldImage] != pinned.Data[launch.FieldImage] || next.Data[launch.FieldInstanceType] != pinned.Data[launch.FieldInstanceType]
}

// architectureOf is in EC2's spelling. It is empty for an AMI type whose name does not tell.
func architectureOf(amiType string) string {
	switch {
	case strings.Contains(amiType, "ARM_64"):
		return "arm64"
	case strings.Contains(amiType, "x86_64"), amiType == "":
		return "x86_64"
	}
	return ""
}

// Misfits holds the instance types against the image. architecture is that of a custom image, and supported is
// by instance type. What they leave out is not judged.
func (m Machines) Misfits(architecture string, supported map[string][]string) report.Findings {
	image := report.Say("the image %s", report.Words(m.Image))
	if m.Image == "" {
		architecture, image = architectureOf(m.AMIType), report.Say("the AMI type %s", report.Words(cmp.Or(m.AMIType, "that EKS chooses by default")))
	}
	unfit := slices.DeleteFunc(slices.Clone(m.Types()), func(name string) bool {
		return architecture == "" || len(supported[name]) == 0 || slices.Contains(supported[name], architecture)
	})
	names := report.Few(unfit)
	if len(m.types) == 0 {
		names = "EKS's default " + names
	}
	cause := report.Say("%s is for %s, which %s cannot run", image, report.Words(architecture), report.Words(names))
	switch {
	case len(unfit) == 0:
		return nil
	case m.Image != "" && len(unfit) < len(m.types):
		// EKS checks each type against an image of its own, and leaves a custom one to EC2.
		return report.Findings{report.Warn("%s, so the group can launch only its other types", cause)}
	}
	return report.Findings{report.Refuse("%s", cause).FixedBy("choose instance types for %s, or another AMI type or image", report.Words(architecture)).Blaming(SettingInstanceTypes)}
}
