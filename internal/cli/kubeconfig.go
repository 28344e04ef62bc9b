package cli

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel/evenkeel/internal/eks/cluster"
)

var errNoCluster = usageError{errors.New("name the cluster with --cluster")}

func newKubeconfigCommand(a *app) *cobra.Command {
	var name string
	var login cluster.Login
	command := &cobra.Command{
		Use:   "kubeconfig --cluster NAME",
		Short: "Print a kubeconfig for an EKS cluster",
		Long: `Print a kubeconfig for an EKS cluster. It holds no secret: it runs a command for each token.
A --profile that is given here is written into it.`,
		Example: `  evenkeel kubeconfig --cluster prod > prod.kubeconfig
  evenkeel kubeconfig --cluster prod --role-arn arn:aws:iam::111122223333:role/dev --token-command evenkeel`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if name == "" {
				return errNoCluster
			}
			login.Profile = a.profile
			if err := login.Problems().Err(); err != nil {
				return usageError{err}
			}
			session, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			cluster, err := cluster.Client{Session: session}.Describe(command.Context(), name)
			if err != nil {
				return err
			}
			kubeconfig, err := cluster.Kubeconfig(login)
			if err != nil {
				return err
			}
			if !a.json {
				_, err = fmt.Fprint(a.Out, kubeconfig)
				return err
			}
			asJSON, err := yaml.YAMLToJSON([]byte(kubeconfig))
			if err != nil {
				return err
			}
			return writeJSON(a.Out, json.RawMessage(asJSON))
		},
	}
	flags := command.Flags()
	flags.StringVar(&name, "cluster", "", "the EKS cluster's name")
	flags.StringVar(&login.RoleARN, "role-arn", "", "log in as this role")
	flags.StringVar(&login.ProxyURL, "proxy-url", "", "reach the cluster through this proxy")
	flags.StringVar((*string)(&login.Command), "token-command", string(cluster.AWSCLI), "what makes the tokens: aws or evenkeel")
	return command
}
