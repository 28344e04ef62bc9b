package pulumi

import (
	"cmp"
	"context"

	"github.com/evenkeel/evenkeel/internal/eks/access"
	"github.com/evenkeel/evenkeel/internal/pulumi/typed"
)

func accessMappingResource() typed.Member {
	return &typed.Resource[accessMappingInputs, accessMappingOutputs]{
		Name: "AccessMapping",
		Description: "Lets one IAM role, user or account use an EKS cluster, whoever made the cluster. It is one row of aws-auth or one " +
			"access entry, as the cluster's authentication mode decides, and it touches nobody else's. A deploy puts it back if somebody has erased it.\n\n" +
			"```typescript\nnew evenkeel.AccessMapping(\"developers\", {\n    clusterName: cluster.name,\n    principal: role.arn,\n" +
			"    username: \"dev:{{SessionName}}\",\n    groups: [\"developers\"],\n});\n```\n\n" +
			"Import it as `CLUSTER/PRINCIPAL`, such as `prod/arn:aws:iam::111122223333:role/dev`.",
		Check: checkAccessMapping, Diff: diffAccessMapping, Preview: previewAccessMapping,
		Create: putAccessMapping, Update: putAccessMapping, Read: readAccessMapping, Delete: deleteAccessMapping,
	}
}

type accessMappingInputs struct {
	ClusterName      string                `pulumi:"clusterName,replace" doc:"The EKS cluster's name. Give this, kubeconfig or both."`
	Kubeconfig       string                `pulumi:"kubeconfig,secret" doc:"A kubeconfig, or its path, through which to reach aws-auth. Without clusterName, only aws-auth is used and AWS is not called. A change never replaces the mapping."`
	Context          string                `pulumi:"context" doc:"The kubeconfig's context. The default is its current one."`
	Principal        string                `pulumi:"principal,required,replace" doc:"The ARN of an IAM role, with or without its path, or of a user; or an account's id."`
	Username         string                `pulumi:"username" doc:"The name in Kubernetes. It may hold placeholders such as {{SessionName}}. The default is the session's or user's ARN."`
	Groups           []string              `pulumi:"groups,set" doc:"Kubernetes groups. In an access entry, system:masters becomes AmazonEKSClusterAdminPolicy."`
	Policies         []accessMappingPolicy `pulumi:"policies,set" doc:"EKS access policies. They need access entries."`
	NodeType         access.NodeType       `pulumi:"nodeType" enum:"EC2_LINUX,EC2_WINDOWS,FARGATE_LINUX,HYBRID_LINUX,EC2,HYPERPOD_LINUX" doc:"Maps a role for nodes of this type, in place of a username and groups."`
	Store            access.Store          `pulumi:"store" enum:"aws-auth,access-entry" doc:"Insists on one store. By default a mapping stays where it is, and a new one is an access entry if it can be."`
	Adopt            bool                  `pulumi:"adopt" doc:"Take over a row or entry that the principal already has. Deleting the resource then removes it."`
	AllowWiderAccess bool                  `pulumi:"allowWiderAccess" doc:"Delete the access entry even if that brings into effect a row of aws-auth, which another program owns, that grants more."`
	accessGuards
}

type accessMappingPolicy struct {
	Name       string   `pulumi:"name,required" doc:"The policy's name, such as AmazonEKSViewPolicy, or its ARN."`
	Namespaces []string `pulumi:"namespaces,set" doc:"The namespaces that it is limited to. Leave it out for the whole cluster."`
}

type accessMappingOutputs struct {
	ClusterARN string       `pulumi:"clusterArn,home,stable" doc:"The cluster's ARN. It is empty with a kubeconfig alone."`
	StoredIn   access.Store `pulumi:"storedIn" doc:"Where the mapping is: aws-auth or access-entry."`
}

func (in accessMappingInputs) target() access.Target {
	return access.Target{ClusterName: in.ClusterName, Kubeconfig: in.Kubeconfig, Context: in.Context}
}

func (in accessMappingInputs) spec() access.Spec {
	spec := access.Spec{Principal: in.Principal, Username: in.Username, Groups: in.Groups, NodeType: in.NodeType, Store: in.Store}
	for _, policy := range in.Policies {
		spec.Policies = append(spec.Policies, access.Policy(policy))
	}
	return spec
}

