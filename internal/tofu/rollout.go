package tofu

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll"
)

type rolloutResource struct{ provider *evenkeel }

var (
	_ resource.ResourceWithValidateConfig = rolloutResource{}
	_ resource.ResourceWithModifyPlan     = rolloutResource{}
	_ resource.ResourceWithImportState    = rolloutResource{}
)

func (rolloutResource) Metadata(_ context.Context, _ resource.MetadataRequest, reply *resource.MetadataResponse) {
	reply.TypeName = name + "_rollout"
}

func (rolloutResource) Schema(_ context.Context, _ resource.SchemaRequest, reply *resource.SchemaResponse) {
	reply.Schema = schema.Schema{
		Description: "Replaces the outdated instances of an Auto Scaling group during an apply. It launches before it terminates, " +
			"waits until the roll is over, and fails the apply if the roll fails. The next apply tries again, or resumes a roll that was interrupted. " +
			"Destroying it ends any unfinished roll and changes nothing else. Import it by the group's name.",
		Version: stateVersion, Attributes: attributes[schema.Attribute, rolloutArguments, rolloutResults](), Blocks: timeoutsBlock,
	}
}

func (rolloutResource) ValidateConfig(ctx context.Context, request resource.ValidateConfigRequest, reply *resource.ValidateConfigResponse) {
	c, in := open[rolloutArguments](request.Config.Raw, &reply.Diagnostics, rolloutAttributes)
	if c.timeouts(); !c.failed() {
		c.fail(ctx, "Invalid rollout", c.refuse(in.declared(c, tftypes.Value{}, rolloutMemory{}).Problems()...).Err())
	}
}

// ModifyPlan runs again during the apply, and must then agree with itself. So the planned values come from the
// configuration and the prior state alone, and what AWS says goes only into diagnostics.
func (r rolloutResource) ModifyPlan(ctx context.Context, request resource.ModifyPlanRequest, reply *resource.ModifyPlanResponse) {
	prior, planned := request.State.Raw, request.Plan.Raw
	before := stored[rolloutResults](prior)
	if planned.IsNull() {
		return
	}
	c, in := open[rolloutArguments](planned, &reply.Diagnostics, rolloutAttributes)
	d := in.declared(c, prior, recall[rolloutMemory](ctx, c, request.Private))
	group := "group " + cmp.Or(d.Group, "(known after apply)")
	// Terraform does not call a resource whose arguments stay the same, so the plan that needs this warning shows no change here.
	if !d.NamesItsTarget() {
		c.tell(report.Warn("a new version that an apply makes is rolled out only by the apply after it").
			FixedBy("give the template's latest_version as %s, or the name as %s", roll.SettingToVersion, roll.SettingToLaunchConfig))
		c.warn("The rollout of " + group + " names no version")
	}
	if planned.Equal(prior) && !before.Pending {
		return
	}
	reply.Plan.Raw = with(unknown[rolloutResults](planned), rolloutWork{Pending: false}, false)
	if !prior.IsNull() && in.GroupName != before.ID {
		// Terraform now plans the new resource in a call of its own.
		reply.RequiresReplace.Append(path.Root("group_name"))
		return
	}
	if !prior.IsNull() {
		c.diagnostics.Append(reply.Plan.SetAttribute(ctx, path.Root("id"), before.ID)...)
	}
	c.fail(ctx, "Cannot plan the roll of "+group, r.preview(ctx, c, d, before.ARN, !planned.Equal(prior)))
	c.warn("What the apply does to " + group)
}

func (r rolloutResource) preview(ctx context.Context, c *call, d roll.Declared, home string, changed bool) error {
	session, err := r.provider.connect(ctx, home)
	if errors.Is(err, errNotKnownYet) {
		c.tell(report.Noted("%s; any instances that are outdated will be replaced", report.Because(err)))
		return nil
	}
	if err == nil && changed && len(d.Unknown) == 0 {
		var refusals report.Findings
		refusals, err = d.Check(ctx, session)
		// One that blames no argument is left to the preview.
		c.refuse(refusals...)
	}
	if err != nil || c.failed() {
		return err
	}
	found, err := d.Preview(ctx, session)
	c.tell(found...)
	watch := report.Command(report.Words("status"), report.Words(cmp.Or(d.Group, "GROUP")), report.Setting("watch"), report.Setting("region").To(session.Config.Region))
	c.tell(report.Noted("An apply cannot show a roll's progress. To follow it, run this in another terminal:\n  %s", watch))
	return err
}

