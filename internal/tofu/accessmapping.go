package tofu

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/evenkeel/evenkeel/internal/eks/access"
	"github.com/evenkeel/evenkeel/internal/report"
)

type accessMappingResource struct{ provider *evenkeel }

var (
	_ resource.ResourceWithValidateConfig = accessMappingResource{}
	_ resource.ResourceWithModifyPlan     = accessMappingResource{}
	_ resource.ResourceWithImportState    = accessMappingResource{}
)

func (accessMappingResource) Metadata(_ context.Context, _ resource.MetadataRequest, reply *resource.MetadataResponse) {
	reply.TypeName = name + "_access_mapping"
}

func (accessMappingResource) Schema(_ context.Context, _ resource.SchemaRequest, reply *resource.SchemaResponse) {
	reply.Schema = schema.Schema{
		Description: "Lets one IAM role, user or account use an EKS cluster, whoever made the cluster. It is one row of aws-auth or one " +
			"access entry, as the cluster's authentication mode decides, and it touches nobody else's. An apply puts it back if somebody has erased it. " +
			"Import it as `CLUSTER/PRINCIPAL`, such as `prod/arn:aws:iam::111122223333:role/dev`.",
		Version: stateVersion, Attributes: attributes[schema.Attribute, mappingArguments, mappingResults](),
	}
}

func (accessMappingResource) ValidateConfig(_ context.Context, request resource.ValidateConfigRequest, reply *resource.ValidateConfigResponse) {
	if c, in := open[mappingArguments](request.Config.Raw, &reply.Diagnostics, nil); !c.failed() {
		c.refuse(slices.Concat(in.target().Problems(c.known), in.spec().Check(c.known))...)
	}
}

// declare hands a call's arguments and the prior state to the domain. prior is null for a new mapping.
func (r accessMappingResource) declare(ctx context.Context, c *call, in mappingArguments, prior tftypes.Value, private privateState) (d access.Declaration, err error) {
	before := stored[mappingResults](prior)
	d = access.Declaration{
		Target: in.target(), Specs: []access.Spec{in.spec()}, Owner: cmp.Or(recall[mappingMemory](ctx, c, private).Owner, rand.Text()),
		Allow:   access.Overrides{SelfLockout: in.AllowSelfLockout, NoAdmin: in.AllowNoAdmin, NodeLockout: in.AllowNodeLockout, WiderAccess: in.AllowWiderAccess},
		OnlyNew: prior.IsNull() && !in.Adopt, Record: access.Record{UsesRows: before.StoredIn == access.AWSAuth},
		Tell: func(finding report.Finding) { c.tell(finding) },
	}
	if in.ClusterName != "" || !c.known("cluster-name") {
		d.Session, err = r.provider.connect(ctx, before.ClusterARN)
	}
	return d, err
}

func (in mappingArguments) subject() string {
	return cmp.Or(in.Principal, "a new principal") + " to " + cmp.Or(in.ClusterName, in.Context, "its cluster")
}

func (r accessMappingResource) ModifyPlan(ctx context.Context, request resource.ModifyPlanRequest, reply *resource.ModifyPlanResponse) {
	prior, planned := request.State.Raw, request.Plan.Raw
	if planned.IsNull() || planned.Equal(prior) && !stored[mappingResults](prior).Pending {
		return
	}
	c, in := open[mappingArguments](planned, &reply.Diagnostics, nil)
	reply.Plan.Raw = with(unknown[mappingResults](planned), mappingWork{Pending: false}, false)
	old := stored[mappingArguments](prior)
	if !prior.IsNull() && !access.SamePrincipal(old.Principal, in.Principal) {
		reply.RequiresReplace.Append(path.Root("principal"))
	}
	if old.target().MayDifferFrom(in.target(), c.known) {
		reply.RequiresReplace.Append(path.Root("cluster_name"))
	}
	if len(reply.RequiresReplace) > 0 {
		// Terraform now plans the new resource in a call of its own.
		return
	}
	d, err := r.declare(ctx, c, in, prior, request.Private)
	if err == nil {
		d.Fresh, d.PartlyKnown = !c.allKnown("cluster-name", "kubeconfig", "context"), !request.Config.Raw.IsFullyKnown()
		d.Specs[0].Partial = !c.allKnown("username", "groups", "policies", "node-type", "store")
		err = d.Preview(ctx)
	}
	if c.warn("What the apply does to the access of " + in.subject()); !errors.Is(err, errNotKnownYet) {
		c.fail(ctx, "Cannot plan the access of "+in.subject(), err)
	}
}

