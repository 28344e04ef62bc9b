package sim

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// Refresh is a view of an instance refresh.
type Refresh struct {
	ID     string
	Status astypes.InstanceRefreshStatus
	Reason string
	// Desired is used for launches meanwhile, and saved to the group only on success. It may be nil.
	Desired     *Source
	Preferences astypes.RefreshPreferences
	// End is zero while it is active.
	Start, End        time.Time
	Percent, ToUpdate int
	Rollback          *astypes.RollbackDetails
}

type refresh struct {
	Refresh
	group *group
	past  history[Refresh]
	// began and reversed say which instances are older than the refresh and than its rollback.
	began, reversed stamp
	// launchFirst means that MaxHealthyPercentage was given, which is not the same as its default.
	launchFirst bool
	// total is how many instances this direction had to replace when it started.
	total int
	// allowance is how far above desired the refresh holds the group, in units.
	allowance   int
	checkpoint  int
	pausedUntil time.Time
	// fewest is the least that has been left to replace, and movedAt when it last fell.
	fewest  int
	movedAt time.Time
}

// active returns the group's unfinished refresh, or nil.
func (g *group) active() *refresh {
	if n := len(g.refreshes); n > 0 && g.refreshes[n-1].End.IsZero() {
		return g.refreshes[n-1]
	}
	return nil
}

func (g *group) launchSource() Source {
	if r := g.active(); r != nil && r.Desired != nil && r.Rollback == nil {
		return *r.Desired
	}
	return g.Source
}

// StartRefresh starts a rolling instance refresh, and returns its id.
func (c *Cloud) StartRefresh(name string, desired *Source, preferences astypes.RefreshPreferences) (string, error) {
	g, err := c.group(name)
	if err != nil {
		return "", err
	}
	if g.active() != nil {
		return "", Errorf("InstanceRefreshInProgress", "An Instance Refresh is already in progress and blocks the execution of this Instance Refresh.")
	}
	if desired != nil {
		desired = new(*desired)
		desired.Overrides = slices.Clone(desired.Overrides)
		if err := c.checkSource(desired); err != nil {
			return "", err
		}
	}
	r := &refresh{
		Refresh: Refresh{ID: c.UUID(), Status: astypes.InstanceRefreshStatusPending, Desired: desired, Preferences: g.withDefaults(preferences), Start: c.now},
		group:   g, began: c.stamp(), launchFirst: preferences.MaxHealthyPercentage != nil || g.Maintenance != nil,
	}
	if err := cmp.Or(checkPreferences(preferences, r.Preferences), c.checkFeatures(r)); err != nil {
		return "", err
	}
	g.refreshes = append(g.refreshes, r)
	c.count(r)
	c.keepStepping(r)
	return r.ID, nil
}

// withDefaults follows the API reference: a maintenance policy replaces both
// percentages, and the warm-up falls back on the group's, then on the grace period.
func (g *group) withDefaults(p astypes.RefreshPreferences) astypes.RefreshPreferences {
	healthy := cmp.Or(g.Maintenance, &HealthyRange{90, 100})
	p.MinHealthyPercentage = cmp.Or(p.MinHealthyPercentage, new(int32(healthy.Min)))
	p.MaxHealthyPercentage = cmp.Or(p.MaxHealthyPercentage, new(int32(healthy.Max)))
	p.InstanceWarmup = cmp.Or(p.InstanceWarmup, new(int32(*cmp.Or(g.Warmup, &g.Grace)/time.Second)))
	p.SkipMatching, p.AutoRollback = cmp.Or(p.SkipMatching, new(false)), cmp.Or(p.AutoRollback, new(false))
	p.ScaleInProtectedInstances = cmp.Or(p.ScaleInProtectedInstances, astypes.ScaleInProtectedInstancesWait)
	p.StandbyInstances = cmp.Or(p.StandbyInstances, astypes.StandbyInstancesWait)
	if len(p.CheckpointPercentages) > 0 {
		p.CheckpointDelay = cmp.Or(p.CheckpointDelay, new(int32(3600)))
	}
	return p
}

func checkPreferences(sent, p astypes.RefreshPreferences) error {
	const twoDays = 172800
	outside := func(value *int32, low, high int32) bool { return value != nil && (*value < low || *value > high) }
	switch {
	case outside(p.MinHealthyPercentage, 0, 100) || outside(p.MaxHealthyPercentage, 100, 200):
		return Invalid("MinHealthyPercentage must be between 0 and 100, and MaxHealthyPercentage between 100 and 200.")
	case sent.MaxHealthyPercentage != nil && sent.MinHealthyPercentage == nil:
		return Invalid("If you specify MaxHealthyPercentage, you must also specify MinHealthyPercentage.")
	case *p.MaxHealthyPercentage-*p.MinHealthyPercentage > 100:
		return Invalid("The difference between MaxHealthyPercentage and MinHealthyPercentage cannot be greater than 100.")
	case outside(p.BakeTime, 0, twoDays) || outside(p.CheckpointDelay, 0, twoDays) || *p.InstanceWarmup < 0:
		return Invalid("BakeTime and CheckpointDelay must be between 0 and %d, and InstanceWarmup cannot be negative.", twoDays)
	case p.CheckpointDelay != nil && len(p.CheckpointPercentages) == 0:
		return Invalid("If you specify CheckpointDelay, you must also specify CheckpointPercentages.")
	case !slices.Contains(p.ScaleInProtectedInstances.Values(), p.ScaleInProtectedInstances) || !slices.Contains(p.StandbyInstances.Values(), p.StandbyInstances):
		return Invalid("ScaleInProtectedInstances must be Refresh, Ignore or Wait, and StandbyInstances must be Terminate, Ignore or Wait.")
	}
	var previous int32
	for _, percent := range p.CheckpointPercentages {
		if percent <= previous || percent > 100 {
			return Invalid("CheckpointPercentages must be unique numbers from 1 to 100 in ascending order.")
		}
		previous = percent
	}
	return nil
}