// Create stores nothing unless the instances have arrived. With a state, a failure would taint the resource,
// and the next apply would begin by ending the roll that it ought to resume.
func (r rolloutResource) Create(ctx context.Context, request resource.CreateRequest, reply *resource.CreateResponse) {
	c, in := open[rolloutArguments](request.Plan.Raw, &reply.Diagnostics, rolloutAttributes)
	limited, cancel := within(ctx, c.timeouts().Create)
	defer cancel()
	if deployed := r.deploy(limited, c, in.declared(c, tftypes.Value{}, rolloutMemory{}), ""); !c.failed() {
		reply.State.Raw = with(c.raw, resultsOf(deployed.Status, deployed.Replaced, false), false)
		remember(ctx, c, reply.Private, rolloutMemory{Key: rand.Text(), Record: deployed.Record})
	}
}

func (r rolloutResource) Update(ctx context.Context, request resource.UpdateRequest, reply *resource.UpdateResponse) {
	c, in := open[rolloutArguments](request.Plan.Raw, &reply.Diagnostics, rolloutAttributes)
	limited, cancel := within(ctx, c.timeouts().Update)
	defer cancel()
	prior, memory := request.State.Raw, recall[rolloutMemory](ctx, c, request.Private)
	deployed := r.deploy(limited, c, in.declared(c, prior, memory), stored[rolloutResults](prior).ARN)
	if deployed == nil {
		return
	}
	arguments := c.raw
	if c.failed() {
		// The change stays in the next plan, and the triggers are still compared with the last ones that arrived.
		arguments = prior
	}
	reply.State.Raw, memory.Record = with(arguments, resultsOf(deployed.Status, deployed.Replaced, c.failed()), false), deployed.Record
	remember(ctx, c, reply.Private, memory)
}

// deploy returns nil if it failed and changed nothing.
func (r rolloutResource) deploy(ctx context.Context, c *call, d roll.Declared, home string) (deployed *roll.Deployed) {
	session, err := r.provider.connect(ctx, home)
	if err == nil && !c.failed() {
		deployed, err = d.Deploy(ctx, session, follow(c))
	}
	c.warn("While rolling group " + d.Group)
	c.fail(ctx, "The change has not arrived in group "+d.Group, err)
	return deployed
}

// follow keeps what the user must see when the roll is over. The session logs every event as it happens.
func follow(c *call) func(roll.Event) {
	return func(event roll.Event) {
		if event.Kind == roll.EventWarning || event.Kind == roll.EventFailure {
			c.tell(report.Warn("%s", event))
		}
	}
}

func (r rolloutResource) Read(ctx context.Context, request resource.ReadRequest, reply *resource.ReadResponse) {
	prior := request.State.Raw
	c, in := open[rolloutArguments](prior, &reply.Diagnostics, rolloutAttributes)
	before, group := stored[rolloutResults](prior), "group "+in.GroupName
	var seen roll.Observation
	session, err := r.provider.connect(ctx, before.ARN)
	if err == nil {
		seen, err = in.declared(c, prior, recall[rolloutMemory](ctx, c, request.Private)).Observe(ctx, session)
	}
	switch {
	case roll.IsGone(err):
		reply.State.RemoveResource(ctx)
	case errors.Is(err, errNotKnownYet) && before.ARN != "":
		// What cannot be looked at now is looked at during the apply.
		reply.State.Raw = with(prior, rolloutWork{Pending: true}, false)
	case !c.fail(ctx, "Cannot read "+group, err):
		reply.State.Raw = with(prior, resultsOf(seen.Status, before.Replaced, seen.Drifted), false)
		c.tell(seen.Found...)
		c.warn("About " + group)
	}
}

func (r rolloutResource) Delete(ctx context.Context, request resource.DeleteRequest, reply *resource.DeleteResponse) {
	prior := request.State.Raw
	c, in := open[rolloutArguments](prior, &reply.Diagnostics, rolloutAttributes)
	ctx, cancel := within(ctx, c.timeouts().Delete)
	defer cancel()
	session, err := r.provider.connect(ctx, stored[rolloutResults](prior).ARN)
	if err == nil {
		err = in.declared(c, prior, recall[rolloutMemory](ctx, c, request.Private)).Delete(ctx, session, follow(c))
	}
	c.warn("While leaving group " + in.GroupName)
	c.fail(ctx, "Cannot end the roll of group "+in.GroupName, err)
}

func (rolloutResource) ImportState(ctx context.Context, request resource.ImportStateRequest, reply *resource.ImportStateResponse) {
	reply.Diagnostics.Append(reply.State.SetAttribute(ctx, path.Root("group_name"), request.ID)...)
	c, _ := open[rolloutArguments](reply.State.Raw, &reply.Diagnostics, rolloutAttributes)
	remember(ctx, c, reply.Private, rolloutMemory{Key: rand.Text(), Record: roll.Record{Triggers: roll.TriggerRecord{Unrecorded: true}}})
}
