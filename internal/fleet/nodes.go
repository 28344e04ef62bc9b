package fleet

import (
	"context"
	"errors"

	"github.com/evenkeel/evenkeel/internal/awsapi"
	"github.com/evenkeel/evenkeel/internal/rollout"
)

// NodeOptions say how a group's instances are treated as Kubernetes nodes.
type NodeOptions struct {
	Kubeconfig  string
	Context     string
	ClusterName string
	NoDrain     bool

	StartupTaints      []string
	DeleteEmptyDirData bool
	EvictBarePods      bool
}

// openNodes returns nil nodes for a group that is no part of a cluster. Its error becomes a refusal in the plan.
func openNodes(_ context.Context, _ *awsapi.Session, _ rollout.Group, request Request) (nodes rollout.Nodes, closeNodes func(), err error) {
	if request.Nodes.Kubeconfig != "" || request.Nodes.ClusterName != "" {
		return nil, nil, errors.New("this build cannot drain nodes")
	}
	return nil, nil, nil
}
