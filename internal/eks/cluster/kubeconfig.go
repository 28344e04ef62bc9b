package cluster

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/eks/access/accessplan"
	"github.com/evenkeel/evenkeel/internal/eks/cluster/token"
	"github.com/evenkeel/evenkeel/internal/report"
)

// ExecAPIVersion is the version of the credential plugin protocol that both token commands speak.
const ExecAPIVersion = "client.authentication.k8s.io/v1beta1"

// Token signs a bearer token for the named cluster.
func Token(ctx context.Context, config aws.Config, name string) (token.Token, error) {
	signed, err := token.NewToken(ctx, config, name)
	return signed, awsapi.Explain(err)
}

// TokenCommand is the program that a kubeconfig runs for a token.
type TokenCommand string

// The token commands.
const (
	AWSCLI   TokenCommand = "aws"
	Evenkeel TokenCommand = "evenkeel"
)

// Login says how a kubeconfig reaches its cluster. The zero value runs `aws eks get-token` as whoever uses it.
type Login struct {
	Command  TokenCommand
	RoleARN  string
	Profile  string
	ProxyURL string
}

// Problems lists what is wrong with the settings.
func (l Login) Problems() (found report.Findings) {
	if l.Command != "" && l.Command != AWSCLI && l.Command != Evenkeel {
		found = append(found, report.Refuse("the token command is aws or evenkeel, not %s", report.Quoted(string(l.Command))).Blaming("token-command"))
	}
	if role, _ := accessplan.ParsePrincipal(l.RoleARN); l.RoleARN != "" && role.Kind() != accessplan.Role {
		found = append(found, report.Refuse("%s is not the ARN of an IAM role", report.Quoted(l.RoleARN)).Blaming(settingRole))
	}
	proxy, err := url.Parse(l.ProxyURL)
	if l.ProxyURL != "" && (err != nil || proxy.Host == "" || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme)) {
		found = append(found, report.Refuse("the proxy is not a URL that starts with http://, https:// or socks5://").Blaming("proxy-url"))
	}
	return found
}

// Kubeconfig returns a kubeconfig in YAML. It depends only on the cluster's ARN, endpoint
// and certificate and on the login, so no change to anything else can disturb it.
func (c Cluster) Kubeconfig(login Login) (string, error) {
	if c.Endpoint == "" {
		return "", fmt.Errorf("cluster %s has no endpoint yet: wait until it is active", c.Name)
	}
	home, err := arn.Parse(c.ARN)
	if err != nil {
		return "", fmt.Errorf("reading the cluster's ARN: %w", err)
	}
	authority, err := base64.StdEncoding.DecodeString(c.CertificateAuthority)
	if err != nil {
		return "", fmt.Errorf("reading the cluster's certificate: %w", err)
	}
	exec := &clientcmdv1.ExecConfig{
		APIVersion: ExecAPIVersion, Command: string(AWSCLI),
		Args: []string{"eks", "get-token", "--cluster-name", c.Name, "--region", home.Region, "--output", "json"},
	}
	if login.Command == Evenkeel {
		exec.Command, exec.Args = string(Evenkeel), []string{"token", "--cluster", c.Name, "--region", home.Region}
	}
	if login.RoleARN != "" {
		exec.Args = append(exec.Args, "--role-arn", login.RoleARN)
	}
	// As a flag, unlike AWS_PROFILE, the profile also wins over keys in the environment.
	if login.Profile != "" {
		exec.Args = append(exec.Args, "--profile="+login.Profile)
	}
	text, err := yaml.Marshal(clientcmdv1.Config{
		APIVersion: "v1", Kind: "Config", CurrentContext: c.ARN,
		Clusters: []clientcmdv1.NamedCluster{{
			Name: c.ARN, Cluster: clientcmdv1.Cluster{Server: c.Endpoint, CertificateAuthorityData: authority, ProxyURL: login.ProxyURL},
		}},
		AuthInfos: []clientcmdv1.NamedAuthInfo{{Name: c.ARN, AuthInfo: clientcmdv1.AuthInfo{Exec: exec}}},
		Contexts:  []clientcmdv1.NamedContext{{Name: c.ARN, Context: clientcmdv1.Context{Cluster: c.ARN, AuthInfo: c.ARN}}},
	})
	return string(text), err
}
