package access

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/evenkeel/evenkeel/internal/aws/await"
	"github.com/evenkeel/evenkeel/internal/aws/eksapi"
	"github.com/evenkeel/evenkeel/internal/eks/access/accessplan"
	"github.com/evenkeel/evenkeel/internal/report"
)

// NodeRoleHold keeps a node role mapped while a managed node group goes. EKS unmaps a role together with
// the last managed group that has it, even if other nodes run as it too. For a role that none do, a hold does nothing.
type NodeRoleHold struct {
	Warnings report.Findings

	// view is nil if there is nothing to keep.
	view  *view
	group string
	// kept is the mapping that must outlive the group. It has no Store if it could not be read.
	kept Held
	// users are the other nodes, and siblings the other managed groups that have the role.
	users, siblings []string
}

// HoldNodeRole only reads. It refuses if deleting the node group would cut other nodes off.
func (m *Manager) HoldNodeRole(ctx context.Context, roleARN, nodeGroup string) (NodeRoleHold, error) {
	role, err := accessplan.ParsePrincipal(roleARN)
	hold, first := NodeRoleHold{group: nodeGroup}, m.blank()
	if err != nil {
		return hold, err
	}
	described := first.describeCluster(ctx)
	if m.isGone(described) {
		return hold, nil
	}
	if err := cmp.Or(described, first.learnNodeRoles(ctx)); err != nil {
		hold.Warnings = append(hold.Warnings, accessplan.Warning("could not check whether other nodes share the role %s, which EKS unmaps with its last managed group: %v", role, err))
	}
	needs := accessplan.EC2Linux
	for _, use := range first.NodeRoles {
		switch {
		case use.Role.Key() != role.Key():
		case use.NodeGroup == "":
			hold.users, needs = append(hold.users, use.UsedBy), cmp.Or(use.Needs, needs)
		case use.NodeGroup != nodeGroup && !use.Leaving:
			hold.siblings = append(hold.siblings, use.NodeGroup)
		}
	}
	if len(hold.users) == 0 {
		return hold, ctx.Err()
	}
	v, err := m.open(ctx)
	if err == nil {
		err = v.describeEntries(ctx, []Principal{role})
	}
	if err != nil {
		return hold, err
	}
	held, mapped := v.Find(role)
	if !mapped && v.Unseen(role) == nil {
		return hold, nil
	} else if !mapped {
		held.Mapping = accessplan.Mapping{NodeType: needs}
	}
	held.Principal = role
	hold.view, hold.kept = v, held
	if entry, err := held.In(AccessEntry); err == nil && v.Mode.Uses(AccessEntry) {
		hold.kept = Held{Mapping: entry, Store: AccessEntry}
	}
	return hold, hold.requireSibling(false)
}

// requireSibling refuses if only a row can map the role, and no other managed group will stay to keep that row there.
func (h NodeRoleHold) requireSibling(leave bool) error {
	m := h.view.manager
	m.leavingMu.Lock()
	defer m.leavingMu.Unlock()
	if h.kept.Store == AccessEntry || slices.ContainsFunc(h.siblings, func(sibling string) bool { return !slices.Contains(m.leaving, sibling) }) {
		if leave {
			m.leaving = append(m.leaving, h.group)
		}
		return nil
	}
	refusal := report.Refuse("EKS would remove the role %s from aws-auth together with node group %s, and %s would lose the cluster",
		report.Words(h.kept.Principal.String()), report.Words(h.group), report.Words(report.Few(h.users)))
	if h.view.Mode == ModeConfigMap {
		return refusal.FixedBy("give those nodes a role of their own, or move the cluster to the authentication mode %s first", report.Words(ModeBoth))
	}
	return refusal.FixedBy("give those nodes a role of their own, or give this one an access entry")
}

// Secure comes before the node group is drained and deleted. It gives the role an access entry, which the loss of its row does not touch.
func (h NodeRoleHold) Secure(ctx context.Context) error {
	if h.view == nil {
		return nil
	}
	if err := h.requireSibling(true); err != nil {
		return err
	}
	if had, _ := h.view.Find(h.kept.Principal); h.kept.Store != AccessEntry || had.Store == AccessEntry {
		return nil
	}
	err := h.view.putEntry(ctx, accessplan.Change{Action: Add, Store: AccessEntry, Principal: h.kept.Principal, After: &h.kept.Mapping}, false)
	if err != nil && !eksapi.IsInUse(err) {
		return err
	}
	return await.Sleep(ctx, h.view.manager.Settle)
}

// Restore comes once the node group is gone. It maps the role again if EKS has unmapped it all the same.
func (h NodeRoleHold) Restore(ctx context.Context) error {
	if h.view == nil || h.kept.Store == "" {
		return nil
	}
	_, err := h.view.manager.Apply(ctx, Request{Put: []Wish{{Mapping: h.kept.Mapping, Store: h.kept.Store, OnlyNew: true}}})
	if _, stayed := errors.AsType[accessplan.ExistsError](err); stayed {
		return nil
	}
	return err
}
