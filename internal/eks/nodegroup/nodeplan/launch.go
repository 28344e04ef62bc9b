package nodeplan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/report"
)

// Launch is the settings from which a template of our own is kept.
type Launch struct {
	KeyName        string
	ImageID        string
	ImageFamily    Family
	UserData       string
	SecurityGroups []string
	Metadata       Metadata
	Disks          []Disk
	InstanceTags   map[string]string
}

// Metadata is the instance metadata service's settings.
type Metadata struct {
	HTTPTokens string
	HopLimit   int
}

// Disk is an EBS volume. Zero fields are left to EC2.
type Disk struct {
	Device     string
	Size       int
	Type       string
	IOPS       int
	Throughput int
	Encrypted  bool
	KMSKeyID   string
}

// Family is the form that the user data must have, given the group's AMI type.
func (l Launch) Family(amiType string) Family {
	if l.ImageID != "" {
		return cmp.Or(l.ImageFamily, AL2023)
	}
	if amiType == CustomAMI {
		// The group is about to be replaced by one of EKS's default type.
		return AL2023
	}
	return familyOf(amiType)
}

// DeviceIn names the disk's device. Unless one is given it is the disk that holds container images.
func (d Disk) DeviceIn(family Family) string {
	return cmp.Or(d.Device, map[Family]string{Bottlerocket: "/dev/xvdb", Windows: "/dev/sda1"}[family], "/dev/xvda")
}

// Outline is as much of the template version as EKS's rules for a new group look at. The receiver may be nil.
func (l *Launch) Outline() Version {
	if l == nil {
		return Version{}
	}
	return Version{Data: launch.Data{launch.FieldImage: l.ImageID}}
}

// Render returns the user data for the template. What joins the node is used only with a custom image.
func (l Launch) Render(amiType string, join Join) (string, error) {
	var needed *Join
	if l.ImageID != "" {
		needed = &join
	}
	rendered, err := RenderUserData(l.UserData, l.Family(amiType), needed)
	if err != nil {
		return "", fmt.Errorf("the user data %w", err)
	}
	return rendered, nil
}

func (l Launch) problems(spec Spec, amiType string) (found problems) {
	switch {
	case l.ImageID != "":
		found = spec.imageProblems()
	case l.ImageFamily != "":
		refuse(&found, SettingImageFamily, "it describes %s, which is not set: choose one of EKS's images with %s", SettingImage, SettingAMIType)
	case spec.AMIType == CustomAMI:
		refuse(&found, SettingAMIType, "%s needs %s", SettingAMIType.To(CustomAMI), SettingImage)
	}
	if _, err := l.Render(amiType, Join{Registration: spec.Registration()}); err != nil {
		refuse(&found, SettingUserData, "%s", report.Because(err))
	}
	var devices []string
	for i, disk := range l.Disks {
		setting, device := report.Setting(fmt.Sprintf("%s[%d]", SettingDisks, i)), disk.DeviceIn(l.Family(amiType))
		switch {
		case slices.Contains(devices, device):
			refuse(&found, setting, "two disks are on %s: give each its own device name", report.Words(device))
		case disk.KMSKeyID != "" && !disk.Encrypted:
			refuse(&found, setting, "a KMS key needs an encrypted disk")
		}
		devices = append(devices, device)
	}
	return found
}

// Described returns the newest of the versions that were read which has this description.
func (t Template) Described(description string) (number int64, found bool) {
	for candidate, version := range t.Versions {
		if version.Description == description {
			number = max(number, candidate)
		}
	}
	return number, number > 0
}
