package scenarios

import (
	"fmt"
	"testing"
	"time"

	"github.com/evenkeel/evenkeel/internal/roll"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
	"github.com/evenkeel/evenkeel/internal/sim"
)

func TestOrdinaryStories(t *testing.T) {
	never := sim.ImageFault{NeverHealthy: true}
	onADay(t, "a failure, then the night's scale to zero", 3, lb, nil, func(d *day) {
		d.aws.SetImage(newImage, never)
		d.failsRed()
		d.resize(0)
		time.Sleep(10 * minute)
		_, _ = d.roll()
		d.wantRed()
		d.resize(3)
		d.settlesOn(oldImage)
	})
	onADay(t, "a scale to zero in mid-roll", 3, lb, nil, func(d *day) {
		d.aws.SetImage(newImage, never)
		d.at(5*minute, "night", func(c *sim.Cloud, _ sim.Group) error {
			d.floor = 0
			return c.UpdateGroup(group, func(s *sim.GroupSpec) { s.Min, s.Desired = 0, 0 })
		})
		d.failsRed()
	})
	for name, image := range map[string]string{"a fix": thirdImage, "a revert": oldImage} {
		onADay(t, name+" after a failure", 4, lb, nil, func(d *day) {
			d.spoilAfter(100 * time.Second)
			d.failsRed()
			d.aws.AddVersion(group, sim.Image(image))
			d.arrives(image)
		})
	}
	onADay(t, "the same bad content again", 4, lb, nil, func(d *day) {
		d.aws.SetImage(newImage, never)
		d.failsRed()
		d.aws.AddVersion(group, sim.Image(newImage))
		d.failsRed()
		d.settlesOn(oldImage)
	})
	onADay(t, "two rolls in a row, the second bad", 4, 5*minute, nil, func(d *day) {
		_, _ = d.roll()
		d.aws.SetImage(thirdImage, never)
		d.aws.AddVersion(group, sim.Image(thirdImage))
		d.failsRed()
		d.settlesOn(newImage)
	})
	for _, drain := range []time.Duration{0, lb} {
		story := func(name string, size int, change edit, test func(*day)) {
			onADay(t, fmt.Sprint(name, " lb=", drain > 0), size, drain, change, func(d *day) {
				if drain == 0 {
					d.withURL()
				}
				test(d)
			})
		}
		story("the group has replaced all by itself with a bad image", 2, nil, func(d *day) {
			d.aws.SetImage(newImage, never)
			for _, i := range d.aws.Group(group).Instances {
				d.aws.Must(func(c *sim.Cloud) error { return c.Reclaim(i.ID) })
			}
			time.Sleep(10 * minute)
			d.fails()
		})
		story("a deploy that also grows the group, bad", 3, nil, func(d *day) {
			d.aws.SetImage(newImage, never)
			d.resize(8)
			time.Sleep(3 * minute)
			d.failsRed()
			d.settlesOn(oldImage)
		})
		story("a deploy that also grows the group, slow", 3, nil, func(d *day) {
			d.aws.SetImage(newImage, sim.ImageFault{StartsAfter: 8 * minute})
			d.resize(8)
			time.Sleep(3 * minute)
			d.arrives(newImage)
		})
		story("a bad version 2 was never rolled, and 3 is bad too", 3, nil, func(d *day) {
			d.aws.SetImage(newImage, never)
			d.aws.SetImage(thirdImage, never)
			d.resize(8)
			time.Sleep(time.Hour)
			d.aws.AddVersion(group, sim.Image(thirdImage))
			d.failsRed()
			d.settlesOn(oldImage)
		})
		story("a bad version 2 was never rolled, and 3 is its fix", 4, nil, func(d *day) {
			d.aws.SetImage(newImage, never)
			d.resize(8)
			time.Sleep(time.Hour)
			d.aws.AddVersion(group, sim.Image(thirdImage))
			d.arrives(thirdImage)
		})
		story("a scale-out is still starting", 4, pinned, func(d *day) {
			d.aws.SetImage(oldImage, sim.ImageFault{StartsAfter: 8 * minute})
			d.resize(8)
			time.Sleep(3 * minute)
			_, _ = d.rollFor(0, to("2"))
			d.settlesOn(newImage)
		})
		story("one old instance is broken", 9, nil, func(d *day) {
			d.aws.Must(func(c *sim.Cloud) error { return c.Break(c.InstanceIDs()[7]) })
			d.arrives(newImage)
		})
		story("version 2 dies after ten minutes", 12, nil, func(d *day) {
			d.aws.SetImage(newImage, sim.ImageFault{StartsAfter: 2 * minute, BreaksAfter: 7 * minute})
			d.aws.SetImage(oldImage, sim.ImageFault{StartsAfter: 2 * minute})
			d.failsRed()
			d.settlesOn(oldImage)
		})
		story("interrupted, then the owner reverts", 6, nil, func(d *day) {
			d.aws.SetImage(oldImage, sim.ImageFault{StartsAfter: 2 * minute})
			_, _ = d.rollFor(200*time.Second, roll.Request{})
			d.aws.AddVersion(group, sim.Image(oldImage))
			time.Sleep(10 * minute)
			d.arrives(oldImage)
		})
		story("interrupted on a bad image, then fixed an hour later", 6, nil, func(d *day) {
			d.aws.SetImage(newImage, never)
			_, _ = d.rollFor(5*minute, roll.Request{})
			time.Sleep(time.Hour)
			d.aws.AddVersion(group, sim.Image(thirdImage))
			d.arrives(thirdImage)
		})
		story("interrupted, resumed a day later at another size", 6, nil, func(d *day) {
			_, _ = d.rollFor(150*time.Second, roll.Request{})
			d.aws.SetImage(newImage, sim.ImageFault{StartsAfter: 4 * minute})
			time.Sleep(24 * time.Hour)
			d.resize(12)
			time.Sleep(2 * minute)
			d.arrives(newImage)
		})
		story("a fix is published before the bad image has failed", 6, nil, func(d *day) {
			d.aws.SetImage(newImage, never)
			d.at(14*minute, "fix", func(c *sim.Cloud, _ sim.Group) error {
				_, err := c.AddVersion(group, sim.Image(thirdImage))
				return err
			})
			_, _ = d.roll()
			d.settlesOn(thirdImage)
		})
		story("a new instance goes to standby", 6, nil, func(d *day) {
			d.at(150*time.Second, "standby", func(c *sim.Cloud, _ sim.Group) error {
				_, err := c.EnterStandby(group, false, c.InstanceIDs()[6])
				return err
			})
			if outcome, err := d.roll(); err != nil {
				d.fault("%s: %v", outcome, err)
			}
		})
		story("an old instance comes back from standby", 7, nil, func(d *day) {
			parked := d.aws.Group(group).Instances[0].ID
			d.aws.Must(func(c *sim.Cloud) error {
				_, err := c.EnterStandby(group, true, parked)
				return err
			})
			d.floor = 6
			time.Sleep(minute)
			d.at(50*time.Second, "back", func(c *sim.Cloud, _ sim.Group) error {
				_, err := c.ExitStandby(group, parked)
				return err
			})
			d.at(2*minute, "it serves again", func(*sim.Cloud, sim.Group) error { d.floor = 7; return nil })
			d.arrives(newImage)
		})
		story("a new instance is detached by hand", 9, nil, func(d *day) {
			d.at(200*time.Second, "detached", func(c *sim.Cloud, _ sim.Group) error {
				_, err := c.Detach(group, false, c.InstanceIDs()[9])
				return err
			})
			d.arrives(newImage)
		})
		story("a step policy adds and takes away", 6, func(s *sim.GroupSpec) { s.Policies = []string{"cpu"} }, func(d *day) {
			d.aws.SetImage(newImage, sim.ImageFault{StartsAfter: 2 * minute})
			d.at(100*time.Second, "+2", func(c *sim.Cloud, _ sim.Group) error { return c.FirePolicy(group, 2) })
			d.at(300*time.Second, "-2", func(c *sim.Cloud, _ sim.Group) error { return c.FirePolicy(group, -2) })
			if outcome, err := d.roll(); err != nil {
				d.fault("%s: %v", outcome, err)
			}
		})
	}
	onADay(t, "the way back lacks the URL and starts slowly", 6, 0, nil, func(d *day) {
		d.withURL()
		d.url.lacks = oldImage
		d.aws.SetImage(oldImage, sim.ImageFault{StartsAfter: 280 * time.Second})
		d.spoilAfter(150 * time.Second)
		d.failsRed()
		d.settlesOn(oldImage)
	})
	onADay(t, "the runner's network goes down", 9, 0, nil, func(d *day) {
		d.withURL()
		d.aws.SetImage(oldImage, sim.ImageFault{StartsAfter: 280 * time.Second})
		d.at(280*time.Second, "down", func(*sim.Cloud, sim.Group) error { d.url.down = true; return nil })
		d.failsRed()
	})
	onADay(t, "a balancer is attached in mid-roll", 6, 0, func(s *sim.GroupSpec) { s.Grace = 0 }, func(d *day) {
		attach := d.aws.Behind(sim.Balancer{Name: group, Drain: lb})
		d.aws.SetImage(newImage, never)
		d.at(30*time.Second, "attach", func(c *sim.Cloud, _ sim.Group) error { return c.UpdateGroup(group, attach) })
		d.failsRed()
	})
	onADay(t, "a failure, then the group replaces all by itself", 3, lb, nil, func(d *day) {
		d.aws.SetImage(newImage, never)
		d.failsRed()
		d.aws.Update(group, func(s *sim.GroupSpec) { s.Source.Template.Version = "2" })
		for _, i := range d.aws.Group(group).Instances {
			d.aws.Must(func(c *sim.Cloud) error { return c.Reclaim(i.ID) })
		}
		time.Sleep(10 * minute)
		d.failsRed()
	})
	for timeout, within := range map[*time.Duration][2]time.Duration{nil: {30 * minute, 40 * minute}, new(15 * minute): {15 * minute, 20 * minute}} {
		onADay(t, fmt.Sprint("a long grace period, with a timeout given: ", timeout != nil), 3, lb, func(s *sim.GroupSpec) { s.Grace = 30 * minute }, func(d *day) {
			d.aws.SetImage(newImage, never)
			outcome, _ := d.rollFor(0, roll.Request{Spec: roll.Spec{ReadyTimeout: timeout}})
			if took := time.Since(d.began); outcome != rollout.RolledBack || took < within[0] || took > within[1] {
				d.fault("%s after %s, want a rollback after %v", outcome, took, within)
			}
		})
	}
	onADay(t, "a failure, then an abort", 3, lb, pinned, func(d *day) {
		d.aws.SetImage(newImage, never)
		_, _ = d.rollFor(0, to("2"))
		_, _ = d.rollFor(0, roll.Request{Abort: true})
		d.failsRed()
	})
}
