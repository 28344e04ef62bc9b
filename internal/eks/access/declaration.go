package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/evenkeel/evenkeel/internal/eks/access/accessplan"
	"github.com/evenkeel/evenkeel/internal/report"
)

// Declaration is the mappings that one resource of a program declares on a cluster. Its methods are that resource's lifecycle.
type Declaration struct {
	Target
	// Owner tells the resource from all others in a deploy.
	Owner string
	// Specs have passed Check.
	Specs []Spec
	Allow Overrides
	// OnlyNew refuses a principal that is mapped already.
	OnlyNew bool
	Record  Record
	// Mode is the authentication mode that the same resource declares, if it does.
	Mode Mode
	// SwitchesToAPI means that this deploy turns aws-auth off.
	SwitchesToAPI bool
	// Fresh means that the cluster is yet to be created, or that a preview does not know which it is.
	Fresh bool
	// PartlyKnown means that a preview does not know all of the specs and overrides yet.
	PartlyKnown bool
	// Tell is given each note and warning.
	Tell func(report.Finding)
}

// Record is what a resource remembers between deploys.
type Record struct {
	// Mapped holds the principals that it has mapped, even in a deploy that failed.
	Mapped []string
	// UsesRows is set if any of them is in aws-auth.
	UsesRows bool
}

// Outcome is where a declaration's mappings are.
type Outcome struct {
	Record
	// ClusterARN is empty with a kubeconfig alone.
	ClusterARN string
	// Found runs in step with the specs.
	Found []Found
}

// Found is what a cluster has for one spec.
type Found struct {
	// Store is empty if the principal has no mapping.
	Store Store
	// Differs holds the mapping, if it is not the one that the spec asks for.
	Differs *Held
	// Drifted means that a deploy would change it.
	Drifted bool
}

// ID names a resource that declares one mapping.
func ID(clusterName, principal string) string {
	return strings.TrimPrefix(clusterName+"/"+principal, "/")
}

// ParseID reads the id that a user gives to import a mapping.
func ParseID(id string) (clusterName, principal string, err error) {
	if clusterName, principal, _ = strings.Cut(id, "/"); principal == "" || strings.Contains(clusterName, ":") {
		return "", "", errors.New("the id to import is CLUSTER/PRINCIPAL, such as prod/arn:aws:iam::111122223333:role/dev")
	}
	_, err = accessplan.ParsePrincipal(principal)
	return clusterName, principal, err
}

// request puts what is declared, and removes what the resource mapped before and no longer declares.
func (d Declaration) request() Request {
	request := Request{Allow: d.Allow, NeedsRows: d.Record.UsesRows}
	declared := map[accessplan.Key]bool{}
	for _, spec := range d.Specs {
		wish := spec.Wish()
		wish.OnlyNew, declared[wish.Principal.Key()] = d.OnlyNew, true
		request.Put = append(request.Put, wish)
	}
	for _, arn := range d.Record.Mapped {
		if principal, err := accessplan.ParsePrincipal(arn); err == nil && !declared[principal.Key()] {
			request.Remove = append(request.Remove, principal)
		}
	}
	return request
}

func (d Declaration) tellOf(plan Plan) {
	for _, shift := range plan.Rights {
		for _, notice := range shift.Notices {
			d.Tell(notice)
		}
	}
	for _, warning := range plan.Warnings {
		// What is about the cluster as a whole is said by one resource only.
		if first, _ := Shared(d.Target).warned.LoadOrStore(warning.Error(), d.Owner); first == d.Owner {
			d.Tell(warning)
		}
	}
}

// Put makes the declaration true. Even with an error, the outcome's Record is the one to keep.
// Its Found is nil if the call failed and changed nothing.
func (d Declaration) Put(ctx context.Context) (Outcome, error) {
	request := d.request()
	if len(request.Principals()) == 0 {
		return Outcome{}, nil
	}
	result, err := d.apply(ctx, request)
	if err != nil && len(result.Changes) == 0 {
		return Outcome{Record: d.Record}, err
	}
	outcome := d.outcome(result)
	if err == nil {
		d.Claim()
		return outcome, nil
	}
	outcome.Record = Record{slices.Clone(d.Record.Mapped), d.Record.UsesRows}
	for _, change := range result.Changes {
		if arn := change.Principal.String(); change.After != nil && !slices.Contains(outcome.Mapped, arn) {
			outcome.Mapped = append(outcome.Mapped, arn)
		}
	}
	return outcome, err
}

