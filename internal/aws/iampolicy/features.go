package iampolicy

import "slices"

// Feature is something that a user does, and all that it needs. One that is "with" another adds only what that lacks.
type Feature struct {
	Name   string `json:"name"`
	Covers string `json:"covers"`
	grants []grant
}

// Features lists them all.
func Features() []Feature { return slices.Clone(features) }

var (
	// A rollback points the group at a template, so any roll may have to.
	rolling = []grant{readTemplates, readInstances, readProgress, readAhead, readFailures, findECS, steerGroups, keepJournal, impliedLaunch, impliedLaunchTags, impliedPassToEC2}

	updatingNodes = []grant{
		readTemplates, readCluster, readNodeGroups, readReleases, readUpdate, changeEKS.of("eks:UpdateNodegroupVersion"),
		read.of("ec2:DescribeImages", "ec2:DescribeInstanceTypes", "eks:ListUpdates"),
		impliedRead.of("iam:GetRole"), impliedLaunch, impliedLaunchTags, impliedPassToEKS,
	}

	readingAccess = []grant{readCluster, readRoleEntries, readUsers, readNodeGroups, readNodeRoles}
	addingEntries = changeEKS.of("eks:AssociateAccessPolicy", "eks:CreateAccessEntry", "eks:DeleteAccessEntry")

	impliedChecks = impliedRead.of("ec2:DescribeSubnets", "ec2:DescribeVpcs", "iam:GetRole", "iam:ListAttachedRolePolicies")
)

func plus(shared []grant, own ...grant) []grant { return slices.Concat(shared, own) }

var features = []Feature{
	{"status", "status and getStatus, for Auto Scaling groups", []grant{readTemplates, readInstances, readCluster, read.of("eks:DescribeNodegroup"), readReleases}},
	{"roll", "roll, abort and Rollout", plus(rolling, read.of("autoscaling:DescribePolicies"))},
	{"refresh", "the same with the refresh strategy", plus(rolling, changeGroups.of("autoscaling:CancelInstanceRefresh", "autoscaling:StartInstanceRefresh"))},
	{"alarms", "with roll or refresh: CloudWatch alarms as gates", []grant{read.of("cloudwatch:DescribeAlarms")}},
	{"warm-pool", "with roll: a group that has a warm pool", []grant{endWarmInstances}},
	{"keep-failed", "with roll: keeping a failed instance running, outside its group", []grant{markFailed, changeGroups.of("autoscaling:DetachInstances")}},
	{"drain", "with roll: instances that are nodes of an EKS cluster", []grant{readCluster}},
	{"ecs", "with roll: instances that run ECS tasks", []grant{readECS, drainECS}},
	{"ssm-image", "with status, roll or refresh: a template whose image is an SSM parameter", []grant{impliedParameter}},
	{"signal", "signal, for the instances' own role", []grant{signal}},

	{"nodegroup-status", "status --cluster, and getStatus for a cluster", []grant{readTemplates, readInstances, readNodeGroups, readCluster, readVersions, readReleases}},
	{"nodegroup-roll", "roll --cluster, for managed node groups", plus(updatingNodes, recordAway)},
	{"nodegroup", "NodeGroup", plus(updatingNodes,
		changeEKS.of("eks:CreateNodegroup", "eks:DeleteNodegroup", "eks:TagResource", "eks:UntagResource", "eks:UpdateNodegroupConfig"),
		createOwnTemplate, changeOwnTemplate, tagForAutoscaler, readNodeRoles,
		impliedChecks, impliedRead.of("ec2:DescribeKeyPairs", "ec2:DescribeLaunchTemplates", "ec2:DescribeRouteTables", "ec2:DescribeSecurityGroups"),
		impliedTemplateTags, impliedNodeGroupRole,
	)},
	{"shared-node-role", "with nodegroup: deleting a group whose role other nodes also use", []grant{readRoleEntries, changeEKS.of("eks:CreateAccessEntry")}},

	{"access-read", "access list and access check", readingAccess},
	{"access", "access add, remove and apply, AccessMapping, and a Cluster's mappings and its switch to API mode", plus(readingAccess,
		read.of("eks:ListAccessPolicies"), addingEntries, changeEKS.of("eks:DisassociateAccessPolicy", "eks:UpdateAccessEntry"), unmarkEntries, impliedPassToEKS,
	)},
	{"access-migrate", "access migrate", []grant{
		readCluster, readRoleEntries, readUsers, readUpdate, addingEntries, changeEKS.of("eks:UpdateClusterConfig"), unmarkEntries, impliedEntryTag, impliedPassToEKS,
	}},

	{"kubeconfig", "kubeconfig and getKubeconfig", []grant{readCluster}},
	{"cluster", "Cluster", []grant{
		readCluster, readUpdate, readVersions, readNodeGroups,
		read.of("ec2:DescribeSubnets", "eks:DescribeAddon", "eks:DescribeAddonVersions", "eks:ListAddons", "eks:ListInsights"),
		changeEKS.of("eks:CreateCluster", "eks:DeleteCluster", "eks:TagResource", "eks:UntagResource", "eks:UpdateClusterConfig", "eks:UpdateClusterVersion"),
		impliedChecks, impliedEntry, impliedPassToEKS, impliedClusterRole,
	}},
	{"secrets-key", "with cluster: encryptionConfigKeyArn", []grant{changeEKS.of("eks:AssociateEncryptionConfig"), impliedKey}},
}
