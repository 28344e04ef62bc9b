package accessplan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/report"
)

// maxEntries is EKS's quota of access entries in a cluster.
const maxEntries = 3000

// servicePolicies are listed like any other, but the EKS user guide keeps them for AWS's service-linked roles.
var servicePolicies = []string{
	"AmazonEKSBlockStorageClusterPolicy", "AmazonEKSBlockStoragePolicy", "AmazonEKSClusterInsightsPolicy",
	"AmazonEKSComputeClusterPolicy", "AmazonEKSComputePolicy", "AmazonEKSHybridPolicy",
}

// ImpossibleError marks a wish that cannot be carried out, whatever else changes in the cluster.
type ImpossibleError struct{ error }

func (e ImpossibleError) Unwrap() error { return e.error }

// modeError marks a wish that a later authentication mode would allow.
type modeError struct{ error }

// refusal says why EKS would refuse to write this access entry over one with these policies.
func (s State) refusal(entry Mapping, had []Policy) error {
	if err := s.checkPartition(entry.Principal); err != nil {
		return err
	}
	if account := entry.Principal.AccountID(); entry.NodeType != "" && account != s.Account && account != "" && s.Account != "" {
		return fmt.Errorf("EKS takes a role for nodes only from the cluster's own account, %s", s.Account)
	}
	for _, policy := range without(entry.Policies, func(p Policy) bool { return slices.ContainsFunc(had, p.Equal) }) {
		if slices.Contains(servicePolicies, policy.Name) {
			return fmt.Errorf("EKS keeps the access policy %s for its own service-linked roles", policy.Name)
		}
		if len(s.Policies) > 0 && !slices.Contains(s.Policies, policy.Name) {
			meant, _ := report.Nearest(fullPolicyName(policy.Name), s.Policies)
			return fmt.Errorf("EKS has no access policy %s: the nearest name is %s", policy.Name, meant)
		}
	}
	return nil
}

func (s State) checkPartition(p Principal) error {
	if p.partition != s.Partition && p.partition != "" && s.Partition != "" {
		return fmt.Errorf("it is in the partition %s, and cannot log in to a cluster in %s", p.partition, s.Partition)
	}
	return nil
}

// fullPolicyName makes AmazonEKSViewPolicy of "view".
func fullPolicyName(name string) string {
	const prefix, suffix = "amazoneks", "policy"
	if name = strings.ToLower(name); len(name) >= len(prefix+suffix) {
		return name
	}
	return prefix + strings.TrimSuffix(name, suffix) + suffix
}

// checkQuota counts no removal, because entries are created before any is deleted.
func (s State) checkQuota(changes []Change) error {
	added := len(without(changes, func(c Change) bool { return c.Store != AccessEntry || c.Action != Add }))
	if total := len(s.Entered) + added; added > 0 && total > maxEntries {
		return fmt.Errorf("the cluster would have %d access entries, and EKS allows %d: remove some first", total, maxEntries)
	}
	return nil
}
