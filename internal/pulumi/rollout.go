package pulumi

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"

	"github.com/evenkeel/evenkeel/internal/pulumi/typed"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll"
)

type (
	rolloutState  = typed.State[rolloutInputs, rolloutOutputs]
	rolloutCheck  = typed.Check[rolloutInputs, rolloutOutputs]
	rolloutChange = typed.Change[rolloutInputs, rolloutOutputs]
)

//go:embed rollout.md
var rolloutDescription string

func rolloutResource() typed.Member {
	return &typed.Resource[rolloutInputs, rolloutOutputs]{
		Name: "Rollout", Description: rolloutDescription, Paths: rolloutPaths,
		Check: checkRollout, Diff: diffRollout, Preview: previewRollout,
		Create: deployRollout, Update: deployRollout, Read: readRollout, Delete: deleteRollout,
	}
}

type rolloutOutputs struct {
	ARN         string       `pulumi:"arn,stable,home" doc:"The group's ARN."`
	Runs        []rolloutRun `pulumi:"runs" doc:"What the instances run. There is more than one entry if they differ."`
	InstanceIDs []string     `pulumi:"instanceIds" doc:"The ids of the group's instances, sorted, as of the last deploy that changed this resource or the last refresh."`
	Outdated    int          `pulumi:"outdated" doc:"How many of them do not run what the group names, such as protected ones that were skipped."`
	Replaced    int          `pulumi:"replaced" doc:"How many instances the last create or update replaced."`

	Triggers triggerState     `pulumi:"__triggers"`
	Proven   destinationState `pulumi:"__proven"`
	Failure  *failureState    `pulumi:"__failure"`
}

// triggerState is the stored form of a roll.TriggerRecord.
type triggerState struct {
	// Key keys the triggers' digest.
	Key        string   `pulumi:"key,secret"`
	Unrecorded bool     `pulumi:"unrecorded"`
	Attempt    string   `pulumi:"attempt"`
	Before     []string `pulumi:"before"`
}

// failureState is the stored form of a roll.Failure.
type failureState struct {
	Target destinationState `pulumi:"target"`
	Left   destinationState `pulumi:"left"`
}

type destinationState struct {
	Version             string `pulumi:"version"`
	TemplateName        string `pulumi:"templateName"`
	TemplateID          string `pulumi:"templateId"`
	LaunchConfiguration string `pulumi:"launchConfiguration"`
}

type rolloutRun struct {
	LaunchConfiguration string `pulumi:"launchConfiguration" doc:"The launch configuration's name, or empty."`
	TemplateID          string `pulumi:"templateId" doc:"The launch template's id, or empty."`
	TemplateName        string `pulumi:"templateName" doc:"The launch template's name, or empty."`
	Version             string `pulumi:"version" doc:"The launch template's version number, or empty."`
	Count               int    `pulumi:"count" doc:"How many instances run this."`
	Outdated            bool   `pulumi:"outdated" doc:"Whether they differ from what the group names."`
}

func (o *rolloutOutputs) observe(status roll.Status) {
	o.ARN, o.Outdated, o.InstanceIDs, o.Runs = status.ARN, status.Outdated, roll.InstanceIDs(status), nil
	for _, cohort := range status.Cohorts {
		runs := cohort.Runs
		o.Runs = append(o.Runs, rolloutRun{
			LaunchConfiguration: runs.LaunchConfiguration, TemplateID: runs.TemplateID, TemplateName: runs.TemplateName,
			Version: runs.Version, Count: cohort.Count, Outdated: cohort.Outdated,
		})
	}
	o.Triggers.Key = cmp.Or(o.Triggers.Key, rand.Text())
}

func (o *rolloutOutputs) record() *roll.Record {
	record := &roll.Record{Triggers: roll.TriggerRecord{Unrecorded: o.Triggers.Unrecorded, Attempt: o.Triggers.Attempt, Before: o.Triggers.Before}}
	record.Proven = roll.Destination(o.Proven)
	if o.Failure != nil {
		record.Failure = &roll.Failure{Target: roll.Destination(o.Failure.Target), Left: roll.Destination(o.Failure.Left)}
	}
	return record
}

