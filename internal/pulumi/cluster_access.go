package pulumi

import (
	"context"
	"fmt"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/eks/access"
	"github.com/evenkeel/evenkeel/internal/eks/cluster"
	"github.com/evenkeel/evenkeel/internal/pulumi/typed"
	"github.com/evenkeel/evenkeel/internal/report"
)

type clusterRoleMapping struct {
	RoleARN string `pulumi:"roleArn,required" doc:"The role's ARN, with or without its path."`
	clusterIdentity
}

type clusterUserMapping struct {
	UserARN string `pulumi:"userArn,required" doc:"The user's ARN."`
	clusterIdentity
}

type clusterIdentity struct {
	Username string   `pulumi:"username" doc:"The name in Kubernetes. It may hold placeholders such as {{SessionName}}. The default is the session's or user's ARN."`
	Groups   []string `pulumi:"groups,set" doc:"Kubernetes groups. In an access entry, system:masters becomes AmazonEKSClusterAdminPolicy."`
}

// listed returns the roles, and then the users.
func (in clusterInputs) listed() (all []access.Listed) {
	add := func(kind access.Kind, i int, arn string, identity clusterIdentity) {
		setting := report.Setting(fmt.Sprintf("%s-mappings[%d]", kind, i))
		all = append(all, access.Listed{Kind: kind, ARN: arn, Username: identity.Username, Groups: identity.Groups, Setting: setting})
	}
	for i, role := range in.RoleMappings {
		add(access.Role, i, role.RoleARN, role.clusterIdentity)
	}
	for i, user := range in.UserMappings {
		add(access.User, i, user.UserARN, user.clusterIdentity)
	}
	return all
}

func (in clusterInputs) declare(c *typed.Call, session *awsapi.Session) access.Declaration {
	declaration := in.declaration(c, access.Target{Session: session, ClusterName: in.Name})
	for _, listed := range in.listed() {
		declaration.Specs = append(declaration.Specs, listed.Spec(in.Mode))
	}
	return declaration
}

func clusterDeclaration(c *clusterChange, session *awsapi.Session) access.Declaration {
	declaration := c.Inputs.declare(&c.Call, session)
	declaration.Record = access.Record{Mapped: c.Outputs.Mapped, UsesRows: c.Outputs.UsesRows}
	return declaration
}

func checkClusterMappings(c *clusterCheck) {
	in := c.Inputs
	c.Refuse(access.CheckListed(in.listed(), in.Mode, knownInputs(&c.Call))...)
	if c.Old != nil && c.Known("roleMappings", "allowSelfLockout") {
		c.Refuse(access.CheckLogin(in.KubeconfigOptions.RoleARN, c.Old.Inputs.listed(), in.listed(), in.overrides())...)
	}
}

func diffClusterAccess(ctx context.Context, d *typed.Diff[clusterInputs, clusterOutputs]) error {
	listed := d.Inputs.listed()
	if d.Changed() || len(listed) == 0 {
		return nil
	}
	session, err := d.AWS(ctx)
	if err != nil {
		return err
	}
	for _, i := range d.Inputs.declare(&d.Call, session).Drifted(ctx) {
		d.Drift(string(listed[i].Kind) + "Mappings")
	}
	return nil
}

func previewClusterAccess(ctx context.Context, c *clusterChange) error {
	fresh := c.Old == nil || c.Outputs.Endpoint == ""
	if !fresh && !c.Changed("roleMappings", "userMappings", "authenticationMode") {
		return nil
	}
	session, err := c.AWS(ctx)
	if err != nil {
		return err
	}
	declaration := clusterDeclaration(c, session)
	declaration.Mode, declaration.SwitchesToAPI = c.Inputs.Mode, c.Inputs.Mode == access.ModeAPI && c.Changed("authenticationMode")
	declaration.Fresh = fresh || !c.Known("name")
	declaration.PartlyKnown = !c.Known("roleMappings", "userMappings", "authenticationMode", "allowSelfLockout", "allowNoAdmin", "allowNodeLockout")
	for i, listed := range c.Inputs.listed() {
		known := knownInputs(&c.Call)
		declaration.Specs[i].Partial = !known(listed.Setting+".username") || !known(listed.Setting+".groups")
	}
	return declaration.Preview(ctx)
}

func updateClusterAccess(ctx context.Context, c *clusterChange, client cluster.Client) error {
	c.Status("updating access")
	declaration := clusterDeclaration(c, client.Session)
	outcome, err := declaration.Put(ctx)
	c.Outputs.Mapped, c.Outputs.UsesRows = outcome.Mapped, outcome.UsesRows
	return err
}

func readClusterAccess(ctx context.Context, r *typed.Read[clusterInputs, clusterOutputs], client cluster.Client) error {
	in := &r.Inputs
	if r.Outputs.Endpoint == "" {
		return nil
	}
	outcome, err := in.declare(&r.Call, client.Session).Read(ctx)
	if err != nil {
		return err
	}
	// refresh takes the next finding into an item, and reports whether the mapping is gone.
	refresh := func(identity *clusterIdentity) bool {
		found := outcome.Found[0]
		if outcome.Found = outcome.Found[1:]; found.Differs != nil {
			row := found.Differs.RowLike()
			identity.Username, identity.Groups = row.ChosenUsername(), row.Groups
		}
		return found.Store == ""
	}
	in.RoleMappings = keepUnless(in.RoleMappings, func(m *clusterRoleMapping) bool { return refresh(&m.clusterIdentity) })
	in.UserMappings = keepUnless(in.UserMappings, func(m *clusterUserMapping) bool { return refresh(&m.clusterIdentity) })
	return nil
}

// keepUnless is slices.DeleteFunc for a function that may also edit the items, which it sees in order.
func keepUnless[T any](items []T, gone func(*T) bool) []T {
	kept := items[:0]
	for _, item := range items {
		if !gone(&item) {
			kept = append(kept, item)
		}
	}
	return kept
}
