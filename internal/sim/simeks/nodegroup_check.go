package simeks

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const (
	maxNodes   = 450
	minimal    = "MINIMAL"
	spot       = "SPOT"
	labelName  = `[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?`
	defaultGiB = 20
)

var (
	labelKeyPattern   = regexp.MustCompile(`^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?` + labelName + `$`)
	labelValuePattern = regexp.MustCompile(`^(` + labelName + `)?$`)
	typePattern       = regexp.MustCompile(`^[a-z][a-z0-9-]+\.[a-z0-9-]+$`)
	gravitonPattern   = regexp.MustCompile(`^(a1|[a-z]+\d+g[a-z]*)\.`)
	taintEffects      = map[string]string{"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute", "PREFER_NO_SCHEDULE": "PreferNoSchedule"}
)

// KubernetesEffect gives the effect as Kubernetes spells it.
func (t Taint) KubernetesEffect() string { return taintEffects[t.Effect] }

// complete checks a new node group's settings, and fills in what EKS fills in.
func (s *Service) complete(c *cluster, settings NodegroupSettings) (NodegroupSettings, error) {
	if settings.Scaling == (Scaling{}) {
		settings.Scaling = Sizes(1, 2, 2)
	}
	if settings.UpdateConfig == (UpdateConfig{}) {
		settings.UpdateConfig.MaxUnavailable = new(1)
	}
	settings.CapacityType = cmp.Or(settings.CapacityType, "ON_DEMAND")
	settings.Labels, settings.Tags = Tags{}.with(settings.Labels), Tags{}.with(settings.Tags)
	_, subnetErr := s.zonesOf(settings.Subnets)
	if err := cmp.Or(s.checkIdentity(settings), subnetErr, settings.checkChangeable(), settings.Tags.check()); err != nil {
		return settings, err
	}

	var source source
	if settings.Template != nil {
		var err error
		if source, err = s.resolveSource(*settings.Template); err != nil {
			return settings, err
		}
		settings.Template = &source.ref
	}
	if err := checkAgainstSource(settings, source); err != nil {
		return settings, err
	}
	if source.instanceType() == "" && len(settings.InstanceTypes) == 0 {
		settings.InstanceTypes = []string{"t3.medium"}
	}
	if settings.Template == nil && settings.DiskSize == 0 {
		settings.DiskSize = defaultGiB
		if familyOf(settings.AMIType) == windows {
			settings.DiskSize = 50
		}
	}
	if settings.Version != "" && settings.Version != c.Version {
		return settings, invalidParameter("Nodegroup Kubernetes version should be equal to Cluster kubernetes version %s", c.Version)
	}
	settings.Version = c.Version
	if source.image() != "" {
		settings.AMIType, settings.ReleaseVersion = CustomAMIType, source.image()
		return settings, nil
	}
	settings.AMIType = cmp.Or(settings.AMIType, DefaultAMIType)
	var releaseErr error
	settings.ReleaseVersion, releaseErr = s.chooseRelease(settings.AMIType, settings.Version, settings.ReleaseVersion)
	return settings, cmp.Or(releaseErr, checkFit(settings, source))
}

func (s *Service) checkIdentity(settings NodegroupSettings) error {
	role, exists := s.entityNamedBy(settings.NodeRole)
	switch {
	case !namePattern.MatchString(settings.Name) || len(settings.Name) > 63:
		return invalidParameter("The nodegroup name parameter contains invalid characters or is longer than 63. It should begin with letter or digit and can have any of the following characters: the set of Unicode letters, digits, hyphens and underscores.")
	case !exists || role.Kind != Role:
		return invalidParameter("The role with name %s cannot be found.", lastSegment(settings.NodeRole))
	case len(settings.Subnets) == 0:
		return invalidParameter("subnets is required")
	case !slices.Contains([]string{"ON_DEMAND", spot, "CAPACITY_BLOCK"}, settings.CapacityType):
		return invalidParameter("The capacity type %s is not valid", settings.CapacityType)
	case settings.AMIType != "" && !slices.Contains(amiTypes, settings.AMIType):
		return invalidParameter("AMI Type %s is not valid", settings.AMIType)
	case len(settings.InstanceTypes) > 20:
		return invalidParameter("A node group can have at most 20 instance types")
	case settings.DiskSize < 0:
		return invalidParameter("The disk size must be positive")
	}
	return nil
}