func (c *Cloud) checkFeatures(r *refresh) error {
	target := *cmp.Or(r.Desired, &r.group.Source)
	if why := c.irreversible(r); why != "" && *r.Preferences.AutoRollback {
		return Invalid("The request isn't valid. The AutoRollback parameter cannot be set to true when %s.", why)
	}
	if *r.Preferences.SkipMatching && (target.LaunchConfig != "" || c.hidesImage(target)) {
		return Invalid("Skip matching is not supported with a launch configuration, or with a launch template that uses a Systems Manager parameter for its image.")
	}
	if len(r.alarms()) > 10 {
		return Invalid("You can specify at most 10 alarms.")
	}
	// What AWS does with an alarm that is not OK at the start is unconfirmed. This is the strict reading.
	for _, name := range r.alarms() {
		if c.alarms[name].State != AlarmOK {
			return Invalid("The alarm %s does not exist or is not in the OK state.", name)
		}
	}
	return nil
}

func (r *refresh) alarms() []string {
	return cmp.Or(r.Preferences.AlarmSpecification, &astypes.AlarmSpecification{}).Alarms
}

// templates lists every template that a source can launch.
func (s Source) templates() []TemplateRef {
	refs := []TemplateRef{s.Template}
	for _, override := range s.Overrides {
		refs = append(refs, override.Template)
	}
	return slices.DeleteFunc(refs, func(ref TemplateRef) bool { return ref.key() == "" })
}

func (c *Cloud) hidesImage(source Source) bool {
	return slices.ContainsFunc(source.templates(), func(ref TemplateRef) bool {
		_, version, err := c.resolve(ref)
		return err == nil && strings.HasPrefix(aws.ToString(version.Data.ImageId), ssmPrefix)
	})
}

// irreversible says why AWS would not roll a refresh back (API reference), or "".
func (c *Cloud) irreversible(r *refresh) string {
	aliased := func(ref TemplateRef) bool {
		return ref.Version == "" || ref.Version == Latest || ref.Version == Default
	}
	switch {
	case r.Desired == nil:
		return "the DesiredConfiguration parameter is empty"
	case slices.ContainsFunc(r.group.Source.templates(), aliased):
		return "the Auto Scaling group uses the launch template's $Latest or $Default version"
	case c.hidesImage(r.group.Source):
		return "the launch template uses a Systems Manager parameter instead of an AMI ID"
	}
	return ""
}

func (c *Cloud) activeRefresh(name string) (*refresh, error) {
	g, err := c.group(name)
	if err != nil {
		return nil, err
	}
	if r := g.active(); r != nil {
		return r, nil
	}
	return nil, Errorf("ActiveInstanceRefreshNotFound", "No in progress or pending Instance Refresh found for Auto Scaling group %s", name)
}

// CancelRefresh stops a refresh or its rollback, and undoes nothing. With wait,
// it is Cancelling until the launches and terminations under way are over.
func (c *Cloud) CancelRefresh(name string, wait bool) (string, error) {
	r, err := c.activeRefresh(name)
	if err != nil {
		return "", err
	}
	r.Status, r.Reason, r.movedAt = astypes.InstanceRefreshStatusCancelling, "Cancelling due to user request.", c.now
	if !wait {
		c.end(r, astypes.InstanceRefreshStatusCancelled, cancelledReason)
	}
	c.publish(r)
	return r.ID, nil
}

// RollBackRefresh replaces what a refresh has launched with what the group itself names.
func (c *Cloud) RollBackRefresh(name string) (string, error) {
	r, err := c.activeRefresh(name)
	switch {
	case err != nil:
		return "", err
	case r.Rollback != nil || r.Status == astypes.InstanceRefreshStatusCancelling:
		return "", Errorf("ActiveInstanceRefreshNotFound", "The Instance Refresh of Auto Scaling group %s is already in the state %s", name, r.Status)
	case c.irreversible(r) != "":
		return "", Errorf("IrreversibleInstanceRefresh", "The instance refresh cannot be rolled back because %s.", c.irreversible(r))
	}
	c.reverse(r, "Rollback was requested by the user.")
	c.publish(r)
	return r.ID, nil
}

// Refreshes returns a group's refreshes as a read sees them, newest first.
func (c *Cloud) Refreshes(name string, horizon Horizon) ([]Refresh, error) {
	g, err := c.group(name)
	if err != nil {
		return nil, err
	}
	var views []Refresh
	for _, r := range slices.Backward(g.refreshes) {
		if horizon.sees(r.began) {
			views = append(views, r.past.asOf(horizon))
		}
	}
	return views, nil
}

func (c *Cloud) publish(r *refresh) { r.past.record(c, c.stamp(), r.Refresh) }
