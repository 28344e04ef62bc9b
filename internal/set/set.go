// Package set treats slices as sets.
package set

import (
	"cmp"
	"slices"
)

// Of returns the distinct members of the lists, in order.
func Of[T cmp.Ordered](lists ...[]T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// Same reports whether two lists have the same members, whatever their order and repeats.
func Same[T cmp.Ordered](a, b []T) bool { return slices.Equal(Of(a), Of(b)) }

// Without returns a list, in its own order, without the members of another.
func Without[T comparable](list, unwanted []T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(member T) bool { return slices.Contains(unwanted, member) })
}
