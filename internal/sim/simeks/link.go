package simeks

import (
	"slices"

	"github.com/evenkeel/evenkeel/internal/sim/authn"
)

// APIServer is where a cluster's Kubernetes API can be reached.
type APIServer struct {
	Endpoint string
	// CA is PEM.
	CA []byte
}

// link is the model's side of the tie to a real API server. The model does no I/O: it says what
// it wants through Wishes, and learns what is so through Observe.
type link struct {
	APIServer
	// cluster is "" when the server stands behind every cluster.
	cluster string
	edits   []authn.RoleEdit
	table   authn.Table
	nodes   map[string]NodeState
}

// Wishes is what the model wants of the linked API server.
type Wishes struct {
	Nodes []Node
	// RoleEdits are to be made to aws-auth, in order, and then reported in an Observation.
	RoleEdits   []authn.RoleEdit
	Permissions []Permission
}

// NodeState is what the API server says of an instance's Node.
type NodeState struct {
	Ready bool
	// Drained means that the Node was asked to drain and holds no pod that should leave.
	Drained bool
}

// Observation is what the linked API server holds.
type Observation struct {
	// Nodes are by instance id.
	Nodes map[string]NodeState
	// EditsMade counts the RoleEdits that were written since the last observation.
	EditsMade int
}

// Link puts a real API server behind one cluster or, for "", behind every cluster, present and future.
// Rows that the cluster's aws-auth had are offered to the server's, which keeps its own.
func (s *Service) Link(clusterName string, server APIServer) {
	s.do(func() {
		s.link = &link{APIServer: server, cluster: clusterName}
		for _, c := range s.linkedClusters() {
			s.locate(c)
			for _, row := range c.table.Roles {
				s.editRoles(c, authn.RoleEdit{Row: row})
			}
		}
	})
}

// SetBuiltinServer says where the simulator's own stand-in for an API server listens.
// A cluster that is not linked has its name as a path under that endpoint.
func (s *Service) SetBuiltinServer(server APIServer) {
	s.do(func() {
		s.builtin = server
		for _, c := range s.clusters {
			s.locate(c)
		}
	})
}

func (s *Service) isLinked(c *cluster) bool {
	return s.link != nil && (s.link.cluster == "" || s.link.cluster == c.Name)
}

func (s *Service) linkedClusters() []*cluster {
	return slices.DeleteFunc(byKey(s.clusters), func(c *cluster) bool { return !s.isLinked(c) })
}

func (s *Service) locate(c *cluster) {
	switch {
	case c.Status == Creating:
	case s.isLinked(c):
		c.Endpoint, c.CertificateAuthority.Data = s.link.Endpoint, s.link.CA
	default:
		c.Endpoint, c.CertificateAuthority.Data = s.builtin.Endpoint+"/clusters/"+c.Name, s.builtin.CA
	}
}

// Wishes is for use after Link.
func (s *Service) Wishes() (wishes Wishes) {
	s.do(func() {
		wishes = Wishes{Nodes: s.linkedNodes(), RoleEdits: slices.Clone(s.link.edits)}
		for _, c := range s.linkedClusters() {
			for _, e := range c.entries {
				wishes.Permissions = append(wishes.Permissions, e.permissions()...)
			}
		}
	})
	return wishes
}

// Observe is for use after Link.
func (s *Service) Observe(observation Observation) {
	s.do(func() { s.link.nodes, s.link.edits = observation.Nodes, s.link.edits[observation.EditsMade:] })
}

// ObserveAWSAuth gives the model the data of the linked server's aws-auth.
func (s *Service) ObserveAWSAuth(data map[string]string) {
	table := authn.ReadTable(data)
	s.do(func() { s.link.table = table })
}
