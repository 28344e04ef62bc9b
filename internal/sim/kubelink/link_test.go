package kubelink

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/simeks"
)

// realCluster is a transport with no network behind it. It answers every request with a real machine's Node.
type realCluster struct{ requests []string }

func (c *realCluster) RoundTrip(request *http.Request) (*http.Response, error) {
	c.requests = append(c.requests, request.Method+" "+request.URL.Path)
	const nodes = `{"apiVersion":"v1","kind":"NodeList","items":[
		{"metadata":{"name":"real"},"spec":{"providerID":"aws:///us-east-1a/i-1"},"status":{"nodeInfo":{"machineID":"ec2"}}}]}`
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(nodes))}, nil
}

func TestTheLinkWritesNothingToARealCluster(t *testing.T) {
	for host, want := range map[string]struct{ refusal, requests string }{
		"https://cluster.invalid": {"only to a throwaway API server on loopback", ""},
		"https://127.0.0.1:0":     {"node real is a real machine", "GET /api/v1/nodes"},
	} {
		server := &realCluster{}
		_, err := Connect(t.Context(), simeks.New(sim.New(sim.Options{}), simeks.Options{}), "", &rest.Config{Host: host, Transport: server})
		if err == nil || !strings.Contains(err.Error(), want.refusal) || strings.Join(server.requests, ", ") != want.requests {
			t.Errorf("%s: got %v after the requests %q, want %+v", host, err, server.requests, want)
		}
	}
}
