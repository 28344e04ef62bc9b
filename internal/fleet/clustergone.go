package fleet

import (
	"context"

	"github.com/evenkeel/evenkeel/internal/awsapi"
)

// ClusterIsGone reports whether EKS says that the group's cluster does not exist. One that merely cannot
// be reached may still have pods.
func (r *Roll) ClusterIsGone(ctx context.Context) bool {
	_, _, err := openNodes(ctx, r.session, r.snapshot.Group, r.request.Request)
	return awsapi.HasCode(err, "ResourceNotFoundException")
}
