package nodeplan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/set"
)

// Target is what a group's nodes should run. An empty field keeps what the group has.
type Target struct {
	TemplateVersion string
	// Version may be OfCluster, and ReleaseVersion LatestRelease. Plan needs a target that Aim has resolved.
	Version        string
	ReleaseVersion string
	// Always sends the update even if the target launches the same as the nodes run.
	Always bool
	// Force lets EKS delete the pods that their budgets protect.
	Force bool
}

// VersionRequest is one UpdateNodegroupVersion call. Empty fields are left out.
type VersionRequest struct {
	// TemplateID is sent without the name: EKS refuses the two together.
	TemplateID      string `json:"launchTemplateId,omitempty"`
	TemplateVersion int64  `json:"launchTemplateVersion,omitempty"`
	Version         string `json:"version,omitempty"`
	ReleaseVersion  string `json:"releaseVersion,omitempty"`
	Force           bool   `json:"force"`
}

// Plan is how a Target would be reached.
type Plan struct {
	Cluster   string `json:"cluster"`
	NodeGroup string `json:"nodeGroup"`
	ARN       string `json:"arn"`
	Summary   string `json:"summary"`
	// Busy means that EKS is at work on the group. That is awaited, and the plan is then made again.
	Busy bool `json:"busy"`
	// Owed names the workloads that an earlier update left away, and that must be seen to be back.
	Owed []string `json:"workloadsAway,omitempty"`
	// Request is nil when there is nothing to send.
	Request *VersionRequest `json:"request,omitempty"`
	// Resend means that the request asks for what the group already names.
	Resend bool `json:"resend"`
	// PinnedVersion is where the group is, and TemplateVersion what the target resolved to.
	PinnedVersion   int64           `json:"pinnedVersion,omitempty"`
	TemplateVersion int64           `json:"launchTemplateVersion,omitempty"`
	Instances       int             `json:"instances"`
	Changes         []launch.Change `json:"changes,omitempty"`
	Warnings        report.Findings `json:"warnings,omitempty"`
	// Refusal is why the target cannot be reached.
	Refusal *report.Finding `json:"refusal,omitempty"`
	// Undo warns that a program can take the change back. It is empty if the group keeps its versions.
	Undo string `json:"undo,omitempty"`
	// Keeps names the Kubernetes version and the AMI release, as far as the request leaves them alone.
	Keeps []string `json:"keeps,omitempty"`

	// Target is what the plan is for, with no alias left, so that what was shown is what is sent.
	Target Target `json:"-"`
}

func (p Plan) String() string {
	return strings.TrimSuffix(p.Summary+"; "+joined(p.Changes), "; ")
}

// HasWork reports whether there is anything to send or to wait for.
func (p Plan) HasWork() bool { return p.Request != nil || p.Busy || len(p.Owed) > 0 }

// errNoTemplate is returned when a template version is asked of a group that has no template.
var errNoTemplate = errors.New("it was created without a launch template and can never gain one: create a new node group with the template")

// Unplanned is a plan that says only where the group stands.
func (s Snapshot) Unplanned() Plan {
	return Plan{
		Cluster: s.Cluster, NodeGroup: s.Name, ARN: s.ARN, PinnedVersion: s.Pin.Version, Instances: len(s.InstanceIDs()),
		Busy: s.Status == Updating || s.Status == Creating, Owed: s.Owed(),
	}
}

// Plan checks the target against EKS's rules and builds the one request that reaches it.
func (s Snapshot) Plan(target Target) (Plan, error) {
	plan := s.Unplanned()
	if !s.Status.Serving() && !plan.Busy {
		return plan, fmt.Errorf("it is %s, and cannot be updated", s.Status)
	}
	request, err := s.request(target)
	if err != nil {
		return plan, err
	}
	plan.TemplateVersion, plan.Target = request.TemplateVersion, target
	if target.TemplateVersion != "" {
		plan.Target.TemplateVersion = strconv.FormatInt(request.TemplateVersion, 10)
		plan.Warnings = s.dropWarnings(request.TemplateVersion)
	}
	var moves []string
	if request.TemplateVersion != s.Pin.Version {
		pinned, readable := s.pinned()
		if readable {
			plan.Changes = s.effective(pinned, s.Source.Versions[request.TemplateVersion])
		}
		if !readable || len(plan.Changes) > 0 || target.Always {
			moves = append(moves, fmt.Sprintf("template version %d -> %d", s.Pin.Version, request.TemplateVersion))
		}
	}
	var keeps []string
	for _, part := range [][3]string{{"Kubernetes", s.Version, request.Version}, {"AMI release", s.ReleaseVersion, request.ReleaseVersion}} {
		switch name, from, to := part[0], part[1], part[2]; {
		case s.customImage():
		case from == to:
			keeps = append(keeps, name+" "+from)
		default:
			moves = append(moves, fmt.Sprintf("%s %s -> %s", name, from, cmp.Or(to, "the newest")))
		}
	}
	switch {
	case len(moves) > 0:
		plan.Summary = fmt.Sprintf("EKS replaces %s: %s", report.Count(plan.Instances, "node"), strings.Join(moves, ", "))
	case target.Always || s.unfinished() != nil:
		plan.Resend = true
		plan.Summary = "EKS is asked again for what the group names, to replace the nodes that do not run it"
	case request.TemplateVersion != s.Pin.Version:
		plan.Summary = fmt.Sprintf("version %d changes nothing effective, so the group stays on version %d and keeps its nodes", request.TemplateVersion, s.Pin.Version)
		return plan, nil
	case plan.HasWork():
		plan.Summary = "nothing to send"
		return plan, nil
	default:
		plan.Summary = "up to date"
		return plan, nil
	}
	if request.TemplateVersion != s.Pin.Version {
		if err := Refused(s.versionProblems(request.TemplateVersion)); err != nil {
			return plan, err
		}
		plan.Undo = undoWarning(s.Pin.Version)
	} else if !s.customImage() && request.ReleaseVersion != s.ReleaseVersion {
		plan.Undo = "a program that still names the old Kubernetes version or AMI release will fail, or undo this, on a later deploy"
	}
	if request.Version == s.Version && olderRelease(s.AMIType, request.ReleaseVersion, s.ReleaseVersion) {
		plan.Warnings = append(plan.Warnings, report.Warn("that AMI release is older than the group's, and EKS may refuse to go back"))
	}
	plan.Request, plan.Keeps, plan.Warnings = &request, keeps, append(plan.Warnings, s.UpdateWarnings(request.Force)...)
	return plan, nil
}

