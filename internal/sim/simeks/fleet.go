package simeks

import (
	"slices"
	"strconv"
	"strings"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/evenkeel/evenkeel/internal/sim"
)

// terminationHook is reported on every managed node group's Auto Scaling group.
const terminationHook = "Terminate-LC-Hook"

// fleet is a node group's Auto Scaling group as EKS sees it.
type fleet struct {
	min, desired, max int
	zones             int
	template          sim.TemplateRef
	// machines leaves out the instances that are terminating.
	machines []machine
}

type machine struct {
	id, name, zone string
	copyVersion    int
	launchedAt     time.Time
	// registers means that it has a Node, and ready that the Node is Ready.
	registers, ready bool
}

func (f fleet) where(keep func(machine) bool) []machine {
	return slices.DeleteFunc(slices.Clone(f.machines), func(m machine) bool { return !keep(m) })
}

func idsOf(machines []machine) (ids []string) {
	for _, m := range machines {
		ids = append(ids, m.id)
	}
	return ids
}

func (s *Service) fleetOf(group *nodegroup) (f fleet, exists bool) {
	view, err := s.cloud.Group(group.groupName())
	if err != nil {
		return f, false
	}
	f = fleet{min: view.Min, desired: view.Desired, max: view.Max, zones: len(view.Zones), template: view.Source.Template}
	for _, instance := range view.Instances {
		if !instance.State.Leaving() {
			f.machines = append(f.machines, s.machineOf(group, instance))
		}
	}
	return f, true
}

func (s *Service) machineOf(group *nodegroup, instance sim.Instance) machine {
	m := machine{id: instance.ID, name: s.nodeName(instance), zone: instance.Zone, launchedAt: instance.LaunchedAt, registers: s.registers(group, instance)}
	if instance.Template.ID == group.copyID {
		m.copyVersion, _ = strconv.Atoi(instance.Template.Version)
	}
	m.ready = m.registers && !instance.Crashed && (!s.isLinked(group.cluster) || s.link.nodes[m.id].Ready)
	return m
}

// createAutoScalingGroup makes the group and its instance profile. The name and the tags are as in published output.
func (s *Service) createAutoScalingGroup(group *nodegroup, running bool) error {
	zones, err := s.zonesOf(group.Subnets)
	if err != nil {
		return err
	}
	spec := sim.GroupSpec{
		Name: group.groupName(), Min: *group.Scaling.Min, Desired: *group.Scaling.Desired, Max: *group.Scaling.Max,
		Source: sim.Source{Template: group.copyRef()}, Zones: zones, Subnets: strings.Join(group.Subnets, ","),
		Grace: s.scaled(15 * time.Second), TerminationPolicies: []string{"AllocationStrategy", "OldestLaunchTemplate", "OldestInstance"},
		Hooks: []sim.Hook{{Name: terminationHook, Terminating: true, Timeout: 30 * time.Minute, Continue: true}},
		Tags: group.ownerTags().with(Tags{
			clusterTagPrefix + group.ClusterName: "owned", "k8s.io/cluster-autoscaler/enabled": "true", "k8s.io/cluster-autoscaler/" + group.ClusterName: "owned",
		}),
		Propagated: map[string]bool{},
	}
	for key := range spec.Tags {
		spec.Propagated[key] = true
	}
	for _, name := range group.InstanceTypes {
		spec.Source.Overrides = append(spec.Source.Overrides, sim.Override{InstanceType: name})
	}
	if group.CapacityType == spot {
		spec.Source.Distribution = &astypes.InstancesDistribution{OnDemandPercentageAboveBaseCapacity: new(int32(0)), SpotAllocationStrategy: new("price-capacity-optimized")}
	} else if spec.Source.Mixed() {
		spec.Source.Distribution = &astypes.InstancesDistribution{OnDemandPercentageAboveBaseCapacity: new(int32(100)), OnDemandAllocationStrategy: new("prioritized")}
	}
	if s.options.GroupsHaveOperator {
		spec.Operator = "eks.amazonaws.com"
	}
	if _, err := s.createEntity(Entity{Kind: InstanceProfile, Name: group.resourceName(), RoleName: lastSegment(group.NodeRole)}); err != nil {
		return err
	}
	if running {
		return s.cloud.SeedGroup(spec)
	}
	return s.cloud.CreateGroup(spec)
}

func (g *nodegroup) copyRef() sim.TemplateRef {
	return sim.TemplateRef{ID: g.copyID, Version: strconv.Itoa(g.current)}
}

func (s *Service) repoint(group *nodegroup) error {
	return s.cloud.UpdateGroup(group.groupName(), func(spec *sim.GroupSpec) { spec.Source.Template = group.copyRef() })
}

func (s *Service) resize(group *nodegroup, sizes Scaling) error {
	return s.cloud.UpdateGroup(group.groupName(), func(spec *sim.GroupSpec) {
		spec.Min, spec.Desired, spec.Max = *sizes.Min, *sizes.Desired, *sizes.Max
	})
}

// terminate ends an instance that EKS has finished draining. A refusal is tried again on the next tick.
func (s *Service) terminate(m machine, decrement bool) (accepted bool) {
	_, err := s.cloud.TerminateInstances("", []string{m.id}, decrement)
	s.released[m.id] = err == nil
	return err == nil
}

// drainOnScaleIn holds any other instance that leaves a node group until it has drained, or until
// EKS gives up on its pods and their budgets (user guide).
func (s *Service) drainOnScaleIn(_ *sim.Cloud, event sim.InstanceEvent) {
	group := s.managerOf(event.Instance.Group)
	if event.Transition != sim.BeganTerminating || group == nil {
		return
	}
	release := func() (done bool) {
		instance, err := s.cloud.Instance(event.Instance.ID)
		switch {
		case err != nil || instance.State != sim.Terminating && instance.State != sim.TerminatingWait:
			return true
		case !s.released[instance.ID] && s.drain(group, s.machineOf(group, instance), drainTimeout) == draining:
			return false
		}
		return s.cloud.CompleteHook(instance.Group, terminationHook, instance.ID, true) == nil
	}
	if !release() {
		s.repeat(release)
	}
}

// managerOf finds the node group that owns an Auto Scaling group, if one does.
func (s *Service) managerOf(groupName string) *nodegroup {
	for _, c := range s.clusters {
		for _, group := range c.nodegroups {
			if group.groupName() == groupName {
				return group
			}
		}
	}
	return nil
}
