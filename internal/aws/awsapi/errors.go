package awsapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/evenkeel/evenkeel/internal/report"
)

// Kind sorts failed calls by what the caller can do about them.
type Kind int

const (
	// Rejected means that AWS understood the call and said no.
	Rejected Kind = iota
	// Denied means that IAM does not allow the action.
	Denied
	// BadCredentials means that the credentials are missing, expired or wrong.
	BadCredentials
	// Throttled means that the call was not carried out and may be sent again.
	Throttled
	// Unanswered means that the call may or may not have been carried out.
	Unanswered
)

// Error is a failed AWS call, in words for the user.
type Error struct {
	Kind Kind
	// Action is the call's IAM name, such as "autoscaling:DescribeAutoScalingGroups".
	Action string
	// Code and Message are AWS's own. Code is empty when no reply came.
	Code    string
	Message string
	cause   error
}

func (e *Error) Error() string {
	switch {
	case e.Kind == Denied:
		return fmt.Sprintf("permission denied: allow the IAM action %s (AWS said: %s)", e.Action, e.Message)
	case e.Kind == BadCredentials && e.Code == "":
		return "no usable AWS credentials: " + e.Message
	case e.Kind == BadCredentials:
		return fmt.Sprintf("the AWS credentials are expired or not valid: renew them and run again (%s: %s)", e.Code, e.Message)
	case e.Code == "":
		return fmt.Sprintf("%s got no reply: %s", e.Action, e.Message)
	default:
		return fmt.Sprintf("%s failed: %s: %s", e.Action, e.Code, e.Message)
	}
}

func (e *Error) Unwrap() error { return e.cause }

// Transient reports whether waiting may cure the error.
func (e *Error) Transient() bool { return e.Kind == Throttled || e.Kind == Unanswered }

// MayHaveActed reports whether AWS could have carried the call out all the same.
func (e *Error) MayHaveActed() bool { return e.Kind == Unanswered }

var (
	deniedCodes     = []string{"AccessDenied", "AccessDeniedException", "UnauthorizedOperation"}
	credentialCodes = []string{
		"AuthFailure", "ExpiredToken", "ExpiredTokenException", "InvalidClientTokenId", "InvalidSignatureException",
		"MissingAuthenticationToken", "RequestExpired", "SignatureDoesNotMatch", "UnrecognizedClientException",
	}
	busyCodes   = []string{"ScalingActivityInProgress", "ResourceContention"}
	iamPrefixes = map[string]string{
		"Auto Scaling":              "autoscaling",
		"Elastic Load Balancing":    "elasticloadbalancing",
		"Elastic Load Balancing v2": "elasticloadbalancing",
	}
)

// Explain turns an SDK error into an *Error. Anything else, nil included, passes through.
func Explain(err error) error {
	if _, explained := errors.AsType[*Error](err); explained {
		return err
	}
	operation, ok := errors.AsType[*smithy.OperationError](err)
	if !ok || errors.Is(err, context.Canceled) {
		return err
	}
	// Fetching credentials is a call of its own, and it is the one to name.
	if inner, ok := errors.AsType[*smithy.OperationError](operation.Err); ok && inner.ServiceID == "STS" {
		operation = inner
	}
	explained := &Error{Action: iamAction(operation.ServiceID, operation.OperationName), cause: err}
	if apiError, ok := errors.AsType[smithy.APIError](operation.Err); ok {
		explained.Code, explained.Message = apiError.ErrorCode(), apiError.ErrorMessage()
		explained.Kind = kindOfReply(explained.Code, err)
		return explained
	}
	explained.Kind, explained.Message = Unanswered, operation.Err.Error()
	if _, reason, found := strings.Cut(explained.Message, "get credentials: "); found {
		explained.Kind, explained.Message = BadCredentials, reason
	} else if _, ok := errors.AsType[smithy.InvalidParamsError](err); ok {
		explained.Kind, explained.Code = Rejected, "InvalidParameter"
	} else if send, ok := errors.AsType[*smithyhttp.RequestSendError](err); ok {
		explained.Message = send.Err.Error()
	}
	return explained
}

func kindOfReply(code string, err error) Kind {
	_, throttled := retry.DefaultThrottleErrorCodes[code]
	response, answered := errors.AsType[*smithyhttp.ResponseError](err)
	switch {
	case slices.Contains(deniedCodes, code):
		return Denied
	case slices.Contains(credentialCodes, code):
		return BadCredentials
	case throttled, slices.Contains(busyCodes, code):
		return Throttled
	case answered && response.HTTPStatusCode() >= http.StatusInternalServerError:
		return Unanswered
	default:
		return Rejected
	}
}

// iamAction names a call as a policy would, given the SDK's service id.
func iamAction(serviceID, operation string) string {
	prefix, ok := iamPrefixes[serviceID]
	if !ok {
		prefix = strings.ToLower(serviceID)
	}
	return prefix + ":" + operation
}

// HasCode reports whether AWS answered with one of these error codes.
func HasCode(err error, codes ...string) bool {
	apiError, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, apiError.ErrorCode())
}

// IsTransient reports whether err is a throttle or a lost reply.
func IsTransient(err error) bool { return isKind(err, Throttled) || isKind(err, Unanswered) }

// IsDenied reports whether IAM does not allow the call.
func IsDenied(err error) bool { return isKind(err, Denied) }

// IsRejected reports whether AWS understood the call and said no.
func IsRejected(err error) bool { return isKind(err, Rejected) }

func isKind(err error, kind Kind) bool {
	explained, ok := errors.AsType[*Error](Explain(err))
	return ok && explained.Kind == kind
}

// Unchecked is the warning for a denied read that only adds a check. It says what is left out, and which permission would allow it.
func Unchecked(err error, leftOut string) (warning report.Finding, denied bool) {
	explained, ok := errors.AsType[*Error](Explain(err))
	if !ok || explained.Kind != Denied {
		return report.Finding{}, false
	}
	return report.Warn("%s, because a permission is missing", report.Words(leftOut)).FixedBy("allow the IAM action %s", report.Words(explained.Action)), true
}
