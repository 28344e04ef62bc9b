package roll

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
	"github.com/evenkeel/evenkeel/internal/set"
)

// The settings of a fleet as a whole.
const (
	SettingInOrder  report.Setting = "in-order"
	SettingParallel report.Setting = "parallel"
)

// Playbook is what a policy file says of a fleet, which is several groups that one command rolls.
type Playbook struct {
	Defaults Values
	Groups   map[string]Values
	Waves    []Wave
}

// Wave is groups that roll side by side, once those of the earlier waves are done.
type Wave struct {
	Selection
	// Wait is how long the earlier waves' gates and alarms must hold first.
	Wait time.Duration
}

// FleetRequest is what a command asks of the groups that it selects, or else of those that its playbook names.
type FleetRequest struct {
	Selection Selection
	// Given wins over the playbook's settings for a group, and those over its defaults.
	Given    Values
	Playbook Playbook
	Abort    bool
}

func (f FleetRequest) values(group string) Values {
	return f.Given.Over(f.Playbook.Groups[group].Over(f.Playbook.Defaults))
}

func (f FleetRequest) request(group string) Request {
	if f.Abort {
		return Request{Group: group, Spec: f.values(group).Spec(InAbort), Abort: true}
	}
	return Request{Group: group, Spec: f.values(group).Spec(InRoll)}
}

// shared holds the settings that are no one group's.
func (f FleetRequest) shared() Spec { return f.request("").Spec }

// NamesGroups reports whether the command or its playbook chooses any group.
func (f FleetRequest) NamesGroups() bool {
	return !f.Selection.all() || len(f.Playbook.Waves)+len(f.Playbook.Groups) > 0
}

// Problems lists what is wrong with the settings of any group. It makes no call.
func (f FleetRequest) Problems() (problems report.Findings) {
	shared := f.shared()
	switch {
	case shared.Parallel != nil && *shared.Parallel < 1:
		return report.Findings{report.Invalid(SettingParallel, "must be at least 1")}
	case shared.InOrder && len(f.Selection.Names) == 0 && f.Given.Spec(InRoll).InOrder:
		return report.Findings{report.Invalid(SettingInOrder, "rolls groups in the order in which they are named, so name them")}
	case len(shared.Instances) > 0 && len(f.Selection.Names) != 1:
		return report.Findings{report.Invalid(rollout.SettingInstance, "goes with the name of one group")}
	}
	names := f.Selection.Names
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(f.Playbook.Groups))
	}
	// The defaults need not work alone where every group that is rolled completes them.
	if len(names) == 0 || len(f.Selection.Tags)+len(f.Playbook.Waves) > 0 && len(f.Selection.Names) == 0 {
		problems = f.request("").Problems()
	}
	for _, name := range names {
		for _, problem := range f.request(name).Problems() {
			if _, own := f.Playbook.Groups[name]; own {
				problem.Cause = report.Say("%s: %s", report.Words(name), problem.Cause)
			}
			problems = append(problems, problem)
		}
	}
	return problems
}

// waves finds the groups, each in the first wave that has it. It leaves out the waves that end up empty.
func (f FleetRequest) waves(ctx context.Context, session *awsapi.Session) (waves []Wave, err error) {
	var chosen []string
	switch {
	case !f.Selection.all():
		if chosen, err = f.Selection.names(ctx, session); err != nil {
			return nil, err
		}
	case len(f.Playbook.Waves) == 0:
		chosen = slices.Sorted(maps.Keys(f.Playbook.Groups))
	}
	declared := f.Playbook.Waves
	if f.shared().InOrder && len(f.Selection.Names) > 0 {
		declared = nil
		for _, name := range chosen {
			declared = append(declared, Wave{Selection: Selection{Names: []string{name}}})
		}
	} else if f.Abort {
		declared = nil
	}
	if len(chosen) > 0 {
		declared = append(slices.Clip(declared), Wave{Selection: Selection{Names: chosen}})
	}
	placed := map[string]bool{}
	for _, wave := range declared {
		names, err := wave.names(ctx, session)
		if err != nil && (len(chosen) == 0 || report.Failure(err).Setting != SettingTag) {
			return nil, err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return placed[name] || len(chosen) > 0 && !slices.Contains(chosen, name) })
		for _, name := range names {
			placed[name] = true
		}
		if len(names) > 0 {
			waves = append(waves, Wave{Selection: Selection{Names: names}, Wait: wave.Wait})
		}
	}
	return waves, nil
}

