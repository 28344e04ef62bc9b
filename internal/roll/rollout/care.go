package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/set"
)

// Care is the part of a policy that the journal keeps, so that a run with no settings is as careful as the one that began the roll.
// Whoever can tag the group can write it, so it holds no command, no URL and no consent to anything that could do harm.
type Care struct {
	// Surge is nil where nobody chose one. Other zero values mean the default.
	Surge         *Amount
	Canary        int
	Bake          time.Duration
	ReadyTimeout  time.Duration
	DrainTimeout  time.Duration
	Poll          time.Duration
	OnFailure     OnFailure
	Protected     Protected
	Suspend       []string
	Alarms        []string
	StartupTaints []string
	WaitForSignal bool
	// Needs are the settings that the roll has and the journal does not hold.
	Needs []report.Setting
}

const (
	settingStartupTaint report.Setting = "startup-taint"
	// noProcesses tells an empty list from none.
	noProcesses = "none"
)

func unlessDefault[T comparable](value, usual T) (kept T) {
	if value != usual {
		kept = value
	}
	return kept
}

func careOf(policy Policy, intent Intent) Care {
	usual := DefaultPolicy()
	care := Care{
		Canary: policy.Canary, Bake: policy.Bake, Alarms: policy.Alarms, StartupTaints: policy.StartupTaints, WaitForSignal: policy.WaitForSignal,
		DrainTimeout: unlessDefault(policy.DrainTimeout, usual.DrainTimeout),
		Poll:         unlessDefault(max(policy.Poll, usual.Poll), usual.Poll), OnFailure: unlessDefault(policy.OnFailure, usual.OnFailure),
		Needs: slices.Clone(policy.Unstored),
	}
	if policy.Refresh != nil {
		care.Canary, care.Bake = policy.Refresh.canary, policy.Refresh.bake
	}
	if policy.ReadyTimeoutChosen {
		care.ReadyTimeout = policy.ReadyTimeout
	}
	if !policy.Surge.Default {
		care.Surge = &policy.Surge
	}
	if policy.heedsProtection() {
		care.Protected = policy.Protected
	}
	if !slices.Equal(policy.Suspend, usual.Suspend) {
		if care.Suspend = policy.Suspend; len(care.Suspend) == 0 {
			care.Suspend = []string{noProcesses}
		}
	}
	if len(intent.Only) > 0 {
		care.Needs = append(care.Needs, SettingInstance)
	}
	// Lists that the tag has no room for must be given again.
	if len(care.Alarms) > 0 && length(encodeFields(care.fields())) > tagValueLength {
		care.Alarms, care.Needs = nil, append(care.Needs, SettingAlarm)
	}
	if len(care.StartupTaints) > 0 && length(encodeFields(care.fields())) > tagValueLength {
		care.StartupTaints, care.Needs = nil, append(care.Needs, settingStartupTaint)
	}
	return care
}

// Remembered is the policy that a run starts from: the default, under the plain settings of the group's unfinished roll.
func Remembered(tags map[string]string) Policy {
	journal, _ := ReadJournal(tags) // the plan reports a damaged one
	care, policy := journal.Care, DefaultPolicy()
	if care.Surge != nil {
		policy.Surge = *care.Surge
	}
	if care.Protected == ProtectedSkip || care.Protected == ProtectedWait {
		policy.Protected = care.Protected
	}
	if care.Suspend != nil {
		policy.Suspend = set.Without(care.Suspend, []string{noProcesses})
	}
	policy.Canary, policy.Bake, policy.Poll = care.Canary, care.Bake, max(care.Poll, policy.Poll)
	policy.ReadyTimeout, policy.DrainTimeout = cmp.Or(care.ReadyTimeout, policy.ReadyTimeout), cmp.Or(care.DrainTimeout, policy.DrainTimeout)
	policy.ReadyTimeoutChosen, policy.OnFailure = care.ReadyTimeout > 0, cmp.Or(care.OnFailure, policy.OnFailure)
	policy.Alarms, policy.StartupTaints, policy.WaitForSignal = care.Alarms, care.StartupTaints, care.WaitForSignal
	return policy
}

// has reports whether a run was given a setting that the journal may lack.
func has(setting report.Setting, policy Policy, intent Intent) bool {
	switch setting {
	case SettingAlarm:
		return len(policy.Alarms) > 0
	case SettingWaitForSignal:
		return policy.WaitForSignal
	case settingStartupTaint:
		return len(policy.StartupTaints) > 0
	case SettingInstance:
		return len(intent.Only) > 0
	}
	return slices.Contains(policy.Unstored, setting)
}

// lacks lists what the roll needs and this run was not given.
func (c Care) lacks(policy Policy, intent Intent) []report.Setting {
	return slices.DeleteFunc(slices.Clone(c.Needs), func(setting report.Setting) bool { return has(setting, policy, intent) })
}

func (c *Care) fields() []field {
	surge := bind("surge", &c.Surge, (*Amount).String, func(text string) (*Amount, error) {
		amount, err := ParseAmount(text)
		return &amount, err
	})
	return []field{
		surge, countField("canary", &c.Canary), durationField("bake", &c.Bake), durationField("ready", &c.ReadyTimeout),
		durationField("drain", &c.DrainTimeout), durationField("poll", &c.Poll), textField("failure", &c.OnFailure),
		textField("protected", &c.Protected), listField("suspend", &c.Suspend), flagField("signal", &c.WaitForSignal),
		listField("needs", &c.Needs), listField("alarms", &c.Alarms), listField("taints", &c.StartupTaints),
	}
}
