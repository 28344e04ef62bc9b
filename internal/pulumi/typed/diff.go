package typed

import (
	"maps"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"
	pulumirpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
)

// difference is one changed path.
type difference struct {
	kind    pulumirpc.PropertyDiff_Kind // ADD, DELETE or UPDATE
	top     string
	replace bool
	// secrecy means that the value is the same, but has become a secret or stopped being one.
	secrecy bool
	// drift means that no input changed, but what is live differs.
	drift bool
}

type differences map[string]difference

// compareInputs finds what differs between two complete sets of inputs. An unknown counts as changed.
func (s *shape) compareInputs(olds, news property.Map) differences {
	found := differences{}
	for _, f := range s.fields {
		before, after := olds.Get(f.name), news.Get(f.name)
		count := len(found)
		f.compare(before, after, f.name, difference{top: f.name, replace: f.replace}, found)
		// Without an update, the stored outputs would keep the value in the clear.
		if len(found) == count && before.HasSecrets() != after.HasSecrets() {
			found[f.name] = difference{kind: pulumirpc.PropertyDiff_UPDATE, top: f.name, secrecy: true}
		}
	}
	return found
}

func (s *shape) compare(before, after property.Value, path string, place difference, found differences) {
	present := !before.IsNull() && !after.IsNull()
	switch {
	case after.IsComputed():
		place.replace = place.replace || s.holdsReplace()
	case s.pointer && before.IsNull() != after.IsNull():
		inside := differences{}
		bare := *s
		bare.pointer = false
		bare.compare(before, after, path, place, inside)
		for _, change := range inside {
			place.replace = place.replace || change.replace
		}
	case s.kind == kindObject:
		for _, f := range s.fields {
			inner := place
			inner.replace = place.replace || f.replace
			f.compare(entries(before).Get(f.name), entries(after).Get(f.name), keyPath(path, f.name), inner, found)
		}
		return
	case s.kind == kindMap:
		keys := entries(before).AsMap()
		maps.Insert(keys, entries(after).All)
		for key := range keys {
			s.element.entry().compare(entries(before).Get(key), entries(after).Get(key), keyPath(path, key), place, found)
		}
		return
	case s.kind == kindList && !s.set && present:
		olds, news := items(before), items(after)
		count := max(len(olds), len(news))
		olds, news = padded(olds, count), padded(news, count)
		for i := range count {
			s.element.entry().compare(olds[i], news[i], indexPath(path, i), place, found)
		}
		return
	case s.kind == kindList:
		if s.element.sameMembers(items(before), items(after)) {
			return
		}
		place.replace = place.replace || s.holdsReplace()
	case s.sameScalar(before, after):
		return
	}
	switch {
	case before.IsNull():
		place.kind = pulumirpc.PropertyDiff_ADD
	case after.IsNull():
		place.kind = pulumirpc.PropertyDiff_DELETE
	default:
		place.kind = pulumirpc.PropertyDiff_UPDATE
	}
	found[path] = place
}

func padded(list []property.Value, length int) []property.Value {
	return append(list, make([]property.Value, length-len(list))...)
}

// entry is the shape as a member of a list or map, where an empty value is not the same as none.
func (s *shape) entry() *shape {
	member := *s
	member.pointer = true
	return &member
}

func (s *shape) holdsReplace() bool {
	return slices.ContainsFunc(s.leaf().fields, func(f field) bool { return f.replace || f.holdsReplace() })
}

func (s *shape) same(before, after property.Value) bool {
	found := differences{}
	s.compare(before, after, "", difference{}, found)
	return len(found) == 0
}

func (s *shape) sameMembers(olds, news []property.Value) bool {
	for _, item := range news {
		i := slices.IndexFunc(olds, func(old property.Value) bool { return s.same(old, item) })
		if i < 0 {
			return false
		}
		olds = slices.Delete(olds, i, i+1)
	}
	return len(olds) == 0
}

// sameScalar compares by meaning, so that 3 equals "3" and "60s" equals "1m".
func (s *shape) sameScalar(before, after property.Value) bool {
	if s.kind == kindAny {
		return Same(before, after)
	}
	olds, news := reflect.New(s.goType).Elem(), reflect.New(s.goType).Elem()
	if !before.IsNull() && s.decodeScalar(before, olds) != nil || !after.IsNull() && s.decodeScalar(after, news) != nil {
		return Same(before, after)
	}
	return reflect.DeepEqual(olds.Interface(), news.Interface())
}

// Same reports whether two values are known and equal, whichever parts of them are secret.
func Same(before, after property.Value) bool {
	return !after.HasComputed() && revealed(before).Equals(revealed(after))
}

// touching lists the changed paths at, inside or around path.
func (d differences) touching(path string) []string {
	var paths []string
	for changed, change := range d {
		if !change.secrecy && (within(changed, path) || within(path, changed)) {
			paths = append(paths, changed)
		}
	}
	return paths
}

var replacingKinds = map[pulumirpc.PropertyDiff_Kind]pulumirpc.PropertyDiff_Kind{
	pulumirpc.PropertyDiff_ADD:    pulumirpc.PropertyDiff_ADD_REPLACE,
	pulumirpc.PropertyDiff_DELETE: pulumirpc.PropertyDiff_DELETE_REPLACE,
	pulumirpc.PropertyDiff_UPDATE: pulumirpc.PropertyDiff_UPDATE_REPLACE,
}

func (d differences) response() *pulumirpc.DiffResponse {
	response := &pulumirpc.DiffResponse{
		Changes:         pulumirpc.DiffResponse_DIFF_NONE,
		HasDetailedDiff: true,
		DetailedDiff:    map[string]*pulumirpc.PropertyDiff{},
	}
	changed, replaced := map[string]bool{}, map[string]bool{}
	for path, change := range d {
		response.Changes, changed[change.top] = pulumirpc.DiffResponse_DIFF_SOME, true
		if change.replace {
			change.kind, replaced[change.top] = replacingKinds[change.kind], true
		}
		response.DetailedDiff[path] = &pulumirpc.PropertyDiff{Kind: change.kind, InputDiff: !change.drift}
	}
	response.Diffs, response.Replaces = slices.Sorted(maps.Keys(changed)), slices.Sorted(maps.Keys(replaced))
	return response
}

// reconcile returns live, but in the stored spelling, order and secrecy wherever the two mean the same.
func (s *shape) reconcile(stored, live property.Value) property.Value {
	switch {
	case s.same(stored, live):
		return stored
	case live.IsNull():
		return live
	case (s.kind == kindObject || s.kind == kindMap) && stored.IsMap():
		object := live.AsMap().AsMap()
		for key, old := range stored.AsMap().All {
			inner := s.element
			if f, ok := s.field(key); ok {
				inner = f.shape
			} else if inner != nil {
				inner = inner.entry()
			} else {
				continue
			}
			if kept := inner.reconcile(old, object[key]); !kept.IsNull() {
				object[key] = kept
			}
		}
		return property.WithGoValue(stored, property.NewMap(object))
	default:
		return live.WithSecret(stored.HasSecrets() || live.Secret())
	}
}
