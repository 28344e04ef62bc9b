package access

import "github.com/evenkeel/evenkeel/internal/eks/access/accessplan"

// The parts of the model that fronts fill in or show. Package accessplan describes each.
type (
	Principal = accessplan.Principal
	Kind      = accessplan.Kind
	Policy    = accessplan.Policy
	NodeType  = accessplan.NodeType
	Store     = accessplan.Store
	Mode      = accessplan.Mode
	Held      = accessplan.Held
	Wish      = accessplan.Wish
	Parts     = accessplan.Parts
	Request   = accessplan.Request
	Overrides = accessplan.Overrides
	Plan      = accessplan.Plan
	Shift     = accessplan.Shift
	Action    = accessplan.Action
	Flaw      = accessplan.Finding
	Stuck     = accessplan.Stuck
)

// Their values.
const (
	Role, User                       = accessplan.Role, accessplan.User
	AWSAuth, AccessEntry             = accessplan.AWSAuth, accessplan.AccessEntry
	ModeConfigMap, ModeBoth, ModeAPI = accessplan.ModeConfigMap, accessplan.ModeBoth, accessplan.ModeAPI
	Add, Update, Remove              = accessplan.Add, accessplan.Update, accessplan.Remove
	AdminPolicy                      = accessplan.AdminPolicy
)

// NodeTypes lists every node type.
var NodeTypes = accessplan.NodeTypes

// SamePrincipal reports whether two spellings name one identity.
func SamePrincipal(a, b string) bool {
	first, _ := accessplan.ParsePrincipal(a)
	second, _ := accessplan.ParsePrincipal(b)
	return first.Key() == second.Key()
}
