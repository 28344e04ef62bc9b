// Package tofu is evenkeel's front for Terraform and OpenTofu: a file for each resource and data source.
package tofu

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	providerschema "github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/version"
)

const (
	name = "evenkeel"
	// stateVersion goes up, with an upgrader, when a stored attribute is renamed or changes its meaning.
	stateVersion = 1
)

// Main serves the provider until Terraform is done with it.
func Main() error {
	return providerserver.Serve(context.Background(), newProvider, providerserver.ServeOpts{Address: "registry.opentofu.org/evenkeel/evenkeel"})
}

// Server returns the provider as Terraform sees it.
func Server() tfprotov6.ProviderServer { return providerserver.NewProtocol6(newProvider())() }

type config struct {
	Region            string      `tf:"region" doc:"The AWS region. Falls back on AWS_REGION, then on the profile's region."`
	Profile           string      `tf:"profile" doc:"The profile in the shared AWS configuration. Falls back on AWS_PROFILE."`
	AssumeRole        *assumeRole `tf:"assume_role" doc:"A role to assume with the credentials that were found."`
	AllowedAccountIDs []string    `tf:"allowed_account_ids" doc:"The only accounts that the provider may act in."`
	Endpoint          string      `tf:"endpoint" doc:"One URL for every AWS service, such as that of evenkeel sim. Falls back on AWS_ENDPOINT_URL."`
}

type assumeRole struct {
	RoleARN     string        `tf:"role_arn,required" doc:"The role's ARN."`
	SessionName string        `tf:"session_name" doc:"The session's name, as CloudTrail shows it. Defaults to evenkeel."`
	ExternalID  string        `tf:"external_id" doc:"The external id that the role's trust policy asks for."`
	Duration    time.Duration `tf:"duration" doc:"How long each set of credentials lasts, from 15m to 12h. They are renewed as needed."`
}

func (c config) settings() awsapi.Settings {
	settings := awsapi.Settings{Region: c.Region, Profile: c.Profile, Endpoint: c.Endpoint, AllowedAccountIDs: c.AllowedAccountIDs}
	if c.AssumeRole != nil {
		settings.AssumeRole = awsapi.AssumeRole(*c.AssumeRole)
	}
	settings.Logger = slog.New(engineLog{})
	return settings
}

// evenkeel is the provider. It connects when a resource first needs AWS, which one with only a kubeconfig never does.
type evenkeel struct {
	mu sync.Mutex
	// settings is nil until all of them are known.
	settings *awsapi.Settings
	session  *awsapi.Session
	// voice spells the settings of the provider block, which a resource does not know.
	voice report.Voice
}

func newProvider() provider.Provider { return &evenkeel{} }

func (*evenkeel) Metadata(_ context.Context, _ provider.MetadataRequest, reply *provider.MetadataResponse) {
	reply.TypeName, reply.Version = name, version.Version
}

func (*evenkeel) Schema(_ context.Context, _ provider.SchemaRequest, reply *provider.SchemaResponse) {
	reply.Schema = providerschema.Schema{
		Description: "Chooses the AWS account and region. Credentials come from AWS's usual chain. " +
			"One provider cannot see the settings of another, so repeat those of the `aws` provider here.",
		Attributes: attributes[providerschema.Attribute, config, struct{}](),
	}
}

func (*evenkeel) ValidateConfig(_ context.Context, request provider.ValidateConfigRequest, reply *provider.ValidateConfigResponse) {
	if c, given := open[config](request.Config.Raw, &reply.Diagnostics, nil); !c.failed() {
		c.refuse(given.settings().Problems(c.known)...)
	}
}

func (p *evenkeel) Configure(_ context.Context, request provider.ConfigureRequest, reply *provider.ConfigureResponse) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c, given := open[config](request.Config.Raw, &reply.Diagnostics, nil); c.raw.IsFullyKnown() {
		p.settings, p.session, p.voice = new(given.settings()), nil, c
	}
}

func (p *evenkeel) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return rolloutResource{p} },
		func() resource.Resource { return accessMappingResource{p} },
	}
}

func (p *evenkeel) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{func() datasource.DataSource { return statusSource{p} }}
}

// errNotKnownYet is met only in a plan. Falling back on the environment there could look at the wrong account.
var errNotKnownYet = errors.New("the provider's settings are not known until the apply")

// connect returns the session. home is the ARN in a resource's state, or empty.
func (p *evenkeel) connect(ctx context.Context, home string) (_ *awsapi.Session, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.settings == nil {
		return nil, errNotKnownYet
	}
	if p.session == nil {
		if p.session, err = awsapi.Connect(ctx, *p.settings); err != nil {
			return nil, errors.New(report.SpellError(err, p.voice))
		}
	}
	if home == "" {
		return p.session, nil
	}
	return p.session, p.session.RequireHome(ctx, home, "state rm")
}
