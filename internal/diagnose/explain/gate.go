package explain

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/evenkeel/evenkeel/internal/diagnose/urn"
)

// OpRoll is no operation of Pulumi's. In a gate it stands for every disruption.
const OpRoll Op = "roll"

// GateOps are what a gate can forbid.
var GateOps = []Op{OpReplace, OpDelete, OpRoll}

// Violation is a change that a gate forbids.
type Violation struct {
	Op  Op
	URN urn.URN
}

// Forbidden lists the changes with one of the given operations that no pattern allows.
// A pattern must match a resource's whole name, type or URN, and * in it stands for any text.
func (r *Report) Forbidden(ops []Op, allowed []string) []Violation {
	patterns := make([]*regexp.Regexp, len(allowed))
	for i, pattern := range allowed {
		quoted := regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD"))
		patterns[i] = regexp.MustCompile(`(?s)^` + strings.ReplaceAll(quoted, `\*`, `.*`) + `$`)
	}
	var found []Violation
	for _, change := range r.Resources {
		if change.destroys() {
			found = append(found, Violation{change.Op, change.URN})
		}
	}
	for _, name := range r.disrupted() {
		found = append(found, Violation{OpRoll, name})
	}
	return slices.DeleteFunc(found, func(v Violation) bool {
		return !slices.Contains(ops, v.Op) || slices.ContainsFunc(patterns, func(pattern *regexp.Regexp) bool {
			return slices.ContainsFunc([]string{v.URN.Name(), v.URN.Type(), string(v.URN)}, pattern.MatchString)
		})
	})
}

// disrupted names each resource that has a disruption once.
func (r *Report) disrupted() (names []urn.URN) {
	for _, disruption := range r.Disruptions {
		names = append(names, disruption.URN)
	}
	return slices.Compact(names)
}

// Inconclusive is an error if the preview failed, and either shows nothing or was to be held to these operations.
func (r *Report) Inconclusive(ops []Op) error {
	if r.Incomplete && (len(ops) > 0 || len(r.Resources) == 0) {
		return errors.New("the preview failed, so it cannot show all that the change would do; fix its errors and run `pulumi preview --json` again")
	}
	return nil
}
