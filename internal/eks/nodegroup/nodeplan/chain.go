package nodeplan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/report"
)

// CopyNote answers the question that brings most people to the chain.
const CopyNote = "A second launch template on the instances is normal: EKS always runs a copy of its own.\n" +
	"Tags play no part in it; only the version that the node group is pinned to does."

// LinkKind is a step on the way from a template to the instances.
type LinkKind string

// The links, in order. A group without a template of the user's lacks the first two.
const (
	LinkTemplate     LinkKind = "template"
	LinkPin          LinkKind = "pin"
	LinkCopy         LinkKind = "copy"
	LinkScalingGroup LinkKind = "autoScalingGroup"
	LinkInstances    LinkKind = "instances"
)

// LinkState says how a link stands to the one before it.
type LinkState string

// The states of a link.
const (
	Current LinkState = "current"
	// Equivalent is an older version that launches the same as the newest.
	Equivalent LinkState = "equivalent"
	Stale      LinkState = "stale"
	Missing    LinkState = "missing"
)

// Link is one step of a Chain.
type Link struct {
	Kind    LinkKind        `json:"kind"`
	State   LinkState       `json:"state"`
	ID      string          `json:"id,omitempty"`
	Name    string          `json:"name,omitempty"`
	Version int64           `json:"version,omitempty"`
	Summary string          `json:"summary"`
	Changes []launch.Change `json:"changes,omitempty"`
	// Dropped names the fields of the user's version that EKS has left out of its copy. No update can bring them.
	Dropped []string `json:"dropped,omitempty"`
}

// Broken reports whether a change stops at this link.
func (l Link) Broken() bool { return l.State == Stale || l.State == Missing }

// Chain shows how far a launch template has got towards a node group's instances.
type Chain struct {
	Cluster        string `json:"cluster"`
	Name           string `json:"name"`
	ARN            string `json:"arn"`
	Status         Status `json:"status"`
	AMIType        string `json:"amiType"`
	Version        string `json:"version"`
	ReleaseVersion string `json:"releaseVersion"`
	// ClusterVersion and NewestRelease are empty where they are not known.
	ClusterVersion string `json:"clusterVersion,omitempty"`
	NewestRelease  string `json:"newestRelease,omitempty"`
	// UpToDate means that no link is broken, and that the group is active, healthy and on the cluster's Kubernetes version.
	UpToDate  bool `json:"upToDate"`
	Instances int  `json:"instances"`
	// Outdated counts the instances that do not run the template's newest version.
	Outdated int     `json:"outdated"`
	Links    []Link  `json:"links"`
	Issues   []Issue `json:"issues"`
	// Owed names the workloads that an update left away.
	Owed []string `json:"workloadsAway,omitempty"`
	Fix  *Fix     `json:"fix,omitempty"`
}

// Chain judges each link.
func (s Snapshot) Chain() Chain {
	chain := Chain{
		Cluster: s.Cluster, Name: s.Name, ARN: s.ARN, Status: s.Status,
		AMIType: s.AMIType, Version: s.Version, ReleaseVersion: s.ReleaseVersion, ClusterVersion: s.ClusterVersion, NewestRelease: s.NewestRelease,
		Instances: len(s.InstanceIDs()), Issues: append([]Issue{}, s.Issues...), Links: []Link{}, Owed: s.Owed(),
	}
	if s.Pin.ID != "" {
		chain.Links = append(chain.Links, s.templateLink(), s.pinLink())
	}
	chain.Links = append(chain.Links, s.linksBelowPin()...)
	outdated, _ := s.outdated()
	chain.Outdated = len(outdated)
	if chain.link(LinkPin).State == Stale || chain.link(LinkCopy).State == Stale {
		chain.Outdated = chain.Instances - s.running(s.Source.Latest)
	}
	chain.UpToDate = len(chain.Findings(false)) == 0
	chain.Fix = s.fix(chain)
	return chain
}