func (in accessMappingInputs) declare(ctx context.Context, c *typed.Call, out accessMappingOutputs) (declaration access.Declaration, err error) {
	declaration = in.declaration(c, in.target(), in.spec())
	declaration.Record.UsesRows, declaration.Allow.WiderAccess = out.StoredIn == access.AWSAuth, in.AllowWiderAccess
	if in.ClusterName != "" || !c.Known("clusterName") {
		declaration.Session, err = c.AWS(ctx)
	}
	return declaration, err
}

func checkAccessMapping(_ context.Context, c *typed.Check[accessMappingInputs, accessMappingOutputs]) error {
	in := c.Inputs
	c.Refuse(in.target().Problems(knownInputs(&c.Call))...)
	c.Refuse(in.spec().Check(knownInputs(&c.Call))...)
	return nil
}

func diffAccessMapping(ctx context.Context, d *typed.Diff[accessMappingInputs, accessMappingOutputs]) error {
	if d.Changed("principal") && access.SamePrincipal(d.Old.Inputs.Principal, d.Inputs.Principal) {
		d.Ignore("principal")
	}
	if !d.Old.Inputs.target().MayDifferFrom(d.Inputs.target(), knownInputs(&d.Call)) {
		d.SetReplace("clusterName", false)
	}
	// A forced replacement would otherwise delete what it has just adopted.
	d.DeleteFirst = !d.Changed("principal", "clusterName")
	if d.Changed() {
		return nil
	}
	declaration, err := d.Inputs.declare(ctx, &d.Call, d.Old.Outputs)
	if err == nil && len(declaration.Drifted(ctx)) > 0 {
		d.Drift("storedIn")
	}
	return err
}

type accessMappingChange = typed.Change[accessMappingInputs, accessMappingOutputs]

func declareAccessMapping(ctx context.Context, c *accessMappingChange) (access.Declaration, error) {
	declaration, err := c.Inputs.declare(ctx, &c.Call, c.Outputs)
	declaration.OnlyNew = c.Old == nil && !c.Inputs.Adopt
	return declaration, err
}

func previewAccessMapping(ctx context.Context, c *accessMappingChange) error {
	c.SetKnown(c.Old != nil && !c.Changed("clusterName"), "clusterArn")
	declaration, err := declareAccessMapping(ctx, c)
	if err != nil {
		return err
	}
	declaration.Fresh, declaration.PartlyKnown = !c.Known("clusterName", "kubeconfig", "context"), !c.Known()
	declaration.Specs[0].Partial = !c.Known("username", "groups", "policies", "nodeType", "store")
	return declaration.Preview(ctx)
}

func putAccessMapping(ctx context.Context, c *accessMappingChange) error {
	declaration, err := declareAccessMapping(ctx, c)
	if err != nil {
		return err
	}
	outcome, err := declaration.Put(ctx)
	if outcome.Found != nil {
		c.ID = cmp.Or(c.ID, access.ID(c.Inputs.ClusterName, c.Inputs.Principal))
		c.Outputs = accessMappingOutputs{ClusterARN: outcome.ClusterARN, StoredIn: outcome.Found[0].Store}
	}
	return err
}

func readAccessMapping(ctx context.Context, r *typed.Read[accessMappingInputs, accessMappingOutputs]) (err error) {
	in := &r.Inputs
	if r.Importing {
		if in.ClusterName, in.Principal, err = access.ParseID(r.ID); err != nil {
			return err
		}
	}
	declaration, err := in.declare(ctx, &r.Call, r.Outputs)
	if err != nil {
		return err
	}
	outcome, err := declaration.Read(ctx)
	if err != nil {
		return err
	}
	found := outcome.Found[0]
	r.Gone, r.Outputs = found.Store == "", accessMappingOutputs{ClusterARN: outcome.ClusterARN, StoredIn: found.Store}
	if live := found.Differs; live != nil {
		in.Username, in.Groups, in.NodeType, in.Policies = live.ChosenUsername(), live.Groups, live.NodeType, nil
		for _, policy := range live.Policies {
			in.Policies = append(in.Policies, accessMappingPolicy{policy.Name, append([]string(nil), policy.Namespaces...)})
		}
	}
	return nil
}

func deleteAccessMapping(ctx context.Context, d *typed.Delete[accessMappingInputs, accessMappingOutputs]) error {
	declaration, err := d.Inputs.declare(ctx, &d.Call, d.Outputs)
	if err != nil {
		return err
	}
	return declaration.Delete(ctx)
}
