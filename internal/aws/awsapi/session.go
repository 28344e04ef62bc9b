// Package awsapi opens the AWS clients that every adapter shares, under one
// rate limit and one call log, and turns the SDK's errors into plain ones.
package awsapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ecs"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/evenkeel/evenkeel/internal/optional"
)

const (
	// DefaultRate is the most requests a second that one session sends to one service.
	DefaultRate = 20
	// requestTimeout keeps a dead connection from hanging a roll.
	requestTimeout = time.Minute
	maxAttempts    = 5
	maxBackoff     = 4 * time.Second
)

// Settings choose an account and a region. Empty fields fall back on AWS's usual chain.
type Settings struct {
	Region     string
	Profile    string
	Endpoint   string
	AssumeRole AssumeRole
	// AllowedAccountIDs, if there are any, are the only accounts that Connect accepts.
	AllowedAccountIDs []string
	// AskMFA asks the user for the code of the device that a profile's mfa_serial names. It is nil where nobody can be asked.
	AskMFA func(serial string) (string, error)
	Tuning
}

// AssumeRole names a role to act as. The zero value assumes none.
type AssumeRole struct {
	RoleARN     string
	SessionName string
	ExternalID  string
	Duration    time.Duration
}

// Tuning is how a session behaves, whichever account it reaches.
type Tuning struct {
	// Rate replaces DefaultRate when it is positive.
	Rate float64
	// Logger receives a debug record for each call. It may be nil.
	Logger *slog.Logger
	// ClusterTransport replaces the network for EKS clusters' API servers. It is nil outside tests and the demo.
	ClusterTransport http.RoundTripper
	// Backoff replaces the SDK's waits between attempts, whose jitter cannot be seeded. It is nil outside tests.
	Backoff retry.BackoffDelayer
}

// Session is the set of clients for one account and region. It is safe for concurrent use.
type Session struct {
	Config      aws.Config
	Logger      *slog.Logger
	AutoScaling *autoscaling.Client
	CloudWatch  *cloudwatch.Client
	EC2         *ec2.Client
	ECS         *ecs.Client
	EKS         *eks.Client
	ELB         *elasticloadbalancing.Client
	ELBv2       *elasticloadbalancingv2.Client
	IAM         *iam.Client
	SSM         *ssm.Client
	STS         *sts.Client

	// ClusterTransport is the Tuning's.
	ClusterTransport http.RoundTripper

	callerMu sync.Mutex
	caller   *arn.ARN
}

// Connect reads the user's AWS configuration. It makes no call, except to check the account or to assume a role that needs an MFA code.
func Connect(ctx context.Context, settings Settings) (*Session, error) {
	device := &mfaDevice{ask: settings.AskMFA}
	var cfg aws.Config
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(settings.Region),
		config.WithSharedConfigProfile(settings.Profile),
		config.WithAssumeRoleCredentialOptions(func(options *stscreds.AssumeRoleOptions) {
			options.Client = profileSTS{options.Client, &cfg}
			device.attach(options)
		}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(requestTimeout)),
	)
	if err != nil {
		return nil, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return nil, errors.New("no AWS region is set: give the region, set AWS_REGION, or add it to the profile")
	}
	if settings.Endpoint != "" {
		cfg.BaseEndpoint = &settings.Endpoint
	}
	if err := device.signIn(ctx, cfg.Credentials); err != nil {
		return nil, err
	}
	if role := settings.AssumeRole; role.RoleARN != "" {
		cfg.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), role.RoleARN, role.apply))
	}
	session := New(cfg, settings.Tuning)
	if err := session.requireAccount(ctx, settings.AllowedAccountIDs); err != nil {
		return nil, err
	}
	return session, nil
}

// profileSTS assumes a profile's role at the session's endpoint. The SDK builds that client before it has read the endpoint.
type profileSTS struct {
	client  stscreds.AssumeRoleAPIClient
	session *aws.Config
}

func (p profileSTS) AssumeRole(ctx context.Context, input *sts.AssumeRoleInput, edits ...func(*sts.Options)) (*sts.AssumeRoleOutput, error) {
	return p.client.AssumeRole(ctx, input, append(edits, func(options *sts.Options) {
		options.BaseEndpoint = cmp.Or(options.BaseEndpoint, p.session.BaseEndpoint)
	})...)
}

func (role AssumeRole) apply(options *stscreds.AssumeRoleOptions) {
	options.RoleSessionName = cmp.Or(role.SessionName, "evenkeel")
	options.Duration = role.Duration
	options.ExternalID = optional.Of(role.ExternalID)
}

// New builds a session on a finished configuration, reading nothing from the environment.
func New(cfg aws.Config, tuning Tuning) *Session {
	logger := cmp.Or(tuning.Logger, slog.New(slog.DiscardHandler))
	shared := cfg.Copy()
	shared.HTTPClient = plainBodies{cmp.Or[aws.HTTPClient](cfg.HTTPClient, awshttp.NewBuildableClient())}
	shared.Logger = logging.Nop{}
	shared.Retryer = func() aws.Retryer {
		return retry.NewStandard(func(options *retry.StandardOptions) {
			options.MaxAttempts = maxAttempts
			options.MaxBackoff = maxBackoff
			options.Backoff = tuning.Backoff
			// The retry quota would turn a long spell of throttling into errors of its own.
			options.RateLimiter = ratelimit.None
		})
	}
	perClient := func() aws.Config { return watched(shared, cmp.Or(max(tuning.Rate, 0), DefaultRate), logger) }
	return &Session{
		Config:      cfg,
		Logger:      logger,
		AutoScaling: autoscaling.NewFromConfig(perClient()),
		CloudWatch:  cloudwatch.NewFromConfig(perClient()),
		EC2:         ec2.NewFromConfig(perClient()),
		ECS:         ecs.NewFromConfig(perClient()),
		EKS:         eks.NewFromConfig(perClient()),
		ELB:         elasticloadbalancing.NewFromConfig(perClient()),
		ELBv2:       elasticloadbalancingv2.NewFromConfig(perClient()),
		IAM:         iam.NewFromConfig(perClient()),
		SSM:         ssm.NewFromConfig(perClient()),
		STS:         sts.NewFromConfig(perClient()),

		ClusterTransport: tuning.ClusterTransport,
	}
}

// Caller returns who the credentials belong to. AWS is asked once a session.
func (s *Session) Caller(ctx context.Context) (arn.ARN, error) {
	s.callerMu.Lock()
	defer s.callerMu.Unlock()
	if s.caller == nil {
		reply, err := s.STS.GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
		if err != nil {
			return arn.ARN{}, Explain(err)
		}
		caller, err := arn.Parse(aws.ToString(reply.Arn))
		if err != nil {
			return arn.ARN{}, fmt.Errorf("reading the caller's identity: %w", err)
		}
		s.caller = &caller
	}
	return *s.caller, nil
}
