package nodeplan

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/evenkeel/evenkeel/internal/report"
)

// Fix is what to do about a stale chain, in order. Any part may be empty.
type Fix struct {
	Program string `json:"program,omitempty"`
	Command string `json:"command,omitempty"`
	Warning string `json:"warning,omitempty"`
	// Advice is for what neither the program nor a roll can mend.
	Advice string `json:"advice,omitempty"`
}

func (s Snapshot) fix(chain Chain) *Fix {
	command := string(s.rollCommand())
	switch {
	case s.Status == Updating:
		return &Fix{Advice: "EKS is updating the group. This waits for it, then finishes whatever is left:", Command: command}
	case s.Status == CreateFailed:
		return &Fix{Advice: "EKS could not create the group. Mend the cause, then create it again."}
	case !s.Status.Serving():
		return nil
	case len(chain.Owed) > 0 && !slices.ContainsFunc(chain.Links, Link.Broken):
		return &Fix{Advice: "Mend " + report.Few(chain.Owed) + ". This then checks that they are back:", Command: command}
	case !slices.ContainsFunc(chain.Links, Link.Broken):
		return s.patch(chain)
	case slices.ContainsFunc(chain.Links, func(link Link) bool { return link.State == Missing }):
		return &Fix{Advice: "EKS cannot give a node group another template or Auto Scaling group. Replace the node group."}
	case s.tamperedWith() || s.repointed():
		return &Fix{Advice: "Point the Auto Scaling group back at the template and version that EKS expects. Make changes in your own template, never in the copy."}
	case chain.link(LinkPin).State != Stale:
		return &Fix{Advice: "An update stopped part of the way. Send it again:", Command: command}
	}
	if problems := s.versionProblems(s.Source.Latest); len(problems) > 0 {
		return &Fix{Advice: fmt.Sprintf("EKS would refuse version %d: %s.", s.Source.Latest, problems.Err())}
	}
	return &Fix{
		Program: "give the node group the template's latest version",
		Command: string(s.rollCommand(report.Setting("to-version").To(strconv.FormatInt(s.Source.Latest, 10)))),
		Warning: undoWarning(s.Pin.Version),
	}
}

// patch is the fix for a group whose template has arrived.
func (s Snapshot) patch(chain Chain) *Fix {
	switch {
	case chain.lags() && (s.customImage() || !hasImages(s.AMIType, s.ClusterVersion)):
		return &Fix{Advice: "To catch up with the cluster, " + s.WayTo(s.ClusterVersion).Spell(report.CommandLine{})}
	case chain.lags():
		return &Fix{Advice: "Raise the version in the program that owns the group, or run:", Command: string(s.rollCommand(report.Setting("to-kubernetes").To(OfCluster)))}
	case chain.Unpatched():
		return &Fix{Advice: "To patch the nodes, raise the release in the program that owns the group, or run:", Command: string(s.rollCommand(report.Setting("to-release").To(LatestRelease)))}
	}
	return nil
}

func undoWarning(pinned int64) string {
	return fmt.Sprintf("a program that still pins version %d will undo this on a later deploy, and replace every node again", pinned)
}
