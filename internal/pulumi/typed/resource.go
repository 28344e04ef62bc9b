package typed

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil/rpcerror"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	"github.com/pulumi/pulumi/sdk/v3/go/propertyrpc"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/evenkeel/evenkeel/internal/report"
)

const (
	versionKey = "__stateVersion"
	// unfinishedKey marks the state of a failed create or update. The engine's own mark is cleared by a refresh.
	unfinishedKey = "__unfinished"
)

// Resource declares a resource with the inputs I and the outputs O. Every input is an output too, unless
// O has a property of the same name. Each hook's context ends on Ctrl-C and at the resource's custom timeout.
type Resource[I, O any] struct {
	Name string
	// Description is Markdown.
	Description string
	// Paths gives the input for each setting whose name in camel case is not the input's.
	Paths map[report.Setting]string
	// Upgrades holds a step for each change to the stored form: the first turns version 1 into version 2.
	Upgrades []func(inputs, outputs property.Map) (property.Map, property.Map)

	// Check, Diff and Preview are optional. Preview stands in for Create and Update in a preview.
	Check   func(context.Context, *Check[I, O]) error
	Diff    func(context.Context, *Diff[I, O]) error
	Preview func(context.Context, *Change[I, O]) error
	Create  func(context.Context, *Change[I, O]) error
	Update  func(context.Context, *Change[I, O]) error
	Read    func(context.Context, *Read[I, O]) error
	Delete  func(context.Context, *Delete[I, O]) error

	once            sync.Once
	inputs, outputs *shape
}

// lifecycle is a Resource with its types erased.
type lifecycle interface {
	check(context.Context, *Server, *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error)
	diff(context.Context, *Server, *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error)
	change(context.Context, *Server, *pulumirpc.UpdateRequest) (string, *structpb.Struct, error)
	read(context.Context, *Server, *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error)
	delete(context.Context, *Server, *pulumirpc.DeleteRequest) error
}

func (r *Resource[I, O]) declaration() declaration {
	r.once.Do(func() { r.inputs, r.outputs = shapeOf(reflect.TypeFor[I]()), shapeOf(reflect.TypeFor[O]()) })
	return declaration{name: r.Name, description: r.Description, inputs: r.inputs, outputs: r.outputs}
}

func (r *Resource[I, O]) version() int { return len(r.Upgrades) + 1 }

// opened is a request's stored state, brought up to date, and its new inputs.
type opened[I, O any] struct {
	call       Call
	state      State[I, O]
	olds       property.Map
	outputs    property.Map
	stored     bool
	unfinished bool
}

// open reads a request. Without news, the call is about the stored inputs.
func (r *Resource[I, O]) open(s *Server, urn string, oldInputs, oldOutputs, news *structpb.Struct) (opened[I, O], error) {
	sets, err := unmarshal(oldInputs, oldOutputs, news)
	if err != nil {
		return opened[I, O]{}, err
	}
	olds, outputs, inputs := sets[0], sets[1], sets[2]
	version := outputs.Get(versionKey)
	if version.IsNumber() {
		from := int(version.AsNumber())
		if from < 1 || from > r.version() {
			return opened[I, O]{}, fmt.Errorf("this %s's state has version %d, and this provider reads up to version %d: use a newer provider", r.Name, from, r.version())
		}
		for _, upgrade := range r.Upgrades[from-1:] {
			olds, outputs = upgrade(olds, outputs)
		}
	}
	// An input added since the state was written takes its default, and so shows no change.
	olds = r.inputs.complete(property.New(olds)).AsMap()
	if news == nil {
		inputs = olds
	}
	o := opened[I, O]{
		call:       s.newCall(urn, r.inputs, r.inputs.complete(property.New(inputs)).AsMap(), olds),
		olds:       olds,
		outputs:    outputs,
		stored:     version.IsNumber(),
		unfinished: !outputs.Get(unfinishedKey).IsNull(),
	}
	o.call.paths = r.Paths
	// What was stored is not judged again: a rule added since must not block a delete.
	o.state.Inputs, _ = decodeAs[I](r.inputs, olds)
	o.state.Outputs, _ = decodeAs[O](r.outputs, outputs)
	for _, f := range r.outputs.fields {
		if home := outputs.Get(f.name); f.home && home.IsString() {
			o.call.home = home.AsString()
		}
	}
	return o, nil
}

func unmarshal(sets ...*structpb.Struct) ([]property.Map, error) {
	decoded := make([]property.Map, len(sets))
	for i, set := range sets {
		var err error
		if decoded[i], err = propertyrpc.Unmarshal(set); err != nil {
			return nil, fmt.Errorf("reading the engine's request: %w", err)
		}
	}
	return decoded, nil
}

// store builds the state to hand to the engine.
func (r *Resource[I, O]) store(call *Call, inputs property.Map, outputs O, unfinished bool) property.Map {
	state := inputs.AsMap()
	for name, value := range call.secrets.mark(r.outputs.encodeObject(reflect.ValueOf(outputs), false)).All {
		state[name] = value.WithSecret(value.Secret() || inputs.Get(name).HasSecrets())
	}
	state[versionKey] = property.New(float64(r.version()))
	if unfinished {
		state[unfinishedKey] = property.New(true)
	}
	return property.NewMap(state)
}

func (r *Resource[I, O]) check(ctx context.Context, s *Server, request *pulumirpc.CheckRequest) (*pulumirpc.CheckResponse, error) {
	o, err := r.open(s, request.GetUrn(), request.GetOlds(), request.GetOldOutputs(), cmp.Or(request.GetNews(), &structpb.Struct{}))
	if err != nil {
		return nil, err
	}
	check := &Check[I, O]{Validation: validate[I](o.call), request: request}
	if len(request.GetOlds().GetFields()) > 0 {
		check.Old, check.olds = &o.state, o.olds
	}
	if r.Check != nil && !check.Failed() {
		if err := r.Check(ctx, check); err != nil {
			return nil, check.explain(ctx, err)
		}
	}
	return &pulumirpc.CheckResponse{Inputs: propertyrpc.Marshal(check.inputs), Failures: check.failures()}, nil
}

