package pulumi

import (
	"context"
	_ "embed"
	"errors"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/evenkeel/evenkeel/internal/eks/nodegroup"
	"github.com/evenkeel/evenkeel/internal/pulumi/typed"
)

type nodeGroupChange = typed.Change[nodeGroupInputs, nodeGroupOutputs]

//go:embed nodegroup.md
var nodeGroupDescription string

func nodeGroupResource() typed.Member {
	return &typed.Resource[nodeGroupInputs, nodeGroupOutputs]{
		Name:        "NodeGroup",
		Description: nodeGroupDescription,
		Upgrades: []func(inputs, outputs property.Map) (property.Map, property.Map){
			func(inputs, outputs property.Map) (property.Map, property.Map) {
				return withoutMetadataTags(inputs), withoutMetadataTags(outputs)
			},
		},
		Check: checkNodeGroup, Diff: diffNodeGroup, Preview: previewNodeGroup,
		Create: createNodeGroup, Update: updateNodeGroup, Read: readNodeGroup, Delete: deleteNodeGroup,
	}
}

// withoutMetadataTags drops an input of version 1 that EKS never passed on to the nodes.
func withoutMetadataTags(state property.Map) property.Map {
	launch := state.Get("launch")
	if !launch.IsMap() || !launch.AsMap().Get("metadataOptions").IsMap() {
		return state
	}
	options := launch.AsMap().Get("metadataOptions")
	options = property.WithGoValue(options, options.AsMap().Delete("instanceMetadataTags"))
	return state.Set("launch", property.WithGoValue(launch, launch.AsMap().Set("metadataOptions", options)))
}

// nodeGroupDiffs holds a nodeGroupDiff by URN, since the engine tells neither half of a replacement about the other.
var nodeGroupDiffs sync.Map

type nodeGroupDiff struct {
	// old is for Create: a group that was imported or renamed does not carry the owner's tag yet.
	old nodeGroupState
	// declared is for Delete, which is given only the old inputs, so that the program can still change how it drains.
	declared nodeGroupInputs
}

func lastNodeGroupDiff(c *typed.Call) (nodeGroupDiff, bool) {
	stored, _ := nodeGroupDiffs.Load(c.URN)
	diff, seen := stored.(nodeGroupDiff)
	return diff, seen
}

func nodeGroupClient(ctx context.Context, c *typed.Call) (*nodegroup.Client, error) {
	session, err := c.AWS(ctx)
	return nodegroup.New(session), err
}

func (in nodeGroupInputs) options(c *typed.Call) nodegroup.Options {
	return nodegroup.Options{Poll: in.Poll, ReadyTimeout: in.ReadyTimeout, Kubeconfig: in.Kubeconfig, Context: in.Context, Report: func(event nodegroup.Event) {
		if event.Kind == nodegroup.EventProgress {
			c.Status(event.Message.Spell(c))
		} else {
			c.Tell(event.Message)
		}
	}}
}

func (in nodeGroupInputs) drain() nodegroup.Drain {
	return nodegroup.Drain{Skip: in.NoDrain, Force: in.ForceDrain, Timeout: in.DrainTimeout}
}

func changeOfNodeGroup(c *nodeGroupChange) nodegroup.Change {
	change := nodegroup.Change{Spec: c.Inputs.spec(), Owner: nodegroup.OwnerOf(string(c.URN)), Options: c.Inputs.options(&c.Call)}
	if c.Old != nil {
		change.Previous = c.Old.Inputs.declared()
	} else if diff, seen := lastNodeGroupDiff(&c.Call); seen {
		change.Previous = diff.old.Inputs.declared()
	}
	return change
}

func createNodeGroup(ctx context.Context, c *nodeGroupChange) error {
	return applyNodeGroup(ctx, c, (*nodegroup.Client).Create)
}

func updateNodeGroup(ctx context.Context, c *nodeGroupChange) error {
	return applyNodeGroup(ctx, c, (*nodegroup.Client).Converge)
}

func applyNodeGroup(ctx context.Context, c *nodeGroupChange, apply func(*nodegroup.Client, context.Context, nodegroup.Change) (*nodegroup.Group, error)) error {
	client, err := nodeGroupClient(ctx, &c.Call)
	if err != nil {
		return err
	}
	live, err := apply(client, ctx, changeOfNodeGroup(c))
	if live != nil {
		c.ID, c.Outputs = c.Inputs.ref().String(), nodeGroupOutputsOf(*live)
	}
	return err
}

func readNodeGroup(ctx context.Context, r *typed.Read[nodeGroupInputs, nodeGroupOutputs]) error {
	client, err := nodeGroupClient(ctx, &r.Call)
	if err != nil {
		return err
	}
	var spec nodegroup.Spec
	var live nodegroup.Group
	if r.Importing {
		r.Inputs.AsFound = true
		spec, live, err = client.Import(ctx, r.ID, nodegroup.OwnerOf(string(r.URN)))
	} else {
		spec, live, err = client.Refresh(ctx, r.Inputs.spec())
	}
	if r.Gone = errors.Is(err, nodegroup.ErrNotFound); r.Gone {
		return nil
	} else if err != nil {
		return err
	}
	r.Inputs.adopt(spec)
	r.Outputs = nodeGroupOutputsOf(live)
	for _, issue := range live.Issues {
		r.Warn(issue.String())
	}
	return nil
}

func deleteNodeGroup(ctx context.Context, d *typed.Delete[nodeGroupInputs, nodeGroupOutputs]) error {
	client, err := nodeGroupClient(ctx, &d.Call)
	if err != nil {
		return err
	}
	latest := d.Inputs
	if diff, seen := lastNodeGroupDiff(&d.Call); seen && diff.declared.ClusterName == latest.ClusterName {
		latest = diff.declared
	}
	return client.Delete(ctx, nodegroup.Deletion{
		Ref: d.Inputs.ref(), Owner: nodegroup.OwnerOf(string(d.URN)), OwnTemplate: d.Inputs.Launch != nil,
		Drain: latest.drain(), Options: latest.options(&d.Call),
	})
}
