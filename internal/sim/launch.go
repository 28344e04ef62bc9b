package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// ImageFault is how the instances of an image misbehave. Every other image is good.
type ImageFault struct {
	// CannotLaunch fails each launch, as a deregistered image does.
	CannotLaunch bool
	// NeverInService leaves instances Pending for ever.
	NeverInService bool
	// NeverHealthy puts instances in service with an application that fails.
	NeverHealthy bool
	// CrashAfter, if set, fails EC2's status checks that long after InService.
	CrashAfter time.Duration
}

// SetImage sets how later launches of an image behave.
func (c *Cloud) SetImage(id string, fault ImageFault) { c.images[id] = fault }

// Shortage makes launches fail for want of capacity.
type Shortage struct {
	// After is how many more launches succeed first.
	After int
	// For is how long it lasts from now. Zero is for ever.
	For time.Duration
	// InstanceType, if set, is the only type that is short.
	InstanceType string
}

type shortage struct {
	Shortage
	since time.Time
}

// SetShortage starts a shortage, in place of any other.
func (c *Cloud) SetShortage(s Shortage) { c.shortage = &shortage{s, c.now} }

// EndShortage ends it.
func (c *Cloud) EndShortage() { c.shortage = nil }

func (c *Cloud) takeCapacity(instanceType string) bool {
	s := c.shortage
	if s == nil || s.For > 0 && c.now.Sub(s.since) >= s.For || s.InstanceType != "" && s.InstanceType != instanceType {
		return true
	}
	s.After--
	return s.After >= 0
}

// newInstance adds an instance in no state yet, trying each override before it gives up.
func (c *Cloud) newInstance(g *group) (*instance, error) {
	source := g.launchSource()
	overrides := source.lines()
	first := g.turn
	if d := source.Distribution; d != nil && aws.ToString(d.OnDemandAllocationStrategy) == "prioritized" {
		first = 0
	}
	var failure error
	for n := range overrides {
		i := &instance{group: g, groupSpec: g.GroupSpec, Instance: Instance{Group: g.Name, Zone: g.thinnestZone(), LaunchedAt: c.now}}
		if failure = c.configure(i, source, overrides[(first+n)%len(overrides)]); failure != nil {
			continue
		}
		g.turn++
		number := len(c.launched) + 4
		i.ID, i.created = c.resourceID("i"), c.stamp()
		i.PrivateIP = cmp.Or(c.options.Address, fmt.Sprintf("10.%d.%d.%d", number>>16&255, number>>8&255, number&255))
		c.instances[i.ID] = i
		c.launched = append(c.launched, i)
		g.members = append(g.members, i)
		return i, nil
	}
	return nil, failure
}

// configure decides what an instance runs. Its errors are worded as in the user guide's troubleshooting pages.
func (c *Cloud) configure(i *instance, source Source, override Override) error {
	var image string
	if source.LaunchConfig != "" {
		i.LaunchConfig, i.config = source.LaunchConfig, c.launchConfigs[source.LaunchConfig]
		image, i.Type = *i.config.ImageId, *i.config.InstanceType
	} else {
		ref := cmp.Or(override.Template, source.Template)
		template, version, err := c.resolve(ref)
		if err != nil {
			return errors.New(MessageOf(err))
		}
		i.version, i.Template = version, TemplateRef{template.ID, template.Name, strconv.Itoa(version.Number)}
		if ref.Version != i.Template.Version {
			i.Alias = cmp.Or(ref.Version, Default)
		}
		image = cmp.Or(override.Image, aws.ToString(version.Data.ImageId))
		i.Type = cmp.Or(override.InstanceType, string(version.Data.InstanceType), "m5.large")
	}
	i.Image, i.OverrideImage = c.ResolveImage(image), override.Image
	i.Weight, i.Weighted = max(override.Weight, 1), override.Weight > 0
	switch {
	case i.Image == "" || c.images[i.Image].CannotLaunch:
		return Errorf("InvalidAMIID.NotFound", "The image id '[%s]' does not exist.", cmp.Or(i.Image, image))
	case !c.takeCapacity(i.Type):
		return Errorf("InsufficientInstanceCapacity", "We currently do not have sufficient %s capacity in the Availability Zone you requested (%s). Our system will be working on provisioning additional capacity.", i.Type, i.Zone)
	}
	return nil
}

func (g *group) thinnestZone() string {
	return slices.MinFunc(g.Zones, func(a, b string) int { return g.zoneUnits[a] - g.zoneUnits[b] })
}

func (c *Cloud) mayLaunch(g *group) bool { return !g.Suspends(Launch) && !c.now.Before(g.retryAt) }

