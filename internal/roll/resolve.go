package roll

import (
	"cmp"
	"slices"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll/cfnpolicy"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
	"github.com/evenkeel/evenkeel/internal/set"
	"github.com/evenkeel/evenkeel/internal/workload/ecs"
)

// The settings that this package's advice names, beyond those of the planner.
const (
	SettingToTemplate           report.Setting = "to-template"
	SettingToLaunchConfig       report.Setting = "to-launch-config"
	SettingUpdatePolicy         report.Setting = "update-policy"
	SettingUpdatePolicyResource report.Setting = "update-policy-resource"
	settingMaxFailures          report.Setting = "max-failures"
	settingOlderThan            report.Setting = "older-than"
	settingKubeconfig           report.Setting = "kubeconfig"
	settingNoDrain              report.Setting = "no-drain"
)

// suspendNone, among the processes to suspend, leaves out those that a roll suspends by default.
const suspendNone = "none"

// resolved is a request together with the value that each setting ends up with.
type resolved struct {
	Request
	Policy rollout.Policy
	// strategy is empty for that of the unfinished roll, or else surge.
	strategy rollout.Strategy
	refresh  rollout.RefreshOptions
	// notes say what each field of the update policy became.
	notes report.Findings
	// undecided is what the update policy leaves to the user before any instance is replaced.
	undecided report.Findings
}

// resolve gives each setting the value that was given, else the update policy's, else the one that the
// group's unfinished roll remembers, else the default.
func (r Request) resolve(group rollout.Group) (resolved, error) {
	settings := cfnpolicy.Settings{Policy: r.over(rollout.Remembered(group.Tags)), Strategy: r.Strategy}
	for _, gate := range r.Gates {
		if setting := gate.Setting(); setting != "" && !slices.Contains(settings.Policy.Unstored, setting) {
			settings.Policy.Unstored = append(settings.Policy.Unstored, setting)
		}
	}
	var notes report.Findings
	if r.UpdatePolicy != nil && !r.Abort {
		var err error
		if settings, notes, err = r.UpdatePolicy.Apply(settings, cfnpolicy.Options{Resource: r.UpdatePolicyResource, Gave: r.Gave, MaxSize: group.Sizes.Max}); err != nil {
			return resolved{}, report.Invalid(SettingUpdatePolicy, "cannot be used: %s", report.Because(err))
		}
	}
	return resolved{Request: r, Policy: settings.Policy, strategy: settings.Strategy, refresh: settings.Refresh, notes: notes, undecided: settings.Undecided}, nil
}

// Policy is the settings that were given, over the defaults.
func (s Spec) Policy() rollout.Policy { return s.over(rollout.DefaultPolicy()) }

func (s Spec) over(policy rollout.Policy) rollout.Policy {
	override((*Amount)(&policy.Surge), s.Surge)
	override((*Amount)(&policy.MaxUnavailable), s.MaxUnavailable)
	override((*Amount)(&policy.MaxFailures), s.MaxFailures)
	override(&policy.Canary, s.Canary)
	override(&policy.Bake, s.Bake)
	override(&policy.ReadyTimeout, s.ReadyTimeout)
	policy.ReadyTimeoutChosen = policy.ReadyTimeoutChosen || s.ReadyTimeout != nil
	override(&policy.DrainTimeout, s.DrainTimeout)
	override(&policy.Timeout, s.Timeout)
	override(&policy.StopAfter, s.StopAfter)
	override(&policy.Poll, s.Poll)
	override(&policy.WaitForSignal, s.WaitForSignal)
	policy.OnFailure, policy.Protected = cmp.Or(s.OnFailure, policy.OnFailure), cmp.Or(s.Protected, policy.Protected)
	policy.ForceDrain, policy.TakeOver, policy.KeepFailed = s.ForceDrain, s.TakeOver, s.KeepFailed
	policy.PauseAfterCanary = s.PauseAfterCanary || policy.PauseAfterCanary
	if s.Alarms != nil {
		policy.Alarms = s.Alarms
	}
	if s.Nodes.StartupTaints != nil {
		policy.StartupTaints = s.Nodes.StartupTaints
	}
	if s.Suspend != nil {
		policy.Suspend = toSuspend(s.Suspend)
	}
	policy.Unstored = nil
	for _, d := range declarations {
		if d.Unstored && s.Gave(d.Name) {
			policy.Unstored = append(policy.Unstored, d.Name)
		}
	}
	// The journal would not otherwise show that the command is not the roll's only drain.
	if s.Commands.Drain != "" && s.Nodes.namesCluster() {
		policy.Unstored = append(policy.Unstored, rollout.SettingCluster)
	}
	if s.Commands.Drain != "" && s.ECS.Cluster != "" {
		policy.Unstored = append(policy.Unstored, ecs.SettingCluster)
	}
	return policy
}

func override[T any](setting, given *T) {
	if given != nil {
		*setting = *given
	}
}

// toSuspend adds to the default, so that guarding against one process never lets another loose.
func toSuspend(given []string) []string {
	if len(given) > 0 && !slices.Contains(given, suspendNone) {
		given = slices.Concat(given, rollout.DefaultPolicy().Suspend)
	}
	return set.Without(set.Of(given), []string{suspendNone})
}
