package typed_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/pulumi/typed"
	"github.com/evenkeel/evenkeel/internal/pulumi/typed/typedtest"
	"github.com/evenkeel/evenkeel/internal/sim"
	"github.com/evenkeel/evenkeel/internal/sim/simtest"
)

type values = typedtest.Values

const unknown = typedtest.Unknown

type boxInputs struct {
	Name     string            `pulumi:"name,replace" doc:"-"`
	Role     string            `pulumi:"role,required" doc:"-"`
	Mode     string            `pulumi:"mode" enum:"fast,safe" default:"safe" doc:"How."`
	Size     *int32            `pulumi:"size" min:"0" doc:"-"`
	Strict   bool              `pulumi:"strict" default:"true" doc:"-"`
	Wait     time.Duration     `pulumi:"wait" doc:"-"`
	Range    *netip.Prefix     `pulumi:"range" doc:"-"`
	Password string            `pulumi:"password,secret" doc:"-"`
	Subnets  []string          `pulumi:"subnets,set" doc:"-"`
	Labels   map[string]string `pulumi:"labels" doc:"-"`
	Template *boxTemplate      `pulumi:"template" doc:"-"`
	Disks    []boxTemplate     `pulumi:"disks" doc:"-"`
	Extra    property.Value    `pulumi:"extra" doc:"-"`
}

type boxTemplate struct {
	ID      string `pulumi:"id,replace" doc:"-"`
	Version string `pulumi:"version,numeric" doc:"-"`
}

type boxOutputs struct {
	ARN     string `pulumi:"arn,stable,home" doc:"-"`
	Summary string `pulumi:"summary" doc:"-"`
	Note    string `pulumi:"__note"`
}

type (
	box       = typed.Resource[boxInputs, boxOutputs]
	boxChange = typed.Change[boxInputs, boxOutputs]
	boxRead   = typed.Read[boxInputs, boxOutputs]
)

func newBox() *box {
	write := func(_ context.Context, c *boxChange) error {
		c.ID, c.Outputs = "box/"+c.Inputs.Role, boxOutputs{ARN: sim.ARN("box", "web"), Summary: "acts as " + c.Inputs.Role}
		return nil
	}
	return &box{
		Name: "Box", Create: write, Update: write,
		Read:   func(context.Context, *boxRead) error { return nil },
		Delete: func(context.Context, *typed.Delete[boxInputs, boxOutputs]) error { return nil },
	}
}

func pkgOf(member typed.Member) typed.Package {
	return typed.Package{Name: "test", Members: []typed.Member{member}, Config: &typed.Config[struct{}]{}}
}

func serve(t *testing.T, declared *box) *typedtest.Resource {
	return typedtest.New(t, pkgOf(declared), "Box", awsapi.New(simtest.New(t, sim.Options{}).Config(), awsapi.Tuning{}))
}

func with(extra values) values {
	inputs := values{"role": "admin"}
	maps.Copy(inputs, extra)
	return inputs
}

