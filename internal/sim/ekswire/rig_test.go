package ekswire_test

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/smithy-go"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/ekstest"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
)

var prod, general = new("prod"), new("general")

// rig is a simulator on a fake clock, and the real SDK's client for it.
type rig struct {
	*testing.T
	*ekstest.EKS
	aws    *simtest.AWS
	client *eks.Client
}

func simulate(t *testing.T, readings simeks.Readings, test func(rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		aws := simtest.New(t, sim.Options{})
		test(rig{t, ekstest.New(t, aws, simeks.Options{Readings: readings}), aws, eks.NewFromConfig(aws.Config())})
	})
}

// bothReadings runs a test with every reading off, and again with every reading on.
func bothReadings(t *testing.T, test func(r rig, on bool)) {
	t.Run("default", func(t *testing.T) { simulate(t, simeks.Readings{}, func(r rig) { test(r, false) }) })
	t.Run("opposite", func(t *testing.T) { simulate(t, simeks.Opposite(), func(r rig) { test(r, true) }) })
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func either[T any](on bool, ifOn, ifOff T) T {
	if on {
		return ifOn
	}
	return ifOff
}

func (r rig) equal(got, want any) {
	r.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		r.Errorf("(-want +got):\n%s", diff)
	}
}

// refused wants an error whose "Code: message" holds the text, or none for "".
func (r rig) refused(err error, text string) {
	r.Helper()
	refusal, ok := errors.AsType[smithy.APIError](err)
	if text == "" && err != nil || text != "" && (!ok || !strings.Contains(refusal.ErrorCode()+": "+refusal.ErrorMessage(), text)) {
		r.Errorf("got %v, want a refusal with %q", err, text)
	}
}

// await follows an update of prod, or of one of its node groups, to its end.
func (r rig) await(nodegroup *string, update *types.Update) *types.Update {
	r.Helper()
	for range 600 {
		if must(r.DescribeUpdate("prod", *either(nodegroup == nil, new(""), nodegroup), *update.Id)).Status != simeks.InProgress {
			return must(r.client.DescribeUpdate(r.Context(), &eks.DescribeUpdateInput{Name: prod, NodegroupName: nodegroup, UpdateId: update.Id})).Update
		}
		time.Sleep(time.Minute)
	}
	r.Fatal("the update never ended")
	return nil
}
