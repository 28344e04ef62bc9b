package simeks

import (
	"fmt"
	"slices"
)

// diagnose finds the health issues that follow from the present state. Real EKS takes minutes to notice them.
func (s *Service) diagnose(group *nodegroup, f fleet, exists bool) []Issue {
	if !exists {
		return []Issue{{"AutoScalingGroupNotFound", "AutoScalingGroup " + group.groupName() + " not found", []string{group.groupName()}}}
	}
	issues := s.diagnoseCopy(group, f)
	if ref := group.Template; ref != nil {
		if _, err := s.cloud.Template(ref.ID); err != nil {
			issues = append(issues, Issue{"SourceEc2LaunchTemplateNotFound", "The Amazon EC2 Launch Template " + ref.ID + " was not found.", []string{ref.ID}})
		}
	}
	if !s.admits(group.cluster, group.NodeRole) {
		issues = append(issues, Issue{"AccessDenied", "Your worker nodes do not have access to the cluster. Verify if the node instance role is present and correctly configured in the aws-auth ConfigMap or has an access entry.", []string{group.NodeRole}})
	}
	return issues
}

// diagnoseCopy notices that somebody else has touched EKS's template, or the version that the group names (user guide).
func (s *Service) diagnoseCopy(group *nodegroup, f fleet) []Issue {
	template, err := s.cloud.Template(group.copyID)
	if err != nil {
		return []Issue{{"Ec2LaunchTemplateNotFound", "The Amazon EC2 Launch Template " + group.copyID + " was not found.", []string{group.copyID}}}
	}
	expected := group.copyRef()
	if _, ours := group.builds[template.LatestVersion()]; ours && f.template.ID == expected.ID && f.template.Version == expected.Version {
		return nil
	}
	message := fmt.Sprintf("The Amazon EC2 Launch Template : %s has a new version associated with your Autoscaling group, which is not managed by Amazon EKS. Expected Launch Template version: %s", group.copyID, expected.Version)
	return []Issue{{"Ec2LaunchTemplateVersionMismatch", message, []string{group.copyID}}}
}

// SetIssues gives a node group health issues that the simulator would not find by itself, in place of any earlier ones.
func (s *Service) SetIssues(clusterName, name string, issues ...Issue) error {
	return s.editNodegroup(clusterName, name, func(group *nodegroup) { group.issues = slices.Clone(issues) })
}

// BlockDrains makes the nodes on a node group's present version impossible to drain, or possible
// again, as a disruption budget would.
func (s *Service) BlockDrains(clusterName, name string, blocked bool) error {
	return s.editNodegroup(clusterName, name, func(group *nodegroup) { group.drainBlocked = blocked })
}

func (s *Service) editNodegroup(clusterName, name string, edit func(*nodegroup)) error {
	return s.try(func() error {
		group, err := s.nodegroup(clusterName, name)
		if err == nil {
			edit(group)
		}
		return err
	})
}
