package pulumi

import (
	"cmp"
	"context"
	"sync"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/eks/cluster"
	"github.com/evenkeel/evenkeel/internal/pulumi/typed"
)

type clusterCheck = typed.Check[clusterInputs, clusterOutputs]

func (in clusterInputs) proposal(c *typed.Call, old *typed.State[clusterInputs, clusterOutputs]) cluster.Proposal {
	proposal := cluster.Proposal{Spec: in.spec(), Known: knownSettings(c)}
	if old != nil {
		proposal.Previous, proposal.Imported = new(old.Inputs.spec()), old.Outputs.Imported
	}
	return proposal
}

func checkCluster(ctx context.Context, c *clusterCheck) error {
	if c.AutoName("name", cluster.MaxNameLength) {
		c.Set("__autoNamed", true)
	}
	if c.Inputs.Poll <= 0 && c.Known("poll") {
		c.Fail("poll", "it must be positive")
	}
	for _, problem := range c.Inputs.KubeconfigOptions.login().Problems() {
		c.Refuse(problem.Blaming("kubeconfig-options." + problem.Setting))
	}
	checkClusterMappings(c)
	if c.Old != nil && !c.Changed() {
		return nil
	}
	client, err := c.Inputs.client(ctx, &c.Call)
	if err != nil {
		return err
	}
	found, err := client.Review(ctx, c.Inputs.proposal(&c.Call, c.Old))
	return cmp.Or(err, review(&c.Validation, found))
}

func diffCluster(ctx context.Context, d *typed.Diff[clusterInputs, clusterOutputs]) error {
	for _, input := range inputsFor(cluster.Optional) {
		if !d.Given(input) {
			d.Ignore(input)
		}
	}
	d.Ignore("__autoNamed")
	d.Ignore("__asFound")
	if d.Old.Inputs.AsFound && d.Known("tags") {
		// The tags that an import found were never the program's, so it does not remove them.
		if d.Ignore("tags"); !d.Inputs.spec().HasTagsIn(d.Old.Inputs.Tags) {
			d.Drift("tags")
		}
	}
	client, err := d.Inputs.client(ctx, &d.Call)
	if err != nil {
		return err
	}
	causes, err := client.Replacements(ctx, d.Inputs.proposal(&d.Call, &d.Old))
	if err != nil {
		return err
	}
	for _, input := range inputsFor(causes) {
		d.SetReplace(input, true)
	}
	d.DeleteFirst = !d.Changed("name") && !d.Inputs.AutoNamed
	return diffClusterAccess(ctx, d)
}

// plannedVersions holds, by plannedCluster, the Kubernetes version that a preview has shown for a cluster, or "" if
// that is not known. The node groups of the same preview are judged by it, as the cluster itself has not moved yet.
var plannedVersions sync.Map

type plannedCluster struct {
	session *awsapi.Session
	name    string
}

func plannedVersion(session *awsapi.Session, name string) *string {
	stored, _ := plannedVersions.Load(plannedCluster{session, name})
	version, _ := stored.(*string)
	return version
}

func previewCluster(ctx context.Context, c *clusterChange) error {
	session, err := c.AWS(ctx)
	if err != nil {
		return err
	}
	if c.Outputs.Version = c.Inputs.spec().VersionAfter(c.Outputs.Version); !c.Known("version") {
		c.Outputs.Version = ""
	}
	c.SetKnown(c.Outputs.Version != "", "version")
	if c.Old == nil || c.Changed("version") {
		plannedVersions.Store(plannedCluster{session, c.Inputs.Name}, new(c.Outputs.Version))
	}
	if c.Old == nil || c.Outputs.Endpoint == "" {
		c.SetKnown(false, "kubeconfig", "endpoint", "certificateAuthority", "oidcIssuer", "clusterIdentifier", "serviceCidr", "vpcId", "clusterSecurityGroupId")
		return previewClusterAccess(ctx, c)
	}
	c.SetKnown(c.Known("kubeconfigOptions"), "kubeconfig")
	stored := cluster.Cluster{Settings: cluster.Settings{Name: c.Old.Inputs.Name}, ARN: c.Outputs.ARN, Endpoint: c.Outputs.Endpoint, CertificateAuthority: c.Outputs.CertificateAuthority}
	if c.Outputs.Kubeconfig, err = stored.Kubeconfig(c.Inputs.KubeconfigOptions.login()); err != nil {
		return err
	}
	return previewClusterAccess(ctx, c)
}