func (s Snapshot) request(target Target) (VersionRequest, error) {
	request := VersionRequest{TemplateID: s.Pin.ID, TemplateVersion: s.Pin.Version, Force: target.Force}
	if target.TemplateVersion != "" {
		if s.Pin.ID == "" {
			return request, errNoTemplate
		}
		var err error
		if request.TemplateVersion, err = s.Source.Resolve(target.TemplateVersion); err != nil {
			return request, err
		}
	}
	if s.customImage() {
		return request, nil
	}
	// Left out, these two mean the cluster's Kubernetes version and the newest AMI.
	request.Version, request.ReleaseVersion = cmp.Or(target.Version, s.Version), target.ReleaseVersion
	if request.Version == s.Version {
		request.ReleaseVersion = cmp.Or(target.ReleaseVersion, s.ReleaseVersion)
	}
	return request, nil
}

// unfinished returns the first link after the pin that is stale.
func (s Snapshot) unfinished() *Link {
	links := s.linksBelowPin()
	if i := slices.IndexFunc(links, func(link Link) bool { return link.State == Stale }); i >= 0 {
		return &links[i]
	}
	return nil
}

// UpdateWarnings says what to expect of EKS when it replaces the nodes.
func (s Snapshot) UpdateWarnings(force bool) (warnings report.Findings) {
	if nodes := len(s.InstanceIDs()); nodes > 0 {
		atOnce := s.UpdateConfig.AtOnce(nodes)
		pace := fmt.Sprintf("EKS launches up to %s first, so leave quota and addresses for them, and drains %d at a time",
			report.Count(max(atOnce, 2*s.ScalingGroup.Zones), "extra node"), atOnce)
		if s.UpdateConfig.Strategy == "MINIMAL" {
			pace = fmt.Sprintf("the update strategy is MINIMAL, so EKS ends %s at a time before it launches new ones", report.Count(atOnce, "node"))
		}
		warnings = append(warnings, report.Warn("%s; the update cannot be paused or cancelled", report.Words(pace)))
	}
	if force {
		warnings = append(warnings, report.Warn("the drain is forced: EKS deletes pods that their disruption budgets protect"))
	}
	for _, issue := range s.Issues {
		warnings = append(warnings, report.Warn("EKS may refuse an unhealthy group: %s", report.Words(issue.String())))
	}
	return warnings
}

// Verify checks that an update which EKS calls successful really arrived.
func (s Snapshot) Verify(request VersionRequest) error {
	switch {
	case s.Pin.Version != request.TemplateVersion:
		return fmt.Errorf("the group is pinned to version %d, not %d", s.Pin.Version, request.TemplateVersion)
	case request.Version != "" && s.Version != request.Version:
		return fmt.Errorf("the group runs Kubernetes %s, not %s", s.Version, request.Version)
	case request.ReleaseVersion != "" && s.ReleaseVersion != request.ReleaseVersion:
		return fmt.Errorf("the group runs AMI release %s, not %s", s.ReleaseVersion, request.ReleaseVersion)
	}
	link := s.unfinished()
	if link == nil {
		return nil
	}
	if outdated, _ := s.outdated(); link.Kind == LinkInstances {
		return fmt.Errorf("the old version still runs on %s", report.Few(outdated))
	}
	return errors.New(link.Summary)
}

// Progress counts the nodes in service that run what the group launches now, and the nodes that do not run it.
func (g ScalingGroup) Progress() (ready, old int) {
	for _, instance := range g.Instances {
		if instance.Runs != g.Launches {
			old++
		} else if instance.InService {
			ready++
		}
	}
	return ready, old
}

// ReplacedSince counts the instances of an earlier look that are gone.
func (s Snapshot) ReplacedSince(before Snapshot) int {
	return len(set.Without(before.InstanceIDs(), s.InstanceIDs()))
}
