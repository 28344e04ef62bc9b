package nodeplan

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/evenkeel/evenkeel/internal/report"
)

// The aliases that a Target may hold until it is aimed.
const (
	// LatestRelease is the newest AMI release for the group's AMI type and Kubernetes version.
	LatestRelease = "latest"
	// OfCluster is the Kubernetes version that the control plane runs.
	OfCluster = "cluster"
)

// lastOfAL2 is the last Kubernetes version for which EKS built Amazon Linux 2 images.
const lastOfAL2 = "1.32"

var (
	minorPattern = regexp.MustCompile(`^1\.\d{1,3}$`)
	// In each form the submatches, as numbers, put the releases in order.
	amazonLinuxRelease  = regexp.MustCompile(`^1\.\d+\.\d+-(\d{8})$`)
	bottlerocketRelease = regexp.MustCompile(`^(\d+)\.(\d+)\.(\d+)-[0-9a-f]{7,}$`)
	windowsRelease      = regexp.MustCompile(`^1\.\d+-(\d{4})\.(\d+)\.(\d+)$`)
	releaseForms        = map[Family]*regexp.Regexp{AL2: amazonLinuxRelease, AL2023: amazonLinuxRelease, Bottlerocket: bottlerocketRelease, Windows: windowsRelease}
)

// IsMinor reports whether text is a Kubernetes minor version, such as 1.34.
func IsMinor(text string) bool { return minorPattern.MatchString(text) }

// MinorsBetween returns how many minor versions to is ahead of from, or 0 if either is not of the form 1.N.
func MinorsBetween(from, to string) int {
	fromMinor, fromErr := strconv.Atoi(strings.TrimPrefix(from, "1."))
	toMinor, toErr := strconv.Atoi(strings.TrimPrefix(to, "1."))
	if fromErr != nil || toErr != nil {
		return 0
	}
	return toMinor - fromMinor
}

// olderRelease reports whether a is known to have come out before b.
func olderRelease(amiType, a, b string) bool {
	form := releaseForms[familyOf(amiType)]
	if form == nil || !form.MatchString(a) || !form.MatchString(b) {
		return false
	}
	return slices.CompareFunc(form.FindStringSubmatch(a)[1:], form.FindStringSubmatch(b)[1:], func(x, y string) int {
		return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
	}) < 0
}

// ErrUnpublished means that AWS has no parameter for an AMI type's newest release.
var ErrUnpublished = errors.New("AWS does not publish it for this AMI type and Kubernetes version")

// ReleaseParameter names the public SSM parameter that holds the newest release. It is empty for Windows and custom images.
func ReleaseParameter(amiType, version string) string {
	traits := strings.Split(strings.NewReplacer("x86_64", "", "ARM_64", "").Replace(amiType), "_")[1:]
	variant := strings.ToLower(strings.Join(slices.DeleteFunc(traits, func(trait string) bool { return trait == "" }), "-"))
	architecture := cmp.Or(architectureOf(amiType), "x86_64")
	const amazonLinux = "/aws/service/eks/optimized-ami/%s/%s/recommended/release_version"
	switch familyOf(amiType) {
	case AL2023:
		return fmt.Sprintf(amazonLinux, version, "amazon-linux-2023/"+architecture+"/"+cmp.Or(variant, "standard"))
	case AL2:
		if architecture == "arm64" {
			variant = architecture
		}
		return fmt.Sprintf(amazonLinux, version, strings.TrimSuffix("amazon-linux-2-"+variant, "-"))
	case Bottlerocket:
		return fmt.Sprintf("/aws/service/bottlerocket/%s/%s/latest/image_version", strings.TrimSuffix("aws-k8s-"+version+"-"+variant, "-"), architecture)
	default:
		return ""
	}
}

// Offer is what a group can move to. Each part is asked for only when a decision needs it.
type Offer struct {
	// ClusterVersion is empty where a preview does not know it yet.
	ClusterVersion func() (string, error)
	NewestRelease  func(amiType, version string) (string, error)
}

