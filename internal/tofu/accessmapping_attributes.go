package tofu

import (
	"github.com/evenkeel/evenkeel/internal/eks/access"
	"github.com/evenkeel/evenkeel/internal/set"
)

type mappingArguments struct {
	ClusterName string `tf:"cluster_name" doc:"The EKS cluster's name. Give this, kubeconfig or both. Naming another cluster replaces the resource."`
	Kubeconfig  string `tf:"kubeconfig,secret" doc:"A kubeconfig, or its path, through which to reach aws-auth. Without cluster_name, only aws-auth is used and AWS is not called. A change never replaces the mapping."`
	Context     string `tf:"context" doc:"The kubeconfig's context. The default is its current one."`
	Principal   string `tf:"principal,required" doc:"The ARN of an IAM role, with or without its path, or of a user; or an account's id. Naming another replaces the resource."`
	mappingGrants
	Store            access.Store `tf:"store" enum:"aws-auth,access-entry" doc:"Insists on one store. By default a mapping stays where it is, and a new one is an access entry if it can be."`
	Adopt            bool         `tf:"adopt" doc:"Take over a row or entry that the principal already has. Destroying the resource then removes it."`
	AllowWiderAccess bool         `tf:"allow_wider_access" doc:"Delete the access entry even if that brings into effect a row of aws-auth, which another program owns, that grants more."`
	AllowSelfLockout bool         `tf:"allow_self_lockout" doc:"Go ahead even if a change takes away or reduces the access of whoever applies it."`
	AllowNoAdmin     bool         `tf:"allow_no_admin" doc:"Go ahead even if a change leaves no administrator."`
	AllowNodeLockout bool         `tf:"allow_node_lockout" doc:"Go ahead even if nodes still use a role that loses its mapping."`
}

// mappingGrants are the arguments that a refresh reads back.
type mappingGrants struct {
	Username string          `tf:"username" doc:"The name in Kubernetes. It may hold placeholders such as {{SessionName}}. The default is the session's or user's ARN."`
	Groups   []string        `tf:"groups,set" doc:"Kubernetes groups. In an access entry, system:masters becomes AmazonEKSClusterAdminPolicy."`
	Policies []mappingPolicy `tf:"policies,set" doc:"EKS access policies. They need access entries."`
	NodeType access.NodeType `tf:"node_type" enum:"EC2_LINUX,EC2_WINDOWS,FARGATE_LINUX,HYBRID_LINUX,EC2,HYPERPOD_LINUX" doc:"Maps a role for nodes of this type, in place of a username and groups."`
}

type mappingPolicy struct {
	Name       string   `tf:"name,required" doc:"The policy's name, such as AmazonEKSViewPolicy, or its ARN."`
	Namespaces []string `tf:"namespaces,set" doc:"The namespaces that it is limited to. Leave it out for the whole cluster."`
}

type mappingResults struct {
	ID         string       `tf:"id" doc:"CLUSTER/PRINCIPAL, by which it can be imported."`
	ClusterARN string       `tf:"cluster_arn" doc:"The cluster's ARN. It is empty with a kubeconfig alone."`
	StoredIn   access.Store `tf:"stored_in" doc:"Where the mapping is: aws-auth or access-entry."`
	mappingWork
}

type mappingWork struct {
	Pending bool `tf:"pending" doc:"Whether the next apply has work to do that no argument shows, as when the role was deleted and made again."`
}

// mappingMemory is a mapping's private state.
type mappingMemory struct {
	// Owner tells this resource from another that declares the same principal. Terraform gives a provider no address.
	Owner string
}

func (in mappingArguments) target() access.Target {
	return access.Target{ClusterName: in.ClusterName, Kubeconfig: in.Kubeconfig, Context: in.Context}
}

func (in mappingArguments) spec() access.Spec {
	spec := access.Spec{Principal: in.Principal, Username: in.Username, Groups: in.Groups, NodeType: in.NodeType, Store: in.Store}
	for _, policy := range in.Policies {
		spec.Policies = append(spec.Policies, access.Policy(policy))
	}
	return spec
}

func (in mappingArguments) results(outcome access.Outcome) mappingResults {
	return mappingResults{ID: access.ID(in.ClusterName, in.Principal), ClusterARN: outcome.ClusterARN, StoredIn: outcome.Found[0].Store}
}

// grantsOf leaves out what is empty, as a configuration would, and repeats nothing, as a set must not.
func grantsOf(live access.Held) mappingGrants {
	grants := mappingGrants{Username: live.ChosenUsername(), Groups: set.Of(live.Groups), NodeType: live.NodeType}
	for _, policy := range live.Policies {
		grants.Policies = append(grants.Policies, mappingPolicy{policy.Name, set.Of(policy.Namespaces)})
	}
	return grants
}
