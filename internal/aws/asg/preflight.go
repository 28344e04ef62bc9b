package asg

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/launchdata"
	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
	"github.com/evenkeel/evenkeel/internal/set"
)

// Outlook is what a plan expects of a roll.
type Outlook struct {
	// Target is empty where the group stays pointed as it is.
	Target rollout.Target
	// Surge is in capacity units.
	Surge  int
	Length time.Duration
	// Suspend names the processes that the roll will suspend.
	Suspend []string
}

// review is one pre-flight: a snapshot from the latest look with Health, and the roll that would follow it.
type review struct {
	*Group
	Outlook
	snapshot rollout.Snapshot
	// settings are the group's once it points at the target.
	settings rollout.Launch
}

type check func(review, context.Context) (report.Findings, error)

// Preflight names what would doom or disturb a roll, before its first write. The snapshot is that of the latest look
// with Health. It never waits, and its calls do not grow with the group. What it may not read is a warning.
func (g *Group) Preflight(ctx context.Context, snapshot rollout.Snapshot, outlook Outlook) (report.Findings, error) {
	return g.preflight(ctx, snapshot, outlook, review.pastRefreshes, review.policies)
}

func (g *Group) preflight(ctx context.Context, snapshot rollout.Snapshot, outlook Outlook, own ...check) (findings report.Findings, err error) {
	r := review{Group: g, Outlook: outlook, snapshot: snapshot, settings: snapshot.Group.Launch.With(outlook.Target)}
	told := len(g.unchecked)
	for _, run := range append([]check{review.images, review.balancers, review.addresses, review.dueActions}, own...) {
		found, err := run(r, ctx)
		if err != nil {
			return nil, err
		}
		findings = append(findings, found...)
	}
	// The plan tells of these, so later looks need not.
	findings, g.unchecked = append(findings, g.unchecked[told:]...), g.unchecked[:told]
	return findings, nil
}

// typesByImage lists the instance types that each of the target's images is launched on. A type is empty where AWS chooses one that suits.
func (r review) typesByImage() map[string][]string {
	overrides := r.settings.Overrides
	if len(overrides) == 0 {
		overrides = []rollout.Override{{InstanceType: r.snapshot.Catalog[r.settings.Base].Data[launch.FieldInstanceType]}}
	}
	types := map[string][]string{}
	for _, override := range overrides {
		id := cmp.Or(override.ImageID, imageOf(r.snapshot.Catalog[cmp.Or(override.Source, r.settings.Base)]))
		types[id] = append(types[id], override.InstanceType)
	}
	return types
}

func (r review) images(ctx context.Context) (findings report.Findings, err error) {
	catalog, types := &r.origins.catalog, r.typesByImage()
	ids := slices.Sorted(maps.Keys(types))
	if err := r.readImages(ctx, slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !catalog.images[id].readAt.IsZero() })); err != nil {
		return nil, err
	}
	var faults, named []string
	for _, id := range ids {
		faults = append(faults, catalog.images[id].fault)
		if catalog.images[id].architecture != "" {
			named = append(named, types[id]...)
		}
	}
	if _, unknown := types[""]; unknown {
		for _, source := range r.settings.Sources() {
			faults = append(faults, r.snapshot.Catalog[source].Unlaunchable)
		}
	}
	for _, fault := range set.Of(faults) {
		if fault != "" {
			findings = append(findings, report.Refuse("no new instance could be launched, because %s", report.Words(fault)).
				FixedBy("name an image that is available, or wait until this one is"))
		}
	}
	supported, err := launchdata.TypeArchitectures(ctx, r.session, named)
	_, err = r.excuse(err, "the image's architecture was not checked against the instance types")
	for _, id := range ids {
		findings = append(findings, misfits(id, catalog.images[id].architecture, types[id], supported)...)
	}
	return findings, err
}

func misfits(image, architecture string, types []string, supported map[string][]string) report.Findings {
	types = set.Of(types)
	unfit := slices.DeleteFunc(slices.Clone(types), func(name string) bool {
		return architecture == "" || len(supported[name]) == 0 || slices.Contains(supported[name], architecture)
	})
	cause := report.Words(fmt.Sprintf("the image %s is for %s, which %s cannot run", image, architecture, report.Few(unfit)))
	switch len(unfit) {
	case 0:
		return nil
	case len(types):
		return report.Findings{report.Refuse("%s", cause).FixedBy("name an image for %s, or other instance types", report.Words(supported[unfit[0]][len(supported[unfit[0]])-1]))}
	}
	return report.Findings{report.Warn("%s, so the group can launch only its other types", cause)}
}

// addresses allows one address for each instance of the surge, spread evenly over the zones as AWS launches them.
func (r review) addresses(ctx context.Context) (findings report.Findings, err error) {
	ids := strings.FieldsFunc(r.subnets, func(c rune) bool { return c == ',' || c == ' ' })
	if len(ids) == 0 || r.Surge == 0 {
		return nil, nil
	}
	subnets, err := awsapi.Pages(ctx, ec2.NewDescribeSubnetsPaginator(r.session.EC2, &ec2.DescribeSubnetsInput{Filters: []ec2types.Filter{{Name: new("subnet-id"), Values: ids}}}),
		func(page *ec2.DescribeSubnetsOutput) []ec2types.Subnet { return page.Subnets })
	if _, err := r.excuse(err, "the subnets were not checked for free addresses"); err != nil {
		return nil, err
	}
	free, names := map[string]int{}, map[string][]string{}
	for _, subnet := range subnets {
		if zone := aws.ToString(subnet.AvailabilityZone); !aws.ToBool(subnet.Ipv6Native) {
			free[zone], names[zone] = free[zone]+int(aws.ToInt32(subnet.AvailableIpAddressCount)), append(names[zone], aws.ToString(subnet.SubnetId))
		}
	}
	lightest := 1
	if overrides := r.settings.Overrides; len(overrides) > 0 {
		lightest = slices.MinFunc(overrides, func(a, b rollout.Override) int { return a.Weight - b.Weight }).Weight
	}
	share := lightest * max(1, len(r.snapshot.Group.Zones))
	needed := (r.Surge + share - 1) / share
	for _, zone := range slices.Sorted(maps.Keys(free)) {
		if free[zone] < needed {
			findings = append(findings, report.Warn("the surge launches up to %s in %s, and the free addresses there (in %s) number %s",
				report.Words(report.Count(needed, "instance")), report.Words(zone), report.Words(report.Few(set.Of(names[zone]))), report.Number(free[zone])).
				Blaming(rollout.SettingSurge).FixedBy("free some addresses, or lower %s", rollout.SettingSurge))
		}
	}
	return findings, nil
}
