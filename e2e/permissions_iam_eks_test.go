package e2e

import (
	"fmt"
	"strings"

	"github.com/evenkeel/evenkeel/e2e/internal/controlplane"
	"github.com/evenkeel/evenkeel/e2e/internal/pulumitest"
	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
)

// busyOnce refuses the next version update as EKS does while another one runs.
func (w iamWorld) busyOnce() {
	busy := true
	w.aws.Do(func(c *sim.Cloud) {
		c.BeforeCall(func(_ *sim.Cloud, call sim.Call) error {
			if call.Action != "eks:UpdateNodegroupVersion" || !busy {
				return nil
			}
			busy = false
			return sim.Errorf("ResourceInUseException", "Nodegroup cannot be updated as it is currently not in Active State")
		})
	})
}

// rollNodeGroups strands a workload that needs a label of the old nodes, and then finds it back.
func (w iamWorld) rollNodeGroups() {
	plane := controlplane.Start(w, controlplane.Options{})
	plane.UseTokenWebhook(w, w.eks.Link(w, plane.Kubeconfig))
	kubectl := func(args ...string) { plane.Kubectl(w, "", args...) }
	label := func() {
		kubectl("label", "nodes", "--overwrite", "-l", "eks.amazonaws.com/nodegroup=system", "role=edge")
	}
	simeksAwait(w, "the nodes", 2, func() int {
		return len(strings.Fields(plane.Kubectl(w, "", "get", "nodes", "-l", "eks.amazonaws.com/nodegroup=system", "-o", "name")))
	})
	label()
	plane.Kubectl(w, kubeApp{name: "edge", replicas: 1, spec: "nodeSelector: {role: edge}"}.manifest(), "apply", "-f", "-")
	kubectl("rollout", "status", "deployment/edge", "--timeout=2m")

	w.busyOnce()
	w.wantText(w.roll(1, "--cluster=prod", "--nodegroup=system", "--to-release=latest", "--ready-timeout=2s"), "default/edge")
	label()
	w.roll(0, "--cluster=prod", "--nodegroup=system")
	w.aws.Must(func(c *sim.Cloud) error {
		_, err := c.CreateTemplate("custom", sim.Image(simtest.OldImage))
		return err
	})
	w.aws.AddVersion("custom", sim.Image(simtest.NewImage))
	w.eks.Nodegroup("prod", "custom", 0, func(settings *simeks.NodegroupSettings) {
		settings.Template = &simeks.TemplateRef{Name: "custom", Version: "1"}
	})
	w.roll(0, "--cluster=prod", "--dry-run")
}

func (w iamWorld) declareNodeGroup(stack *pulumitest.Stack, role string, lines ...string) *pulumitest.Stack {
	resource := nodeGroupResource("own", append(lines, "scaling: {minSize: 1, maxSize: 1}")...)
	return stack.Program("resources:" + strings.Replace(resource, simeks.NodeRoleARN, role, 1))
}

func (w iamWorld) nodeGroupLife() {
	stack, role := pulumitest.New(w, w.env), w.eks.Role("own-nodes")
	w.eks.Must(w.eks.AddFargateProfile("prod", "jobs", w.eks.Role("fargate")))
	declare := func(word string, more ...string) *pulumitest.Stack {
		return w.declareNodeGroup(stack, role, append(more, "autoscalerTags: true",
			fmt.Sprintf("tags: {%s: a}", word), fmt.Sprintf("labels: {%s: a}", word), fmt.Sprintf("launch: {keyName: %s}", word))...)
	}
	declare("first").Up().OK()
	w.busyOnce()
	declare("second", "releaseVersion: latest").Up("--skip-preview=false").OK()
	w.declareNodeGroup(stack, role, "launch: {imageId: "+simtest.NewImage+"}").Preview().OK()
	stack.Destroy("--refresh").OK()
}

// deleteGroupWithSharedRole leaves only a row of aws-auth to map the role that the sample's self-managed group also uses.
func (w iamWorld) deleteGroupWithSharedRole() {
	stack := w.declareNodeGroup(pulumitest.New(w, w.env), simeks.NodeRoleARN)
	stack.Up().OK()
	w.eks.Must(w.eks.DeleteAccessEntry("prod", simeks.NodeRoleARN))
	stack.Destroy().OK()
	// The next one finds the entry that this has made.
	stack.Up().OK()
	stack.Destroy().OK()
}

func (w iamWorld) declareCluster(stack *pulumitest.Stack, subnets []string, inputs string) *pulumitest.Stack {
	return stack.Program(fmt.Sprintf("resources: {new: {type: 'evenkeel:Cluster', properties: {name: new, roleArn: %q, subnetIds: [%s], poll: 50ms, %s}}}",
		simeks.ClusterRoleARN, strings.Join(subnets, ", "), inputs))
}

func (w iamWorld) clusterLife(first, second string) {
	stack := pulumitest.New(w, w.env)
	for _, inputs := range []string{first, second} {
		w.declareCluster(stack, simeks.Subnets(), inputs).Up("--skip-preview=false").OK()
	}
	stack.Destroy("--refresh").OK()
}

// upgradeCluster gives the checks of an upgrade an add-on and a node group to look at, and then previews other subnets.
func (w iamWorld) upgradeCluster() {
	const upgraded = "version: '1.34', tags: {second: a}, enabledClusterLogTypes: [audit], authenticationMode: API_AND_CONFIG_MAP"
	stack := pulumitest.New(w, w.env)
	w.declareCluster(stack, simeks.Subnets(), "version: '1.33', tags: {first: a}, authenticationMode: CONFIG_MAP").Up("--skip-preview=false").OK()
	w.eks.Must(w.eks.InstallAddon("new", "coredns", "v1.11.4-eksbuild.2"))
	simeksMust(w.eks.AddNodegroup(simeks.CreateNodegroup{ClusterName: "new", NodegroupSettings: simeks.NodegroupSettings{
		Name: "nodes", NodeRole: simeks.NodeRoleARN, Subnets: simeks.Subnets(), Scaling: simeks.Sizes(0, 0, 1),
	}}))
	w.declareCluster(stack, simeks.Subnets(), upgraded).Up("--skip-preview=false").OK()
	simeksMust(w.eks.DeleteNodegroup("new", "nodes"))
	w.declareCluster(stack, []string{"subnet-0000000000000001a", "subnet-0000000000000001b"}, upgraded).Preview()
	stack.Destroy("--refresh").OK()
}
