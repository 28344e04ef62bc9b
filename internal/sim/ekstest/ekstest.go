// Package ekstest sets the simulator's EKS and IAM up for a test.
//
//	aws := simtest.New(t, sim.Options{})
//	eks := ekstest.New(t, aws, simeks.Options{})
//	eks.Cluster("prod", simeks.ModeBoth)
//	eks.Nodegroup("prod", "general", 3)
package ekstest

import (
	"errors"
	"net"
	"path"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/ekswire"
	"github.com/evenkeel/evenkeel/internal/sim/kubelink"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
)

// EKS is the service, with helpers that fail the test instead of returning errors.
type EKS struct {
	*simeks.Service
	// Kubernetes is the transport that reaches the stand-in API server in process.
	Kubernetes *ekswire.Kubernetes
	aws        *simtest.AWS
	t          simtest.T
}

// New mounts EKS and IAM. It opens no socket and starts no goroutine.
func New(t simtest.T, aws *simtest.AWS, options simeks.Options) *EKS {
	t.Helper()
	e := &EKS{Service: ekswire.Mount(aws.Server, options), aws: aws, t: t}
	var err error
	e.Kubernetes, err = ekswire.NewKubernetes(aws.World, e.Service)
	e.Must(err)
	return e
}

// Sample is New with the sample fleet's cluster.
func Sample(t simtest.T, aws *simtest.AWS, options simeks.Options) *EKS {
	t.Helper()
	e := New(t, aws, options)
	e.Must(e.AddSample())
	return e
}

// Must fails the test on an error.
func (e *EKS) Must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatalf("simulator: %v", err)
	}
}

// Listen serves the stand-in API server over TLS on loopback until the test ends.
func (e *EKS) Listen(t testing.TB) {
	t.Helper()
	server, err := e.Kubernetes.Listen()
	e.Must(err)
	t.Cleanup(func() { _ = server.Close() })
}

// Link puts the API server of an administrator's kubeconfig behind every cluster, and registers every
// instance there as a Node, until the test ends. It returns the URL of the authentication webhook.
func (e *EKS) Link(t testing.TB, kubeconfig string) (webhookURL string) {
	t.Helper()
	config, err := kubelink.LoadKubeconfig(kubeconfig)
	e.Must(err)
	link, err := kubelink.Connect(t.Context(), e.Service, "", config)
	e.Must(err)
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	e.Must(err)
	stop := link.Start(socket, t.Output())
	t.Cleanup(func() { _ = stop() })
	return "http://" + socket.Addr().String()
}

// Role makes a role such as "developer" or "ci/runner", unless it exists, and returns its ARN.
func (e *EKS) Role(pathAndName string) string { return e.entity(simeks.Role, pathAndName) }

// User is Role for a user.
func (e *EKS) User(pathAndName string) string { return e.entity(simeks.User, pathAndName) }

func (e *EKS) entity(kind simeks.Kind, pathAndName string) string {
	e.t.Helper()
	directory, name := path.Split("/" + pathAndName)
	entity, err := e.Entity(kind, name)
	if err != nil {
		entity, err = e.CreateEntity(simeks.Entity{Kind: kind, Name: name, Path: directory})
	}
	e.Must(err)
	return entity.ARN
}

// ConfigFor returns an in-process SDK configuration that acts as a user, or as the session "test" of a role.
func (e *EKS) ConfigFor(principalARN string) aws.Config {
	e.t.Helper()
	key, err := e.AccessKeyFor(principalARN, "test")
	e.Must(err)
	return e.aws.ConfigAs(key)
}

// Cluster makes an ACTIVE cluster whose creator is the default caller. Edits change the request first.
func (e *EKS) Cluster(name, mode string, edits ...func(*simeks.CreateCluster)) simeks.Cluster {
	e.t.Helper()
	request := simeks.CreateCluster{
		Name: name, RoleARN: e.Role("eks-cluster"), VPC: simeks.VPCRequest{SubnetIDs: simeks.Subnets()}, Access: simeks.AccessConfig{Mode: mode},
	}
	for _, edit := range edits {
		edit(&request)
	}
	cluster, err := e.AddCluster(request)
	e.Must(err)
	return cluster
}

// Nodegroup makes an ACTIVE node group of size nodes, with min 0 and max twice that. It is pinned to
// version 1 of a new template of the same name, which has the key pair "old" and no image, unless an
// edit sets Template to another or to nil.
func (e *EKS) Nodegroup(cluster, name string, size int, edits ...func(*simeks.NodegroupSettings)) simeks.Nodegroup {
	e.t.Helper()
	own := &simeks.TemplateRef{Name: name, Version: "1"}
	settings := simeks.NodegroupSettings{
		Name: name, NodeRole: e.Role("eks-nodes"), Subnets: simeks.Subnets(), Scaling: simeks.Sizes(0, size, max(2*size, 1)), Template: own,
	}
	for _, edit := range edits {
		edit(&settings)
	}
	if settings.Template == own {
		e.aws.Must(func(c *sim.Cloud) error {
			_, err := c.CreateTemplate(name, sim.LaunchData{KeyName: new("old")})
			return err
		})
	}
	group, err := e.AddNodegroup(simeks.CreateNodegroup{ClusterName: cluster, NodegroupSettings: settings})
	e.Must(err)
	return group
}

// Describe returns a node group as DescribeNodegroup would.
func (e *EKS) Describe(cluster, name string) simeks.Nodegroup {
	e.t.Helper()
	group, err := e.DescribeNodegroup(cluster, name)
	e.Must(err)
	return group
}

// Group returns the true view of a node group's Auto Scaling group.
func (e *EKS) Group(cluster, name string) sim.Group {
	e.t.Helper()
	return e.aws.Group(e.Describe(cluster, name).Resources.AutoScalingGroups[0].Name)
}

// SetAWSAuth replaces the data of a cluster's aws-auth, which it makes if need be.
func (e *EKS) SetAWSAuth(cluster string, data map[string]string) {
	e.t.Helper()
	_, err := e.UpdateAWSAuth(cluster, simeks.ConfigMap{Data: data})
	if errors.Is(err, simeks.ErrNoConfigMap) {
		_, err = e.CreateAWSAuth(cluster, simeks.ConfigMap{Data: data})
	}
	e.Must(err)
}
