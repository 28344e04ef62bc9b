package asg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/launchdata"
	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
	"github.com/evenkeel/evenkeel/internal/set"
)

// parameter is what a "resolve:ssm:" reference names.
type parameter struct {
	image string
	// unresolved says why there is no image. It is nil if there is one.
	unresolved *report.Finding
	// empty means that EC2 resolved it, to nothing.
	empty bool
}

// image is what EC2 says of an image.
type image struct {
	architecture string
	// fault says why it cannot be launched.
	fault  string
	readAt time.Time
}

// readParameters resolves each reference once, however many sources hold it.
func (c *catalog) readParameters(ctx context.Context, sources []rollout.Source) error {
	read := map[string]bool{}
	for _, source := range sources {
		entry := c.entries[source]
		reference := entry.Data[launch.FieldImage]
		if !entry.Data.HidesImage() || read[reference] || entry.Pinned.TemplateID == "" {
			continue
		}
		id, err := launchdata.ResolveImage(ctx, c.session, entry.Pinned.TemplateID, entry.Pinned.Version)
		if errors.Is(err, launchdata.ErrNoVersion) {
			// It was deleted since it was read. Another source may still hold the reference.
			continue
		}
		if c.parameters[reference], err = parameterFrom(reference, id, err); err != nil {
			return err
		}
		read[reference] = true
	}
	if len(read) > 0 {
		c.showImages()
	}
	return nil
}

func parameterFrom(reference, id string, err error) (parameter, error) {
	unknown := report.Warn("the image behind %s is not known, so instances that run another image are not found", report.Words(reference))
	switch {
	case awsapi.IsDenied(err):
		return parameter{unresolved: new(unknown.FixedBy("allow the IAM action ssm:GetParameters"))}, nil
	case awsapi.IsRejected(err):
		return parameter{unresolved: new(unknown.FixedBy("%s", report.Because(err)))}, nil
	case err != nil:
		return parameter{}, err
	case !strings.HasPrefix(id, "ami-"):
		return parameter{unresolved: new(unknown.FixedBy("check that the parameter exists and holds an image id")), empty: id == ""}, nil
	}
	return parameter{image: id}, nil
}

// unresolved warns of each parameter, among those that a group launches from, whose image is not known.
func (c *catalog) unresolved(group *rollout.Group, target rollout.Target) (warnings report.Findings) {
	var references []string
	for _, source := range slices.Concat(group.Launch.Sources(), target) {
		references = append(references, c.entries[source].Data[launch.FieldImage])
	}
	for _, reference := range set.Of(references) {
		if warning := c.parameters[reference].unresolved; warning != nil {
			warnings = append(warnings, *warning)
		}
	}
	return warnings
}

// imageOf returns the id of the image that a source launches now, if that is known.
func imageOf(entry rollout.CatalogEntry) string {
	if entry.Data.HidesImage() {
		return entry.Image
	}
	return entry.Data[launch.FieldImage]
}

// withImage adds what has been read of an entry's image.
func (c *catalog) withImage(entry rollout.CatalogEntry) rollout.CatalogEntry {
	reference := entry.Data[launch.FieldImage]
	entry.Image = c.parameters[reference].image
	entry.Unlaunchable = c.images[imageOf(entry)].fault
	if c.parameters[reference].empty {
		entry.Unlaunchable = reference + " names no image"
	}
	return entry
}

func (c *catalog) showImages() {
	c.entries = maps.Clone(c.entries)
	for source, entry := range c.entries {
		c.entries[source] = c.withImage(entry)
	}
}

// markUnlaunchable reads each image in the catalog once. One that could not launch is read again now and then: it may have been pending.
func (g *Group) markUnlaunchable(ctx context.Context, fresh bool) error {
	c := &g.origins.catalog
	var ids []string
	for _, entry := range c.entries {
		known, read := c.images[imageOf(entry)]
		if !read || known.fault != "" && fresh && time.Since(known.readAt) >= g.Recheck {
			ids = append(ids, imageOf(entry))
		}
	}
	return g.readTemplateImages(ctx, ids)
}

// readTemplateImages reads none for a group whose overrides all bring their own: what its templates name is never launched.
func (g *Group) readTemplateImages(ctx context.Context, ids []string) error {
	if len(g.overrides) > 0 && !slices.ContainsFunc(g.overrides, func(o rollout.Override) bool { return o.ImageID == "" }) {
		return nil
	}
	return g.readImages(ctx, ids)
}

func (g *Group) readImages(ctx context.Context, ids []string) error {
	c := &g.origins.catalog
	ids = slices.DeleteFunc(set.Of(ids), func(id string) bool { return !strings.HasPrefix(id, "ami-") })
	if len(ids) == 0 || g.imagesDenied {
		return nil
	}
	for batch := range slices.Chunk(ids, valuesPerFilter) {
		images, err := launchdata.ReadImages(ctx, g.session, batch...)
		if g.imagesDenied, err = g.excuse(err, "images were not checked for whether they can be launched"); err != nil || g.imagesDenied {
			return err
		}
		for _, id := range batch {
			c.images[id] = image{readAt: time.Now(), fault: fmt.Sprintf("the image %s does not exist in %s, or this account may not use it", id, g.session.Config.Region)}
		}
		for _, found := range images {
			id, known := aws.ToString(found.ImageId), image{architecture: string(found.Architecture), readAt: time.Now()}
			if found.State != ec2types.ImageStateAvailable {
				known.fault = fmt.Sprintf("the image %s is %s", id, cmp.Or(found.State, "not available"))
			}
			c.images[id] = known
		}
	}
	c.showImages()
	return nil
}
