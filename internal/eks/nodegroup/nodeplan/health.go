package nodeplan

import (
	"cmp"
	"fmt"
	"strings"
)

// The codes that decisions depend on.
const (
	codeVersionMismatch = "Ec2LaunchTemplateVersionMismatch"
	codeNodeCreation    = "NodeCreationFailure"
	// CodePodEviction is how an update fails when a node does not drain.
	CodePodEviction = "PodEvictionFailure"
)

// Issue is a health issue of a group, or an error of an update.
type Issue struct {
	Code string `json:"code"`
	// Meaning is our wording, and Message is EKS's.
	Meaning   string   `json:"meaning"`
	Message   string   `json:"message"`
	Resources []string `json:"resources,omitempty"`
}

// NewIssue adds plain words to what EKS reported.
func NewIssue(code, message string, resources []string) Issue {
	return Issue{Code: code, Meaning: cmp.Or(meanings[code], "EKS reports a problem"), Message: message, Resources: resources}
}

func (i Issue) String() string {
	text := i.Code + ": " + i.Meaning
	if i.Message != "" {
		text += ". EKS says: " + i.Message
	}
	if len(i.Resources) > 0 {
		text += fmt.Sprintf(" (%s)", strings.Join(i.Resources, ", "))
	}
	return text
}

// DescribeIssues puts issues on one line.
func DescribeIssues(issues []Issue) string { return cmp.Or(joined(issues), "EKS gave no reason") }

var meanings = map[string]string{
	codeVersionMismatch:                        "somebody edited EKS's copy or repointed the Auto Scaling group; set it back to the version that EKS expects, and change your own template instead",
	CodePodEviction:                            "a node did not drain within EKS's 15 minutes, most often because a disruption budget allows no eviction",
	"AccessDenied":                             "EKS may not act in the cluster or the account; check the node role's mapping and EKS's own role bindings",
	"AmiIdNotFound":                            "the image no longer exists or is not shared with this account",
	"AsgInstanceLaunchFailures":                "EC2 cannot launch the instances; the Auto Scaling group's activities say why",
	"AutoScalingGroupInstanceRefreshActive":    "somebody started an instance refresh on EKS's Auto Scaling group; let it end or cancel it",
	"AutoScalingGroupInvalidConfiguration":     "somebody changed EKS's Auto Scaling group, such as its subnets; undo that",
	"AutoScalingGroupNotFound":                 "the Auto Scaling group was deleted; the node group must be replaced",
	"ClusterUnreachable":                       "EKS cannot reach the cluster's API server",
	"Ec2InstanceTypeDoesNotExist":              "an instance type is not offered in this region",
	"Ec2LaunchTemplateInvalidConfiguration":    "the launch template holds a setting that EKS or EC2 does not accept",
	"Ec2LaunchTemplateNotFound":                "EKS's copy of the template was deleted; the node group must be replaced",
	"Ec2LaunchTemplateVersionMaxLimitExceeded": "the template has as many versions as EC2 allows; delete old ones",
	"Ec2SecurityGroupNotFound":                 "a security group of the nodes was deleted",
	"Ec2SubnetInvalidConfiguration":            "a public subnet does not give instances a public address",
	"Ec2SubnetNotFound":                        "a subnet of the group was deleted",
	"IamInstanceProfileNotFound":               "the instance profile that EKS made was deleted",
	"IamNodeRoleNotFound":                      "the node role was deleted",
	"InstanceLimitExceeded":                    "the account's EC2 quota is used up",
	"InsufficientFreeAddresses":                "a subnet has no addresses left for new nodes",
	"KubernetesLabelInvalid":                   "Kubernetes does not accept one of the group's labels",
	codeNodeCreation:                           "new instances did not join the cluster; check the image, user data, security groups and the node role's access",
	"SourceEc2LaunchTemplateNotFound":          "your launch template was deleted; the node group must be replaced",
}
