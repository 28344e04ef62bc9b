package sim

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
)

// Error is a refusal as AWS would send it.
type Error struct {
	Status        int
	Code, Message string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Errorf returns a refusal with HTTP status 400.
func Errorf(code, format string, args ...any) *Error {
	return &Error{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

// Invalid returns the ValidationError with which the Query services refuse most things.
func Invalid(format string, args ...any) *Error { return Errorf("ValidationError", format, args...) }

// ErrCutOff drops the caller's connection with no reply.
var ErrCutOff = errors.New("the simulator dropped the connection")

// Call is one request.
type Call struct {
	// Action is the IAM action, such as "autoscaling:SetDesiredCapacity".
	Action    string
	AccessKey string
	At        time.Time
	Write     bool
	// Params are the parameters under their wire names.
	Params url.Values
	// CarriedOut means that the operation ran and succeeded, whatever the caller was told.
	CarriedOut bool
	// Err is what the caller was told.
	Err error
}

// CallHook sees a call and the true state. An error that it returns (an *Error
// or ErrCutOff) is what the caller gets.
type CallHook func(*Cloud, Call) error

// Faults are the ways in which the API misbehaves. The zero value has none.
type Faults struct {
	// Lag bounds how stale a read of groups, their tags, activities, instances and
	// target health may be. Each read draws its own age, so reads can go backwards.
	Lag time.Duration
	// Throttle is the share of calls refused for their rate, from 0 to 1.
	Throttle float64
	// LoseReplies is the share of writes that are carried out and never answered.
	LoseReplies float64
	// Deny lists the IAM actions that are refused. They may hold a *.
	Deny []string
	// ExpiredCredentials refuses every call.
	ExpiredCredentials bool
}

// gateway is what stands between a caller and the model.
type gateway struct {
	faults        Faults
	chance        *rand.Rand
	calls         []Call
	before, after []CallHook
	caller        string
	// settled is the serial of the first call. What was set up before it never lags.
	settled    uint64
	identities map[string]Identity
	trust      TrustPolicy
}

func newGateway(seed uint64) gateway {
	return gateway{chance: rand.New(rand.NewPCG(seed, 1)), identities: map[string]Identity{}}
}

// SetFaults replaces the API's faults.
func (c *Cloud) SetFaults(faults Faults) { c.faults = faults }

// BeforeCall adds a hook that runs before each call. If it fails, the call is not carried out.
func (c *Cloud) BeforeCall(hook CallHook) { c.before = append(c.before, hook) }

// AfterCall adds a hook that runs after each call that reached its operation,
// once the groups have reacted. If it fails, the call stays carried out.
func (c *Cloud) AfterCall(hook CallHook) { c.after = append(c.after, hook) }

// Calls returns the call log, oldest first.
func (c *Cloud) Calls() []Call { return slices.Clone(c.calls) }

// Serve runs an operation as an API call: logged, and subject to faults and hooks.
func (w *World) Serve(call Call, operation func(*Cloud) error) error {
	return w.Try(func(c *Cloud) error {
		if c.settled == 0 {
			c.settled = c.next()
		}
		call.At = c.now
		if call.Err = c.admit(call); call.Err == nil {
			call = c.carryOut(call, operation)
		}
		if !c.options.NoCallLog {
			c.calls = append(c.calls, call)
		}
		return call.Err
	})
}

func (c *Cloud) carryOut(call Call, operation func(*Cloud) error) Call {
	c.caller = call.AccessKey
	call.Err = operation(c)
	c.caller = ""
	call.CarriedOut = call.Err == nil
	c.advance(c.now)
	for _, hook := range c.after {
		if err := hook(c, call); err != nil {
			call.Err = err
		}
	}
	if call.Write && call.Err == nil && c.happens(c.faults.LoseReplies) {
		call.Err = ErrCutOff
	}
	return call
}

func (c *Cloud) happens(share float64) bool { return share > 0 && c.chance.Float64() < share }

func (c *Cloud) admit(call Call) error {
	for _, hook := range c.before {
		if err := hook(c, call); err != nil {
			return err
		}
	}
	service, _, _ := strings.Cut(call.Action, ":")
	identity := c.Identity(call.AccessKey)
	switch {
	case c.faults.ExpiredCredentials || !identity.Expires.IsZero() && c.now.After(identity.Expires):
		return expired(service)
	case c.happens(c.faults.Throttle):
		return throttled(service)
	case c.denies(call.Action):
		return denied(service, call.Action, identity)
	}
	return nil
}

func (c *Cloud) denies(action string) bool {
	// STS API reference: GetCallerIdentity needs no permission, and works even when denied.
	return action != "sts:GetCallerIdentity" && slices.ContainsFunc(c.faults.Deny, func(pattern string) bool {
		matched, _ := path.Match(pattern, action)
		return matched
	})
}

// The codes below come from each service's list of common errors.

func expired(service string) *Error {
	const message = "The security token included in the request is expired"
	switch service {
	case "ec2":
		return Errorf("RequestExpired", "Request has expired.")
	case "eks":
		return &Error{http.StatusForbidden, "ExpiredTokenException", message}
	}
	return &Error{http.StatusForbidden, "ExpiredToken", message}
}

func throttled(service string) *Error {
	switch service {
	case "ec2":
		return &Error{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."}
	case "eks":
		return &Error{http.StatusTooManyRequests, "ThrottlingException", "Rate exceeded"}
	}
	return Errorf("Throttling", "Rate exceeded")
}

func denied(service, action string, who Identity) *Error {
	message := fmt.Sprintf("User: %s is not authorized to perform: %s because no identity-based policy allows the %[2]s action", who.ARN, action)
	switch service {
	case "ec2":
		return &Error{http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform this operation. " + message}
	case "eks":
		return &Error{http.StatusForbidden, "AccessDeniedException", message}
	}
	return &Error{http.StatusForbidden, "AccessDenied", message}
}

// MessageOf returns an error's text without its code.
func MessageOf(err error) string {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Message
	}
	return err.Error()
}
