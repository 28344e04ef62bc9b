package sim_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/evenkeel/evenkeel/internal/sim"
)

func (r *rig) terminateInEC2(ids ...string) {
	out := must(r.ec2.TerminateInstances(r.t.Context(), &ec2.TerminateInstancesInput{InstanceIds: ids}))
	equal(r, "terminating", len(out.TerminatingInstances), len(ids))
}

func (r *rig) instances(name string, values ...string) (found []types.Instance) {
	for _, reservation := range must(r.ec2.DescribeInstances(r.t.Context(), &ec2.DescribeInstancesInput{Filters: []types.Filter{{Name: &name, Values: values}}})).Reservations {
		found = append(found, reservation.Instances...)
	}
	return found
}

func (r *rig) version(in ec2.DescribeLaunchTemplateVersionsInput, version string) (types.LaunchTemplateVersion, error) {
	in.LaunchTemplateName, in.Versions = web, []string{version}
	out, err := r.ec2.DescribeLaunchTemplateVersions(r.t.Context(), &in)
	if err != nil {
		return types.LaunchTemplateVersion{}, err
	}
	return out.LaunchTemplateVersions[0], nil
}

// fill sets every field, however deep.
func fill(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem())
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 2, 2))
		fill(value.Index(0))
		fill(value.Index(1))
	case reflect.Struct:
		for field, member := range value.Fields() {
			if field.IsExported() {
				fill(member)
			}
		}
	case reflect.String:
		value.SetString("dGV4dA==")
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Float64:
		value.SetFloat(1.5)
	default:
		value.SetInt(7)
	}
}

func TestEveryFieldOfLaunchDataSurvivesTheWire(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		var sent types.RequestLaunchTemplateData
		fill(reflect.ValueOf(&sent).Elem())
		must(r.ec2.CreateLaunchTemplate(r.t.Context(), &ec2.CreateLaunchTemplateInput{LaunchTemplateName: web, LaunchTemplateData: &sent}))
		var received types.RequestLaunchTemplateData
		r.ok(json.Unmarshal(must(json.Marshal(must(r.version(ec2.DescribeLaunchTemplateVersionsInput{}, "1")).LaunchTemplateData)), &received))
		equal(r, "launch data", string(must(json.MarshalIndent(received, "", " "))), string(must(json.MarshalIndent(sent, "", " "))))
	})
}

func TestTemplateVersions(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		ctx, plain := r.t.Context(), ec2.DescribeLaunchTemplateVersionsInput{}
		r.Template("web", oldImage)
		create := func(token string, source *string) *types.LaunchTemplateVersion {
			return must(r.ec2.CreateLaunchTemplateVersion(ctx, &ec2.CreateLaunchTemplateVersionInput{
				LaunchTemplateName: web, SourceVersion: source, ClientToken: &token, LaunchTemplateData: &types.RequestLaunchTemplateData{ImageId: new(newImage)},
			})).LaunchTemplateVersion
		}
		equal(r, "inherited type", create("a", new("1")).LaunchTemplateData.InstanceType, "m5.large")
		equal(r, "the source's image", *must(r.version(plain, "1")).LaunchTemplateData.ImageId, oldImage)
		equal(r, "a retry's version", *create("a", new("1")).VersionNumber, 2)
		equal(r, "type without a source", create("b", nil).LaunchTemplateData.InstanceType, "")

		must(r.ec2.ModifyLaunchTemplate(ctx, &ec2.ModifyLaunchTemplateInput{LaunchTemplateName: web, DefaultVersion: new("2")}))
		deleted := must(r.ec2.DeleteLaunchTemplateVersions(ctx, &ec2.DeleteLaunchTemplateVersionsInput{LaunchTemplateName: web, Versions: []string{"2", "3"}}))
		equal(r, "the default stays", *deleted.UnsuccessfullyDeletedLaunchTemplateVersions[0].VersionNumber, 2)
		equal(r, "$Latest", *must(r.version(plain, "$Latest")).VersionNumber, 2)
		equal(r, "numbers are not reused", *create("c", nil).VersionNumber, 4)
		r.refused(failure(r.version(plain, "3")), "InvalidLaunchTemplateId.VersionNotFound", "version 3")
		template := must(r.ec2.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{})).LaunchTemplates[0]
		equal(r, "default and latest", []int64{*template.DefaultVersionNumber, *template.LatestVersionNumber}, []int64{2, 4})
		r.refused(failure(r.version(ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: template.LaunchTemplateId}, "1")), "InvalidParameterCombination", "")
	})
}

func TestAParameterHidesTheImageUntilLaunch(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		r.Current("web", 1)
		r.AddVersion("web", sim.Image("resolve:ssm:/golden"))
		r.Do(func(c *sim.Cloud) { c.SetParameter("/golden", newImage) })
		r.ok(r.setDesired(2))
		equal(r, "images", r.Images("web"), map[string]int{oldImage: 1, newImage: 1})
		equal(r, "stored", *must(r.version(ec2.DescribeLaunchTemplateVersionsInput{}, "2")).LaunchTemplateData.ImageId, "resolve:ssm:/golden")
		equal(r, "resolved", *must(r.version(ec2.DescribeLaunchTemplateVersionsInput{ResolveAlias: new(true)}, "2")).LaunchTemplateData.ImageId, newImage)
	})
}

