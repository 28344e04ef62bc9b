package simeks

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/evenkeel/evenkeel/internal/sim"
)

const (
	maxNodegroups = 30
	// joinTimeout and drainTimeout are the user guide's.
	joinTimeout  = 15 * time.Minute
	drainTimeout = 15 * time.Minute
	// deleteDrainTimeout is how long deletion waits for pods before it ends the instances anyway (user guide).
	deleteDrainTimeout = 5 * time.Minute
)

// nodegroup adds what EKS keeps to itself. As with a cluster, Nodegroup's slices and maps are never changed in place.
type nodegroup struct {
	Nodegroup
	cluster *cluster
	uuid    string
	updates history
	// copyID is EKS's own template. builds holds what each of its versions was made from, and
	// current is the version that the Auto Scaling group should name.
	copyID  string
	builds  map[int]NodegroupSettings
	current int
	// surge is what an update has added to the Auto Scaling group's sizes.
	surge int
	// retiring holds the instances that EKS has cordoned, by id.
	retiring map[string]*retirement
	// issues are those that cannot be worked out from the present state.
	issues []Issue
	// drainBlocked stands in for a disruption budget when there is no real API server.
	drainBlocked bool
}

func (g *nodegroup) groupName() string { return "eks-" + g.Name + "-" + g.uuid }

func (s *Service) nodegroup(clusterName, name string) (*nodegroup, error) {
	c, err := s.cluster(clusterName)
	if err != nil {
		return nil, err
	}
	group, ok := c.nodegroups[name]
	if !ok {
		return nil, notFound("No node group found for name: %s.", name)
	}
	return group, nil
}

// CreateNodegroup makes EKS's copy of the template and an Auto Scaling group on that copy.
// The node group is CREATING until its nodes have joined, or for 15 minutes.
func (s *Service) CreateNodegroup(request CreateNodegroup) (Nodegroup, error) {
	return once(s, request.Token, request, func() (*Nodegroup, error) {
		group, err := s.newNodegroup(request)
		if err != nil {
			return nil, err
		}
		s.after(s.tick(), func() {
			if group.Status != Creating {
				return
			}
			if issue := s.provision(group, false); issue != nil {
				group.Status, group.issues = CreateFailed, []Issue{*issue}
				return
			}
			deadline := s.joinDeadline(group)
			s.repeat(func() bool { return s.awaitJoin(group, deadline) })
		})
		return &group.Nodegroup, nil
	})
}

// AddNodegroup is CreateNodegroup with no wait, for setting a scene: the group is ACTIVE and its nodes have joined.
func (s *Service) AddNodegroup(request CreateNodegroup) (Nodegroup, error) {
	return once(s, "", request, func() (*Nodegroup, error) {
		group, err := s.newNodegroup(request)
		if err != nil {
			return nil, err
		}
		if issue := s.provision(group, true); issue != nil {
			delete(group.cluster.nodegroups, group.Name)
			return nil, invalidParameter("%s", issue.Message)
		}
		group.Status = Active
		return &group.Nodegroup, nil
	})
}

func (s *Service) newNodegroup(request CreateNodegroup) (*nodegroup, error) {
	c, err := s.usableCluster(request.ClusterName)
	switch {
	case err != nil:
		return nil, err
	case c.nodegroups[request.Name] != nil:
		return nil, inUse("NodeGroup already exists with name %s and cluster name %s", request.Name, c.Name)
	case len(c.nodegroups) >= maxNodegroups:
		return nil, limitExceeded("A cluster can have at most %d managed node groups", maxNodegroups)
	}
	settings, err := s.complete(c, request.NodegroupSettings)
	if err != nil {
		return nil, err
	}
	group := &nodegroup{cluster: c, uuid: s.cloud.UUID(), builds: map[int]NodegroupSettings{}, retiring: map[string]*retirement{}}
	group.Nodegroup = Nodegroup{
		NodegroupSettings: settings, ClusterName: c.Name, Status: Creating, CreatedAt: s.timestamp(), ModifiedAt: s.timestamp(),
		ARN: sim.ARN("eks", fmt.Sprintf("nodegroup/%s/%s/%s", c.Name, settings.Name, group.uuid)), Health: Health{[]Issue{}},
	}
	c.nodegroups[group.Name] = group
	return group, nil
}

// provision makes what the node group stands on, or returns why it could not.
func (s *Service) provision(group *nodegroup, running bool) *Issue {
	if err := s.addCopyVersion(group, group.NodegroupSettings); err != nil {
		return &Issue{Code: "Ec2LaunchTemplateInvalidConfiguration", Message: messageOf(err)}
	}
	if err := s.createAutoScalingGroup(group, running); err != nil {
		return &Issue{Code: "AutoScalingGroupInvalidConfiguration", Message: messageOf(err)}
	}
	group.Resources.AutoScalingGroups = []GroupRef{{group.groupName()}}
	s.admit(group.cluster, group.NodeRole, group.entryType())
	return nil
}

