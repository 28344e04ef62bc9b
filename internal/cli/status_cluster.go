package cli

import (
	"context"
	"errors"
)

// clusterStatus is `status --cluster C`.
func (a *app) clusterStatus(_ context.Context, _ *statusOptions) error {
	return errors.New("this build cannot read clusters")
}
