package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/evenkeel/evenkeel/internal/aws/await"
	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/aws/eksapi"
	"github.com/evenkeel/evenkeel/internal/eks/access"
	"github.com/evenkeel/evenkeel/internal/eks/access/accessplan"
	"github.com/evenkeel/evenkeel/internal/eks/nodegroup/nodeplan"
	"github.com/evenkeel/evenkeel/internal/optional"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/set"
)

// step is one update. EKS runs one at a time, and takes one kind of change in each.
type step struct {
	doing string
	start func(context.Context) (*types.Update, error)
}

// Change is a spec on its way to being real.
type Change struct {
	Spec
	// Previous is what was last declared. It is empty for a new cluster, and after an import.
	Previous Spec
	// TagKeys are the tags that earlier runs may have set. Of those that the spec lacks, only these and Previous's are removed.
	TagKeys []string
	// MapAccess puts the cluster's mappings in place.
	MapAccess func(context.Context) error
	// Warn is told what the cluster cannot follow.
	Warn func(report.Finding)
}

// Outcome is what the caller must record, even after an error.
type Outcome struct {
	// Live is the cluster as it was last seen.
	Live Cluster
	// TagKeys are for the next Change.
	TagKeys []string
}

// Converge makes the cluster what the spec says, starting from what is live, so that it also finishes a run that was
// cut short. It never moves the version or the authentication mode back.
func (c Client) Converge(ctx context.Context, change Change) (Outcome, error) {
	declared := slices.Sorted(maps.Keys(change.Tags))
	change.TagKeys = set.Of(change.TagKeys, declared, slices.Collect(maps.Keys(change.Previous.Tags)))
	live, err := c.converge(ctx, change)
	if err != nil {
		return Outcome{Live: live, TagKeys: change.TagKeys}, err
	}
	return Outcome{Live: live, TagKeys: declared}, nil
}

func (c Client) converge(ctx context.Context, change Change) (Cluster, error) {
	// aws-auth is turned off last, once everybody has an access entry.
	early := change.Spec
	if early.Mode == accessplan.ModeAPI {
		early.Mode = accessplan.ModeBoth
	}
	live, err := c.run(ctx, change.Name, func(live Cluster) []step { return c.steps(live, early) })
	if err == nil {
		tags := nodeplan.ChangeMap(live.Tags, change.Tags, change.TagKeys)
		err = eksapi.Retag(ctx, c.Session, live.ARN, tags.Set, tags.Remove...)
	}
	if err != nil {
		return live, err
	}
	if nodeplan.MinorsBetween(change.Version, live.Version) > 0 {
		change.Warn(report.Warn("the cluster already runs Kubernetes %s, and stays there", report.Words(live.Version)).FixedBy("set %s to match", settingVersion))
	}
	if modesBetween(live.Mode, change.Mode) < 0 {
		change.Warn(report.Warn("the authentication mode is already %s, and cannot go back", report.Words(live.Mode)).FixedBy("set %s to match", settingMode))
	}
	if err := change.MapAccess(ctx); err != nil || modesBetween(live.Mode, change.Mode) <= 0 {
		return live, err
	}
	if err := access.Shared(access.Target{Session: c.Session, ClusterName: live.Name}).RequireMigrated(ctx); err != nil {
		return live, fmt.Errorf("not switching to the authentication mode API: %w", err)
	}
	return live, c.AdvanceMode(ctx, live.Name, change.Mode)
}

// AdvanceMode takes the cluster forward to an authentication mode.
func (c Client) AdvanceMode(ctx context.Context, name string, mode Mode) error {
	_, err := c.run(ctx, name, func(live Cluster) []step { return c.modeSteps(live, mode) })
	return err
}

// run takes the first step that remains, again and again, until the cluster's description shows that none does.
func (c Client) run(ctx context.Context, name string, remaining func(Cluster) []step) (live Cluster, err error) {
	done, lagging := map[string]bool{}, 0
	err = c.waiter().Until(ctx, func() (string, error) {
		described, err := c.Describe(ctx, name)
		if err != nil {
			return "", err
		}
		switch live = described; {
		case live.status == types.ClusterStatusFailed:
			return "", fmt.Errorf("EKS could not create cluster %s, and cannot mend it: it must be replaced", name)
		case live.Deleting():
			return "", fmt.Errorf("cluster %s is %s, and cannot be used or updated", name, live.status)
		case live.status != types.ClusterStatusActive:
			return "waiting for the cluster, which is " + string(live.status), nil
		}
		steps := remaining(live)
		// A description can lag behind an update that has ended, and EKS refuses to repeat one.
		next := slices.IndexFunc(steps, func(s step) bool { return !done[s.doing] })
		switch {
		case len(steps) == 0:
			return "", nil
		case next >= 0:
			done[steps[next].doing], err = c.take(ctx, name, steps[next])
			return "waiting until EKS can take another update", err
		case lagging == await.LagLooks:
			return "", fmt.Errorf("%s: EKS calls the update successful, but the cluster does not show it", steps[0].doing)
		}
		lagging++
		return "waiting for EKS to show the change", nil
	})
	return live, err
}

