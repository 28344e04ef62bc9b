package simeks

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
)

// UpdateNodegroupVersion is the only way in which a template change reaches the nodes: it adds a
// version to EKS's copy, points the Auto Scaling group there and replaces every node (user guide).
func (s *Service) UpdateNodegroupVersion(request UpdateNodegroupVersion) (Update, error) {
	return once(s, request.Token, request, func() (*Update, error) {
		group, err := s.updatable(request.ClusterName, request.Name)
		if err != nil {
			return nil, err
		}
		target, err := s.planVersion(group, request)
		if err != nil {
			return nil, err
		}
		params := []UpdateParam{param("Version", target.Version), param("ReleaseVersion", target.ReleaseVersion)}
		if target.Template != nil {
			params = append(params, param("LaunchTemplateName", target.Template.Name), param("LaunchTemplateVersion", target.Template.Version))
		}
		run := &replacement{
			Service: s, group: group, target: target, force: request.Force, previous: group.current,
			update: s.startUpdate(&group.updates, "VersionUpdate", params...),
		}
		run.phase = run.setUp
		group.Status = Updating
		s.repeat(run.step)
		return run.update, nil
	})
}

// planVersion returns the settings that the node group will have if the update succeeds.
func (s *Service) planVersion(group *nodegroup, request UpdateNodegroupVersion) (NodegroupSettings, error) {
	target := group.NodegroupSettings
	source, err := s.targetSource(group, request.Template)
	if err != nil {
		return target, err
	}
	if target.Template != nil {
		target.Template = &source.ref
	}
	custom := group.AMIType == CustomAMIType
	switch {
	case custom && request.Template == nil:
		return target, invalidParameter("Launch template details can't be null for Custom ami type node group")
	case custom && request.Version != "":
		return target, invalidParameter("You cannot specify the field kubernetesVersion when using custom AMIs.")
	case custom && request.ReleaseVersion != "":
		return target, invalidParameter("You cannot specify the field releaseVersion when using custom AMIs.")
	case custom && source.image() == "":
		return target, invalidParameter("You must specify an image id within the launch template, since your ami type is CUSTOM.")
	case !custom && source.image() != "":
		return target, invalidParameter("You cannot specify an image id within the launch template, since your nodegroup is configured to use an EKS optimized AMI.")
	case source.instanceType() != "" && len(target.InstanceTypes) > 0:
		return target, invalidRequest("Cannot specify instance types in launch template and API request")
	case custom:
		target.Version, target.ReleaseVersion = group.cluster.Version, source.image()
		return target, nil
	}
	target.Version, target.ReleaseVersion, err = s.targetRelease(group, request)
	return target, cmp.Or(err, checkFit(target, source))
}

// targetSource reads the template version that is asked for, or else the one that the group is pinned to.
func (s *Service) targetSource(group *nodegroup, requested *TemplateRef) (source, error) {
	pinned := group.Template
	switch {
	case pinned == nil && requested != nil:
		return source{}, invalidParameter("You cannot specify a launch template for a node group that was created without one")
	case pinned == nil:
		return source{}, nil
	}
	found, err := s.resolveSource(*cmp.Or(requested, &TemplateRef{ID: pinned.ID, Version: pinned.Version}))
	if err != nil {
		return found, err
	}
	from, _ := strconv.Atoi(pinned.Version)
	to, _ := strconv.Atoi(found.ref.Version)
	switch {
	case found.ref.ID != pinned.ID:
		return found, invalidParameter("The launch template must be the one that the node group was created with: %s", pinned.ID)
	case to < from && s.options.OlderTemplateRefused:
		return found, invalidParameter("The launch template version %d is older than the node group's version %d", to, from)
	}
	return found, nil
}

// targetRelease follows the API reference, by which a request that names no version upgrades
// the nodes: to the newest AMI and, if it names a template, to the cluster's Kubernetes version.
func (s *Service) targetRelease(group *nodegroup, request UpdateNodegroupVersion) (version, release string, err error) {
	version, release = request.Version, request.ReleaseVersion
	switch {
	case version != "":
	case request.Template == nil:
		version = group.Version
	case s.options.TemplateOnlyKeepsRelease:
		version, release = group.Version, cmp.Or(release, group.ReleaseVersion)
	default:
		version = group.cluster.Version
	}
	if version != group.Version && version != group.cluster.Version {
		return "", "", invalidParameter("Nodegroup Kubernetes version should be equal to Cluster kubernetes version %s or NodeGroup kubernetes version %s", group.cluster.Version, group.Version)
	}
	if release, err = s.chooseRelease(group.AMIType, version, release); err != nil {
		return "", "", err
	}
	releases := s.releases(group.AMIType, version)
	older := slices.Index(versions, version) < slices.Index(versions, group.Version) ||
		slices.Index(releases, release) < slices.Index(releases, group.ReleaseVersion)
	if older && !s.options.OlderReleaseAllowed {
		return "", "", invalidParameter("Requested Nodegroup release version %s is invalid. It cannot be older than the current release version %s", release, group.ReleaseVersion)
	}
	return version, release, nil
}

// sameLaunch reports whether two settings give the same nodes.
func sameLaunch(a, b NodegroupSettings) bool {
	return a.Version == b.Version && a.ReleaseVersion == b.ReleaseVersion && reflect.DeepEqual(a.Template, b.Template)
}
