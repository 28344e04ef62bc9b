package roll_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel/evenkeel/internal/roll/rollout"
	"github.com/evenkeel/evenkeel/internal/sim"
)

// A refreshed deploy puts back whatever an unfinished roll has moved, before the Rollout has its turn.

// resetLimits leaves desired out, so AWS keeps it between them.
func (p *program) resetLimits() {
	p.Update(web, func(spec *sim.GroupSpec) {
		spec.Min, spec.Max, spec.Desired = p.min, p.max, min(max(spec.Desired, p.min), p.max)
	})
}

func (p *program) resetSettings() {
	p.resetLimits()
	p.Update(web, func(spec *sim.GroupSpec) { spec.Source, spec.Suspended = p.source, nil })
}

func (p *program) resetTags() {
	for key := range p.Group(web).Tags {
		if strings.HasPrefix(key, rollout.TagPrefix) {
			p.Must(func(c *sim.Cloud) error { return c.DeleteTags(web, sim.Tag{Key: key}) })
		}
	}
}

// ending is how a deploy is cut short.
type ending string

const (
	interrupted ending = "Ctrl-C"
	// A killed deploy makes no further call, and its engine stores nothing.
	killed ending = "killed"
)

// cutShort reports whether the deploy left its roll unfinished.
func (p *program) cutShort(how ending, after time.Duration) bool {
	stored, dead := p.record, how == killed
	at := time.Now().Add(after)
	p.Do(func(c *sim.Cloud) {
		c.BeforeCall(func(c *sim.Cloud, _ sim.Call) error {
			if dead && !c.Now().Before(at) {
				return sim.ErrCutOff
			}
			return nil
		})
	})
	err := p.deploy(after)
	if dead {
		p.record, dead = stored, false
	}
	return err != nil && p.status().Unfinished != nil
}

// atEveryMoment cuts a roll of 4 instances short ever later, until it ends by itself.
func atEveryMoment(t *testing.T, image string, then func(*program)) {
	const first = 5 * time.Second
	for _, high := range []int{4, 8} {
		for after, unfinished := first, true; unfinished; after += 55 * time.Second {
			unfinished = false
			for _, how := range []ending{interrupted, killed} {
				t.Run(fmt.Sprintf("max %d, %s after %s", high, how, after), func(t *testing.T) {
					inProgram(t, newVersion, 4, high, func(p *program) {
						p.request.ReadyTimeout = new(150 * time.Second)
						p.start()
						p.setImage(image)
						if p.cutShort(how, after) {
							unfinished = true
							then(p)
							p.wantNoDipBelow(4)
						} else if after == first {
							p.Fatal("the roll was over before it could be cut short")
						}
					})
				})
			}
		}
	}
}

func TestARollGoesOnAfterItsOwnerResetsTheGroup(t *testing.T) {
	atEveryMoment(t, newImage, func(p *program) {
		p.resetSettings()
		time.Sleep(20 * time.Second)
		p.green()
		p.wantSettled(newImage, 4)
	})
}

func TestABadImageStaysRedAfterItsOwnerResetsTheGroup(t *testing.T) {
	atEveryMoment(t, badImage, func(p *program) {
		p.resetSettings()
		time.Sleep(20 * time.Second)
		p.red("rolled back")
		p.wantImages(map[string]int{oldImage: 4})
		p.wantHandedBack(rollout.Sizes{Min: 4, Desired: 4, Max: p.max})
	})
}

func TestDeletingTheJournalCausesNoDipAndNoFalseGreen(t *testing.T) {
	for _, image := range []string{newImage, badImage} {
		atEveryMoment(t, image, func(p *program) {
			p.resetSettings()
			p.resetTags()
			time.Sleep(20 * time.Second)
			if err := p.deploy(3 * time.Hour); err != nil && strings.Contains(err.Error(), "protect") {
				// Nothing says any more that the protection was the roll's own.
				p.request.Protected = rollout.ProtectedReplace
			} else if (err == nil) != (image == newImage) {
				p.Fatalf("the deploy of %s ended with the error %v", image, err)
			}
			if image == badImage {
				p.red()
				return
			}
			p.green()
			group := p.Group(web)
			if p.wantImages(map[string]int{newImage: group.Serving}); group.Serving < group.Desired {
				p.Fatalf("%d of %d serve", group.Serving, group.Desired)
			}
		})
	}
}

func TestADeployThatIsCutShortHasGuardedWhatServesAgainstADeclaredDesiredCapacity(t *testing.T) {
	for _, image := range []string{newImage, badImage} {
		atEveryMoment(t, image, func(p *program) {
			p.resetSettings()
			p.Update(web, func(spec *sim.GroupSpec) { spec.Desired = 4 })
			time.Sleep(20 * time.Second)
			if image == badImage {
				p.setImage(oldImage)
				p.green()
				p.wantSettled(oldImage, 4)
				return
			}
			p.green()
			p.wantSettled(newImage, 4)
		})
	}
}
