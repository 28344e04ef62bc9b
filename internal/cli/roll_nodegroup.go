package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

// rollNodeGroups is `roll --cluster C [--nodegroup N]`.
func (a *app) rollNodeGroups(_ *cobra.Command, _ *rollOptions) error {
	return errors.New("this build cannot roll managed node groups")
}
