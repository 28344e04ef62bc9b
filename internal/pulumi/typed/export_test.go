package typed

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/structpb"
)

// Stored is a Resource of any type, as the tests of stored state see it.
type Stored interface {
	// StateVersions returns the resource's name, and how many forms its state has had.
	StateVersions() (string, int)
	// VerifyState fails if any part of a stored state would be lost in opening it.
	VerifyState(inputs, outputs *structpb.Struct) error
}

func (r *Resource[I, O]) StateVersions() (string, int) { return r.Name, r.version() }

func (r *Resource[I, O]) VerifyState(inputs, outputs *structpb.Struct) error {
	declared := r.declaration()
	o, err := r.open(nil, "", inputs, outputs, nil)
	if err != nil {
		return err
	}
	for _, f := range declared.inputs.fields {
		if _, overridden := declared.outputs.field(f.name); !overridden {
			o.outputs = o.outputs.Delete(f.name)
		}
	}
	_, badInputs := decodeAs[I](declared.inputs, o.olds)
	_, badOutputs := decodeAs[O](declared.outputs, o.outputs)
	if failed := slices.Concat(badInputs, badOutputs); len(failed) > 0 {
		return fmt.Errorf("the state does not fit: %v", failed)
	}
	return nil
}