// Aim replaces the target's aliases for Kubernetes and the AMI by what they stand for now, and refuses a
// target that the group cannot reach.
func (s Snapshot) Aim(target Target, offer Offer) (Target, error) {
	var cluster string
	if target.Version != "" && target.Version != s.Version {
		var err error
		if cluster, err = offer.ClusterVersion(); err != nil {
			return target, err
		}
	}
	if target.Version == OfCluster {
		target.Version = cluster
	}
	version := cmp.Or(target.Version, s.Version)
	moves := version != s.Version
	switch {
	case s.customImage() && (moves || target.ReleaseVersion != ""):
		return target, report.Refuse("it runs a custom image, which decides its Kubernetes version and AMI release").FixedBy("%s", s.wayForCustomImage(version))
	case s.customImage():
		target.Version = ""
		return target, nil
	case moves && cluster != "" && version != cluster:
		return target, versionMismatch("EKS moves a group only to its cluster's Kubernetes version", version, cluster)
	case moves && !hasImages(s.AMIType, version):
		return target, noImages(version).FixedBy("%s", s.WayTo(version))
	case !moves && cmp.Or(target.ReleaseVersion, s.ReleaseVersion) == s.ReleaseVersion:
		return target, nil
	}
	newest, unknown := offer.NewestRelease(s.AMIType, version)
	switch {
	case target.ReleaseVersion != "" && target.ReleaseVersion != LatestRelease:
		return target, releaseProblems(s.AMIType, version, target.ReleaseVersion, newest).Err()
	case unknown != nil && !moves:
		return target, report.Refuse("its newest AMI release is not known: %s", report.Because(unknown)).FixedBy("name the release that you want")
	case !moves && olderRelease(s.AMIType, newest, s.ReleaseVersion):
		target.ReleaseVersion = s.ReleaseVersion
	default:
		// Where it is not known, EKS chooses the newest itself.
		target.ReleaseVersion = newest
	}
	return target, nil
}

// ProblemsOfNewGroup lists what EKS would refuse in the versions of a group that is yet to be created.
func (s Spec) ProblemsOfNewGroup(offer Offer) (report.Findings, error) {
	named := s.ReleaseVersion != "" && s.ReleaseVersion != LatestRelease
	if s.Version == "" && !named && familyOf(s.AMIType) != AL2 {
		return nil, nil
	}
	cluster, err := offer.ClusterVersion()
	switch version := cmp.Or(s.Version, cluster); {
	case err != nil || version == "":
		return nil, err
	case cluster != "" && version != cluster:
		return problems{versionMismatch("EKS creates a group only at its cluster's Kubernetes version", version, cluster)}, nil
	case !hasImages(s.AMIType, version):
		return problems{noImages(version).FixedBy("choose an AL2023 or Bottlerocket type")}, nil
	case named && s.AMIType != "":
		newest, _ := offer.NewestRelease(s.AMIType, version) // it only adds a check
		return releaseProblems(s.AMIType, version, s.ReleaseVersion, newest), nil
	case named && amazonLinuxRelease.MatchString(s.ReleaseVersion) && !strings.HasPrefix(s.ReleaseVersion, version+"."):
		return problems{report.Refuse("%s is not a release of any image for Kubernetes %s", report.Quoted(s.ReleaseVersion), report.Words(version)).Blaming(SettingRelease)}, nil
	}
	return nil, nil
}

func versionMismatch(rule, version, cluster string) report.Finding {
	mismatch := report.Refuse("%s, which is %s and not %s", report.Words(rule), report.Words(cluster), report.Words(version)).Blaming(SettingVersion)
	if MinorsBetween(cluster, version) > 0 {
		return mismatch.FixedBy("upgrade the cluster first, in a step of its own")
	}
	return mismatch
}

func hasImages(amiType, version string) bool {
	return familyOf(amiType) != AL2 || MinorsBetween(lastOfAL2, version) <= 0
}

func noImages(version string) report.Finding {
	return report.Refuse("EKS has no Amazon Linux 2 image for Kubernetes %s, as the last was for %s", report.Words(version), report.Words(lastOfAL2)).Blaming(SettingAMIType)
}

func releaseProblems(amiType, version, release, newest string) (found problems) {
	family := familyOf(amiType)
	named, example := report.Quoted(release), report.Words("")
	if newest != "" {
		example = report.Words(", whose newest is " + newest)
	}
	switch form := releaseForms[family]; {
	case form == nil:
	case !form.MatchString(release), family != Bottlerocket && !strings.HasPrefix(release, version+".") && !strings.HasPrefix(release, version+"-"):
		refuse(&found, SettingRelease, "%s is not a release of %s for Kubernetes %s%s", named, report.Words(amiType), report.Words(version), example)
	case olderRelease(amiType, newest, release):
		refuse(&found, SettingRelease, "AWS has published no release %s of %s%s", named, report.Words(amiType), example)
	}
	return found
}

// WayTo says how the group gets to a Kubernetes version.
func (g Group) WayTo(version string) report.Text {
	switch {
	case g.AMIType == CustomAMI:
		return g.wayForCustomImage(version)
	case !hasImages(g.AMIType, version):
		return report.Say("create a new node group on AL2023 or Bottlerocket, with user data in that form, and delete this one")
	default:
		return report.Say("raise the version in the program that owns it, or run %s", g.rollCommand(report.Setting("to-kubernetes").To(version)))
	}
}

func (g Group) wayForCustomImage(version string) report.Text {
	return report.Say("put a new image for Kubernetes %s in a new version of its launch template, and run %s", report.Words(version), g.rollCommand())
}

func (r Ref) rollCommand(more ...report.Term) report.Words {
	return report.Command(append([]report.Term{report.Words("roll"), report.Setting("cluster").To(r.Cluster), report.Setting("nodegroup").To(r.Name)}, more...)...)
}