// checkAgainstSource holds the rules on what goes in the template and what in the request (API reference).
func checkAgainstSource(settings NodegroupSettings, source source) error {
	custom := source.image() != ""
	switch {
	case settings.Template != nil && settings.DiskSize != 0:
		return invalidParameter("Disk size must be specified within the launch template.")
	case settings.Template != nil && settings.RemoteAccess != nil:
		return invalidParameter("Remote access configuration cannot be specified with a launch template.")
	case source.instanceType() != "" && len(settings.InstanceTypes) > 0:
		return invalidRequest("Cannot specify instance types in launch template and API request")
	case custom && settings.AMIType != "" && settings.AMIType != CustomAMIType:
		return invalidParameter("You cannot specify an AMI Type other than CUSTOM when specifying an image id in your launch template.")
	case custom && settings.Version != "":
		return invalidParameter("You cannot specify a kubernetes version to use when specifying an image id to use within the launch template.")
	case custom && settings.ReleaseVersion != "":
		return invalidParameter("You cannot specify a release version to use when specifying an image id to use within the launch template.")
	case !custom && settings.AMIType == CustomAMIType:
		return invalidParameter("You must specify an image id within the launch template, since your ami type is CUSTOM.")
	}
	return nil
}

// checkFit holds the instance types and the user data against an AMI that EKS chooses.
func checkFit(settings NodegroupSettings, source source) error {
	for _, name := range append([]string{source.instanceType()}, settings.InstanceTypes...) {
		if name != "" && (!typePattern.MatchString(name) || gravitonPattern.MatchString(name) != strings.Contains(settings.AMIType, "ARM_64")) {
			return invalidParameter("[%s] is not a valid instance type for requested amiType %s", name, settings.AMIType)
		}
	}
	return nil
}

// checkChangeable covers the settings that UpdateNodegroupConfig can change.
func (n NodegroupSettings) checkChangeable() error {
	for key, value := range n.Labels {
		if !labelKeyPattern.MatchString(key) || len(key) > 63 || !labelValuePattern.MatchString(value) {
			return invalidParameter("The label %s=%s is not a valid Kubernetes label of at most 63 characters", key, value)
		}
		for _, prefix := range []string{"kubernetes.io/", "k8s.io/", "eks.amazonaws.com/"} {
			if strings.HasPrefix(key, prefix) {
				return invalidParameter("Label cannot start with reserved prefixes [kubernetes.io/, k8s.io/, eks.amazonaws.com/]")
			}
		}
	}
	if len(n.Taints) > 50 {
		return invalidParameter("A node group can have at most 50 taints")
	}
	for _, taint := range n.Taints {
		if !labelKeyPattern.MatchString(taint.Key) || !labelValuePattern.MatchString(taint.Value) || taint.KubernetesEffect() == "" {
			return invalidParameter("The taint %s=%s:%s is not valid", taint.Key, taint.Value, taint.Effect)
		}
	}
	return cmp.Or(n.Scaling.check(), n.UpdateConfig.check())
}

func (z Scaling) check() error {
	switch {
	case z.Min == nil || z.Max == nil || z.Desired == nil:
		return invalidParameter("You must specify all or none of minSize, maxSize and desiredSize")
	case *z.Min < 0 || *z.Max < 1:
		return invalidParameter("minSize must be at least 0 and maxSize at least 1")
	case *z.Max > maxNodes:
		return limitExceeded("maxSize can't be greater than %d", maxNodes)
	case *z.Min > *z.Desired:
		return invalidParameter("Minimum capacity %d can't be greater than desired size %d", *z.Min, *z.Desired)
	case *z.Desired > *z.Max:
		return invalidParameter("desired capacity %d can't be greater than max size %d", *z.Desired, *z.Max)
	}
	return nil
}

func (u UpdateConfig) check() error {
	limit := cmp.Or(u.MaxUnavailable, u.MaxUnavailablePercentage)
	switch {
	case limit == nil || u.MaxUnavailable != nil && u.MaxUnavailablePercentage != nil:
		return invalidParameter("Exactly one of maxUnavailable and maxUnavailablePercentage must be specified")
	case *limit < 1 || *limit > 100:
		return invalidParameter("maxUnavailable and maxUnavailablePercentage must be between 1 and 100")
	case !slices.Contains([]string{"", "DEFAULT", minimal}, u.Strategy):
		return invalidParameter("The updateStrategy must be one of [DEFAULT, MINIMAL]")
	}
	return nil
}

// atOnce is how many of so many nodes an update may take out together.
func (u UpdateConfig) atOnce(nodes int) int {
	if u.MaxUnavailable != nil {
		return *u.MaxUnavailable
	}
	return min(max(nodes**u.MaxUnavailablePercentage/100, 1), 100)
}
