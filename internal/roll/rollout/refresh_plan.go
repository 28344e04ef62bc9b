package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/evenkeel/evenkeel/internal/report"
)

// LongestRefreshPause is AWS's limit on a bake time and on a checkpoint's delay.
const LongestRefreshPause = 48 * time.Hour

// RefreshProcesses are the scaling processes that a refresh needs and our own window does not.
// Without HealthCheck, AWS would take every new instance for healthy.
var RefreshProcesses = []string{"InstanceRefresh", "HealthCheck"}

// RefreshOptions are the settings that only an instance refresh has.
type RefreshOptions struct {
	Alarms []string
	// Checkpoints are ascending percentages that end in 100. A canary replaces them.
	Checkpoints     []int
	CheckpointDelay time.Duration
	// Warmup is nil for the group's own.
	Warmup *time.Duration
	// Standby is one of AWS's words, or empty for Ignore.
	Standby string
	// ReplaceMatching also replaces the instances that already run the target.
	ReplaceMatching bool

	canary int
	bake   time.Duration
}

// ByRefresh returns the policy with the replacing, the canary and the bake handed over to AWS.
func (p Policy) ByRefresh(options RefreshOptions) Policy {
	options.canary, options.bake = p.Canary, p.Bake
	p.Canary, p.Bake, p.Refresh = 0, 0, &options
	return p
}

// Strategy is who replaces the instances under this policy.
func (p Policy) Strategy() Strategy { return strategyOf(p.Refresh != nil) }

func strategyOf(byRefresh bool) Strategy {
	if byRefresh {
		return StrategyRefresh
	}
	return StrategySurge
}

// RefreshPreferences is what AWS is asked for, in its own terms.
type RefreshPreferences struct {
	MinHealthy        int      `json:"minHealthyPercentage"`
	MaxHealthy        int      `json:"maxHealthyPercentage"`
	SkipMatching      bool     `json:"skipMatching"`
	Checkpoints       []int    `json:"checkpointPercentages,omitempty"`
	CheckpointSeconds int      `json:"checkpointDelay,omitempty"`
	BakeSeconds       int      `json:"bakeTime,omitempty"`
	WarmupSeconds     *int     `json:"instanceWarmup,omitempty"`
	Alarms            []string `json:"alarms,omitempty"`
	Protected         string   `json:"scaleInProtectedInstances"`
	Standby           string   `json:"standbyInstances"`
}

// fingerprint leaves out what AWS fills in by itself.
func (r RefreshPreferences) fingerprint() string {
	return fingerprint(fmt.Sprint(r.MinHealthy, r.MaxHealthy, r.SkipMatching, r.Checkpoints, r.BakeSeconds, slices.Sorted(slices.Values(r.Alarms)), r.Protected, r.Standby))
}

func (r RefreshPreferences) String() string {
	parts := []string{fmt.Sprintf("%d%% to %d%% healthy", r.MinHealthy, r.MaxHealthy)}
	if r.SkipMatching {
		parts = append(parts, "skip matching")
	}
	if r.WarmupSeconds != nil {
		parts = append(parts, fmt.Sprintf("warm-up %ds", *r.WarmupSeconds))
	}
	for _, percent := range r.Checkpoints[:max(0, len(r.Checkpoints)-1)] {
		parts = append(parts, fmt.Sprintf("a %ds pause at %d%%", r.CheckpointSeconds, percent))
	}
	if r.BakeSeconds > 0 {
		parts = append(parts, fmt.Sprintf("bake %ds", r.BakeSeconds))
	}
	return strings.Join(parts, ", ")
}

// statusCheckPolls is the warm-up that a refresh gets where only EC2's status checks can vouch for an instance.
// AWS does not wait for their first verdict, which can take five minutes.
const statusCheckPolls = 72

// refreshOrder is a refresh as it would be started now.
type refreshOrder struct {
	RefreshPreferences
	// victims counts the instances that AWS would replace, and current those of them that are not outdated.
	victims, current int
	// whyCurrent says why those are replaced.
	whyCurrent string
}

