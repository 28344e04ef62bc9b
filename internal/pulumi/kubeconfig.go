package pulumi

import (
	"context"

	"github.com/evenkeel/evenkeel/internal/eks/cluster"
	"github.com/evenkeel/evenkeel/internal/pulumi/typed"
)

func kubeconfigFunction() typed.Member {
	return &typed.Function[getKubeconfigInputs, clusterConnection]{
		Name: "getKubeconfig",
		Description: "Gives a kubeconfig for an existing EKS cluster, and a `clusterIdentifier` for the Kubernetes provider.\n\n" +
			"```typescript\nconst prod = evenkeel.getKubeconfigOutput({ clusterName: \"prod\" });\n" +
			"new kubernetes.Provider(\"prod\", { kubeconfig: prod.kubeconfig, clusterIdentifier: prod.clusterIdentifier });\n```",
		Invoke: getKubeconfig,
	}
}

type kubeconfigOptions struct {
	RoleARN      string               `pulumi:"roleArn" doc:"A role to log in as."`
	Profile      string               `pulumi:"profile" doc:"The AWS profile that the token command uses."`
	ProxyURL     string               `pulumi:"proxyUrl" doc:"A proxy through which to reach the cluster."`
	TokenCommand cluster.TokenCommand `pulumi:"tokenCommand" enum:"aws,evenkeel" doc:"What makes the tokens: aws eks get-token, which is the default, or evenkeel token."`
}

func (o kubeconfigOptions) login() cluster.Login {
	return cluster.Login{Command: o.TokenCommand, RoleARN: o.RoleARN, Profile: o.Profile, ProxyURL: o.ProxyURL}
}

type getKubeconfigInputs struct {
	ClusterName string `pulumi:"clusterName,required" doc:"The EKS cluster's name."`
	kubeconfigOptions
}

// clusterConnection is how to reach a cluster. None of it depends on who has access.
type clusterConnection struct {
	ARN                  string `pulumi:"arn,home,stable" doc:"The cluster's ARN."`
	Kubeconfig           string `pulumi:"kubeconfig,stable" doc:"A kubeconfig in YAML. It holds no secret: it runs a command for each token."`
	Endpoint             string `pulumi:"endpoint,stable" doc:"The API server's URL."`
	CertificateAuthority string `pulumi:"certificateAuthority,stable" doc:"The certificate of the API server's authority, as PEM in base64."`
	OIDCIssuer           string `pulumi:"oidcIssuer,stable" doc:"The URL of the cluster's OpenID Connect issuer."`
	ClusterIdentifier    string `pulumi:"clusterIdentifier,stable" doc:"For the Kubernetes provider's input of that name, which stops a change of kubeconfig from replacing its resources. It differs for a new cluster of the same name."`
}

func connectionTo(cluster cluster.Cluster, options kubeconfigOptions) (clusterConnection, error) {
	kubeconfig, err := cluster.Kubeconfig(options.login())
	return clusterConnection{
		ARN: cluster.ARN, Kubeconfig: kubeconfig, Endpoint: cluster.Endpoint, CertificateAuthority: cluster.CertificateAuthority,
		OIDCIssuer: cluster.OIDCIssuer, ClusterIdentifier: cluster.Identifier(),
	}, err
}

func getKubeconfig(ctx context.Context, c *typed.Validation[getKubeconfigInputs]) (clusterConnection, error) {
	if c.Refuse(c.Inputs.login().Problems()...); c.Failed() {
		return clusterConnection{}, nil
	}
	session, err := c.AWS(ctx)
	if err != nil {
		return clusterConnection{}, err
	}
	cluster, err := cluster.Client{Session: session}.Describe(ctx, c.Inputs.ClusterName)
	if err != nil {
		return clusterConnection{}, err
	}
	return connectionTo(cluster, c.Inputs.kubeconfigOptions)
}
