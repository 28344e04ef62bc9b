package asg

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/sync/errgroup"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/launchdata"
	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
)

const (
	// readsAtOnce is how many templates, or warm pools, are read side by side.
	readsAtOnce = 8
)

// catalog reads launch data. Versions and configurations are immutable, so only aliases and parameters are read again.
type catalog struct {
	session *awsapi.Session
	// entries goes out in snapshots, so it is replaced and never edited.
	entries rollout.Catalog
	// asked holds every source that has been looked for, found or not.
	asked      map[rollout.Source]bool
	resolvedAt time.Time
	// parameters holds what each "resolve:ssm:" reference names, and images what EC2 holds against each image.
	parameters map[string]parameter
	images     map[string]image
}

func newCatalog(session *awsapi.Session) catalog {
	return catalog{session: session, entries: rollout.Catalog{}, asked: map[rollout.Source]bool{}, parameters: map[string]parameter{}, images: map[string]image{}}
}

// resolve reads the sources that are named and those that are run, and reports whether all that can move was read just now.
func (c *catalog) resolve(ctx context.Context, named, run []rollout.Source, force bool, recheck time.Duration) (fresh bool, err error) {
	all := slices.DeleteFunc(slices.Concat(named, run), func(source rollout.Source) bool { return source == rollout.Source{} })
	unmet := slices.DeleteFunc(slices.Clone(all), func(source rollout.Source) bool { return c.asked[source] })
	movable := slices.DeleteFunc(slices.Clone(named), func(source rollout.Source) bool {
		_, found := c.entries[source]
		return source == rollout.Source{} || found && !source.IsAlias()
	})
	// An instance on a version that we have not met means that an alias may have moved.
	if !force && len(unmet) == 0 && time.Since(c.resolvedAt) < recheck {
		return len(movable) == 0 && !slices.ContainsFunc(all, func(source rollout.Source) bool { return c.entries[source].Data.HidesImage() }), nil
	}
	c.resolvedAt = time.Time{}
	if err := c.read(ctx, append(unmet, movable...)); err != nil {
		return false, err
	}
	if err := c.readParameters(ctx, all); err != nil {
		return false, err
	}
	c.resolvedAt = time.Now()
	return true, nil
}

// read asks for each source again, with one call for each template and one for 50 configurations.
func (c *catalog) read(ctx context.Context, sources []rollout.Source) error {
	versions := map[string][]string{}
	var configurations []string
	for _, source := range sources {
		if source.Configuration != "" {
			configurations = append(configurations, source.Configuration)
		} else {
			versions[source.TemplateID] = append(versions[source.TemplateID], source.Version)
		}
	}
	templates := slices.Sorted(maps.Keys(versions))
	found := make([]rollout.Catalog, len(templates)+1)
	reads, readCtx := errgroup.WithContext(ctx)
	reads.SetLimit(readsAtOnce)
	for i, id := range templates {
		reads.Go(func() (err error) {
			found[i], err = readVersions(readCtx, c.session, id, versions[id])
			return err
		})
	}
	err := reads.Wait()
	if err != nil {
		return err
	}
	if found[len(templates)], err = readConfigurations(ctx, c.session, configurations); err != nil {
		return err
	}

	c.entries = maps.Clone(c.entries)
	for _, source := range sources {
		delete(c.entries, source)
		c.asked[source] = true
	}
	for _, part := range found {
		for source, entry := range part {
			c.entries[source], c.asked[source] = c.withImage(entry), true
		}
	}
	return nil
}

func readVersions(ctx context.Context, session *awsapi.Session, id string, wanted []string) (rollout.Catalog, error) {
	versions, err := launchdata.ReadVersions(ctx, session, id, "", wanted...)
	found := rollout.Catalog{}
	for _, version := range versions {
		pinned := rollout.Source{TemplateID: id, Version: strconv.FormatInt(aws.ToInt64(version.VersionNumber), 10)}
		entry := rollout.CatalogEntry{Pinned: pinned, TemplateName: aws.ToString(version.LaunchTemplateName), Data: launchdata.FromTemplate(version.LaunchTemplateData)}
		found[pinned] = entry
		// The reply does not say which version answers which alias. The highest is the latest.
		if slices.Contains(wanted, launch.Latest) {
			found[rollout.Source{TemplateID: id, Version: launch.Latest}] = entry
		}
		if slices.Contains(wanted, launch.Default) && aws.ToBool(version.DefaultVersion) {
			found[rollout.Source{TemplateID: id, Version: launch.Default}] = entry
		}
	}
	return found, err
}

func readConfigurations(ctx context.Context, session *awsapi.Session, wanted []string) (rollout.Catalog, error) {
	configurations, err := launchdata.ReadConfigurations(ctx, session, wanted...)
	found := rollout.Catalog{}
	for _, configuration := range configurations {
		source := rollout.Source{Configuration: aws.ToString(configuration.LaunchConfigurationName)}
		found[source] = rollout.CatalogEntry{Pinned: source, Data: launchdata.FromConfiguration(configuration)}
	}
	return found, err
}

// NoTemplateError is a launch template that does not exist in the session's account and region.
type NoTemplateError struct{ Name, Region string }

func (e *NoTemplateError) Error() string {
	return fmt.Sprintf("there is no launch template named %q in %s", e.Name, e.Region)
}

// TemplateID finds a launch template by name.
func TemplateID(ctx context.Context, session *awsapi.Session, name string) (string, error) {
	found, err := launchdata.ReadVersions(ctx, session, "", name, launch.Default)
	switch {
	case err != nil:
		return "", err
	case len(found) == 0:
		return "", &NoTemplateError{Name: name, Region: session.Config.Region}
	}
	return aws.ToString(found[0].LaunchTemplateId), nil
}
