package sim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/evenkeel/evenkeel/internal/sim"
)

func groupTags(value string, keys ...string) (tags []types.Tag) {
	for _, key := range keys {
		tags = append(tags, types.Tag{ResourceId: web, ResourceType: new("auto-scaling-group"), Key: &key, Value: &value, PropagateAtLaunch: new(false)})
	}
	return tags
}

func (r *rig) tag(value string, keys ...string) error {
	return failure(r.scaling.CreateOrUpdateTags(r.t.Context(), &autoscaling.CreateOrUpdateTagsInput{Tags: groupTags(value, keys...)}))
}

func numbered(prefix string, count int) (names []string) {
	for n := range count {
		names = append(names, fmt.Sprint(prefix, n))
	}
	return names
}

func TestTagLimits(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Current("web", 0)
		r.refused(r.tag(strings.Repeat("é", 257), "key"), "ValidationError", "256")
		r.refused(r.tag("", strings.Repeat("k", 129)), "ValidationError", "128")
		r.refused(r.tag("", "aws:mine"), "ValidationError", "reserved")
		r.refused(r.tag("", numbered("a", 26)...), "ValidationError", "limited to 25")
		r.ok(r.tag(strings.Repeat("é", 256), numbered("a", 25)...))
		r.ok(r.tag("", numbered("b", 25)...))
		r.refused(r.tag("", "c"), "LimitExceeded", "50 tags")
		r.ok(r.tag("overwritten", "a0"))
		must(r.scaling.DeleteTags(r.t.Context(), &autoscaling.DeleteTagsInput{Tags: groupTags("", "a1")}))
		found := must(r.scaling.DescribeTags(r.t.Context(), &autoscaling.DescribeTagsInput{Filters: []types.Filter{{Name: new("key"), Values: []string{"a0", "a1"}}}})).Tags
		equal(r, "tags left", len(found), 1)
		equal(r, "value", *found[0].Value, "overwritten")
	})
}

func TestAWriteOfSeveralTags(t *testing.T) {
	underBoth(t, func(on bool) sim.Readings { return sim.Readings{TornTagWrites: on} }, func(r *rig, on bool) {
		r.Current("web", 0)
		r.SetFaults(sim.Faults{Lag: 10 * time.Second})
		time.Sleep(time.Minute)
		r.ok(r.tag("", "a", "b"))
		torn := false
		for range 40 {
			torn = torn || len(r.describe().Tags) == 1
		}
		equal(r, "a read saw half of it", torn, on)
		r.refused(r.tag("", "c", "aws:d"), "ValidationError", "reserved")
		equal(r, "tags after a refusal", len(r.Group("web").Tags), map[bool]int{false: 2, true: 3}[on])
	})
}

func TestGroupsAreFilteredAndPaged(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		for n, name := range numbered("group-", 120) {
			r.Current(name, 0, func(spec *sim.GroupSpec) { spec.Tags["env"] = []string{"prod", "test"}[n%2] })
		}
		var sizes []int
		pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(r.scaling, &autoscaling.DescribeAutoScalingGroupsInput{
			Filters: []types.Filter{{Name: new("tag:env"), Values: []string{"prod"}}},
		})
		for pages.HasMorePages() {
			sizes = append(sizes, len(must(pages.NextPage(r.t.Context())).AutoScalingGroups))
		}
		equal(r, "page sizes", sizes, []int{50, 10})
		describe := func(in autoscaling.DescribeAutoScalingGroupsInput) error {
			return failure(r.scaling.DescribeAutoScalingGroups(r.t.Context(), &in))
		}
		r.refused(describe(autoscaling.DescribeAutoScalingGroupsInput{MaxRecords: new(int32(101))}), "ValidationError", "between 1 and 100")
		r.refused(describe(autoscaling.DescribeAutoScalingGroupsInput{NextToken: new("x")}), "InvalidNextToken", "")
		r.refused(describe(autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: numbered("group-", 51)}), "ValidationError", "limited to 50")
	})
}
