package wire

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/sim"
)

// Query is a service that speaks AWS Query or EC2 Query. The SDK's own input
// and output types describe its messages. Add operations with Handle.
type Query struct {
	// Prefix starts its IAM actions, such as "iam".
	Prefix string
	// Version is the API version that requests must name.
	Version   string
	Namespace string
	ec2       bool
	handlers  map[string]handler
	// replySizes are those of each action's last reply. A large group's is megabytes, and is not grown to that by doubling.
	replySizes map[string]int
}

type handler struct {
	input    reflect.Type
	modelled []string
	run      func(c *sim.Cloud, input reflect.Value) (reflect.Value, error)
}

// Handle adds the operation that In is the SDK's input type of. modelled lists,
// with spaces between, the fields of In that run takes into account: a request
// that sets another is refused, as is one that lacks a field marked with a
// trailing "!". "*" allows every field. run may return nil for an empty reply.
func Handle[In, Out any](service *Query, modelled string, run func(*sim.Cloud, *In) (*Out, error)) {
	if service.handlers == nil {
		service.handlers, service.replySizes = map[string]handler{}, map[string]int{}
	}
	input := reflect.TypeFor[In]()
	service.handlers[strings.TrimSuffix(input.Name(), "Input")] = handler{input, strings.Fields(modelled),
		func(c *sim.Cloud, input reflect.Value) (reflect.Value, error) {
			output, err := run(c, input.Addr().Interface().(*In))
			if output == nil {
				output = new(Out)
			}
			return reflect.ValueOf(output), err
		}}
}

func (h handler) check(action string, input reflect.Value) error {
	for field, value := range input.Fields() {
		required := slices.Contains(h.modelled, field.Name+"!")
		switch {
		case required && value.IsZero():
			return sim.Invalid("1 validation error detected: Value null at '%s' failed to satisfy constraint: Member must not be null", lowerFirst(field.Name))
		case !required && !value.IsZero() && !slices.Contains(h.modelled, field.Name) && !slices.Contains(h.modelled, "*"):
			return NotModelled("the parameter " + field.Name + " of " + action)
		}
	}
	return nil
}

func (q *Query) operation(action string, params url.Values, encode func(output reflect.Value) Reply) (Operation, error) {
	h, ok := q.handlers[action]
	if !ok {
		return Operation{}, sim.Errorf("InvalidAction", "the simulator does not model %s:%s", q.Prefix, action)
	}
	input := reflect.New(h.input).Elem()
	if err := parseForm(params).decode(input, q.ec2); err != nil {
		return Operation{}, err
	}
	return Operation{
		Action: q.Prefix + ":" + action,
		Write:  !slices.ContainsFunc([]string{"Describe", "Get", "List", "AssumeRole"}, func(verb string) bool { return strings.HasPrefix(action, verb) }),
		Params: params,
		Run: func(c *sim.Cloud) (Reply, error) {
			output, err := h.run(c, input)
			if err != nil {
				return Reply{}, err
			}
			return encode(output), nil
		},
	}, h.check(action, input)
}

func formOf(request *http.Request, body []byte) (url.Values, error) {
	form, err := url.ParseQuery(request.URL.RawQuery + "&" + string(body))
	if err != nil {
		return nil, sim.Errorf("MalformedQueryString", "%v", err)
	}
	maps.DeleteFunc(form, func(name string, _ []string) bool { return strings.HasPrefix(name, "X-Amz-") })
	return form, nil
}

// Decode implements Service.
func (q *Query) Decode(request *http.Request, body []byte) (Operation, error) {
	form, err := formOf(request, body)
	if err != nil {
		return Operation{}, err
	}
	action := form.Get("Action")
	if version := form.Get("Version"); version != q.Version {
		return Operation{}, sim.Errorf("InvalidAction", "Could not find operation %s for version %s", action, version)
	}
	delete(form, "Action")
	delete(form, "Version")
	return q.operation(action, form, func(output reflect.Value) Reply { return q.encode(action, output) })
}

func (q *Query) encode(action string, output reflect.Value) Reply {
	out := xmlWriter{ec2: q.ec2}
	out.Grow(q.replySizes[action] * 9 / 8)
	fmt.Fprintf(&out, `<%sResponse xmlns="%s">`, action, q.Namespace)
	if q.ec2 {
		out.text("requestId", requestID)
		out.fields(output.Elem())
	} else {
		out.element(action+"Result", output)
		out.WriteString("<ResponseMetadata><RequestId>" + requestID + "</RequestId></ResponseMetadata>")
	}
	fmt.Fprintf(&out, "</%sResponse>", action)
	q.replySizes[action] = out.Len()
	return xmlReply(&out.Buffer)
}

// Refuse implements Service.
func (q *Query) Refuse(_ *http.Request, refusal *sim.Error) Reply {
	opening, closing := "<ErrorResponse><Error><Type>"+blame(refusal)+"</Type>", "</Error><RequestId>"+requestID+"</RequestId></ErrorResponse>"
	if q.ec2 {
		opening, closing = "<Response><Errors><Error>", "</Error></Errors><RequestID>"+requestID+"</RequestID></Response>"
	}
	var out xmlWriter
	out.WriteString(opening)
	out.text("Code", refusal.Code)
	out.text("Message", refusal.Message)
	out.WriteString(closing)
	return xmlReply(&out.Buffer)
}

func blame(refusal *sim.Error) string {
	if refusal.Status >= http.StatusInternalServerError {
		return "Receiver"
	}
	return "Sender"
}

func xmlReply(body *bytes.Buffer) Reply {
	return Reply{Header: http.Header{"Content-Type": {"text/xml"}}, Body: body.Bytes()}
}
