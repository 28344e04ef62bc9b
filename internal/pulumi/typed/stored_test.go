package typed_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/evenkeel/evenkeel/internal/pulumi"
	"github.com/evenkeel/evenkeel/internal/pulumi/typed"
	"github.com/evenkeel/evenkeel/internal/pulumi/typed/typedtest"
)

// A fixture is what a released provider stored. Never edit one: add an upgrade and a new fixture instead.
func TestTheStateOfEveryResourceVersionOpens(t *testing.T) {
	for _, member := range pulumi.Package().Members {
		stored, ok := member.(typed.Stored)
		if !ok {
			continue
		}
		name, versions := stored.StateVersions()
		for version := 1; version <= versions; version++ {
			file := fmt.Sprintf("%s.v%d.json", name, version)
			t.Run(file, func(t *testing.T) {
				var state typedtest.State
				text, err := os.ReadFile("../testdata/state/" + file)
				if err = cmp.Or(err, json.Unmarshal(text, &state)); err != nil {
					t.Fatal(err)
				}
				if got := state.Outputs["__stateVersion"]; got != float64(version) {
					t.Errorf("the fixture has version %v", got)
				}
				inputs, inputsErr := structpb.NewStruct(state.Inputs)
				outputs, outputsErr := structpb.NewStruct(state.Outputs)
				if inputsErr != nil || outputsErr != nil {
					t.Fatal(inputsErr, outputsErr)
				}
				if err := stored.VerifyState(inputs, outputs); err != nil {
					t.Error(err)
				}
			})
		}
	}
}
