package cli

import (
	"github.com/spf13/cobra"

	"github.com/evenkeel/evenkeel/internal/fleet"
)

// addKubeFlags adds the flags that treat instances as nodes.
func addKubeFlags(command *cobra.Command, request *fleet.Request) {
	flags := command.Flags()
	flags.StringVar(&request.Nodes.Kubeconfig, "kubeconfig", "", "treat instances as nodes of the cluster in this `file`")
	flags.StringVar(&request.Nodes.ClusterName, "cluster", "", "treat instances as nodes of the EKS cluster of this `name` (default: by the group's tags)")
	flags.BoolVar(&request.Policy.ForceDrain, "force-drain", false, "delete the pods that are left when a drain times out, whatever their budgets")
}
