package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/evenkeel/evenkeel/internal/aws/await"
	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/eksapi"
	"github.com/evenkeel/evenkeel/internal/eks/access/accessplan"
	"github.com/evenkeel/evenkeel/internal/eks/access/awsauth"
	"github.com/evenkeel/evenkeel/internal/report"
)

// MigrateOptions say how far a migration goes.
type MigrateOptions struct {
	// KeepRows leaves the rows in aws-auth, where their entries hide them.
	KeepRows bool
	// SwitchToAPI turns aws-auth off for good, if everything has moved.
	SwitchToAPI bool
	// Progress is told what is being waited for. It may be nil.
	Progress func(waitingFor string)
}

// ModeSwitch moves a cluster on to an authentication mode, and waits until it is there.
type ModeSwitch interface {
	AdvanceMode(ctx context.Context, cluster string, mode accessplan.Mode) error
}

// MigrationReport is a migration's plan, or its outcome.
type MigrationReport struct {
	accessplan.Migration
	// From and To are the authentication modes before and after.
	From accessplan.Mode `json:"fromMode"`
	To   accessplan.Mode `json:"toMode"`
	// ClusterARN is set in a plan.
	ClusterARN string `json:"-"`
}

// Pending reports whether the migration changes anything.
func (r MigrationReport) Pending() bool { return len(r.Changes) > 0 || r.From != r.To }

// Shortfall is an error if the options asked for more than the migration reaches.
func (r MigrationReport) Shortfall(options MigrateOptions) error {
	if options.SwitchToAPI && len(r.Stuck) > 0 {
		return errors.New("aws-auth stays on, because some of its rows cannot move")
	}
	return nil
}

// PlanMigration says what Migrate would do. On leaving CONFIG_MAP mode, EKS creates some of the entries itself.
func (m *Manager) PlanMigration(ctx context.Context, options MigrateOptions) (MigrationReport, error) {
	v, outcome, err := m.planMigration(ctx, options)
	if err == nil && len(rowChanges(outcome.Changes)) > 0 {
		_, err = awsauth.Edit(v.configMap.Data, outcome.Changes)
		err = cmp.Or(err, v.checkWritable(ctx))
	}
	return outcome, err
}

func (m *Manager) planMigration(ctx context.Context, options MigrateOptions) (*view, MigrationReport, error) {
	v, err := m.openAll(ctx)
	if err != nil {
		return nil, MigrationReport{}, err
	}
	if v.RowsErr != nil {
		err = v.learnCaller(ctx)
	} else {
		err = v.learnIdentities(ctx, v.principals())
	}
	if err != nil {
		return nil, MigrationReport{}, err
	}
	outcome := MigrationReport{From: v.Mode, To: accessplan.ModeBoth, ClusterARN: v.clusterARN()}
	if outcome.Migration, err = v.Migrate(); err != nil {
		return nil, outcome, err
	}
	outcome.Warnings = append(outcome.Warnings, v.skipped...)
	if v.RowsOwner != "" && !options.KeepRows {
		outcome.Warnings = append(outcome.Warnings, accessplan.Warning("%s manages aws-auth, so the rows stay there: remove them from that program", v.RowsOwner))
	}
	if v.RowsOwner != "" || options.KeepRows {
		outcome.Changes = slices.DeleteFunc(outcome.Changes, func(change accessplan.Change) bool { return change.Store == accessplan.AWSAuth })
	}
	if v.Mode == accessplan.ModeAPI || options.SwitchToAPI && len(outcome.Stuck) == 0 && v.RowsErr == nil {
		outcome.To = accessplan.ModeAPI
	}
	return v, outcome, nil
}

// Migrate moves aws-auth to access entries. Whenever it is stopped, running it again finishes the job.
func (m *Manager) Migrate(ctx context.Context, clusters ModeSwitch, options MigrateOptions) (MigrationReport, error) {
	done, err := m.migrate(awsapi.About(ctx, m.target.ClusterName), clusters, options)
	if err != nil {
		err = unfinished(err, "the migration stopped, and will go on from where it got to")
	}
	return done, err
}

func (m *Manager) migrate(ctx context.Context, clusters ModeSwitch, options MigrateOptions) (MigrationReport, error) {
	done := MigrationReport{Migration: accessplan.Migration{Plan: accessplan.NewPlan()}}
	attempts := map[accessplan.Key]attempt{}
	var retry writeRetry
	// Each pass does the first thing that is left to do, from a fresh reading.
	for advanced, settled := false, false; ; {
		v, left, err := m.planMigration(ctx, options)
		if err != nil {
			return done, err
		}
		if done.From == "" {
			done.From, done.Rights = left.From, left.Rights
		}
		done.To, done.Warnings, done.Stuck = v.Mode, left.Warnings, left.Stuck
		entries, rows := done.sortOut(left.Changes, v, attempts)
		switch {
		case v.Mode == accessplan.ModeConfigMap && advanced:
			// The description lags behind the update.
			err = await.Waiter{}.CatchUp(ctx, func() error { return v.requireEntries(ctx) })
		case v.Mode == accessplan.ModeConfigMap:
			advanced, err = true, clusters.AdvanceMode(ctx, v.ClusterName, accessplan.ModeBoth)
		case len(entries) > 0:
			if err = done.putEntries(ctx, v, entries, attempts); err == nil {
				settled, err = true, m.settle(ctx, options)
			}
		case v.RowsErr != nil:
			return done, v.RowsErr
		case !settled && (len(rows) > 0 || left.To != v.Mode):
			// The entries may be from a run that ended a moment ago.
			settled, err = true, m.settle(ctx, options)
		case len(rows) > 0:
			if err = v.writeRows(ctx, rows); err == nil {
				done.Changes = append(done.Changes, rows...)
			} else {
				err = retry.again(ctx, v, err)
			}
		case left.To != v.Mode && len(done.Stuck) == 0:
			if err = clusters.AdvanceMode(ctx, v.ClusterName, left.To); err == nil {
				done.To = left.To
			}
			return done, err
		default:
			return done, nil
		}
		if err != nil {
			return done, err
		}
	}
}