// Findings lists what a check fails on. ignorePinned accepts a group that is held back on purpose.
func (c Chain) Findings(ignorePinned bool) []string {
	var found []string
	if c.Status != Active {
		found = append(found, string(c.Status))
	}
	if len(c.Issues) > 0 {
		found = append(found, report.Count(len(c.Issues), "health issue"))
	}
	if len(c.Owed) > 0 {
		found = append(found, "workloads were not back after its last update")
	}
	for _, link := range c.Links {
		switch {
		case !link.Broken():
		case link.Kind == LinkPin && len(link.Changes) > 0:
			if !ignorePinned {
				found = append(found, "pinned behind its template")
			}
		default:
			found = append(found, fmt.Sprintf("%s: %s", link.Kind.Title(), link.State))
		}
	}
	if c.lags() && !ignorePinned {
		found = append(found, "behind the cluster's Kubernetes version")
	}
	return found
}

func (c Chain) lags() bool { return MinorsBetween(c.Version, c.ClusterVersion) > 0 }

// ScalingGroup names the node group's Auto Scaling group.
func (c Chain) ScalingGroup() string { return c.link(LinkScalingGroup).Name }

// Unpatched reports whether a newer release of the group's AMI is out. That fails no check.
func (c Chain) Unpatched() bool { return olderRelease(c.AMIType, c.ReleaseVersion, c.NewestRelease) }

// Title names the link for a reader.
func (k LinkKind) Title() string {
	return map[LinkKind]string{
		LinkTemplate: "your template", LinkPin: "node group", LinkCopy: "EKS's copy", LinkScalingGroup: "Auto Scaling group", LinkInstances: "instances",
	}[k]
}

func (c Chain) link(kind LinkKind) Link {
	for _, link := range c.Links {
		if link.Kind == kind {
			return link
		}
	}
	return Link{}
}

// running counts the instances that already run a version which the group is not pinned to, as
// during an update or after a failed one: theirs is a copy of that version and not of the pinned one.
func (s Snapshot) running(number int64) int {
	version, exists := s.Source.Versions[number]
	pinned, readable := s.pinned()
	if s.ScalingGroup == nil || !exists || !readable {
		return 0
	}
	arrived, verdicts := 0, map[Pin]bool{}
	for _, instance := range s.ScalingGroup.Instances {
		if _, judged := verdicts[instance.Runs]; !judged {
			copied, known := s.Copy.Versions[instance.Runs.Version]
			verdicts[instance.Runs] = known && instance.Runs.ID == s.Copy.ID && len(copyDrift(version, copied)) == 0 &&
				(number == s.Pin.Version || len(copyDrift(pinned, copied)) > 0)
		}
		if verdicts[instance.Runs] {
			arrived++
		}
	}
	return arrived
}

func (s Snapshot) templateLink() Link {
	link := Link{Kind: LinkTemplate, State: Current, ID: s.Source.ID, Name: s.Source.Name, Version: s.Source.Latest}
	link.Summary = fmt.Sprintf("%s, newest version %d", s.Source.label(), s.Source.Latest)
	if len(s.Source.Versions) == 0 {
		link.State, link.Summary = Missing, s.Source.label()+" was deleted"
	}
	return link
}

func (s Snapshot) pinLink() Link {
	link := Link{Kind: LinkPin, State: Current, Version: s.Pin.Version, Summary: fmt.Sprintf("pinned to version %d", s.Pin.Version)}
	pinned, readable := s.pinned()
	switch {
	case len(s.Source.Versions) == 0:
	case !readable:
		link.State = Stale
		link.Summary += ", which was deleted"
	case s.Pin.Version != s.Source.Latest:
		link.Changes = s.effective(pinned, s.Source.Versions[s.Source.Latest])
		if len(link.Changes) == 0 {
			link.State = Equivalent
			link.Summary += fmt.Sprintf("; version %d changes nothing effective", s.Source.Latest)
			link.Dropped = slices.DeleteFunc(sortedKeys(s.Source.Versions[s.Source.Latest].Data), func(field string) bool { return pinned.Data[field] != "" || !s.drops(field) })
		} else if link.State = Stale; s.Status != Updating {
			link.Summary += fmt.Sprintf(", so version %d never arrives", s.Source.Latest)
		}
	}
	return link
}