func (d Declaration) outcome(result Result) Outcome {
	outcome := Outcome{ClusterARN: result.ClusterARN}
	for _, spec := range d.Specs {
		wish := spec.Wish()
		held, mapped := result.State.Find(wish.Principal)
		found := Found{Drifted: true}
		if mapped {
			if found.Store = held.Store; !wish.SatisfiedBy(held) {
				found.Differs = &held
			}
			found.Drifted = found.Differs != nil || result.State.Outlived(wish.Principal)
		}
		outcome.Found, outcome.Mapped = append(outcome.Found, found), append(outcome.Mapped, spec.Principal)
		outcome.UsesRows = outcome.UsesRows || found.Store == AWSAuth
	}
	return outcome
}

// Read finds the declared mappings, and never others, which the next deploy would remove. A cluster that is gone has none.
func (d Declaration) Read(ctx context.Context) (_ Outcome, err error) {
	manager, principals := Shared(d.Target), Request{Put: d.request().Put}.Principals()
	if len(principals) == 0 {
		return Outcome{}, nil
	}
	result, lookErr := manager.Look(ctx, principals...)
	if manager.isGone(cmp.Or(lookErr, result.State.RowsErr)) {
		return d.outcome(Result{}), nil
	}
	outcome := d.outcome(result)
	for i, found := range outcome.Found {
		if unseen := cmp.Or(lookErr, result.State.Unseen(principals[i])); found.Store == "" && unseen != nil {
			outcome.Found[i].Drifted, err = false, unseen
		}
	}
	return outcome, err
}

// Drifted returns the indexes of the specs that no longer hold. A cluster that cannot be read does not fail a preview.
func (d Declaration) Drifted(ctx context.Context) (drifted []int) {
	d.Claim()
	outcome, err := d.Read(ctx)
	if err != nil {
		d.Tell(report.Warn("could not check that the cluster's access is still as declared: %s", report.Because(err)))
	}
	for i, found := range outcome.Found {
		if found.Drifted {
			drifted = append(drifted, i)
		}
	}
	return drifted
}

// Delete removes the mappings, apart from those that a guard protects. It succeeds if the cluster is gone.
func (d Declaration) Delete(ctx context.Context) error {
	request := d.request()
	request.Remove, request.Put, request.Yielding = request.Principals(), nil, true
	if d.Record.UsesRows && !slices.ContainsFunc(d.Specs, func(spec Spec) bool { return spec.Store != AWSAuth }) {
		// An entry that has appeared since is somebody else's.
		request.RemoveFrom = AWSAuth
	}
	_, err := d.apply(ctx, request)
	if Shared(d.Target).isGone(err) {
		d.Tell(report.Noted("the cluster is gone, and the mapping with it: %s", report.Because(err)))
		return nil
	}
	return err
}

func (d Declaration) apply(ctx context.Context, request Request) (Result, error) {
	result, err := Shared(d.Target).Apply(ctx, d.sparing(request))
	d.tellOf(result.Plan)
	return result, err
}

// sparing leaves in place the mappings that another resource now declares.
func (d Declaration) sparing(request Request) Request {
	request.Remove = slices.DeleteFunc(request.Remove, func(p Principal) bool {
		heir, claimed := claims.Load(d.claimOn(p))
		if claimed = claimed && heir != d.Owner; claimed {
			d.Tell(report.Noted("%s", report.Words(fmt.Sprintf("the mapping of %s stays, as %s declares it now", p, heir))))
		}
		return claimed
	})
	return request
}

// claims holds the Owner of each mapping that this deploy declares.
// When a mapping moves between resources, the engine creates the new one and then deletes the old.
var claims sync.Map

type claim struct {
	cluster   Target
	principal accessplan.Key
}

func (d Declaration) claimOn(p Principal) claim {
	if d.ClusterName != "" {
		d.Kubeconfig, d.Context = "", ""
	}
	return claim{d.Target, p.Key()}
}

// Claim keeps the deletion of another resource from removing these mappings. Put does so once it has succeeded.
func (d Declaration) Claim() {
	for _, wish := range d.request().Put {
		claims.Store(d.claimOn(wish.Principal), d.Owner)
	}
}
