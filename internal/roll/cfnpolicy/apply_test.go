package cfnpolicy

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
)

func defaults() Settings { return Settings{Policy: rollout.DefaultPolicy()} }

func sample(t testing.TB, name string) string {
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestEveryFormGivesTheSamePolicy(t *testing.T) {
	want := defaults()
	want.Policy.ReadyTimeoutChosen = true
	want.Policy.WaitForSignal, want.Policy.ReadyTimeout, want.Policy.Suspend = true, 10*time.Minute, []string{"AZRebalance", "ScheduledActions"}
	want.Policy.Surge, want.Policy.MaxFailures = rollout.Amount{Value: 3}, rollout.Amount{Value: 20, Percent: true}

	const fields = `{"MaxBatchSize": 3, "PauseTime": "PT10M", "WaitOnResourceSignals": "True", "MinSuccessfulInstancesPercent": 80.0, "SuspendProcesses": ["ScheduledActions"]}`
	const policy = `{"AutoScalingRollingUpdate": ` + fields + `}`
	inYAML, inJSON := sample(t, "template.yaml"), sample(t, "template.json")
	quoted, _ := json.Marshal(inYAML)
	for name, text := range map[string]string{
		"a YAML template": inYAML, "a JSON template": inJSON,
		"get-template of YAML": `{"TemplateBody": ` + string(quoted) + `}`, "get-template of JSON": `{"TemplateBody": ` + inJSON + `}`,
		"the fields": fields, "the policy": policy,
		"cut from JSON":  "\t\t\"UpdatePolicy\": " + policy + ",\n",
		"cut from YAML":  "---\n    UpdatePolicy: " + policy + "\n---\n",
		"a resource":     "Web:\n  Type: " + groupType + "\n  UpdatePolicy: " + policy,
		"an anchor":      "Metadata: &common " + fields + "\nUpdatePolicy:\n  AutoScalingRollingUpdate:\n    <<: *common\n    WaitOnResourceSignals: yes",
		"in camel case":  strings.NewReplacer("Auto", "auto", "Max", "max").Replace(policy),
		"no replacement": "AutoScalingReplacingUpdate: {WillReplace: 'false'}\nAutoScalingScheduledAction: {}\nAutoScalingRollingUpdate: " + fields,
	} {
		windows := strings.ReplaceAll(text, "\n", "\r\n")
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
		for saved, text := range map[string]string{"clean": text, "with a BOM and CRLF": "\ufeff" + windows, "in UTF-16": wide} {
			if got, _, err := NewDocument(text).Apply(defaults(), Options{}); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s, %s: got %+v, %v", name, saved, got, err)
			}
		}
	}
}

func TestTheNotesSayWhatEachFieldBecame(t *testing.T) {
	_, notes, err := NewDocument(sample(t, "template.yaml")).Apply(defaults(), Options{Gave: func(s report.Setting) bool { return s == rollout.SettingSuspend }})
	got := notes.Spell(report.CommandLine{})
	want := []string{
		"MaxBatchSize 3 (by the default of Stage) -> --surge 3",
		"MinInstancesInService (not resolved) -> no effect: new instances come first, and only --max-unavailable lowers the floor",
		"WaitOnResourceSignals true (by the default of Stage) -> --wait-for-signal true",
		"PauseTime PT10M (by the default of Minutes) -> --ready-timeout 10m0s",
		"MinSuccessfulInstancesPercent 80 -> --max-failures 20%",
		"MinActiveInstancesPercent 50 -> --max-failures 20%, as the other percentage is stricter",
		"SuspendProcesses ScheduledActions (by the default of Stage) -> not used: the --suspend that you gave wins",
	}
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %v:\n%s", err, strings.Join(got, "\n"))
	}
}

func group(id, body string) string {
	return "\n  " + id + ": {Type: '" + groupType + "', " + body + "}"
}

