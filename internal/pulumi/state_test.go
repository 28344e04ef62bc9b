package pulumi

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/evenkeel/evenkeel/internal/pulumi/typed/typedtest"
)

func stateFixture(t *testing.T, file string) (state typedtest.State) {
	t.Helper()
	text, err := os.ReadFile("testdata/state/" + file)
	if err == nil {
		err = json.Unmarshal(text, &state)
	}
	if err != nil {
		t.Fatal(err)
	}
	return state
}
