package roll

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
	"github.com/evenkeel/evenkeel/internal/textfile"
)

// The outcomes that only a group in a fleet can have.
const (
	// NotStarted means that the group's turn did not come.
	NotStarted rollout.Outcome = "notStarted"
	// FailedHold means that it was done, and then failed its gates or alarms while a later wave waited.
	FailedHold rollout.Outcome = "failedHold"
)

// ErrPaused ends a roll that stopped early because it was asked to.
var ErrPaused = fmt.Errorf("%w", report.Noted("paused as asked").FixedBy("%s to go on", report.Again))

// Outcomes lists them all, with trouble first.
var Outcomes = []rollout.Outcome{
	rollout.Unfinished, rollout.RolledBack, rollout.Stopped, FailedHold, rollout.Refused, rollout.Paused, NotStarted, rollout.Done, rollout.Unchanged,
}

// Describe puts an outcome in words.
func Describe(outcome rollout.Outcome) string {
	switch outcome {
	case rollout.RolledBack:
		return "rolled back"
	case FailedHold:
		return "failed after its roll"
	case NotStarted:
		return "not started"
	default:
		return string(outcome)
	}
}

// Account is where a resource lives.
type Account struct {
	ID     string `json:"account"`
	Region string `json:"region"`
}

// AccountOf reads an ARN, which costs no call.
func AccountOf(resource string) Account {
	parsed, _ := arn.Parse(resource) // AWS has made it
	return Account{ID: parsed.AccountID, Region: parsed.Region}
}

func (a Account) String() string { return "account " + a.ID + ", " + a.Region }

// Exhibit is one piece of the evidence of a failure, fit to be printed.
type Exhibit struct {
	Label string
	Lines []string
}

// Exhibits lays out what is known of the instance that failed a roll.
func Exhibits(evidence *rollout.Evidence, region string) (exhibits []Exhibit) {
	if evidence == nil {
		return nil
	}
	add := func(label, text string) {
		exhibit := Exhibit{Label: label}
		for line := range strings.Lines(strings.TrimSpace(text)) {
			exhibit.Lines = append(exhibit.Lines, textfile.Printable(strings.TrimRight(line, "\r\n")))
		}
		if len(exhibit.Lines) > 0 {
			exhibits = append(exhibits, exhibit)
		}
	}
	add("instance", evidence.Instance)
	add("answer", evidence.Answer)
	add("console", evidence.Console)
	if evidence.Kept {
		add("kept", fmt.Sprintf("%s is still running, outside the group. When you are done with it:\naws ec2 terminate-instances --region %s --instance-ids %s",
			evidence.Instance, report.ShellWord(region), report.ShellWord(evidence.Instance)))
	}
	return exhibits
}

// Workloads sums up what a roll moved, and names the workload that fell furthest. It is empty if nothing was moved.
func Workloads(result rollout.Result) string {
	if len(result.Services) == 0 {
		return ""
	}
	weakest, full := result.Services[0], 0
	for _, service := range result.Services {
		if service.Ready >= service.Wanted {
			full++
		}
		if service.Wanted > 0 && (weakest.Wanted == 0 || service.Lowest*weakest.Wanted < weakest.Lowest*service.Wanted) {
			weakest = service
		}
	}
	return report.Say("%s of %s at full strength; the lowest ready count was %s of %s, in %s", report.Number(full), report.Words(report.Count(len(result.Services), "workload")),
		report.Number(weakest.Lowest), report.Number(weakest.Wanted), report.Words(weakest.Name)).Spell(report.CommandLine{})
}