func (s Snapshot) linksBelowPin() []Link {
	if s.ScalingGroup == nil {
		link := Link{Kind: LinkScalingGroup, State: Missing, Name: s.AutoScalingGroup, Summary: s.AutoScalingGroup + " was deleted"}
		if s.AutoScalingGroup == "" {
			link.Summary = "EKS has not made one"
		}
		return []Link{link}
	}
	if s.repointed() {
		return []Link{s.scalingGroupLink(), s.instancesLink()}
	}
	return []Link{s.copyLink(), s.scalingGroupLink(), s.instancesLink()}
}

func (s Snapshot) copyLink() Link {
	number := s.ScalingGroup.Launches.Version
	link := Link{Kind: LinkCopy, State: Current, ID: s.Copy.ID, Name: s.Copy.Name, Version: number}
	link.Summary = fmt.Sprintf("%s, version %d", cmp.Or(s.Copy.label(), "no template"), number)
	copied, exists := s.Copy.Versions[number]
	pinned, comparable := s.pinned()
	switch {
	case !exists:
		link.State = Missing
		link.Summary += ", was deleted"
	case s.Pin.ID == "":
		link.Summary += "; the group has no template of yours"
	case comparable:
		if link.Changes = copyDrift(pinned, copied); len(link.Changes) > 0 {
			link.State = Stale
			link.Summary += fmt.Sprintf(", does not match your version %d", s.Pin.Version)
		} else {
			link.Dropped = leftOut(pinned, copied)
		}
	}
	return link
}

func (s Snapshot) scalingGroupLink() Link {
	link := Link{Kind: LinkScalingGroup, State: Current, Name: s.ScalingGroup.Name, Version: s.ScalingGroup.Launches.Version}
	link.Summary = fmt.Sprintf("%s launches version %d of the copy", s.ScalingGroup.Name, link.Version)
	switch live := s.ScalingGroup; {
	case s.repointed():
		link.State = Stale
		link.Summary = fmt.Sprintf("%s launches version %d of %s, which somebody has put in the place of EKS's copy", live.Name, link.Version, s.Copy.label())
	case s.tamperedWith():
		link.State = Stale
		link.Summary += ", which is not what EKS set"
	case s.Status == Updating:
		link.Summary += fmt.Sprintf("; its size is %d (max %d) for now, as EKS raises both during an update and lowers them again afterwards", live.Desired, live.Max)
	}
	return link
}

// copyName is how EKS names its copies.
var copyName = regexp.MustCompile(`^eks-[0-9a-f-]{36}$`)

// repointed reports whether the Auto Scaling group launches a template that is not EKS's. EKS takes minutes to notice that.
func (s Snapshot) repointed() bool {
	strange := s.Copy.Name != "" && !copyName.MatchString(s.Copy.Name) && (s.tamperedWith() || !strings.HasPrefix(s.Copy.Name, "eks-"))
	return strange || s.Copy.ID != "" && s.Copy.ID == s.Pin.ID
}

func (s Snapshot) tamperedWith() bool {
	return slices.ContainsFunc(s.Issues, func(issue Issue) bool { return issue.Code == codeVersionMismatch })
}

func (s Snapshot) instancesLink() Link {
	total := len(s.ScalingGroup.Instances)
	outdated, changes := s.outdated()
	link := Link{Kind: LinkInstances, State: Current, Changes: changes, Summary: fmt.Sprintf("%d of %d run that", total-len(outdated), total)}
	if total == 0 {
		link.Summary = "none"
	} else if len(outdated) > 0 {
		link.State = Stale
	}
	return link
}