func (r *Resource[I, O]) diff(ctx context.Context, s *Server, request *pulumirpc.DiffRequest) (*pulumirpc.DiffResponse, error) {
	o, err := r.open(s, request.GetUrn(), request.GetOldInputs(), request.GetOlds(), cmp.Or(request.GetNews(), &structpb.Struct{}))
	if err != nil {
		return nil, err
	}
	diff := &Diff[I, O]{Call: o.call, ID: request.GetId(), Old: o.state, found: r.inputs.compareInputs(o.olds, o.call.inputs)}
	diff.Inputs, _ = decodeAs[I](r.inputs, o.call.inputs)
	if r.Diff != nil {
		if err := r.Diff(ctx, diff); err != nil {
			return nil, diff.explain(ctx, err)
		}
	}
	response := diff.found.response()
	response.DeleteBeforeReplace = diff.DeleteFirst
	if o.unfinished {
		response.Changes = pulumirpc.DiffResponse_DIFF_SOME
	}
	return response, nil
}

// change creates the resource if the request has no id, and updates it otherwise.
func (r *Resource[I, O]) change(ctx context.Context, s *Server, request *pulumirpc.UpdateRequest) (string, *structpb.Struct, error) {
	o, err := r.open(s, request.GetUrn(), request.GetOldInputs(), request.GetOlds(), cmp.Or(request.GetNews(), &structpb.Struct{}))
	if err != nil {
		return "", nil, err
	}
	valid := validate[I](o.call)
	if valid.Failed() {
		// The engine skips Check while the provider's own configuration is unknown.
		first := valid.failures()[0]
		return "", nil, fmt.Errorf("%s: %s", first.GetProperty(), first.GetReason())
	}
	change := &Change[I, O]{Call: o.call, ID: request.GetId(), Inputs: valid.Inputs, knownOutputs: map[string]bool{}}
	hook, lastGood := r.Create, o.call.inputs
	if change.ID != "" {
		hook, lastGood = r.Update, o.olds
		change.Old, change.found = &o.state, r.inputs.compareInputs(o.olds, o.call.inputs)
		// Decoding afresh keeps the hook's edits to maps and slices out of Old.
		change.Outputs, _ = decodeAs[O](r.outputs, r.outputs.encodeObject(reflect.ValueOf(o.state.Outputs), false))
	}
	if request.GetPreview() {
		state, err := r.preview(ctx, change)
		return "", propertyrpc.Marshal(state), err
	}
	err = hook(ctx, change)
	id := change.secrets.redact(change.ID)
	if err == nil {
		return id, propertyrpc.Marshal(r.store(&change.Call, change.inputs, change.Outputs, false)), nil
	}
	if err = change.explain(ctx, err); id == "" {
		return "", nil, err
	}
	return "", nil, rpcerror.WithDetails(rpcerror.New(codes.Unknown, err.Error()), &pulumirpc.ErrorResourceInitFailed{
		Id:         id,
		Properties: propertyrpc.Marshal(r.store(&change.Call, lastGood, change.Outputs, true)),
		Reasons:    []string{err.Error()},
	})
}

func (r *Resource[I, O]) preview(ctx context.Context, change *Change[I, O]) (property.Map, error) {
	if r.Preview != nil {
		if err := r.Preview(ctx, change); err != nil {
			return property.Map{}, change.explain(ctx, err)
		}
	}
	for name := range change.knownOutputs {
		r.outputs.follow(property.Value{}, name)
	}
	state := r.store(&change.Call, change.inputs, change.Outputs, false)
	for _, f := range r.outputs.fields {
		known, said := change.knownOutputs[f.name]
		if !said {
			known = f.stable && change.Old != nil
		}
		if !known {
			state = state.Set(f.name, property.New(property.Computed).WithSecret(f.secret))
		}
	}
	return state, nil
}

func (r *Resource[I, O]) read(ctx context.Context, s *Server, request *pulumirpc.ReadRequest) (*pulumirpc.ReadResponse, error) {
	o, err := r.open(s, request.GetUrn(), request.GetInputs(), request.GetProperties(), nil)
	if err != nil {
		return nil, err
	}
	read := &Read[I, O]{Call: o.call, ID: request.GetId(), State: o.state, Importing: !o.stored}
	if err := r.Read(ctx, read); err != nil {
		return nil, read.explain(ctx, err)
	}
	if read.Gone {
		return &pulumirpc.ReadResponse{}, nil
	}
	live := r.inputs.complete(r.inputs.encode(reflect.ValueOf(read.Inputs), true))
	inputs := r.inputs.reconcile(property.New(o.olds), live).AsMap()
	return &pulumirpc.ReadResponse{
		Id:         read.secrets.redact(read.ID),
		Inputs:     propertyrpc.Marshal(inputs),
		Properties: propertyrpc.Marshal(r.store(&read.Call, inputs, read.Outputs, o.unfinished)),
	}, nil
}

func (r *Resource[I, O]) delete(ctx context.Context, s *Server, request *pulumirpc.DeleteRequest) error {
	o, err := r.open(s, request.GetUrn(), request.GetOldInputs(), request.GetProperties(), nil)
	if err != nil {
		return err
	}
	call := &Delete[I, O]{Call: o.call, ID: request.GetId(), State: o.state}
	if err := r.Delete(ctx, call); err != nil {
		return call.explain(ctx, err)
	}
	return nil
}