// checkNames refuses settings for a group that does not exist. The group that was meant would roll without them.
func (f FleetRequest) checkNames(ctx context.Context, session *awsapi.Session, waves []Wave) error {
	others := maps.Clone(f.Playbook.Groups)
	for _, wave := range waves {
		for _, name := range wave.Names {
			delete(others, name)
		}
	}
	if len(others) == 0 || f.Abort {
		return nil
	}
	err := mustExist(ctx, session, slices.Sorted(maps.Keys(others)))
	if IsGone(err) {
		return report.Refuse("the policy file has settings for a group that does not exist: %s", report.Because(err))
	}
	return err
}

// Fleet is the plans for several groups, ready to be carried out.
type Fleet struct {
	Waves []PlannedWave
	// Parallel is the most groups in flight, or 0 for no limit.
	Parallel int
}

// PlannedWave is a wave whose groups have their plans.
type PlannedWave struct {
	Rolls []*Roll
	Wait  time.Duration
}

// Rolls lists every group's roll, in order.
func (f *Fleet) Rolls() (rolls []*Roll) {
	for _, wave := range f.Waves {
		rolls = append(rolls, wave.Rolls...)
	}
	return rolls
}

// HasWork reports whether a run would write anything.
func (f *Fleet) HasWork() bool { return slices.ContainsFunc(f.Rolls(), (*Roll).hasWork) }

func (r *Roll) hasWork() bool { return r.Plan.HasWork }

// Refusal joins the groups' refusals. One of them stops all.
func (f *Fleet) Refusal() error {
	var refusals []error
	for _, roll := range f.Rolls() {
		refusals = append(refusals, ofGroup(roll.Plan.Group, roll.Refusal()))
	}
	return errors.Join(refusals...)
}

// PrepareFleet plans every group. It writes nothing.
func PrepareFleet(ctx context.Context, session *awsapi.Session, request FleetRequest) (*Fleet, error) {
	waves, err := request.waves(ctx, session)
	if err == nil {
		err = request.checkNames(ctx, session, waves)
	}
	if err != nil {
		return nil, err
	}
	fleet := &Fleet{}
	override(&fleet.Parallel, request.shared().Parallel)
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for _, wave := range waves {
		rolls := make([]*Roll, len(wave.Names))
		fleet.Waves = append(fleet.Waves, PlannedWave{Rolls: rolls, Wait: wave.Wait})
		for i, name := range wave.Names {
			reads.Go(func() (err error) {
				rolls[i], err = Prepare(ctx, session, request.request(name))
				return ofGroup(name, err)
			})
		}
	}
	return fleet, reads.Wait()
}

// Groups is what `status` looks at: the command's selection, else every group of the playbook, else the whole region.
func (f FleetRequest) Groups(ctx context.Context, session *awsapi.Session) (Selection, error) {
	if !f.Selection.all() {
		return f.Selection, nil
	}
	waves, err := f.waves(ctx, session)
	names := slices.Collect(maps.Keys(f.Playbook.Groups))
	for _, wave := range waves {
		names = append(names, wave.Names...)
	}
	return Selection{Names: set.Of(names)}, err
}

// IgnoresPinned reports whether a check accepts that this group is pinned behind.
func (f FleetRequest) IgnoresPinned(group string) bool {
	return f.values(group).Spec(InStatus).IgnorePinned
}
