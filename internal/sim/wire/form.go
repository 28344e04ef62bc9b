package wire

import (
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/evenkeel/evenkeel/internal/sim"
)

// formNode is one step of a dotted parameter name, such as Tags in Tags.member.1.Key.
type formNode struct {
	path, value string
	children    map[string]*formNode
}

func parseForm(form url.Values) *formNode {
	root := &formNode{}
	for name := range form {
		node := root
		for step := range strings.SplitSeq(name, ".") {
			if node.children == nil {
				node.children = map[string]*formNode{}
			}
			if node.children[step] == nil {
				node.children[step] = &formNode{path: strings.TrimPrefix(node.path+"."+step, ".")}
			}
			node = node.children[step]
		}
		node.value = form.Get(name)
	}
	return root
}

func (n *formNode) unknown() error {
	return sim.Errorf("UnknownParameter", "The parameter %s is not recognized", n.path)
}

func (n *formNode) decode(into reflect.Value, ec2 bool) error {
	switch {
	case into.Kind() == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return n.decode(into.Elem(), ec2)
	case into.Kind() == reflect.Slice:
		return n.decodeList(into, ec2)
	case into.Kind() == reflect.Struct && into.Type() != timeType:
		return n.decodeStruct(into, ec2)
	case len(n.children) > 0:
		return n.unknown()
	}
	if n.decodeScalar(into) != nil {
		return sim.Errorf("InvalidParameterValue", "Invalid value '%s' for %s", n.value, n.path)
	}
	return nil
}

func (n *formNode) decodeStruct(into reflect.Value, ec2 bool) error {
	members := membersOf(into.Type(), ec2)
	for _, name := range slices.Sorted(maps.Keys(n.children)) {
		at := slices.IndexFunc(members, func(m member) bool { return m.request == name })
		if at < 0 {
			return n.children[name].unknown()
		}
		if err := n.children[name].decode(into.Field(members[at].index), ec2); err != nil {
			return err
		}
	}
	return nil
}

// decodeList reads Name.member.1 in AWS Query, and Name.1 in EC2 Query.
func (n *formNode) decodeList(into reflect.Value, ec2 bool) error {
	items := n.children
	if wrapper := items["member"]; !ec2 && wrapper != nil && len(items) == 1 {
		items = wrapper.children
	} else if n.value != "" || !ec2 && len(items) > 0 {
		return n.unknown()
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i := range len(items) {
		item := items[strconv.Itoa(i+1)]
		if item == nil {
			return n.unknown()
		}
		if err := item.decode(into.Index(i), ec2); err != nil {
			return err
		}
	}
	return nil
}

func (n *formNode) decodeScalar(into reflect.Value) error {
	switch {
	case into.Kind() == reflect.String:
		into.SetString(n.value)
		return nil
	case into.Kind() == reflect.Bool:
		value, err := strconv.ParseBool(n.value)
		into.SetBool(value)
		return err
	case into.CanInt():
		value, err := strconv.ParseInt(n.value, 10, into.Type().Bits())
		into.SetInt(value)
		return err
	case into.CanFloat():
		value, err := strconv.ParseFloat(n.value, 64)
		into.SetFloat(value)
		return err
	case into.Type() == timeType:
		value, err := time.Parse(time.RFC3339, n.value)
		into.Set(reflect.ValueOf(value))
		return err
	}
	return n.unknown()
}
