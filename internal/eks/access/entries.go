package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/eksapi"
	"github.com/evenkeel/evenkeel/internal/eks/access/accessplan"
	"github.com/evenkeel/evenkeel/internal/optional"
)

const (
	// pendingAdminTag is on an entry from its creation by a migration until it has the administrator's policy.
	pendingAdminTag     = "evenkeel:pending-admin"
	pendingAdminVersion = "1"
	standardType        = "STANDARD"
)

func (v *view) listEntries(ctx context.Context) error {
	pages := eks.NewListAccessEntriesPaginator(v.Session.EKS, &eks.ListAccessEntriesInput{ClusterName: &v.ClusterName, MaxResults: new(eksapi.PageSize)})
	arns, err := awsapi.Pages(ctx, pages, func(page *eks.ListAccessEntriesOutput) []string { return page.AccessEntries })
	for _, arn := range arns {
		principal, err := accessplan.ParsePrincipal(arn)
		if err != nil {
			return fmt.Errorf("reading the access entries: %w", err)
		}
		v.Entered = append(v.Entered, principal)
		v.undescribed[principal.Key()] = append(v.undescribed[principal.Key()], principal)
	}
	return err
}

// learnPolicies asks EKS for the names of its access policies, once in a manager's life.
func (v *view) learnPolicies(ctx context.Context) error {
	if known := v.manager.policies.Load(); known != nil {
		v.Policies = *known
		return nil
	}
	pages := eks.NewListAccessPoliciesPaginator(v.Session.EKS, &eks.ListAccessPoliciesInput{})
	policies, err := awsapi.Pages(ctx, pages, func(page *eks.ListAccessPoliciesOutput) []types.AccessPolicy { return page.AccessPolicies })
	if err != nil {
		return err
	}
	for _, policy := range policies {
		v.Policies = append(v.Policies, aws.ToString(policy.Name))
	}
	v.manager.policies.Store(new(v.Policies))
	return nil
}

func (v *view) describeAllEntries(ctx context.Context) error {
	return v.describeEntries(ctx, slices.Concat(slices.Collect(maps.Values(v.undescribed))...))
}

// describeEntries adds these principals' entries to the state, whether or not they are written with their path.
func (v *view) describeEntries(ctx context.Context, principals []accessplan.Principal) error {
	var wanted []accessplan.Principal
	for _, principal := range principals {
		wanted = append(wanted, v.undescribed[principal.Key()]...)
		delete(v.undescribed, principal.Key())
	}
	var failure error
	describe := func(principal accessplan.Principal) (described, error) { return v.describeEntry(ctx, principal) }
	forEach(wanted, describe, func(principal accessplan.Principal, entry described, err error) {
		if err == nil {
			v.Entries = append(v.Entries, entry.Entry)
		} else if !eksapi.IsNotFound(err) {
			failure = cmp.Or(failure, awsapi.Explain(err))
		}
		if entry.pendingARN != "" {
			v.pendingARNs[principal.Key()] = entry.pendingARN
		}
	})
	return failure
}

type described struct {
	accessplan.Entry
	pendingARN string
}

func (v *view) describeEntry(ctx context.Context, principal accessplan.Principal) (described, error) {
	reply, err := v.Session.EKS.DescribeAccessEntry(ctx, &eks.DescribeAccessEntryInput{ClusterName: &v.ClusterName, PrincipalArn: new(principal.String())})
	if err != nil {
		return described{}, err
	}
	live := optional.Value(reply.AccessEntry)
	entry := described{Entry: accessplan.Entry{Mapping: accessplan.Mapping{Principal: principal}, Created: aws.ToTime(live.CreatedAt)}}
	if entryType := cmp.Or(aws.ToString(live.Type), standardType); entryType == standardType {
		entry.Username, entry.Groups = aws.ToString(live.Username), live.KubernetesGroups
	} else {
		// The username and groups of a node's entry are EKS's own, and it refuses to be sent them.
		entry.NodeType = accessplan.NodeType(entryType)
	}
	pages := eks.NewListAssociatedAccessPoliciesPaginator(v.Session.EKS,
		&eks.ListAssociatedAccessPoliciesInput{ClusterName: &v.ClusterName, PrincipalArn: new(principal.String())})
	policies, err := awsapi.Pages(ctx, pages, func(page *eks.ListAssociatedAccessPoliciesOutput) []types.AssociatedAccessPolicy {
		return page.AssociatedAccessPolicies
	})
	if err != nil {
		return described{}, err
	}
	for _, policy := range policies {
		entry.Policies = append(entry.Policies, Policy{Name: path.Base(aws.ToString(policy.PolicyArn)), Namespaces: optional.Value(policy.AccessScope).Namespaces})
	}
	if live.Tags[pendingAdminTag] == pendingAdminVersion {
		entry.AwaitsAdmin, entry.pendingARN = true, aws.ToString(live.AccessEntryArn)
	}
	return entry, nil
}

