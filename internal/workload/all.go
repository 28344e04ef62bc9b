package workload

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/report"
)

// Mixed is the mark of an instance on which a group's ports disagree, as after a kill. It equals no wanted mark.
const Mixed Mark = "mixed"

// All joins a group's ports, and is nil for none. A later port evicts from an instance only once the earlier ones have nothing left on it.
func All(ports ...Port) Port {
	switch len(ports) {
	case 0:
		return nil
	case 1:
		return ports[0]
	}
	return &all{ports: ports}
}

type all struct {
	ports []Port
	// views are the ports' own, as of the last look.
	views []View
}

func (a *all) Name() string {
	var names []string
	for _, port := range a.ports {
		if name := port.Name(); name != "" {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

func (a *all) Review(ctx context.Context, hosts []Host) (found report.Findings, err error) {
	for _, port := range a.ports {
		own, err := port.Review(ctx, hosts)
		if err != nil {
			return nil, err
		}
		found = append(found, own...)
	}
	return found, nil
}

func (a *all) Observe(ctx context.Context, hosts []Host) (joined View, err error) {
	views := make([]View, len(a.ports))
	for i, port := range a.ports {
		if views[i], err = port.Observe(ctx, hosts); err != nil {
			return View{}, err
		}
		view := views[i]
		joined.Absent, joined.Fault = cmp.Or(joined.Absent, view.Absent), cmp.Or(joined.Fault, view.Fault)
		joined.ManagesProtection, joined.StopsAtTimeout = joined.ManagesProtection || view.ManagesProtection, joined.StopsAtTimeout || view.StopsAtTimeout
		joined.Away, joined.Room = append(joined.Away, view.Away...), append(joined.Room, view.Room...)
		joined.Services, joined.Warnings = append(joined.Services, view.Services...), append(joined.Warnings, view.Warnings...)
	}
	a.views, joined.Hosts = views, map[string]State{}
	for _, host := range hosts {
		if state, ok := a.stateOf(host.ID); ok {
			joined.Hosts[host.ID] = state
		}
	}
	return joined, nil
}

func (a *all) stateOf(id string) (sum State, joined bool) {
	for _, view := range a.views {
		state, ok := view.Hosts[id]
		if !ok {
			sum.Unready = cmp.Or(sum.Unready, view.Absent)
			continue
		}
		if joined && state.Mark != sum.Mark {
			state.Mark = Mixed
		}
		if sum.Left == 0 {
			sum.Waiting, sum.Blocked, sum.Bounded, sum.Output = state.Waiting, state.Blocked, state.Bounded, state.Output
		}
		sum.Name, sum.Unready, sum.Held = cmp.Or(sum.Name, state.Name), cmp.Or(sum.Unready, state.Unready), cmp.Or(sum.Held, state.Held)
		sum.Cost, sum.FoundDraining, sum.Irreversible = sum.Cost+state.Cost, sum.FoundDraining || state.FoundDraining, sum.Irreversible || state.Irreversible
		sum.Mark, sum.Left, sum.Owing, joined = state.Mark, sum.Left+state.Left, sum.Owing || state.Owing, true
	}
	return sum, joined
}

func (a *all) Mark(ctx context.Context, marks map[string]Mark) error {
	for _, port := range a.ports {
		if err := port.Mark(ctx, marks); err != nil {
			return err
		}
	}
	return nil
}

func (a *all) Evict(ctx context.Context, instanceIDs []string, force bool) error {
	for i, view := range a.views {
		if len(instanceIDs) == 0 {
			break
		}
		if err := a.ports[i].Evict(ctx, instanceIDs, force); err != nil {
			return err
		}
		instanceIDs = slices.DeleteFunc(slices.Clone(instanceIDs), func(id string) bool { return !view.Empty(id) })
	}
	return nil
}
