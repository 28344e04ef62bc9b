package cli

import (
	"cmp"
	"encoding/json"
	"os"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientauthentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/eks/cluster"
)

func newTokenCommand(a *app) *cobra.Command {
	var name string
	var role awsapi.AssumeRole
	command := &cobra.Command{
		Use:     "token --cluster NAME",
		Short:   "Print a token for an EKS cluster, as a kubeconfig's command",
		Long:    "Print a token for an EKS cluster as an ExecCredential, the form in which `aws eks get-token` gives it to kubectl.",
		Example: "  evenkeel token --cluster prod --role-arn arn:aws:iam::111122223333:role/dev",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if name == "" {
				return errNoCluster
			}
			if err := (cluster.Login{RoleARN: role.RoleARN}).Problems().Err(); err != nil {
				return usageError{err}
			}
			session, err := a.Connect(command.Context(), awsapi.Settings{Region: a.region, Profile: a.profile, AssumeRole: role})
			if err != nil {
				return err
			}
			token, err := cluster.Token(command.Context(), session.Config, name)
			if err != nil {
				return err
			}
			// kubectl wants the answer in the version that it asks in, and the versions do not differ otherwise.
			var asked metav1.TypeMeta
			_ = json.Unmarshal([]byte(os.Getenv("KUBERNETES_EXEC_INFO")), &asked) // only kubectl sets it
			return writeJSON(a.Out, clientauthentication.ExecCredential{
				TypeMeta: metav1.TypeMeta{Kind: "ExecCredential", APIVersion: cmp.Or(asked.APIVersion, cluster.ExecAPIVersion)},
				Status:   &clientauthentication.ExecCredentialStatus{Token: token.Value, ExpirationTimestamp: &metav1.Time{Time: token.Expires}},
			})
		},
	}
	command.Flags().StringVar(&name, "cluster", "", "the EKS cluster's name")
	command.Flags().StringVar(&role.RoleARN, "role-arn", "", "log in as this role")
	return command
}