func TestAConditionReadsABooleanInAnySpelling(t *testing.T) {
	const text = "Parameters: {Fast: {Default: True}}\nConditions: {IsFast: !Equals [!Ref Fast, 'true']}\nUpdatePolicy: {MaxBatchSize: !If [IsFast, 5, 1]}"
	if got, _, err := NewDocument(text).Apply(defaults(), Options{}); err != nil || got.Policy.Surge.Value != 5 {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestWillReplaceTakesItsSignalsFromTheCreationPolicy(t *testing.T) {
	text := "Resources:" + group("Web", `UpdatePolicy: {AutoScalingReplacingUpdate: {WillReplace: true}},
    CreationPolicy: {ResourceSignal: {Count: 2, Timeout: PT1H}, AutoScalingCreationPolicy: {MinSuccessfulInstancesPercent: 90}}`)
	got, _, err := NewDocument(text).Apply(defaults(), Options{})
	if p := got.Policy; err != nil || !p.WaitForSignal || p.ReadyTimeout != time.Hour || p.Surge.String() != "100%" || p.MaxFailures.String() != "10%" {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestAResourceIsChosenAmongSeveral(t *testing.T) {
	text := "Resources:" + group("A", "UpdatePolicy: {MaxBatchSize: 2}") + group("B", "UpdatePolicy: {MaxBatchSize: 5}")
	if got, _, err := NewDocument(text).Apply(defaults(), Options{Resource: "B"}); err != nil || got.Policy.Surge.Value != 5 {
		t.Fatalf("got %+v, %v", got, err)
	}
	for _, resource := range []string{"", "C"} {
		if _, _, err := NewDocument(text).Apply(defaults(), Options{Resource: resource}); err == nil || !strings.Contains(err.Error(), "(A, B)") {
			t.Errorf("with %q: %v", resource, err)
		}
	}
}

func TestWhatCannotBeUsedIsNamed(t *testing.T) {
	const batchOfN = "UpdatePolicy: {MaxBatchSize: !Ref N}\nParameters:\n  N: "
	const refresh = "AutoScalingInstanceRefresh: {Strategy: Rolling, Preferences: "
	for text, says := range map[string]string{
		"# nothing":                        "it is empty",
		"template.yaml":                    "the text of one is wanted",
		"a: [":                             "neither JSON nor YAML: line 1",
		"```yaml\nMaxBatchSize: 2\n```":    "line 1 is a Markdown fence",
		"UpdatePolicy:\n\tMaxBatchSize: 2": "line 2 is indented with a tab",
		"{\n\t\"a\": \"\\ud83d\\ude80\",\n\t\"b\": 1,\n}": "line 4: invalid character",
		"a: 1\n---\nb: 2":                                                       "more than one YAML document",
		"Resources: {}":                                                         "no Auto Scaling group with an UpdatePolicy",
		"UpdatePolicy: {}":                                                      "replaces no instances",
		"{PauseTime: PT1M, MaxBatch: 2}":                                        `has no field "MaxBatch"`,
		`{"PauseTime": "PT1M", "PauseTime": "PT2M"}`:                            "has PauseTime twice",
		"{MaxBatchSize: 0, PauseTime: 300}":                                     `from 1 to 1000000; PauseTime is "300", and must be a duration`,
		"MaxBatchSize: [1]":                                                     "MaxBatchSize must be a single value",
		"WaitOnResourceSignals: maybe":                                          `WaitOnResourceSignals is "maybe"`,
		"{WaitOnResourceSignals: on, PauseTime: PT0S}":                          "no time for a signal",
		"MinActiveInstancesPercent: 101":                                        "from 0 to 100",
		"SuspendProcesses: [Rebalance]":                                         `"Rebalance", which is no scaling process`,
		"MaxBatchSize: !Ref AWS::Region":                                        "MaxBatchSize cannot be resolved: it refers to AWS::Region",
		"MaxBatchSize: '{{resolve:ssm:batch}}'":                                 "dynamic reference",
		"MaxBatchSize: !If [Big, 2, 1]":                                         "no condition Big",
		"MaxBatchSize: !FindInMap [a, b, c]":                                    "mappings have no a.b.c",
		"MaxBatchSize: !Select [2, [1, 2]]":                                     "no item 2",
		"MaxBatchSize: !GetAtt Sizes.Batch":                                     "Fn::GetAtt cannot be worked out",
		"AutoScalingRollingUpdate: !Transform {a: b}":                           "AutoScalingRollingUpdate cannot be resolved",
		batchOfN + "{Type: Number}":                                             "the parameter N has no default",
		batchOfN + "{Default: 2, NoEcho: true}":                                 "NoEcho",
		batchOfN + "{Default: !Ref N}":                                          "refers to itself",
		refresh + "{CheckpointPercentages: [50, 20]}}":                          "from 51 to 100",
		refresh + "{}}\nAutoScalingRollingUpdate: {}":                           "exclude each other",
		"AutoScalingInstanceRefresh: {Preferences: {}}":                         "has no Strategy",
		"AutoScalingInstanceRefresh: {Strategy: ReplaceRootVolume}":             "keeps the instances",
		batchOfN + "{Type: 'AWS::SSM::Parameter::Value<String>', Default: '2'}": "read from Systems Manager",
	} {
		if _, _, err := NewDocument(text).Apply(defaults(), Options{}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q gives %v, want %q", text, err, says)
		}
	}
}

func FuzzAPolicyIsRefusedOrUsable(f *testing.F) {
	f.Add(sample(f, "template.yaml"))
	f.Add(sample(f, "template.json"))
	f.Add("AutoScalingInstanceRefresh: &a {Strategy: Rolling, Preferences: {<<: *a, MaxHealthyPercentage: 100}}")
	f.Add("MaxBatchSize: &a !Join ['', [*a, *a]]")
	f.Fuzz(func(t *testing.T, text string) {
		if got, notes, err := NewDocument(text).Apply(defaults(), Options{}); err == nil && (len(notes) == 0 || len(got.Policy.Problems()) > 0) {
			t.Fatalf("got %+v with the notes %q", got, notes)
		}
	})
}
