// Package optional handles values that may be left out, as AWS's and a program's often are.
package optional

// Value returns what a pointer holds, and the zero value for nil.
func Value[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// Of returns nil for the zero value, which leaves it out of a request.
func Of[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

// Refresh overwrites a declared value with the live one. What was left out stays out.
func Refresh[T comparable](declared *T, live T) {
	if Of(*declared) != nil {
		*declared = live
	}
}