func up(t *testing.T, r *typedtest.Resource, extra values) typedtest.Step {
	t.Helper()
	step, err := r.Up(with(extra))
	if err != nil {
		t.Fatal(err)
	}
	return step
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func failsWith(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func TestEveryBadInputIsReportedOnItsProperty(t *testing.T) {
	_, err := serve(t, newBox()).Preview(values{
		"mode": "slow", "size": 1.5, "strict": "yes", "wait": 30, "Sub-nets": []any{}, "labels": values{"a.b": 1},
		"disks": []any{nil, values{"version": true}}, "template": "lt-1", "range": "10.0.0.0",
	})
	equal(t, err, typedtest.Failures{
		"role":             "role is required",
		"mode":             "must be one of fast, safe",
		"size":             "must be a whole number",
		"strict":           "must be true or false",
		"wait":             `must be a duration with its unit, such as "90s" or "15m"`,
		`["Sub-nets"]`:     "there is no such input; did you mean subnets?",
		`labels["a.b"]`:    "must be a string",
		"disks[0]":         "must not be null",
		"disks[1].version": "must be a number or a string",
		"template":         "must be an object",
		"range":            `netip.ParsePrefix("10.0.0.0"): no '/'`,
	})
	_, err = serve(t, newBox()).Preview(values{"role": "", "size": 1 << 40, "wait": "-1s"})
	equal(t, err, typedtest.Failures{"role": "must not be empty", "size": "is out of range", "wait": "must not be negative"})
}

func TestDiff(t *testing.T) {
	type kinds = map[string]string
	for name, test := range map[string]struct {
		before, after values
		want          kinds
	}{
		"a default spelt out":       {nil, values{"mode": "safe", "strict": true}, nil},
		"empty and absent":          {nil, values{"subnets": []any{}, "labels": values{}, "name": "", "size": nil}, nil},
		"a number as a string":      {values{"template": values{"version": 3}}, values{"template": values{"version": "3"}}, nil},
		"a duration respelt":        {values{"wait": "60s"}, values{"wait": "1m"}, nil},
		"a set reordered":           {values{"subnets": []any{"a", "b"}}, values{"subnets": []any{"b", "a"}}, nil},
		"a set changed":             {values{"subnets": []any{"a", "b"}}, values{"subnets": []any{"a", "a"}}, kinds{"subnets": "UPDATE"}},
		"a pointer set to zero":     {nil, values{"size": 0}, kinds{"size": "ADD"}},
		"an empty label":            {values{"labels": values{"a": "1"}}, values{"labels": values{"x/y": ""}}, kinds{"labels.a": "DELETE", `labels["x/y"]`: "ADD"}},
		"a nested update":           {values{"template": values{"id": "a", "version": 1}}, values{"template": values{"id": "a", "version": unknown}}, kinds{"template.version": "UPDATE"}},
		"a nested replacement":      {values{"template": values{"id": "a"}}, values{"template": values{"id": "b"}}, kinds{"template.id": "UPDATE_REPLACE"}},
		"its parent removed":        {values{"template": values{"id": "a"}}, nil, kinds{"template": "DELETE_REPLACE"}},
		"its parent unknown":        {values{"template": values{"id": "a"}}, values{"template": unknown}, kinds{"template": "UPDATE_REPLACE"}},
		"its parent added, without": {nil, values{"template": values{"version": 1}}, kinds{"template": "ADD"}},
		"a list grown":              {values{"disks": []any{values{"version": 1}}}, values{"disks": []any{values{"version": 1}, values{}}}, kinds{"disks[1]": "ADD"}},
		"anything, deep down":       {values{"extra": values{"a": []any{1}}}, values{"extra": values{"a": []any{2}}}, kinds{"extra": "UPDATE"}},
		"a value made secret":       {values{"name": "web"}, values{"name": typedtest.Secret("web")}, kinds{"name": "UPDATE"}},
		"a secret unknown":          {values{"password": "hunter2"}, values{"password": unknown}, kinds{"password": "UPDATE"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := serve(t, newBox())
			up(t, r, test.before)
			step, err := r.Preview(with(test.after))
			equal(t, err, nil)
			equal(t, step.Diff, test.want)
		})
	}
}

func TestUnknownIsNotTheSameAsEmpty(t *testing.T) {
	declared := newBox()
	declared.Check = func(_ context.Context, c *typed.Check[boxInputs, boxOutputs]) error {
		got := map[string][2]bool{}
		for _, path := range []string{"name", "size", "template.id", "disks", "disks[0].id", "disks[0].version"} {
			got[path] = [2]bool{c.Given(path), c.Known(path)}
		}
		equal(t, got, map[string][2]bool{
			"name": {true, true}, "size": {false, true}, "template.id": {true, false},
			"disks": {true, false}, "disks[0].id": {true, true}, "disks[0].version": {true, false},
		})
		c.Fail("name", "checked")
		return nil
	}
	_, err := serve(t, declared).Preview(with(values{"name": "", "template": unknown, "disks": []any{values{"id": "a", "version": unknown}}}))
	equal(t, err, typedtest.Failures{"name": "checked"})
}

func TestOnlyStableOutputsAreKnownInAPreview(t *testing.T) {
	r := serve(t, newBox())
	step, _ := r.Preview(with(nil))
	equal(t, []any{step.Outputs["arn"], step.Outputs["role"]}, []any{unknown, "admin"})
	up(t, r, nil)
	step, _ = r.Preview(values{"role": unknown})
	equal(t, []any{step.Outputs["arn"], step.Outputs["summary"], step.Outputs["role"]}, []any{sim.ARN("box", "web"), unknown, unknown})
}

func TestSecretsFollowTheirText(t *testing.T) {
	declared := newBox()
	r := serve(t, declared)
	secret := values{"role": typedtest.Secret("hunter\"2"), "password": "swordfish"}
	up(t, r, secret)
	equal(t, r.ID, "box/[secret]")
	equal(t, r.Outputs["summary"], typedtest.Secret("acts as hunter\"2"))
	equal(t, r.Outputs["password"], typedtest.Secret("swordfish"))

	before := r.State
	equal(t, r.Refresh(), nil)
	equal(t, r.State, before)

	declared.Update = func(_ context.Context, c *boxChange) error {
		c.Warn("trying " + c.Inputs.Password)
		return fmt.Errorf("no role %q, nor %s", c.Old.Inputs.Role, c.Inputs.Role)
	}
	secret["role"] = typedtest.Secret("hunter3")
	_, err := r.Up(with(secret))
	equal(t, err.Error(), `no role "[secret]", nor [secret]`)
	equal(t, r.Messages(), "warning: trying [secret]")
}

func TestAFailedChangeIsTriedAgainEvenAfterARefresh(t *testing.T) {
	declared := newBox()
	r := serve(t, declared)
	declared.Create = func(context.Context, *boxChange) error { return errors.New("refused") }
	_, err := r.Up(with(nil))
	failsWith(t, err, "refused")
	equal(t, r.ID, "")

	declared.Create = func(_ context.Context, c *boxChange) error {
		c.ID, c.Outputs.Note = "half", "kept"
		return errors.New("stuck")
	}
	_, err = r.Up(with(nil))
	failsWith(t, err, "stuck")
	equal(t, r.Refresh(), nil)
	equal(t, []any{r.ID, r.Outputs["__note"]}, []any{"half", "kept"})
	equal(t, up(t, r, nil).Op, "update")
	equal(t, up(t, r, nil).Op, "same")
}

func TestTimeoutAndCancelEndAHookAndKeepItsState(t *testing.T) {
	for want, arrange := range map[string]func(*typedtest.Resource){
		"custom timeout of 1m30s ran out": func(r *typedtest.Resource) { r.Timeout = 90 },
		"interrupted": func(r *typedtest.Resource) {
			time.AfterFunc(time.Hour, func() { _, _ = r.Server.Cancel(context.Background(), nil) })
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			declared := newBox()
			declared.Create = func(ctx context.Context, c *boxChange) error {
				c.ID = "begun"
				<-ctx.Done()
				return ctx.Err()
			}
			r := serve(t, declared)
			arrange(r)
			_, err := r.Up(with(nil))
			failsWith(t, err, want)
			equal(t, r.ID, "begun")
		})
	}
}

func TestRefreshKeepsTheStoredSpellingAndShowsDrift(t *testing.T) {
	declared := newBox()
	declared.Read = func(_ context.Context, r *boxRead) error {
		r.Inputs.Role, r.Inputs.Subnets, r.Inputs.Strict = "other", []string{"a", "b"}, false
		r.Inputs.Template = &boxTemplate{ID: "moved", Version: "3"}
		return nil
	}
	r := serve(t, declared)
	up(t, r, values{"role": typedtest.Secret("admin"), "wait": "60s", "subnets": []any{"b", "a"}, "template": values{"id": "a", "version": 3}})
	equal(t, r.Refresh(), nil)
	equal(t, r.Inputs, values{
		"role": typedtest.Secret("other"), "wait": "60s", "subnets": []any{"b", "a"}, "mode": "safe", "strict": false,
		"template": values{"id": "moved", "version": 3.0},
	})
}

func TestImportStartsFromTheDefaults(t *testing.T) {
	declared := newBox()
	declared.Read = func(_ context.Context, r *boxRead) error {
		r.Gone = r.ID == "missing" || !r.Importing
		r.Inputs.Role = "admin"
		return nil
	}
	r := serve(t, declared)
	equal(t, r.Import("missing"), nil)
	equal(t, r.ID, "")
	equal(t, r.Import("web"), nil)
	equal(t, r.Inputs, values{"role": "admin", "mode": "safe", "strict": true})
	equal(t, up(t, r, nil).Op, "same")
}

func TestAnAutomaticNameLastsUntilAReplacement(t *testing.T) {
	declared := newBox()
	declared.Check = func(_ context.Context, c *typed.Check[boxInputs, boxOutputs]) error {
		c.AutoName("name", 10)
		return nil
	}
	r := serve(t, declared)
	first := up(t, r, nil).Outputs["name"].(string)
	if !regexp.MustCompile(`^we-[0-9a-f]{7}$`).MatchString(first) {
		t.Errorf("the name is %q", first)
	}
	equal(t, up(t, r, values{"mode": "fast"}).Outputs["name"], first)
	if step := up(t, r, values{"template": values{"id": "a"}}); step.Op != "replace" || step.Outputs["name"] == first {
		t.Errorf("the replacement is %+v", step)
	}
}

func TestAnotherAccountOrRegionIsAnErrorNotAnAbsence(t *testing.T) {
	declared := newBox()
	declared.Read = func(ctx context.Context, r *boxRead) error {
		_, err := r.AWS(ctx)
		return err
	}
	r := serve(t, declared)
	up(t, r, nil)
	equal(t, r.Refresh(), nil)
	r.Outputs["arn"] = "arn:aws:box:eu-west-1:" + sim.Account + ":web"
	failsWith(t, r.Refresh(), "in region eu-west-1, but the provider is set to us-east-1")
	r.Outputs["arn"] = "arn:aws:box:us-east-1:999999999999:web"
	failsWith(t, r.Refresh(), "in account 999999999999, but the credentials are for "+sim.Account)
}

func TestStateIsUpgradedButNeverDowngraded(t *testing.T) {
	old := serve(t, newBox())
	up(t, old, nil)
	declared := newBox()
	declared.Upgrades = append(declared.Upgrades, func(inputs, outputs property.Map) (property.Map, property.Map) {
		return inputs.Set("role", property.New("role/"+inputs.Get("role").AsString())), outputs
	})
	next := serve(t, declared)
	next.State = old.State
	equal(t, next.Refresh(), nil)
	equal(t, up(t, next, values{"role": "role/admin"}).Op, "same")
	old.State = next.State
	failsWith(t, old.Delete(), "state has version 2, and this provider reads up to version 1")
}

func TestSchema(t *testing.T) {
	text, err := pkgOf(newBox()).Schema()
	equal(t, err, nil)
	var schema struct {
		Resources map[string]struct {
			InputProperties, Properties map[string]values
			RequiredInputs, Required    []string
		}
		Types map[string]values
	}
	equal(t, json.Unmarshal(text, &schema), nil)
	got := schema.Resources["test:index:Box"]
	equal(t, got.RequiredInputs, []string{"role"})
	equal(t, got.Required, []string{"arn", "mode", "role", "strict", "summary"})
	equal(t, got.InputProperties["mode"], values{"$ref": "#/types/test:index:BoxMode", "description": "How. Defaults to `safe`."})
	equal(t, schema.Types["test:index:BoxMode"]["enum"], []any{values{"value": "fast"}, values{"value": "safe"}})
	equal(t, got.Properties["password"]["secret"], true)
	equal(t, got.Properties["__note"], values(nil))

	type bare struct {
		Name string `pulumi:"name"`
	}
	_, err = pkgOf(&typed.Function[bare, struct{}]{Name: "get"}).Schema()
	failsWith(t, err, "no doc tag: get.name")
}
