package controlplane

import (
	"io"
	"net/http"
	"testing"
)

const unauthenticated = `{"apiVersion":"authentication.k8s.io/v1","kind":"TokenReview","status":{"authenticated":false}}`

// UseTokenWebhook has the server at url judge the tokens that the API server does not know, until the test ends.
// It gets authentication.k8s.io/v1 TokenReviews. The API server itself remembers a token that passed for 10 seconds.
func (c *ControlPlane) UseTokenWebhook(t testing.TB, url string) {
	c.webhook.Store(&url)
	t.Cleanup(func() { c.webhook.Store(nil) })
}

// webhookRelay lets a webhook start after the API server, which a simulator that needs a kubeconfig must.
func (c *ControlPlane) webhookRelay() http.HandlerFunc {
	return func(w http.ResponseWriter, review *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		url := c.webhook.Load()
		if url == nil {
			_, _ = io.WriteString(w, unauthenticated)
			return
		}
		reply, err := http.Post(*url, "application/json", review.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer func() { _ = reply.Body.Close() }()
		w.WriteHeader(reply.StatusCode)
		_, _ = io.Copy(w, reply.Body)
	}
}
