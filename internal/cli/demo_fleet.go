package cli

import (
	"context"
	"fmt"

	"github.com/evenkeel/evenkeel/internal/sim"
)

func tellNewImage(ctx context.Context, s *stage) error {
	s.say("A deploy gave the launch template of web a new AMI, and went green. The instances are still old.")
	if err := s.run(ctx, exitFound, "status", "web", "--check"); err != nil {
		return err
	}
	if err := s.run(ctx, exitDone, "roll", "web", "--yes", "--poll", s.poll); err != nil {
		return err
	}
	return s.verifyGroup("web", sim.SampleNewImage)
}

func tellBadImage(ctx context.Context, s *stage) error {
	s.say("Version 3 of workers boots, and never passes its load balancer's health check.")
	if err := s.run(ctx, exitFailed, "roll", "workers", "--to-version", "3", "--ready-timeout", (3 * s.boot).String(), "--yes", "--poll", s.poll); err != nil {
		return err
	}
	if err := s.verifyGroup("workers", sim.SampleOldImage); err != nil {
		return err
	}
	s.say("The change that failed stays pending, so a rollback never turns a check green.")
	return s.run(ctx, exitFound, "status", "workers", "--check", "--ignore-pinned")
}

// verifyGroup holds evenkeel's account against the simulator's own.
func (s *stage) verifyGroup(name, image string) error {
	var group sim.Group
	if err := s.world.Try(func(c *sim.Cloud) (err error) { group, err = c.Group(name); return err }); err != nil {
		return err
	}
	for _, instance := range group.Instances {
		if instance.Image != image {
			return fmt.Errorf("%s runs %s, not %s", instance.ID, instance.Image, image)
		}
	}
	if group.LowestServing < group.Desired {
		return fmt.Errorf("only %d of %d were serving at one moment", group.LowestServing, group.Desired)
	}
	s.say(fmt.Sprintf("The simulator agrees: all %d run %s, and never fewer than %d were serving.", len(group.Instances), image, group.LowestServing))
	return nil
}