func orderRefresh(snapshot Snapshot, launch Launch, scope scope, course Course, policy Policy) refreshOrder {
	options, group := policy.Refresh, snapshot.Group
	outdated := outdatedMembers(snapshot, launch, scope)
	matches := func(instance Instance) bool {
		return len(launch.overridesFor(instance.Type)) > 0 &&
			slices.ContainsFunc(launch.Sources(), func(s Source) bool { return snapshot.Catalog[s].Pinned == snapshot.Catalog[instance.Source].Pinned })
	}
	order := refreshOrder{whyCurrent: whyNotSkipMatching(snapshot.Catalog, launch, *options, slices.ContainsFunc(outdated, matches))}
	order.SkipMatching, order.Standby = order.whyCurrent == "", cmp.Or(options.Standby, "Ignore")
	order.whyCurrent = cmp.Or(order.whyCurrent, "AWS compares version numbers, not launch data")
	order.MinHealthy, order.MaxHealthy = healthyRange(policy, max(1, group.Sizes.Desired))
	if options.Warmup != nil {
		order.WarmupSeconds = new(wholeSeconds(*options.Warmup))
	} else if least := statusCheckPolls * policy.Poll; len(group.Vetting) == 0 && group.warmup(false) < least {
		order.WarmupSeconds = new(wholeSeconds(least))
	}
	switch {
	case policy.Protected == ProtectedReplace, policy.guardsRefresh(course), course == Back && group.ProtectsNew && order.SkipMatching:
		order.Protected = "Refresh"
	case policy.Protected == ProtectedWait && course == Forward:
		order.Protected = "Wait"
	default:
		order.Protected = "Ignore"
	}
	if course == Forward {
		order.addGates(*options, max(1, group.Sizes.Desired))
	}

	judge := newJudge(launch, snapshot.Catalog, scope)
	for _, instance := range group.Instances {
		if !instance.isCapacity() || instance.Protected && order.Protected == "Ignore" || order.SkipMatching && matches(instance) {
			continue
		}
		if order.victims++; !judge.find(instance).outdated() {
			order.current++
		}
	}
	return order
}

// guardsRefresh reports whether what serves is protected throughout a refresh. An alarm ends one with no word to us,
// and AWS then scales the extra capacity in, the old instances first.
func (p Policy) guardsRefresh(course Course) bool {
	return course == Forward && len(p.Refresh.Alarms) > 0 && !p.heedsProtection()
}

func whyNotSkipMatching(catalog Catalog, launch Launch, options RefreshOptions, outdatedMatch bool) string {
	switch {
	case launch.Base.Configuration != "":
		return "AWS cannot skip matching instances with a launch configuration"
	case launch.hidesImage(catalog):
		return "AWS cannot skip matching instances when the image is behind an SSM parameter"
	case options.ReplaceMatching:
		return "the update policy turns SkipMatching off"
	case outdatedMatch:
		return "skip matching would also spare instances that are to be replaced"
	}
	return ""
}

// healthyRange rounds both percentages inwards, so the floor and the surge hold however AWS rounds.
// With no room between them, AWS launches one instance first.
func healthyRange(policy Policy, desired int) (low, high int) {
	low, high = (100*policy.floor(desired)+desired-1)/desired, 100+100*policy.Surge.RoundedUp(desired)/desired
	return low, min(high, low+100)
}

func (r *RefreshPreferences) addGates(options RefreshOptions, desired int) {
	r.Alarms, r.BakeSeconds = options.Alarms, wholeSeconds(options.bake)
	switch {
	case options.canary > 0 && options.canary < desired:
		r.Checkpoints, r.CheckpointSeconds = []int{max(1, 100*options.canary/desired), 100}, r.BakeSeconds
	case options.canary == 0 && len(options.Checkpoints) > 0:
		r.Checkpoints, r.CheckpointSeconds = options.Checkpoints, wholeSeconds(options.CheckpointDelay)
	}
}

func wholeSeconds(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }

// handToRefresh corrects a plan for what AWS would do. It replaces more than we would where it cannot tell instances apart.
func (p *Plan) handToRefresh(snapshot Snapshot, launch Launch, scope scope, policy Policy) {
	if policy.Refresh == nil || p.Replace == 0 && p.StaleWarm == 0 {
		return
	}
	for _, process := range RefreshProcesses {
		if slices.Contains(snapshot.Group.Suspended, process) {
			p.Refusals = append(p.Refusals, report.Refuse("the group's %s process is suspended, and a refresh needs it", report.Words(process)).FixedBy("resume it first"))
		}
	}
	if launch.hasUnequalWeights() && p.Unfinished == nil {
		p.Refusals = append(p.Refusals, report.Refuse("the group's instances have unequal weights, so during a refresh AWS would end light ones for a heavy one that does not serve yet").
			FixedBy("use %s", SettingStrategy.To("surge")).Blaming(SettingStrategy))
	}
	order := orderRefresh(snapshot, launch, scope, p.Course, policy)
	if p.Unfinished != nil && p.Unfinished.Refresh != "" && p.Unfinished.Course == p.Course && !p.Repoint {
		if ours := snapshot.refreshByID(p.Unfinished.Refresh); ours.State == RefreshRunning && ours.Preferences != nil {
			p.Refresh = ours.Preferences
			p.Warnings = append(p.Warnings, report.Warn("instance refresh %s is already running, and keeps the preferences that it was started with", report.Words(ours.ID)))
			return
		}
	}
	p.Refresh, p.Replace = &order.RefreshPreferences, max(p.Replace, order.victims)
	p.Surge = max(p.Surge, min(order.victims, snapshot.Group.Sizes.Desired*(order.MaxHealthy-100)/100))
	if order.current > 0 {
		p.Warnings = append(p.Warnings, report.Warn("the refresh also replaces %s: %s", report.Words(report.Count(order.current, "up-to-date instance")), report.Words(order.whyCurrent)))
	}
}

func (s Snapshot) refreshByID(id string) InstanceRefresh {
	refresh, _ := RefreshRecord{ID: id}.find(s.Refreshes)
	return refresh
}