// launch starts one instance, from the warm pool if one is ready there. It returns nil if that fails.
func (c *Cloud) launch(g *group, cause string) *instance {
	var i *instance
	description, boot := "Launching a new EC2 instance: ", c.BootTime(g.Name, g.Launches)
	if n := slices.IndexFunc(g.warm, func(w *instance) bool { return w.State != WarmedPending && !w.Off }); n >= 0 {
		// Starting a stopped instance renews EC2's launch time.
		i, description, boot = g.warm[n], "Launching a new EC2 instance from warm pool: ", boot/2
		if i.State != "Warmed:Running" {
			i.LaunchedAt = c.now
		}
	} else if i = c.tryInstance(g, cause); i == nil {
		return nil
	}
	g.Launches++
	c.change(i, func() { i.State = Pending })
	c.begin(i, description, cause, "PreInService")
	c.notify(Launched, i)
	c.boot(i, boot)
	return i
}

// tryInstance reports a failure only as an activity, and backs off. AWS's real spacing is unconfirmed.
func (c *Cloud) tryInstance(g *group, cause string) *instance {
	i, err := c.newInstance(g)
	if err == nil {
		g.failures = 0
		return i
	}
	message := MessageOf(err) + " Launching EC2 instance failed."
	c.finish(c.addActivity(g, "Launching a new EC2 instance.  Status Reason: "+message, cause), "Failed", message)
	pause := c.options.BootMin / 2 << min(g.failures, 3)
	g.failures++
	g.lastFailure = message
	g.retryAt = c.now.Add(pause)
	c.After(pause, func(*Cloud) { c.wake(g) })
	return nil
}

func (c *Cloud) boot(i *instance, takes time.Duration) {
	if c.images[i.Image].NeverInService {
		return
	}
	c.later(i, takes, func() {
		c.runHooks(i, PendingWait, func(abandoned string) {
			if abandoned == "" {
				c.enterService(i, 0)
				return
			}
			c.finish(i.activity, "Cancelled", "Instance failed to complete user's Lifecycle Action: Lifecycle Action with token "+c.UUID()+" was abandoned: "+abandoned)
			c.retire(i, EndedByHook, c.sentence("an instance was taken out of service in response to a launch failure."))
		})
	})
}

// enterService makes an instance InService, as if that had happened some time ago.
func (c *Cloud) enterService(i *instance, ago time.Duration) {
	g, fault := i.group, c.images[i.Image]
	i.inServiceAt = c.now.Add(-ago)
	c.change(i, func() {
		// Protection starts at InService (Auto Scaling user guide).
		i.State, i.Protected, i.Broken = InService, i.Protected || g.ProtectNew, fault.NeverHealthy
	})
	// An instance launched while AddToLoadBalancer is suspended is never registered (user guide).
	if ago > 0 || !g.Suspends(AddToLoadBalancer) {
		c.register(i, c.options.BalancerDelay-ago)
	}
	c.finish(i.activity, "Successful", "")
	c.notify(EnteredService, i)
	if i.failing() {
		c.ail(i)
	}
	if fault.CrashAfter > 0 {
		c.later(i, fault.CrashAfter, func() { c.fail(i, &i.Crashed) })
	}
}

func (g *group) warmedState() State { return State("Warmed:" + g.WarmPool.State) }

func (g *group) warmTarget() int {
	pool := g.WarmPool
	if pool == nil {
		return 0
	}
	prepared := g.Max
	if pool.MaxPrepared != nil {
		prepared = *pool.MaxPrepared
	}
	return max(pool.MinSize, prepared-g.Desired)
}

// tendWarmPool keeps the pool at its size. A template change leaves its members as they were (user guide).
func (c *Cloud) tendWarmPool(g *group) {
	for len(g.warm) > g.warmTarget() && !g.Suspends(Terminate) {
		c.retire(g.warm[len(g.warm)-1], EndedByScaleIn, c.sentence("an instance was taken out of service in response to a difference between the desired and actual warm pool size."))
	}
	for len(g.warm) < g.warmTarget() && c.mayLaunch(g) {
		cause := c.sentence("an instance was launched in response to an increase in the warm pool size.")
		i := c.tryInstance(g, cause)
		if i == nil {
			return
		}
		c.begin(i, "Launching a new EC2 instance into warm pool: ", cause, "PreInService")
		c.prepare(i, c.BootTime(g.Name+"/warm", g.turn))
	}
}

func (c *Cloud) prepare(i *instance, takes time.Duration) {
	ready := i.group.warmedState()
	c.change(i, func() { i.State, i.registration = WarmedPending, unregistered })
	c.later(i, takes, func() {
		c.change(i, func() { i.State = ready })
		c.finish(i.activity, "Successful", "")
	})
}
