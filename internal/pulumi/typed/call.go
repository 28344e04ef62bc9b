package typed

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/logging"
	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/report"
)

// Call is what every hook can do, and the voice in which its findings and errors are spelled.
// Paths are in Pulumi's notation, such as "taints[0].key".
type Call struct {
	// URN is empty in a function.
	URN resource.URN

	server  *Server
	shape   *shape
	inputs  property.Map
	secrets secrets
	paths   map[report.Setting]string
	// home is the ARN in the stored state, if there is one.
	home string
}

func (s *Server) newCall(urn string, inputs *shape, values property.Map, others ...property.Map) Call {
	hidden := secretsOf(append(others, values)...)
	if len(hidden) > 0 {
		logging.AddGlobalSecretFilter(hidden, redacted)
	}
	return Call{URN: resource.URN(urn), server: s, shape: inputs, inputs: values, secrets: hidden}
}

// AWS returns the provider's session. It refuses one that is in another account or region than the
// stored resource, where everything would seem to be gone.
func (c *Call) AWS(ctx context.Context) (*awsapi.Session, error) {
	session, err := c.server.connect(ctx)
	if err != nil || c.home == "" {
		return session, err
	}
	return session, session.RequireHome(ctx, c.home, "pulumi state delete")
}

// Known reports whether these inputs, or all of them if none is named, are known in full. Only a preview
// has unknown inputs; they decode as zero values.
func (c *Call) Known(paths ...string) bool {
	if len(paths) == 0 {
		return !c.inputs.HasComputed()
	}
	return !slices.ContainsFunc(paths, func(path string) bool { return c.input(path).HasComputed() })
}

// Given reports whether an input has a value, known or not. A default counts.
func (c *Call) Given(path string) bool { return !c.input(path).IsNull() }

func (c *Call) input(path string) property.Value {
	_, value := c.shape.follow(property.New(c.inputs), path)
	return value
}

// Status shows progress in the engine's Info column. It does not stay in the final output.
func (c *Call) Status(message string) { c.say(Host.LogStatus, diag.Info, message) }

// Info adds a line that stays in the output.
func (c *Call) Info(message string) { c.say(Host.Log, diag.Info, message) }

// Warn adds a warning that stays in the output.
func (c *Call) Warn(message string) { c.say(Host.Log, diag.Warning, message) }

func (c *Call) say(send func(Host, context.Context, diag.Severity, resource.URN, string) error, severity diag.Severity, message string) {
	if c.server.host != nil {
		// A message that the engine cannot take is no reason to stop the work.
		_ = send(c.server.host, context.Background(), severity, c.URN, c.secrets.redact(message))
	}
}

// explain words an error for the engine, with the reason that ctx ended and without secrets.
func (c *Call) explain(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil && !strings.Contains(err.Error(), cause.Error()) {
		err = fmt.Errorf("%w: %w", cause, err)
	}
	return errors.New(c.secrets.redact(report.SpellError(err, c)))
}

// Validation is a call that can find fault with its inputs.
type Validation[I any] struct {
	Call
	Inputs I
	failed failures
}

// Fail reports a bad input on its property.
func (v *Validation[I]) Fail(path, format string, args ...any) {
	v.input(path)
	v.failed.add(path, format, args...)
}

// Failed reports whether any input has been found bad.
func (v *Validation[I]) Failed() bool { return len(v.failed) > 0 }

func (v *Validation[I]) failures() []*pulumirpc.CheckFailure {
	for _, failure := range v.failed {
		failure.Reason = v.secrets.redact(failure.Reason)
	}
	return v.failed
}

func validate[I any](call Call) Validation[I] {
	inputs, failed := decodeAs[I](call.shape, call.inputs)
	return Validation[I]{Call: call, Inputs: inputs, failed: failed}
}

// State is what Pulumi has stored for a resource. After a failed update it holds the inputs of the last
// good one, with the outputs that the failed one left.
type State[I, O any] struct {
	Inputs  I
	Outputs O
}

// Check is the call that validates inputs. Its hook runs once they all have the right types.
type Check[I, O any] struct {
	Validation[I]
	// Old is nil for a new resource, and in the second Check of a replacement. Older engines send no outputs.
	Old *State[I, O]

	olds    property.Map
	request *pulumirpc.CheckRequest
}

// Changed is as for Diff. It is false if Old is nil.
func (c *Check[I, O]) Changed(paths ...string) bool {
	return c.Old != nil && c.changed(c.shape.compareInputs(c.olds, c.inputs), paths)
}

// Set stores a top-level input that the program left out. The value has the field's type.
func (c *Check[I, O]) Set(name string, value any) {
	s, _ := c.shape.follow(property.Value{}, name)
	c.set(name, s.complete(s.encode(reflect.ValueOf(value), true)))
}

