package awsapi

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/time/rate"
)

// callMessage is the message of the log record that each request leaves.
const callMessage = "aws call"

// burstSeconds is how many seconds' worth of requests may be sent at once.
const burstSeconds = 5

// watched returns the configuration for one client. Each of its attempts, retries included, keeps to the rate and is logged.
func watched(cfg aws.Config, perSecond float64, logger *slog.Logger) aws.Config {
	limiter := rate.NewLimiter(rate.Limit(perSecond), max(1, int(perSecond*burstSeconds)))
	watch := func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
		if limiter.Wait(ctx) != nil {
			// Wait also gives up ahead of a deadline that it would miss. Callers know only the context's own error.
			<-ctx.Done()
			return middleware.DeserializeOutput{}, middleware.Metadata{}, ctx.Err()
		}
		started := time.Now()
		out, metadata, err := next.HandleDeserialize(ctx, in)
		if logger.Enabled(ctx, slog.LevelDebug) {
			logger.LogAttrs(ctx, slog.LevelDebug, callMessage, describeCall(ctx, time.Since(started), out, err)...)
		}
		return out, metadata, err
	}
	cfg.APIOptions = append(slices.Clip(cfg.APIOptions), func(stack *middleware.Stack) error {
		return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("evenkeelWatch", watch), middleware.Before)
	})
	return cfg
}

// describeCall leaves the bodies out: they hold user data.
func describeCall(ctx context.Context, took time.Duration, out middleware.DeserializeOutput, err error) []slog.Attr {
	attrs := []slog.Attr{
		slog.String("service", awsmiddleware.GetServiceID(ctx)),
		slog.String("operation", awsmiddleware.GetOperationName(ctx)),
		slog.Int64("duration_ms", took.Milliseconds()),
		slog.Any("about", subjects(ctx)),
	}
	if response, ok := out.RawResponse.(*smithyhttp.Response); ok && response.Response != nil {
		attrs = append(attrs, slog.Int("status", response.StatusCode))
	}
	if apiError, ok := errors.AsType[smithy.APIError](err); ok {
		return append(attrs, slog.String("error", apiError.ErrorCode()))
	}
	if err != nil {
		return append(attrs, slog.String("error", "no reply"))
	}
	return attrs
}