func TestWhatAnInstanceRecordNames(t *testing.T) {
	underBoth(t, func(on bool) sim.Readings { return sim.Readings{AliasOnInstances: on, DeletedTemplateVanishes: on} }, func(r *rig, on bool) {
		r.Outdated("web", 1)
		equal(r, "version", *r.describe().Instances[0].LaunchTemplate.Version, map[bool]string{false: "1", true: "$Latest"}[on])
		must(r.ec2.DeleteLaunchTemplate(r.t.Context(), &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: web}))
		equal(r, "vanished", r.describe().Instances[0].LaunchTemplate == nil, on)
	})
}

func TestADeletedLaunchConfigurationVanishesFromRecords(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		ctx := r.t.Context()
		for _, name := range []string{"one", "two"} {
			must(r.scaling.CreateLaunchConfiguration(ctx, &autoscaling.CreateLaunchConfigurationInput{
				LaunchConfigurationName: &name, ImageId: new(oldImage), InstanceType: new("t3.micro"), SecurityGroups: []string{"sg-1"},
			}))
		}
		stored := must(r.scaling.DescribeLaunchConfigurations(ctx, &autoscaling.DescribeLaunchConfigurationsInput{LaunchConfigurationNames: []string{"two", "absent"}}))
		equal(r, "security groups", stored.LaunchConfigurations[0].SecurityGroups, []string{"sg-1"})
		must(r.scaling.CreateAutoScalingGroup(ctx, &autoscaling.CreateAutoScalingGroupInput{
			AutoScalingGroupName: web, LaunchConfigurationName: new("one"), MinSize: new(int32(1)), MaxSize: new(int32(2)), AvailabilityZones: []string{"us-east-1a"},
		}))
		remove := &autoscaling.DeleteLaunchConfigurationInput{LaunchConfigurationName: new("one")}
		r.refused(failure(r.scaling.DeleteLaunchConfiguration(ctx, remove)), "ResourceInUse", "attached")
		must(r.scaling.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: web, LaunchConfigurationName: new("two")}))
		equal(r, "before", r.describe().Instances[0].LaunchConfigurationName, new("one"))
		must(r.scaling.DeleteLaunchConfiguration(ctx, remove))
		equal(r, "after", r.describe().Instances[0].LaunchConfigurationName, nil)

		r.refused(failure(r.scaling.DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: web})), "ResourceInUse", "instances")
		must(r.scaling.DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: web, ForceDelete: new(true)}))
		r.contains(r.describe().Status, "Delete in progress")
		time.Sleep(settle)
		r.refused(r.setDesired(1), "ValidationError", "AutoScalingGroup name not found")
	})
}

func TestDescribeInstances(t *testing.T) {
	simulate(t, sim.Options{}, func(r *rig) {
		ctx := r.t.Context()
		r.Current("web", 3, func(spec *sim.GroupSpec) {
			spec.Tags["team"], spec.Tags["private"], spec.Propagated["team"] = "payments", "x", true
		})
		ids := r.ids()
		r.Must(func(c *sim.Cloud) error { return c.SetAddresses(ids[0], "127.0.0.1", "127.0.0.2") })
		first := r.instances("instance-id", ids[0], "i-unknown")[0]
		equal(r, "addresses", []string{*first.PrivateIpAddress, *first.PublicIpAddress}, []string{"127.0.0.1", "127.0.0.2"})
		equal(r, "age", time.Since(*first.LaunchTime), time.Hour)
		equal(r, "by tags", []int{len(r.instances("tag:team", "pay*")), len(r.instances("tag-key", "private")), len(r.instances("tag:aws:ec2launchtemplate:version", "1"))}, []int{3, 0, 3})
		r.refused(failure(r.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: append(ids, "i-unknown")})), "InvalidInstanceID.NotFound", "i-unknown")
		r.refused(failure(r.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{Filters: []types.Filter{{Name: new("instance-id"), Values: slices.Repeat(ids, 67)}}})), "FilterLimitExceeded", "200")

		signal := []types.Tag{{Key: new("signal"), Value: new("<ok> & é")}}
		must(r.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: ids[:1], Tags: signal}))
		tags := must(r.ec2.DescribeTags(ctx, &ec2.DescribeTagsInput{Filters: []types.Filter{{Name: new("key"), Values: []string{"signal"}}}})).Tags
		equal(r, "tag", []string{*tags[0].ResourceId, *tags[0].Value}, []string{ids[0], "<ok> & é"})
		must(r.ec2.DeleteTags(ctx, &ec2.DeleteTagsInput{Resources: ids[:1], Tags: signal}))
		equal(r, "tagged after deletion", len(r.instances("tag-key", "signal")), 0)

		r.Must(func(c *sim.Cloud) error { return c.Reclaim(ids[1]) })
		r.contains(r.instances("instance-state-name", "terminated")[0].StateReason.Code, "Server.SpotInstanceTermination")
		r.wantStates(map[string]int{"InService": 3})
		equal(r, "serving before the group notices", r.Group("web").Serving, 2)
		time.Sleep(time.Minute)
		equal(r, "replacements booting", len(r.instances("instance-state-name", "pending")), 1)
		time.Sleep(2 * time.Hour)
		equal(r, "ended", r.endReasons(), map[sim.EndReason]int{sim.EndedBySpot: 1})
		equal(r, "lingering and serving", []int{len(r.instances("instance-id", ids[1])), r.Group("web").Serving}, []int{0, 3})
	})
}
