// Package simtest sets the simulator up for a test in one line.
//
//	aws := simtest.New(t, sim.Options{})
//	aws.Outdated("web", 20)
//	client := autoscaling.NewFromConfig(aws.Config())
//
// Under testing/synctest, call New inside the bubble.
package simtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/wire"
)

// The images of versions 1 and 2 in a group made by Outdated.
const (
	OldImage = "ami-00000000000000001"
	NewImage = "ami-00000000000000002"
)

// T is what the helpers need of a test. Property tests' own types have it too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// AWS is a world and its server. Its methods fail the test instead of returning errors.
// They lock the world, so hooks and events must use the Cloud that they are given.
type AWS struct {
	*sim.World
	*wire.Server
	t T
}

// New returns an empty simulator. It opens no socket and starts no goroutine.
func New(t T, options sim.Options) *AWS {
	world := sim.New(options)
	return &AWS{world, wire.NewServer(world), t}
}

// Must acts on the model, and fails the test if that fails.
func (a *AWS) Must(act func(*sim.Cloud) error) {
	a.t.Helper()
	if err := a.Try(act); err != nil {
		a.t.Fatalf("simulator: %v", err)
	}
}

// Template makes a template with a version for each image, and returns its id.
func (a *AWS) Template(name, image string, later ...string) (id string) {
	a.t.Helper()
	a.Must(func(c *sim.Cloud) error {
		template, err := c.CreateTemplate(name, sim.Image(image))
		if err == nil {
			id = template.ID
		}
		return err
	})
	for _, image := range later {
		a.AddVersion(name, sim.Image(image))
	}
	return id
}

// AddVersion adds a version to a template, and returns its number.
func (a *AWS) AddVersion(template string, data sim.LaunchData) (number int) {
	a.t.Helper()
	a.Must(func(c *sim.Cloud) error {
		version, err := c.AddVersion(template, data)
		if err == nil {
			number = version.Number
		}
		return err
	})
	return number
}

// Current makes a template and a group, both called name. The group follows $Latest
// and has size instances serving OldImage, with min 0 and max twice its size.
// Edits change the group before it is made.
func (a *AWS) Current(name string, size int, edits ...func(*sim.GroupSpec)) {
	a.t.Helper()
	a.Template(name, OldImage)
	spec := sim.GroupSpec{
		Name: name, Desired: size, Max: 2 * size, Source: sim.FromTemplate(name, sim.Latest),
		Tags: map[string]string{}, Propagated: map[string]bool{},
	}
	for _, edit := range edits {
		edit(&spec)
	}
	a.Must(func(c *sim.Cloud) error { return c.SeedGroup(spec) })
}

// Outdated is Current, and then a version 2 with NewImage.
func (a *AWS) Outdated(name string, size int, edits ...func(*sim.GroupSpec)) {
	a.t.Helper()
	a.Current(name, size, edits...)
	a.AddVersion(name, sim.Image(NewImage))
}

// Behind makes a balancer, and returns the edit that attaches a group to it.
func (a *AWS) Behind(balancer sim.Balancer) func(*sim.GroupSpec) {
	a.Do(func(c *sim.Cloud) { c.SetBalancer(balancer) })
	return func(spec *sim.GroupSpec) {
		if balancer.Classic {
			spec.LoadBalancers = append(spec.LoadBalancers, balancer.Key())
		} else {
			spec.TargetGroups = append(spec.TargetGroups, balancer.Key())
		}
	}
}

// Update edits a group as its owner would.
func (a *AWS) Update(name string, edit func(*sim.GroupSpec)) {
	a.t.Helper()
	a.Must(func(c *sim.Cloud) error { return c.UpdateGroup(name, edit) })
}

// SetImage sets how an image misbehaves.
func (a *AWS) SetImage(id string, fault sim.ImageFault) {
	a.Do(func(c *sim.Cloud) { c.SetImage(id, fault) })
}

// SetFaults sets how the API misbehaves.
func (a *AWS) SetFaults(faults sim.Faults) { a.Do(func(c *sim.Cloud) { c.SetFaults(faults) }) }

// Group returns the true view of a group.
func (a *AWS) Group(name string) (group sim.Group) {
	a.t.Helper()
	a.Must(func(c *sim.Cloud) (err error) {
		group, err = c.Group(name)
		return err
	})
	return group
}

// Images counts a group's instances by image, leaving out those that are terminating.
func (a *AWS) Images(name string) map[string]int {
	a.t.Helper()
	counts := map[string]int{}
	for _, instance := range a.Group(name).Instances {
		if !instance.State.Leaving() {
			counts[instance.Image]++
		}
	}
	return counts
}

// Ended returns the instances that have left a group or begun to.
func (a *AWS) Ended(name string) []sim.Instance {
	return sim.Get(a.World, func(c *sim.Cloud) []sim.Instance { return c.Ended(name) })
}

// Calls returns the call log.
func (a *AWS) Calls() []sim.Call { return sim.Get(a.World, (*sim.Cloud).Calls) }

// Writes returns the calls that tried to change something.
func (a *AWS) Writes() (writes []sim.Call) {
	for _, call := range a.Calls() {
		if call.Write {
			writes = append(writes, call)
		}
	}
	return writes
}

// Loopback serves on a free port until the test ends. It returns the listener and the
// NAME=value pairs for a client, which also hide the user's own AWS files.
func (a *AWS) Loopback(t testing.TB) (*wire.Listener, []string) {
	t.Helper()
	listener, err := a.Listen("")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	absent := filepath.Join(t.TempDir(), "absent")
	return listener, append(listener.Environment(), "AWS_CONFIG_FILE="+absent, "AWS_SHARED_CREDENTIALS_FILE="+absent)
}

// Setenv is Loopback for code in this process that reads AWS's usual environment.
func (a *AWS) Setenv(t testing.TB) *wire.Listener {
	t.Helper()
	listener, environment := a.Loopback(t)
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for _, pair := range environment {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	return listener
}
