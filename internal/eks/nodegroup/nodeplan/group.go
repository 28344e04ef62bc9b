// Package nodeplan decides things about EKS managed node groups: where a launch
// template change is stuck, what EKS would refuse, and which request to send.
// It makes no calls; package nodegroup does.
package nodeplan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/optional"
	"github.com/evenkeel/evenkeel/internal/workload"
)

// Status is EKS's word for the state of a node group.
type Status string

// The statuses that decisions depend on.
const (
	Creating     Status = "CREATING"
	Active       Status = "ACTIVE"
	Updating     Status = "UPDATING"
	Degraded     Status = "DEGRADED"
	Deleting     Status = "DELETING"
	CreateFailed Status = "CREATE_FAILED"
	DeleteFailed Status = "DELETE_FAILED"
)

// Serving reports whether the group was created and is not being deleted.
func (s Status) Serving() bool { return s == Active || s == Updating || s == Degraded }

// CustomAMI is the AMI type of a group whose template names the image.
const CustomAMI = "CUSTOM"

// Ref names a node group.
type Ref struct {
	Cluster string
	Name    string
}

func (r Ref) String() string { return r.Cluster + "/" + r.Name }

// ParseRef reads "cluster/name", pulumi-aws's "cluster:name", or a node group's ARN.
func ParseRef(id string) (Ref, error) {
	parts := strings.Split(strings.ReplaceAll(id, ":", "/"), "/")
	if _, path, found := strings.Cut(id, ":nodegroup/"); found && strings.Count(path, "/") == 2 {
		parts = strings.Split(path, "/")[:2]
	}
	if len(parts) != 2 || parts[0] == "" || parts[1] == "" {
		return Ref{}, fmt.Errorf("%q does not name a node group: write CLUSTER/NAME, CLUSTER:NAME or its ARN", id)
	}
	return Ref{Cluster: parts[0], Name: parts[1]}, nil
}

// Group is a node group as EKS describes it.
type Group struct {
	Ref
	ARN       string
	Status    Status
	CreatedAt time.Time
	Issues    []Issue

	NodeRole       string
	Subnets        []string
	InstanceTypes  []string
	CapacityType   string
	AMIType        string
	Version        string
	ReleaseVersion string
	DiskSize       int
	RemoteAccess   *RemoteAccess
	Sizes          Sizes
	Labels         map[string]string
	Taints         []Taint
	UpdateConfig   UpdateConfig
	Tags           map[string]string
	HasWarmPool    bool

	// Pin is the version of the user's template that the group is held to. It is zero without one.
	Pin              Pin
	AutoScalingGroup string
}

// Pin is one numbered version of a launch template.
type Pin struct {
	ID      string
	Name    string
	Version int64
}

// Sizes are a group's bounds and its desired size.
type Sizes struct{ Min, Desired, Max int }

// RemoteAccess is SSH access to a group that has no template.
type RemoteAccess struct {
	KeyName              string
	SourceSecurityGroups []string
}

// Taint is a Kubernetes taint, with its effect in EKS's spelling, such as NO_SCHEDULE.
type Taint struct{ Key, Value, Effect string }

// UpdateConfig says how EKS replaces nodes. Zero fields are not set.
type UpdateConfig struct {
	MaxUnavailable           int
	MaxUnavailablePercentage int
	Strategy                 string
}

// maxAtOnce is EKS's cap on the nodes that it replaces side by side.
const maxAtOnce = 100

// AtOnce is how many of so many nodes may be drained side by side.
func (c UpdateConfig) AtOnce(nodes int) int {
	return min(maxAtOnce, max(1, c.MaxUnavailable, (nodes*c.MaxUnavailablePercentage+99)/100))
}

// Template is what was read of a launch template. Versions is empty if the template is gone.
type Template struct {
	ID       string
	Name     string
	Latest   int64
	Default  int64
	Versions map[int64]Version
}

// Version is one version of a launch template.
type Version struct {
	Description string
	Data        launch.Data
	// UserData is decoded. It is compared, and never shown.
	UserData string
}

// HasImage reports whether the version names its own AMI.
func (v Version) HasImage() bool { return v.Data[launch.FieldImage] != "" }

