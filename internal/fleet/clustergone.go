package fleet

import "context"

// ClusterIsGone reports whether EKS says that the cluster which the request names does not exist. One that
// merely cannot be reached may still have pods.
func (r *Roll) ClusterIsGone(ctx context.Context) bool {
	name := r.request.Nodes.ClusterName
	_, _, err := openNodes(ctx, r.session, r.snapshot.Group, r.request.Request)
	return name != "" && isDeleted(name, err)
}