func (o *rolloutOutputs) keep(record roll.Record) {
	triggers := record.Triggers
	o.Triggers, o.Failure = triggerState{Key: o.Triggers.Key, Unrecorded: triggers.Unrecorded, Attempt: triggers.Attempt, Before: triggers.Before}, nil
	o.Proven = destinationState(record.Proven)
	if failure := record.Failure; failure != nil {
		o.Failure = &failureState{Target: destinationState(failure.Target), Left: destinationState(failure.Left)}
	}
}

func checkRollout(ctx context.Context, c *rolloutCheck) error {
	old := c.Old
	if c.Changed("groupName") {
		old = nil
	}
	d := declared(&c.Call, c.Inputs, old)
	if err := c.Refuse(d.Problems()...).Err(); err != nil || c.Failed() || !c.Known() || c.Old != nil && !c.Changed() {
		return err
	}
	session, err := c.AWS(ctx)
	if err != nil {
		return err
	}
	refusals, err := d.Check(ctx, session)
	// One that blames no input of ours is left to the preview.
	c.Refuse(refusals...)
	return err
}

func diffRollout(ctx context.Context, d *typed.Diff[rolloutInputs, rolloutOutputs]) error {
	if d.Changed("groupName") {
		return nil
	}
	session, err := d.AWS(ctx)
	if err != nil {
		return err
	}
	drifted, found, err := declared(&d.Call, d.Inputs, &d.Old).Drifted(ctx, session)
	if d.Tell(found...); drifted {
		d.Drift("runs")
	}
	return err
}

func previewRollout(ctx context.Context, c *rolloutChange) error {
	session, err := c.AWS(ctx)
	if err != nil {
		return err
	}
	found, err := declared(&c.Call, c.Inputs, c.Old).Preview(ctx, session)
	c.Tell(found...)
	return err
}

func deployRollout(ctx context.Context, c *rolloutChange) error {
	session, err := c.AWS(ctx)
	if err != nil {
		return err
	}
	deployed, err := declared(&c.Call, c.Inputs, c.Old).Deploy(ctx, session, follow(&c.Call))
	if deployed == nil {
		return err
	}
	c.ID, c.Outputs.Replaced = c.Inputs.GroupName, deployed.Replaced
	c.Outputs.observe(deployed.Status)
	c.Outputs.keep(deployed.Record)
	if err == nil && deployed.Replaced > 0 {
		c.Status(report.Count(deployed.Replaced, "instance") + " replaced")
	}
	return err
}

// follow puts a roll's progress in the engine's status column.
func follow(c *typed.Call) func(roll.Event) {
	return func(event roll.Event) {
		switch message := event.Spell(c); event.Kind {
		case roll.EventProgress:
			c.Status(message)
		case roll.EventWarning, roll.EventFailure:
			c.Warn(message)
		case roll.EventInfo:
			c.Info(message)
		default:
		}
	}
}

func readRollout(ctx context.Context, r *typed.Read[rolloutInputs, rolloutOutputs]) error {
	if r.Importing {
		r.Inputs.GroupName, r.Outputs.Triggers.Unrecorded = r.ID, true
	}
	session, err := r.AWS(ctx)
	if err != nil {
		return err
	}
	status, err := roll.StatusOf(ctx, session, r.Inputs.GroupName)
	if r.Gone = roll.IsGone(err); r.Gone {
		return nil
	}
	r.Outputs.observe(status)
	return err
}

func deleteRollout(ctx context.Context, d *typed.Delete[rolloutInputs, rolloutOutputs]) error {
	session, err := d.AWS(ctx)
	if err != nil {
		return err
	}
	return declared(&d.Call, d.Inputs, &d.State).Delete(ctx, session, follow(&d.Call))
}