// requireEntries fails unless a fresh description of the cluster shows that it takes access entries.
func (v *view) requireEntries(ctx context.Context) error {
	if err := v.describeCluster(ctx); err != nil || v.Mode.Uses(AccessEntry) {
		return err
	}
	return errors.New("EKS calls the switch of the authentication mode successful, but the cluster does not show it")
}

func (m *Manager) settle(ctx context.Context, options MigrateOptions) error {
	if options.Progress != nil {
		options.Progress(fmt.Sprintf("giving the access entries %s to take effect", m.Settle))
	}
	return await.Sleep(ctx, m.Settle)
}

// attempt is what has come of writing one principal's entry.
type attempt struct {
	count   int
	written bool
	// refusal is set when trying again is of no use.
	refusal error
}

// sortOut splits what is left into changes to entries and to rows. What EKS has refused becomes stuck.
// A row goes only when a reading shows its entry whole, whatever the replies to our writes said.
func (r *MigrationReport) sortOut(left []accessplan.Change, v *view, attempts map[accessplan.Key]attempt) (entries, rows []accessplan.Change) {
	const maxAttempts = 3
	lacking := map[accessplan.Key]bool{}
	for _, change := range left {
		key := change.Principal.Key()
		tried := attempts[key]
		lacking[key] = lacking[key] || change.Store == accessplan.AccessEntry
		switch {
		case change.Store == accessplan.AWSAuth:
			if !lacking[key] {
				rows = append(rows, change)
			}
		case tried.refusal == nil && tried.count < maxAttempts:
			entries = append(entries, change)
		default:
			stuck := accessplan.Stuck{Principal: change.Principal, Reason: "EKS does not show its access entry whole yet: migrate again later"}
			if tried.refusal != nil {
				stuck.Reason = tried.refusal.Error()
			}
			if i := slices.IndexFunc(v.Rows, func(row accessplan.Row) bool { return row.Principal.Key() == change.Principal.Key() }); i >= 0 {
				stuck.Place = v.Rows[i].Place()
			}
			r.Stuck = append(r.Stuck, stuck)
		}
	}
	return entries, rows
}

// putEntries goes on past a principal that EKS refuses, and stops for anything else.
func (r *MigrationReport) putEntries(ctx context.Context, v *view, entries []accessplan.Change, attempts map[accessplan.Key]attempt) error {
	var failure error
	put := func(change accessplan.Change) (struct{}, error) { return struct{}{}, v.putEntry(ctx, change, true) }
	forEach(entries, put, func(change accessplan.Change, _ struct{}, err error) {
		explained, _ := errors.AsType[*awsapi.Error](err)
		tried := attempts[change.Principal.Key()]
		switch tried.count++; {
		case err == nil && !tried.written:
			tried.written, r.Changes = true, append(r.Changes, change)
		case err == nil, eksapi.IsInUse(err):
			// The reading lagged, or EKS has just made this entry itself.
		case explained != nil && explained.Kind == awsapi.Rejected:
			tried.refusal = err
		default:
			failure = fmt.Errorf("%s: %w", change.Principal, err)
		}
		attempts[change.Principal.Key()] = tried
	})
	return failure
}

// RequireMigrated fails if aws-auth still has a row that grants something which no entry does.
func (m *Manager) RequireMigrated(ctx context.Context) error { return m.requireMigrated(ctx, nil) }

// requireMigrated passes over the principals that are about to get an entry, or to lose their mapping.
func (m *Manager) requireMigrated(ctx context.Context, moving []Principal) error {
	v, err := m.openAll(ctx)
	if err != nil {
		return err
	}
	if v.RowsErr != nil {
		return v.RowsErr
	}
	if err := v.learnIdentities(ctx, v.principals()); err != nil {
		return err
	}
	if v.Mode == ModeConfigMap {
		// On leaving this mode, EKS itself gives entries to the roles of managed node groups and Fargate profiles.
		_ = v.learnNodeRoles(ctx) // a role that is not found is reported below
		for _, use := range v.NodeRoles {
			if use.NodeGroup != "" || use.Needs == accessplan.FargateLinux {
				moving = append(moving, use.Role)
			}
		}
	}
	for _, row := range v.Rows {
		moves := slices.ContainsFunc(moving, func(p Principal) bool { return p.Key() == row.Principal.Key() })
		if held, found := v.Find(row.Principal); !moves && row.NeverMatches == "" && found && (held.Store == accessplan.AWSAuth || v.Outlived(row.Principal)) {
			return report.Refuse("%s is mapped in aws-auth alone, and would be locked out", report.Words(row.Principal.String())).
				FixedBy("run `%s` first", report.Command(report.Words("access"), report.Words("migrate"), report.Setting("cluster").To(v.ClusterName)))
		}
	}
	return nil
}
