package access

import (
	"context"
	"errors"
	"slices"

	"github.com/evenkeel/evenkeel/internal/eks/access/accessplan"
	"github.com/evenkeel/evenkeel/internal/report"
)

// Preview tells what Put would do to people's rights. It fails for what nothing else in the
// deploy could put right, such as a misspelt role or policy, and warns of any other obstacle.
func (d Declaration) Preview(ctx context.Context) error {
	manager, request := Shared(d.Target), d.sparing(d.request())
	request.Mode = d.Mode
	if d.PartlyKnown {
		request.Remove, request.Allow = nil, Overrides{SelfLockout: true, NoAdmin: true, NodeLockout: true, WiderAccess: true}
	}
	var errs []error
	request.Put = slices.DeleteFunc(request.Put, func(wish Wish) bool {
		if !wish.Principal.IsZero() {
			return false
		}
		wish.Principal = accessplan.Unknown
		plan, err := manager.foresee(ctx, Request{Put: []Wish{wish}, Mode: d.Mode})
		errs = append(errs, d.judge(Result{Plan: plan}, err))
		return true
	})
	if len(request.Principals()) > 0 {
		errs = append(errs, d.previewKnown(ctx, manager, request))
	}
	if d.SwitchesToAPI && !d.Fresh && !d.PartlyKnown {
		errs = append(errs, d.judge(Result{}, manager.requireMigrated(ctx, request.Principals())))
	}
	return errors.Join(errs...)
}

func (d Declaration) previewKnown(ctx context.Context, manager *Manager, request Request) error {
	var result Result
	var err error
	if !d.Fresh {
		result, err = manager.Plan(ctx, request)
	}
	if d.Fresh || manager.isGone(err) {
		result.Plan, err = manager.foresee(ctx, Request{Put: request.Put, Mode: d.Mode})
	}
	return d.judge(result, err)
}

// judge returns an error only if the deploy is sure to meet it.
func (d Declaration) judge(result Result, err error) error {
	d.tellOf(result.Plan)
	_, impossible := errors.AsType[accessplan.ImpossibleError](err)
	_, missing := errors.AsType[accessplan.MissingPrincipalError](err)
	guarded, _ := errors.AsType[accessplan.GuardError](err)
	locksOut := slices.ContainsFunc(guarded.Objections, func(o accessplan.Objection) bool { return o.Guard == accessplan.SelfLockout })
	switch {
	case missing:
		return errors.Join(err, errors.New("check the spelling. If this deploy creates the role or user, give that resource's own ARN output"))
	case impossible, locksOut && result.State.RowsErr == nil:
		return err
	case err != nil:
		d.Tell(report.Warn("as the cluster is now, this would fail: %s", report.Because(err)))
	}
	return nil
}