func (s *Service) joinDeadline(group *nodegroup) time.Time {
	return s.now().Add(s.patience(group.cluster, s.options.JoinTimeout, joinTimeout))
}

func (s *Service) awaitJoin(group *nodegroup, deadline time.Time) (done bool) {
	if group.Status != Creating {
		return true
	}
	fleet, _ := s.fleetOf(group)
	absent := fleet.where(func(m machine) bool { return !m.ready })
	switch {
	case len(fleet.machines)-len(absent) >= fleet.desired:
		group.Status = Active
	case s.now().Before(deadline):
		return false
	case len(absent) == 0:
		group.Status = CreateFailed
		group.issues = []Issue{{"AsgInstanceLaunchFailures", "Could not launch the instances", []string{group.groupName()}}}
	default:
		group.Status = CreateFailed
		group.issues = []Issue{{"NodeCreationFailure", "Instances failed to join the kubernetes cluster", idsOf(absent)}}
	}
	return true
}

// DescribeNodegroup names the user's template, never EKS's copy. The desired size is the live
// one, which an autoscaler may have changed.
func (s *Service) DescribeNodegroup(clusterName, name string) (Nodegroup, error) {
	return locked(s, func() (Nodegroup, error) {
		group, err := s.nodegroup(clusterName, name)
		if err != nil {
			return Nodegroup{}, err
		}
		return s.describe(group), nil
	})
}

func (s *Service) describe(group *nodegroup) Nodegroup {
	described := group.Nodegroup
	described.Health.Issues = append([]Issue{}, group.issues...)
	if group.Status != Active && group.Status != Updating {
		return described
	}
	fleet, exists := s.fleetOf(group)
	if exists {
		described.Scaling.Desired = new(max(fleet.desired-group.surge, 0))
	}
	described.Health.Issues = append(described.Health.Issues, s.diagnose(group, fleet, exists)...)
	if group.Status == Active && len(described.Health.Issues) > 0 {
		described.Status = Degraded
	}
	return described
}

// ListNodegroups returns the names in order.
func (s *Service) ListNodegroups(clusterName string) ([]string, error) {
	return locked(s, func() ([]string, error) {
		c, err := s.cluster(clusterName)
		if err != nil {
			return nil, err
		}
		return slices.Sorted(maps.Keys(c.nodegroups)), nil
	})
}

// DeleteNodegroup drains the nodes for at most five minutes, whatever their budgets say, and
// then removes what EKS made. The user's template stays.
func (s *Service) DeleteNodegroup(clusterName, name string) (Nodegroup, error) {
	return once(s, "", name, func() (*Nodegroup, error) {
		group, err := s.nodegroup(clusterName, name)
		switch {
		case err != nil:
			return nil, err
		case group.updates.busy():
			return nil, inUse("Cannot delete nodegroup %s because it has an update in progress", name)
		case group.Status != Deleting:
			group.Status = Deleting
			s.repeat(func() bool { return s.dismantle(group) })
		}
		return &group.Nodegroup, nil
	})
}

func (s *Service) dismantle(group *nodegroup) (done bool) {
	if fleet, exists := s.fleetOf(group); exists {
		waiting := fleet.where(func(m machine) bool { return s.drain(group, m, deleteDrainTimeout) == draining })
		if len(waiting) == 0 {
			// The group was there a moment ago, and force leaves nothing else to refuse.
			_ = s.cloud.DeleteGroup(group.groupName(), true)
		}
		return false
	}
	// Somebody may have deleted the copy already, or it was never made.
	_ = s.cloud.DeleteTemplate(group.copyID)
	delete(s.entities, entityKey(InstanceProfile, group.resourceName()))
	delete(group.cluster.nodegroups, group.Name)
	s.dismissNodes(group.cluster, group.NodeRole)
	return true
}

// updatable refuses a node group that is busy (reported), and holds the two switches on when else EKS might.
func (s *Service) updatable(clusterName, name string) (*nodegroup, error) {
	group, err := s.nodegroup(clusterName, name)
	if err != nil {
		return nil, err
	}
	if group.Status != Active || s.options.DegradedRefusesUpdates && s.describe(group).Status == Degraded {
		return nil, inUse("Nodegroup cannot be updated as it is currently not in Active State")
	}
	for _, sibling := range group.cluster.nodegroups {
		if s.options.SiblingsUpdateInTurn && sibling.updates.busy() {
			return nil, inUse("Nodegroup cannot be updated as cluster %s currently has an update in progress", clusterName)
		}
	}
	return group, nil
}

// finish leaves the node group ACTIVE whatever the outcome, so that only the update tells of a failure (reported).
func (s *Service) finish(group *nodegroup, update *Update, failure []UpdateError) {
	group.Status, group.ModifiedAt, update.Status = Active, s.timestamp(), Successful
	if failure != nil {
		update.Status, update.Errors = Failed, failure
	}
}

func unknownFailure(err error) []UpdateError {
	if err == nil {
		return nil
	}
	return []UpdateError{{Code: "Unknown", Message: messageOf(err)}}
}