// take starts an update and follows it to its end, unless the cluster is busy with another.
func (c Client) take(ctx context.Context, name string, next step) (taken bool, err error) {
	c.Session.Decided(ctx, name, "update", next.doing)
	started, err := next.start(ctx)
	if eksapi.IsInUse(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("%s: %w", next.doing, awsapi.Explain(err))
	}
	update, err := c.waiter().Update(ctx, c.Session.EKS, eks.DescribeUpdateInput{Name: &name, UpdateId: optional.Value(started).Id},
		func(types.Update) (string, error) { return next.doing, nil })
	if err != nil || update.Status == types.UpdateStatusSuccessful {
		return true, err
	}
	outcome := []string{fmt.Sprintf("%s: update %s ended as %s", next.doing, aws.ToString(update.Id), update.Status)}
	for _, detail := range update.Errors {
		outcome = append(outcome, fmt.Sprintf("%s: %s", detail.ErrorCode, aws.ToString(detail.ErrorMessage)))
	}
	return true, errors.New(strings.Join(outcome, ": "))
}

func (c Client) configStep(name, doing string, input eks.UpdateClusterConfigInput) step {
	input.Name = &name
	return step{doing, func(ctx context.Context) (*types.Update, error) {
		reply, err := c.Session.EKS.UpdateClusterConfig(ctx, &input)
		return optional.Value(reply).Update, err
	}}
}

func (c Client) modeSteps(live Cluster, want accessplan.Mode) []step {
	var steps []step
	for i := slices.Index(accessplan.Modes, live.Mode) + 1; i <= slices.Index(accessplan.Modes, want); i++ {
		steps = append(steps, c.configStep(live.Name, "switching the authentication mode to "+string(accessplan.Modes[i]), eks.UpdateClusterConfigInput{
			AccessConfig: &types.UpdateAccessConfigRequest{AuthenticationMode: types.AuthenticationMode(accessplan.Modes[i])},
		}))
	}
	return steps
}

// steps puts the quick and protective updates first, and the upgrade last.
func (c Client) steps(live Cluster, spec Spec) []step {
	want := spec.over(live.Settings)
	var steps []step
	configure := func(needed bool, doing string, input eks.UpdateClusterConfigInput) {
		if needed {
			steps = append(steps, c.configStep(live.Name, doing, input))
		}
	}
	configure(live.DeletionProtection != want.DeletionProtection, "changing deletion protection",
		eks.UpdateClusterConfigInput{DeletionProtection: &want.DeletionProtection})
	steps = append(steps, c.modeSteps(live, want.Mode)...)
	configure(!set.Same(live.LogTypes, want.LogTypes), "changing logging", eks.UpdateClusterConfigInput{Logging: want.logging()})
	endpoint := want.endpointConfig()
	configure(live.PublicEndpoint != want.PublicEndpoint || live.PrivateEndpoint != want.PrivateEndpoint ||
		len(endpoint.PublicAccessCidrs) > 0 && !sameCIDRs(live.PublicCIDRs, want.PublicCIDRs),
		"changing endpoint access", eks.UpdateClusterConfigInput{ResourcesVpcConfig: endpoint})
	configure(!set.Same(live.SubnetIDs, want.SubnetIDs) || !set.Same(live.SecurityGroupIDs, want.SecurityGroupIDs), "changing subnets and security groups",
		eks.UpdateClusterConfigInput{ResourcesVpcConfig: &types.VpcConfigRequest{
			SubnetIds: want.SubnetIDs, SecurityGroupIds: append([]string{}, want.SecurityGroupIDs...),
		}})
	if live.SecretsKeyARN == "" && want.SecretsKeyARN != "" {
		steps = append(steps, step{"encrypting secrets", func(ctx context.Context) (*types.Update, error) {
			reply, err := c.Session.EKS.AssociateEncryptionConfig(ctx, &eks.AssociateEncryptionConfigInput{ClusterName: &live.Name, EncryptionConfig: want.encryption()})
			return optional.Value(reply).Update, err
		}})
	}
	if nodeplan.MinorsBetween(live.Version, want.Version) > 0 {
		steps = append(steps, step{"upgrading to Kubernetes " + want.Version, func(ctx context.Context) (*types.Update, error) {
			reply, err := c.Session.EKS.UpdateClusterVersion(ctx, &eks.UpdateClusterVersionInput{Name: &live.Name, Version: &want.Version, Force: spec.AllowInsightErrors})
			return optional.Value(reply).Update, err
		}})
	}
	return steps
}

func (s Settings) endpointConfig() *types.VpcConfigRequest {
	config := &types.VpcConfigRequest{EndpointPublicAccess: &s.PublicEndpoint, EndpointPrivateAccess: &s.PrivateEndpoint}
	if s.PublicEndpoint {
		config.PublicAccessCidrs = s.PublicCIDRs
	}
	return config
}

// logging names every type, since one that is left out keeps its setting.
func (s Settings) logging() *types.Logging {
	var logging types.Logging
	for _, enabled := range []bool{true, false} {
		chosen := slices.DeleteFunc(types.LogType("").Values(), func(t types.LogType) bool { return slices.Contains(s.LogTypes, string(t)) != enabled })
		if len(chosen) > 0 {
			logging.ClusterLogging = append(logging.ClusterLogging, types.LogSetup{Enabled: &enabled, Types: chosen})
		}
	}
	return &logging
}

func (s Settings) encryption() []types.EncryptionConfig {
	if s.SecretsKeyARN == "" {
		return nil
	}
	return []types.EncryptionConfig{{Provider: &types.Provider{KeyArn: &s.SecretsKeyARN}, Resources: []string{"secrets"}}}
}

// HasTagsIn reports whether these tags hold all the declared ones.
func (s Spec) HasTagsIn(have map[string]string) bool {
	return nodeplan.ChangeMap(have, s.Tags, nil).Empty()
}