// checkVersion reports whether text can name a template version.
func checkVersion(text string) error {
	if number, err := strconv.ParseInt(text, 10, 64); text == launch.Latest || text == launch.Default || err == nil && number > 0 {
		return nil
	}
	return fmt.Errorf("%q is not a launch template version: give a number, $Latest or $Default", text)
}

// MissingError says that a template or a version does not exist. In a preview it may only not exist yet.
type MissingError struct{ error }

// Resolve turns a number or an alias into a version that exists. No version means the default, as in EKS.
func (t Template) Resolve(version string) (int64, error) {
	if len(t.Versions) == 0 {
		return 0, MissingError{fmt.Errorf("launch template %s does not exist", t.label())}
	}
	switch version {
	case launch.Latest:
		return t.Latest, nil
	case launch.Default, "":
		return t.Default, nil
	}
	number, _ := strconv.ParseInt(version, 10, 64) // what is no number is no version either
	if _, exists := t.Versions[number]; !exists {
		return 0, MissingError{fmt.Errorf("launch template %s has no version %s: its newest is %d", t.label(), version, t.Latest)}
	}
	return number, nil
}

func (t Template) label() string {
	if t.Name == "" || t.ID == "" {
		return t.Name + t.ID
	}
	return fmt.Sprintf("%s (%s)", t.Name, t.ID)
}

// ScalingGroup is the Auto Scaling group that EKS keeps for a node group.
type ScalingGroup struct {
	Name    string
	Desired int
	Max     int
	Zones   int
	// Launches is the version of EKS's copy that new instances get.
	Launches  Pin
	Instances []Instance
	Tags      map[string]string
}

// Instance is a member of a ScalingGroup that is not on its way out.
type Instance struct {
	ID         string
	Zone, Type string
	InService  bool
	Runs       Pin
}

// Snapshot is one look at a node group and everything behind it.
type Snapshot struct {
	Group
	// Source is the user's template, and Copy is EKS's.
	Source Template
	Copy   Template
	// ScalingGroup is nil while EKS has not made it, and if somebody deleted it.
	ScalingGroup *ScalingGroup

	// ClusterVersion and NewestRelease are read only for a status, and are empty where they are not known.
	ClusterVersion, NewestRelease string
}

// LiveSize is the desired size now. An autoscaler writes to the Auto Scaling group, and EKS learns of it later.
func (s Snapshot) LiveSize() int {
	if s.ScalingGroup != nil {
		return s.ScalingGroup.Desired
	}
	return s.Sizes.Desired
}

// InstanceIDs lists the group's instances.
func (s Snapshot) InstanceIDs() []string {
	ids := []string{}
	for _, instance := range optional.Value(s.ScalingGroup).Instances {
		ids = append(ids, instance.ID)
	}
	return ids
}

// Hosts gives the group's instances one role in a drain.
func (s Snapshot) Hosts(role workload.Role) (hosts []workload.Host) {
	for _, instance := range optional.Value(s.ScalingGroup).Instances {
		hosts = append(hosts, workload.Host{ID: instance.ID, Zone: instance.Zone, Type: instance.Type, InService: instance.InService, Role: role})
	}
	return hosts
}

// CanTakePods reports why the group is in no state to take over from another, if it is not.
func (s Snapshot) CanTakePods() error {
	inService := 0
	for _, instance := range optional.Value(s.ScalingGroup).Instances {
		if instance.InService {
			inService++
		}
	}
	joinFails := slices.ContainsFunc(s.Issues, func(issue Issue) bool { return issue.Code == codeNodeCreation })
	if s.Status == Degraded && (inService < s.LiveSize() || joinFails) {
		return fmt.Errorf("it is %s, with %d of %d instances in service: %s", s.Status, inService, s.LiveSize(), DescribeIssues(s.Issues))
	}
	return nil
}

func (s Snapshot) pinned() (Version, bool) {
	version, readable := s.Source.Versions[s.Pin.Version]
	return version, readable
}

// customImage reports whether the template names the AMI, so that EKS neither picks one nor adds user data.
func (s Snapshot) customImage() bool {
	pinned, _ := s.pinned()
	return s.AMIType == CustomAMI || pinned.HasImage()
}
