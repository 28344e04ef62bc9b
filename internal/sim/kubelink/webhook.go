package kubelink

import (
	"encoding/json"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/evenkeel/evenkeel/internal/sim/ekswire"
)

const maxReviewBytes = 1 << 20

// ServeHTTP is the API server's authentication webhook: it answers a TokenReview of either
// version. It reads aws-auth first, so that an edit counts from the next request on.
func (l *Link) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review authenticationv1.TokenReview
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReviewBytes)).Decode(&review); err != nil || review.Kind != "TokenReview" {
		http.Error(w, "the body is not a TokenReview", http.StatusBadRequest)
		return
	}
	if err := l.syncAWSAuth(r.Context(), nil); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	reply := authenticationv1.TokenReview{TypeMeta: review.TypeMeta}
	if login, err := l.service.AuthenticateLinked(review.Spec.Token); err != nil {
		reply.Status.Error = err.Error()
	} else {
		reply.Status.Authenticated, reply.Status.User = true, ekswire.UserInfo(login)
		for _, permission := range login.Permissions {
			reply.Status.User.Groups = append(reply.Status.User.Groups, groupFor(permission))
		}
	}
	w.Header().Set("Content-Type", "application/json")
	// An API server that has hung up cannot be told.
	_ = json.NewEncoder(w).Encode(reply)
}
