package rollout

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/evenkeel/evenkeel/internal/report"
)

// Amount is a number of capacity units, or a percentage of the group's size.
type Amount struct {
	Value   int
	Percent bool
	// Default marks the surge that nobody chose, which is widened to one instance for each zone.
	Default bool
}

// largestAmount is far above any group's size, and keeps the arithmetic inside AWS's 32 bits.
const largestAmount = 1_000_000

// ParseAmount reads "3" or "25%".
func ParseAmount(text string) (Amount, error) {
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	value, err := strconv.Atoi(strings.TrimSpace(digits))
	switch {
	case err != nil || value < 0 || value > largestAmount:
		return Amount{}, fmt.Errorf("%q is not a whole number such as 3, or a percentage such as 25%%", text)
	case percent && value > 100:
		return Amount{}, fmt.Errorf("%q is more than 100%%", text)
	}
	return Amount{Value: value, Percent: percent}, nil
}

func (a Amount) String() string {
	if a.Percent {
		return strconv.Itoa(a.Value) + "%"
	}
	return strconv.Itoa(a.Value)
}

// RoundedUp is the amount for a group of this size.
func (a Amount) RoundedUp(size int) int {
	if a.Percent {
		return (a.Value*size + 99) / 100
	}
	return a.Value
}

// RoundedDown is the amount for a group of this size.
func (a Amount) RoundedDown(size int) int {
	if a.Percent {
		return a.Value * size / 100
	}
	return a.Value
}

// OnFailure is what follows when too many new instances fail.
type OnFailure string

const (
	FailureRollback OnFailure = "rollback"
	FailureStop     OnFailure = "stop"
)

// Protected is what becomes of outdated instances with scale-in protection.
type Protected string

const (
	ProtectedRefuse  Protected = "refuse"
	ProtectedReplace Protected = "replace"
	ProtectedSkip    Protected = "skip"
	ProtectedWait    Protected = "wait"
)

// The scaling processes that a roll cannot do without.
const (
	processLaunch            = "Launch"
	processTerminate         = "Terminate"
	processAddToLoadBalancer = "AddToLoadBalancer"
)

const processAZRebalance = "AZRebalance"

// SuspendableProcesses are the scaling processes that a policy may suspend.
var SuspendableProcesses = []string{"AlarmNotification", processAZRebalance, "HealthCheck", "InstanceRefresh", "ReplaceUnhealthy", "ScheduledActions"}

// Policy is how a roll goes about its work.
type Policy struct {
	Surge          Amount
	MaxUnavailable Amount
	MaxFailures    Amount
	// Canary counts capacity units, which are instances unless the group has weights.
	Canary       int
	Bake         time.Duration
	ReadyTimeout time.Duration
	// ReadyTimeoutChosen means that somebody gave it. The default stretches over a start that the group itself allows for.
	ReadyTimeoutChosen bool
	DrainTimeout       time.Duration
	// Timeout is the limit for one run. Zero means none.
	Timeout    time.Duration
	Poll       time.Duration
	OnFailure  OnFailure
	Suspend    []string
	Protected  Protected
	ForceDrain bool
	TakeOver   bool

	// The adapters act on these. They are here so that the journal can remember them.
	Alarms        []string
	WaitForSignal bool
	StartupTaints []string
	// Unstored names the roll's commands and URLs. The journal keeps that it has them, and never their text.
	Unstored []report.Setting

	PauseAfterCanary bool
	// StopAfter is when a run starts nothing new, and hands the group back. Zero means never.
	StopAfter  time.Duration
	KeepFailed bool

	// Refresh is nil unless AWS does the replacing. See ByRefresh.
	Refresh *RefreshOptions
}

// DefaultPolicy is the policy of a user who sets nothing.
func DefaultPolicy() Policy {
	return Policy{
		Surge:        Amount{Value: 25, Percent: true, Default: true},
		ReadyTimeout: 15 * time.Minute,
		DrainTimeout: 15 * time.Minute,
		Poll:         5 * time.Second,
		OnFailure:    FailureRollback,
		Suspend:      []string{processAZRebalance},
		Protected:    ProtectedRefuse,
	}
}

// Problems lists what is wrong with the policy, whatever the group.
func (p Policy) Problems() (problems report.Findings) {
	check := func(ok bool, setting report.Setting, reason string, terms ...report.Term) {
		if !ok {
			problems = append(problems, report.Invalid(setting, reason, terms...))
		}
	}
	quoted := func(text string) report.Words { return report.Words(strconv.Quote(text)) }
	check(p.Surge.Value > 0 || p.MaxUnavailable.Value > 0, SettingSurge, "is 0 and so is %s, so nothing could be replaced: raise one of the two", SettingMaxUnavailable)
	check(p.Canary >= 0, SettingCanary, "must not be negative")
	check(p.Bake >= 0, SettingBake, "must not be negative")
	check(p.Timeout >= 0, SettingTimeout, "must not be negative")
	check(p.StopAfter >= 0, SettingStopAfter, "must not be negative")
	check(p.ReadyTimeout > 0, SettingReadyTimeout, "must be longer than 0")
	check(p.DrainTimeout > 0, SettingDrainTimeout, "must be longer than 0")
	check(p.Poll >= time.Millisecond, SettingPoll, "must be at least 1ms")
	check(p.OnFailure == FailureRollback || p.OnFailure == FailureStop, SettingOnFailure, "must be rollback or stop, not %s", quoted(string(p.OnFailure)))
	check(slices.Contains([]Protected{ProtectedRefuse, ProtectedReplace, ProtectedSkip, ProtectedWait}, p.Protected),
		SettingProtected, "must be refuse, replace, skip or wait, not %s", quoted(string(p.Protected)))
	for _, process := range p.Suspend {
		check(slices.Contains(SuspendableProcesses, process), SettingSuspend,
			"cannot take %s: a roll can do without %s", quoted(process), report.Words(strings.Join(SuspendableProcesses, ", ")))
	}
	return problems
}

// lag is how long a read may lag behind a write before we believe the read.
func (p Policy) lag() time.Duration { return 6 * p.Poll }

// leaseTerm is how long a runner that has gone quiet keeps the group.
func (p Policy) leaseTerm() time.Duration { return 18 * p.Poll }

// floor is the serving capacity that no act of ours may go below.
func (p Policy) floor(desired int) int { return max(0, desired-p.MaxUnavailable.RoundedDown(desired)) }

// window is the surge allowed. It is widened to let the heaviest instance go, or the roll would stall.
// Unless the user chose it, it is also widened to give each zone a new instance before its old ones go.
func (p Policy) window(size, desired, heaviest, zones int) int {
	surge := p.Surge.RoundedUp(size)
	if p.Surge.Default {
		surge = max(surge, zones*heaviest)
	}
	return max(surge, heaviest-(desired-p.floor(desired)))
}
