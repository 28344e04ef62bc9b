package pulumi

import (
	"fmt"
	"strings"
	"testing"

	"github.com/evenkeel/evenkeel/internal/pulumi/typed/typedtest"
	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
)

const armAMIType, armImage, x86Image = "AL2023_ARM_64_STANDARD", simtest.NewImage, simtest.OldImage

func runWithArchitectures(t *testing.T, test func(*nodeGroupScene)) {
	runNodeGroup(t, func(s *nodeGroupScene) {
		s.aws.Do(func(c *sim.Cloud) {
			c.RegisterImage(armImage, sim.AMI{Architecture: "arm64"})
			c.RegisterImage(x86Image, sim.AMI{Architecture: "x86_64"})
		})
		test(s)
	})
}

func onImage(image any, instanceTypes ...any) typedtest.Values {
	return typedtest.Values{"launch": typedtest.Values{"imageId": image}, "instanceTypes": instanceTypes}
}

// refusesUnwritten requires that the preview fails, and that a deploy without one fails before its first write.
func (s *nodeGroupScene) refusesUnwritten(edits typedtest.Values, text string) {
	s.t.Helper()
	s.previews(edits, "", text)
	before := len(s.aws.Writes())
	if _, err := s.Up(s.with(edits)); !strings.Contains(fmt.Sprint(err), text) || len(s.aws.Writes()) > before {
		s.t.Errorf("%v: got %v after the writes %v", edits, err, s.aws.Writes()[before:])
	}
}

func TestANewNodeGroupIsRefusedForInstanceTypesThatCannotRunItsImage(t *testing.T) {
	runWithArchitectures(t, func(s *nodeGroupScene) {
		s.aws.AddVersion("nodes", sim.LaunchData{InstanceType: "m7g.large"})
		s.aws.AddVersion("nodes", sim.LaunchData{InstanceType: "m5.large", ImageId: new(armImage)})
		for text, edits := range map[string]typedtest.Values{
			"is for arm64, which c5.large cannot run":      {"amiType": armAMIType, "instanceTypes": []any{"m7g.large", "c5.large"}},
			"is for x86_64, which c7g.large cannot run":    {"instanceTypes": []any{"c7g.large"}, "labels": typedtest.Values{"team": "web"}},
			"which EKS's default t3.medium cannot run":     {"amiType": "BOTTLEROCKET_ARM_64"},
			"is for x86_64, which m7g.large cannot run":    nodesVersion(2),
			armImage + " is for arm64, which m5.large":     nodesVersion(3),
			x86Image + " is for x86_64, which t4g.small c": onImage(x86Image, "t4g.small"),
		} {
			s.refusesUnwritten(edits, text)
		}
		s.previews(typedtest.Values{"clusterName": typedtest.Unknown, "labels": typedtest.Unknown, "amiType": armAMIType}, "", "cannot run")
		s.previews(typedtest.Values{"clusterName": "soon", "amiType": armAMIType}, "", "cannot run")
		s.previews(onImage(armImage, "m7g.large", "m5.large"), "create", "m5.large cannot run, so the group can launch only its other types")
		for _, edits := range []typedtest.Values{
			{"amiType": armAMIType, "instanceTypes": []any{"m7g.large"}},
			{"amiType": armAMIType, "instanceTypes": []any{"newer9.large"}},
			{"amiType": armAMIType, "instanceTypes": typedtest.Unknown},
			{"amiType": armAMIType, "launchTemplate": typedtest.Unknown},
			{"amiType": armAMIType, "launchTemplate": nodesVersion(9)["launchTemplate"]},
			{"amiType": typedtest.Unknown, "instanceTypes": []any{"m7g.large"}},
			{"launch": typedtest.Unknown, "instanceTypes": []any{"m7g.large"}},
			onImage(typedtest.Unknown, "m7g.large"),
		} {
			s.previews(edits, "create")
		}
	})
}

func TestAReplacementIsJudgedByTheArchitectureThatItInherits(t *testing.T) {
	runWithArchitectures(t, func(s *nodeGroupScene) {
		s.up(typedtest.Values{"amiType": armAMIType, "instanceTypes": []any{"m7g.large"}}, "create", "CreateNodegroup", "UntagResource")
		s.previews(typedtest.Values{"amiType": nil, "instanceTypes": []any{"c7g.large"}}, "replace")
		s.previews(typedtest.Values{"amiType": nil, "clusterName": typedtest.Unknown}, "replace")
		s.previews(typedtest.Values{"amiType": "BOTTLEROCKET_ARM_64", "instanceTypes": nil}, "replace")
		s.refusesUnwritten(typedtest.Values{"amiType": nil, "instanceTypes": []any{"c5.large"}}, "is for arm64, which c5.large cannot run")
		s.refusesUnwritten(typedtest.Values{"amiType": "BOTTLEROCKET_x86_64", "instanceTypes": nil}, "is for x86_64, which m7g.large cannot run")
	})
}

func TestAnUpdateInPlaceIsRefusedForAnotherArchitecture(t *testing.T) {
	runWithArchitectures(t, func(s *nodeGroupScene) {
		s.up(onImage(x86Image, "m5.large"), "create", "CreateLaunchTemplate", "CreateNodegroup", "UntagResource")
		s.refusesUnwritten(onImage(armImage, "m5.large"), "is for arm64, which m5.large cannot run")
	})
	runWithArchitectures(t, func(s *nodeGroupScene) {
		for _, data := range []sim.LaunchData{{InstanceType: "m5.large"}, {InstanceType: "m7g.large"}, {InstanceType: "c5.large"}} {
			s.aws.AddVersion("nodes", data)
		}
		s.up(nodesVersion(2), "create", "CreateNodegroup", "UntagResource")
		s.refusesUnwritten(nodesVersion(3), "is for x86_64, which m7g.large cannot run")
		s.previews(nodesVersion(4), "update")
	})
}

func TestANodeGroupGoesOnWhereItsArchitectureMayNotBeRead(t *testing.T) {
	for _, action := range []string{"ec2:DescribeImages", "ec2:DescribeInstanceTypes"} {
		runWithArchitectures(t, func(s *nodeGroupScene) {
			s.aws.Do(func(c *sim.Cloud) {
				c.BeforeCall(func(_ *sim.Cloud, call sim.Call) error {
					if call.Action == action {
						return sim.Errorf("UnauthorizedOperation", "not allowed")
					}
					return nil
				})
			})
			s.previews(onImage(armImage, "m5.large"), "create", "architecture was not checked", "allow the IAM action "+action)
		})
	}
}
