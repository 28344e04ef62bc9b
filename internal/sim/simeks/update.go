package simeks

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"
)

// The statuses of updates, clusters and node groups.
const (
	InProgress = "InProgress"
	Successful = "Successful"
	Failed     = "Failed"

	Creating     = "CREATING"
	Active       = "ACTIVE"
	Updating     = "UPDATING"
	Deleting     = "DELETING"
	CreateFailed = "CREATE_FAILED"
	Degraded     = "DEGRADED"
)

// Update is a change to a cluster or a node group that goes on after its call has returned.
type Update struct {
	ID        string        `json:"id"`
	Status    string        `json:"status"`
	Type      string        `json:"type"`
	Params    []UpdateParam `json:"params"`
	CreatedAt Timestamp     `json:"createdAt"`
	Errors    []UpdateError `json:"errors"`
}

// UpdateParam is one setting that an update changes.
type UpdateParam struct {
	Type  string `json:"type"`
	Value string `json:"value"`
}

// UpdateError says why an update failed.
type UpdateError struct {
	Code        string   `json:"errorCode"`
	Message     string   `json:"errorMessage"`
	ResourceIDs []string `json:"resourceIds,omitempty"`
}

// Timestamp is seconds since 1970, as REST-JSON writes times.
type Timestamp float64

func (s *Service) timestamp() Timestamp { return Timestamp(s.now().UnixMilli()) / 1000 }

// param writes text as it is and anything else as JSON, as EKS does.
func param[T any](name string, value T) UpdateParam {
	if text, ok := any(value).(string); ok {
		return UpdateParam{name, text}
	}
	// The values are the request's own, which came from JSON.
	encoded, _ := json.Marshal(value)
	return UpdateParam{name, string(encoded)}
}

// history is the updates of one cluster or node group, oldest first.
type history []*Update

func (h history) busy() bool { return len(h) > 0 && h[len(h)-1].Status == InProgress }

func (s *Service) startUpdate(h *history, kind string, params ...UpdateParam) *Update {
	update := &Update{ID: s.cloud.UUID(), Status: InProgress, Type: kind, Params: params, CreatedAt: s.timestamp(), Errors: []UpdateError{}}
	*h = append(*h, update)
	return update
}

// Updates lists the updates of a node group or, if it is "", of the cluster itself, oldest first.
func (s *Service) Updates(clusterName, nodegroupName string) ([]Update, error) {
	return locked(s, func() ([]Update, error) {
		c, err := s.cluster(clusterName)
		if err != nil {
			return nil, err
		}
		updates := c.updates
		if nodegroupName != "" {
			group, err := s.nodegroup(clusterName, nodegroupName)
			if err != nil {
				return nil, err
			}
			updates = group.updates
		}
		list := make([]Update, len(updates))
		for i, update := range updates {
			list[i] = *update
		}
		return list, nil
	})
}

// DescribeUpdate finds a node group's update only if the node group is named (API reference).
func (s *Service) DescribeUpdate(clusterName, nodegroupName, id string) (Update, error) {
	updates, err := s.Updates(clusterName, nodegroupName)
	if err != nil {
		return Update{}, err
	}
	if i := slices.IndexFunc(updates, func(update Update) bool { return update.ID == id }); i >= 0 {
		return updates[i], nil
	}
	return Update{}, notFound("No update found for ID: %s", id)
}

// tokenLifetime is documented for CreateCluster, and assumed for the other calls.
const tokenLifetime = 24 * time.Hour

type replay struct {
	request, result any
	at              time.Time
}

// once makes a call idempotent: the same token again gives the first call's result as it is now,
// even if that is an update that has since failed. What EKS says to the same token with other
// parameters is unconfirmed; here it refuses.
func once[Request, Result any](s *Service, token string, request Request, call func() (*Result, error)) (Result, error) {
	return locked(s, func() (none Result, err error) {
		key := fmt.Sprintf("%T %s", request, token)
		if earlier, ok := s.replays[key]; ok && s.now().Sub(earlier.at) < tokenLifetime {
			if !reflect.DeepEqual(earlier.request, request) {
				return none, invalidParameter("The client request token %s was already used with different parameters.", token)
			}
			return *earlier.result.(*Result), nil
		}
		result, err := call()
		if err != nil {
			return none, err
		}
		if token != "" {
			s.replays[key] = replay{request, result, s.now()}
		}
		return *result, nil
	})
}