// putEntry creates or updates an entry. It takes several calls, between which the principal may have
// fewer rights than before or after, so once begun it is not interrupted. If marked is set, a new entry
// says until it is whole that it awaits the administrator's policy.
func (v *view) putEntry(ctx context.Context, change accessplan.Change, marked bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	v.logChange(ctx, change)
	ctx = awsapi.About(context.WithoutCancel(ctx), change.Principal.String())
	pendingARN := v.pendingARNs[change.Principal.Key()]
	if change.Renew {
		if err := v.deleteEntry(ctx, change.Before.Principal); err != nil {
			return err
		}
	}
	var err error
	if change.Before == nil || change.Renew {
		pendingARN, err = v.createEntry(ctx, *change.After, marked && len(change.After.Policies) > 0)
	} else {
		err = v.updateEntry(ctx, *change.Before, *change.After)
	}
	if err != nil && change.Before != nil {
		return errors.Join(awsapi.Explain(err), v.putBack(ctx, change))
	}
	if err == nil && pendingARN != "" {
		return eksapi.Retag(ctx, v.Session, pendingARN, nil, pendingAdminTag)
	}
	return awsapi.Explain(err)
}

// putBack undoes as much of a failed update as was made, so that the principal is not left with a mixture that no plan stated.
func (v *view) putBack(ctx context.Context, change accessplan.Change) error {
	if v.Outlived(change.Principal) {
		// The old entry let nobody in, and a copy of it would.
		return nil
	}
	now, err := v.describeEntry(ctx, change.Before.Principal)
	if eksapi.IsNotFound(err) && change.Renew {
		_, err = v.createEntry(ctx, *change.Before, false)
	} else if err == nil {
		err = v.updateEntry(ctx, now.Mapping, *change.Before)
	}
	if err != nil {
		return fmt.Errorf("its access entry may be half changed, because it could not be put back as it was: %w", awsapi.Explain(err))
	}
	return nil
}

// createEntry returns the entry's ARN if it is marked.
func (v *view) createEntry(ctx context.Context, m accessplan.Mapping, marked bool) (string, error) {
	input := &eks.CreateAccessEntryInput{
		ClusterName: &v.ClusterName, PrincipalArn: new(m.Principal.String()),
		Type: new(cmp.Or(string(m.NodeType), standardType)), Username: optional.Of(m.Username), KubernetesGroups: m.Groups,
	}
	if marked {
		input.Tags = map[string]string{pendingAdminTag: pendingAdminVersion}
	}
	reply, err := v.Session.EKS.CreateAccessEntry(ctx, input)
	if awsapi.HasCode(err, "InvalidParameterException") && strings.Contains(strings.ToLower(err.Error()), "invalid principal") {
		return "", fmt.Errorf("%w, or its ARN lacks its path (%w)", accessplan.MissingPrincipalError{Principal: m.Principal}, awsapi.Explain(err))
	} else if err != nil {
		return "", err
	}
	if err := v.associate(ctx, m, nil); err != nil {
		// Half an entry would hide a row that still works.
		return "", errors.Join(awsapi.Explain(err), v.deleteEntry(ctx, m.Principal))
	}
	if !marked {
		return "", nil
	}
	return aws.ToString(optional.Value(reply.AccessEntry).AccessEntryArn), nil
}

// updateEntry grants before it takes away.
func (v *view) updateEntry(ctx context.Context, before, after accessplan.Mapping) error {
	if err := v.associate(ctx, after, before.Policies); err != nil {
		return err
	}
	principal := new(after.Principal.String())
	if after.EffectiveUsername() != before.EffectiveUsername() || !slices.Equal(after.Groups, before.Groups) {
		// Both fields are always sent: EKS does not say whether one that is left out is kept or cleared.
		if _, err := v.Session.EKS.UpdateAccessEntry(ctx, &eks.UpdateAccessEntryInput{
			ClusterName: &v.ClusterName, PrincipalArn: principal,
			Username: new(after.EffectiveUsername()), KubernetesGroups: append([]string{}, after.Groups...),
		}); err != nil {
			return err
		}
	}
	for _, policy := range before.Policies {
		if slices.ContainsFunc(after.Policies, func(kept accessplan.Policy) bool { return kept.Name == policy.Name }) {
			continue
		}
		if _, err := v.Session.EKS.DisassociateAccessPolicy(ctx, &eks.DisassociateAccessPolicyInput{
			ClusterName: &v.ClusterName, PrincipalArn: principal, PolicyArn: new(policy.ARN(v.Partition)),
		}); err != nil && !eksapi.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// associate gives an entry the policies that it does not have yet. Doing so again replaces a policy's scope.
func (v *view) associate(ctx context.Context, m accessplan.Mapping, has []accessplan.Policy) error {
	for _, policy := range m.Policies {
		if slices.ContainsFunc(has, policy.Equal) {
			continue
		}
		scope := &types.AccessScope{Type: types.AccessScopeTypeCluster}
		if len(policy.Namespaces) > 0 {
			scope = &types.AccessScope{Type: types.AccessScopeTypeNamespace, Namespaces: policy.Namespaces}
		}
		if _, err := v.Session.EKS.AssociateAccessPolicy(ctx, &eks.AssociateAccessPolicyInput{
			ClusterName: &v.ClusterName, PrincipalArn: new(m.Principal.String()), PolicyArn: new(policy.ARN(v.Partition)), AccessScope: scope,
		}); err != nil {
			return err
		}
	}
	return nil
}

func (v *view) deleteEntry(ctx context.Context, principal accessplan.Principal) error {
	_, err := v.Session.EKS.DeleteAccessEntry(awsapi.About(ctx, principal.String()), &eks.DeleteAccessEntryInput{ClusterName: &v.ClusterName, PrincipalArn: new(principal.String())})
	if eksapi.IsNotFound(err) {
		return nil
	}
	return awsapi.Explain(err)
}