func (c *Check[I, O]) set(name string, value property.Value) {
	c.inputs = c.inputs.Set(name, value)
	c.Inputs, _ = decodeAs[I](c.shape, c.inputs)
}

// AutoName gives a top-level input that the program left out the stored name, or else a new one, as the
// stack's autonaming settings ask. It reports whether a replacement would get another name.
func (c *Check[I, O]) AutoName(name string, maxLength int) bool {
	const suffixLength = 7
	naming := c.request.GetAutonaming()
	switch {
	case c.Given(name):
		return false
	case !c.olds.Get(name).IsNull():
		c.set(name, c.olds.Get(name))
	case naming.GetMode() == pulumirpc.CheckRequest_AutonamingOptions_DISABLE:
		c.Fail(name, "%s is required, as the stack turns automatic names off", name)
	case naming.GetProposedName() != "":
		c.set(name, property.New(naming.GetProposedName()))
	default:
		prefix := c.URN.Name()
		prefix = prefix[:min(len(prefix), maxLength-suffixLength-1)] + "-"
		generated, err := resource.NewUniqueName(c.request.GetRandomSeed(), prefix, suffixLength, maxLength, nil)
		if err != nil {
			c.Fail(name, "making a name: %v", err)
		}
		c.set(name, property.New(generated))
	}
	return naming.GetProposedName() == "" || naming.GetProposedName() != c.input(name).AsString()
}

// Diff is the call that decides between no change, an update and a replacement. Its hook runs after the
// inputs have been compared, and amends the result.
type Diff[I, O any] struct {
	Call
	ID     string
	Inputs I
	Old    State[I, O]
	// DeleteFirst makes a replacement delete the old resource before it creates the new one.
	DeleteFirst bool

	found differences
}

// Changed reports whether any of these inputs, or any at all if none is named, differs or is unknown.
func (d *Diff[I, O]) Changed(paths ...string) bool { return d.changed(d.found, paths) }

func (c *Call) changed(found differences, paths []string) bool {
	if len(paths) == 0 {
		return len(found) > 0
	}
	return slices.ContainsFunc(paths, func(path string) bool {
		c.input(path)
		return len(found.touching(path)) > 0
	})
}

// Drift asks for an update although no input changed, and names the top-level input or output to blame.
func (d *Diff[I, O]) Drift(name string) {
	if len(d.found.touching(name)) == 0 {
		d.found[name] = difference{kind: pulumirpc.PropertyDiff_UPDATE, top: name, drift: true}
	}
}

// SetReplace decides whether the changes at path, if there are any, replace the resource.
func (d *Diff[I, O]) SetReplace(path string, replace bool) {
	d.input(path)
	for _, changed := range d.found.touching(path) {
		change := d.found[changed]
		change.replace = replace
		d.found[changed] = change
	}
}

// Ignore drops the changes at or inside path.
func (d *Diff[I, O]) Ignore(path string) {
	d.input(path)
	for _, changed := range d.found.touching(path) {
		if within(changed, path) {
			delete(d.found, changed)
		}
	}
}

// Change is the call that creates or updates a resource, or previews either.
type Change[I, O any] struct {
	Call
	// ID is for Create to set, as soon as something exists: an error after that keeps the resource in the
	// state, to be finished by an update. Secrets in it are blotted out, so only an import should read it.
	ID     string
	Inputs I
	// Old is nil in a create.
	Old *State[I, O]
	// Outputs start as the stored ones, and are stored even when the hook fails.
	Outputs O

	found        differences
	knownOutputs map[string]bool
}

// Changed is as for Diff. An update also runs to finish a failed one, so it should converge from what is
// live rather than lean on this.
func (c *Change[I, O]) Changed(paths ...string) bool { return c.changed(c.found, paths) }

// SetKnown says, in a preview, whether these outputs are known. By default only those tagged "stable"
// are, and only in an update.
func (c *Change[I, O]) SetKnown(known bool, outputs ...string) {
	for _, name := range outputs {
		c.knownOutputs[name] = known
	}
}

// Read is the call that refreshes or imports a resource. Its hook overwrites Inputs and Outputs with what
// is live; inputs that mean the same as before keep their stored form.
type Read[I, O any] struct {
	Call
	ID string
	State[I, O]
	// Importing means that there is only the ID to go by. Inputs then start as the defaults.
	Importing bool
	// Gone is for the hook to set when the resource does not exist.
	Gone bool
}

// Delete is the call that removes a resource.
type Delete[I, O any] struct {
	Call
	ID string
	State[I, O]
}