func (r accessMappingResource) Create(ctx context.Context, request resource.CreateRequest, reply *resource.CreateResponse) {
	c, in := open[mappingArguments](request.Plan.Raw, &reply.Diagnostics, nil)
	if outcome := r.put(ctx, c, in, tftypes.Value{}, reply.Private); outcome.Found != nil {
		reply.State.Raw = with(c.raw, in.results(outcome), false)
	}
}

func (r accessMappingResource) Update(ctx context.Context, request resource.UpdateRequest, reply *resource.UpdateResponse) {
	c, in := open[mappingArguments](request.Plan.Raw, &reply.Diagnostics, nil)
	if outcome := r.put(ctx, c, in, request.State.Raw, reply.Private); !c.failed() {
		reply.State.Raw = with(c.raw, in.results(outcome), false)
	}
}

func (r accessMappingResource) put(ctx context.Context, c *call, in mappingArguments, prior tftypes.Value, private privateState) (outcome access.Outcome) {
	d, err := r.declare(ctx, c, in, prior, private)
	if err == nil && !c.failed() {
		if !d.OnlyNew {
			// A resource that hands its principal over to this one is destroyed at the same time.
			d.Claim()
		}
		outcome, err = d.Put(ctx)
		remember(ctx, c, private, mappingMemory{Owner: d.Owner})
	}
	c.warn("While changing the access of " + in.subject())
	c.fail(ctx, "Cannot change the access of "+in.subject(), err)
	return outcome
}

func (r accessMappingResource) Read(ctx context.Context, request resource.ReadRequest, reply *resource.ReadResponse) {
	prior := request.State.Raw
	c, in := open[mappingArguments](prior, &reply.Diagnostics, nil)
	importing := stored[mappingResults](prior).ID == ""
	d, err := r.declare(ctx, c, in, prior, request.Private)
	if errors.Is(err, errNotKnownYet) && !importing {
		reply.State.Raw = with(prior, mappingWork{Pending: true}, false)
		return
	}
	if c.fail(ctx, "Cannot read the access of "+in.subject(), err) {
		return
	}
	switch outcome, err := d.Read(ctx); {
	case err != nil && importing:
		c.fail(ctx, "Cannot read the access of "+in.subject(), err)
	case err != nil:
		// The stored kubeconfig may have expired. An error would block the very apply that brings a new one.
		c.tell(report.Failure(err))
		c.warn("Could not check the access of " + in.subject())
	case outcome.Found[0].Store == "":
		reply.State.RemoveResource(ctx)
	case outcome.Found[0].Differs != nil:
		reply.State.Raw = with(with(prior, grantsOf(*outcome.Found[0].Differs), true), in.results(outcome), false)
	default:
		reply.State.Raw = with(with(prior, in.results(outcome), false), mappingWork{Pending: outcome.Found[0].Drifted}, false)
	}
}

func (r accessMappingResource) Delete(ctx context.Context, request resource.DeleteRequest, reply *resource.DeleteResponse) {
	c, in := open[mappingArguments](request.State.Raw, &reply.Diagnostics, nil)
	d, err := r.declare(ctx, c, in, request.State.Raw, request.Private)
	if err == nil {
		err = d.Delete(ctx)
	}
	c.warn("While removing the access of " + in.subject())
	c.fail(ctx, "Cannot remove the access of "+in.subject(), err)
}

func (accessMappingResource) ImportState(ctx context.Context, request resource.ImportStateRequest, reply *resource.ImportStateResponse) {
	clusterName, principal, err := access.ParseID(request.ID)
	if err != nil {
		reply.Diagnostics.AddError("Invalid id", err.Error())
		return
	}
	reply.Diagnostics.Append(reply.State.SetAttribute(ctx, path.Root("cluster_name"), clusterName)...)
	reply.Diagnostics.Append(reply.State.SetAttribute(ctx, path.Root("principal"), principal)...)
}
