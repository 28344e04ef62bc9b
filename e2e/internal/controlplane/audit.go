package controlplane

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"
)

// The administrator's requests, which include the controllers', would drown the rest.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
  - {level: None, userGroups: ["system:masters"]}
  - {level: Metadata}
`

// Request is one request that the API server has answered.
type Request struct {
	Time time.Time
	User string
	// Verb and Resource are as RBAC names them: "create" and "pods/eviction", say.
	Verb, Resource  string
	Namespace, Name string
	URI             string
	Code            int
}

// Requests returns, from the audit log, every request since that time by anybody outside system:masters.
func (c *ControlPlane) Requests(t testing.TB, since time.Time) []Request {
	t.Helper()
	log, err := os.ReadFile(c.path("audit.log"))
	if err != nil {
		t.Fatal(err)
	}
	var requests []Request
	// The last line may be half written.
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var event struct {
			RequestReceivedTimestamp time.Time
			Verb, RequestURI         string
			User                     struct{ Username string }
			ObjectRef                struct{ Resource, Subresource, Namespace, Name string }
			ResponseStatus           struct{ Code int }
		}
		if err := json.Unmarshal(line, &event); err != nil {
			t.Fatalf("reading the audit log: %v", err)
		}
		if object := event.ObjectRef; !event.RequestReceivedTimestamp.Before(since) {
			requests = append(requests, Request{
				Time: event.RequestReceivedTimestamp, User: event.User.Username,
				Verb: event.Verb, Resource: strings.TrimSuffix(object.Resource+"/"+object.Subresource, "/"),
				Namespace: object.Namespace, Name: object.Name, URI: event.RequestURI, Code: event.ResponseStatus.Code,
			})
		}
	}
	return requests
}
