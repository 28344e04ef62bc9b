package rollout

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel/evenkeel/internal/launch"
	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/set"
)

// format1Journal is what testdata/journal.v1.json holds.
func format1Journal() Journal {
	at := time.UnixMilli(1798173021123).UTC()
	const id = "lt-0123456789abcdef0"
	journal := Journal{
		Course: Forward, Cause: "i-0123456789abcdef0 was not ready", Started: at, Size: 100000,
		Ledger: Ledger{
			Owner: Sizes{100000, 100000, 100000}, Held: Sizes{100000, 125000, 125000}, Before: Sizes{100000, 100001, 100001},
			ResizedAt: at.Add(time.Second), Unconfirmed: true, Resurges: 3,
		},
		Suspended: SuspendableProcesses, Failures: 10000, Replaced: 100000, Replacing: true, Drains: true, Proven: true,
		Pointer: "0a1b2c3d", Aim: "4e5f6a7b", Retargeted: true,
		Pointing: Target{{TemplateID: id, Version: launch.Latest}, {TemplateID: "lt-0fedcba9876543210", Version: "12"}},
		Back:     Target{{Configuration: "web, v=1 target=@2"}},
		Cutoff:   at.Add(-time.Hour), CutoffKey: "8c9d0e1f", VictimsAt: at.Add(time.Minute),
		Refresh:   RefreshRecord{Chosen: true, ID: "08b91cf7-8fa6-48af-b6a6-d227f40f1b9b", Purpose: "1a2b3c4d", Total: 100000, AskedAt: at, After: "5e6f7a8b", Like: "9c0d1e2f"},
		Abandoned: Abandoned{Target: Target{{Configuration: "web target=3"}}, Pointer: "2a3b4c5d"},
	}
	for n := range 50 {
		journal.Victims = append(journal.Victims, digestOf(strings.Repeat("i", n)))
	}
	return journal
}

// fullJournal sets every field, each as long as it can get.
func fullJournal() Journal {
	j := format1Journal()
	j.Zones, j.Paused, j.Raised, j.Lift, j.ScheduledAt, j.Extra, j.Lifted = 6, true, true, 25000, j.Started.Add(time.Hour), 6, poolProcesses
	j.Suspended = set.Without(j.Suspended, j.Lifted)
	j.Guard, j.Witness, j.Draining = Guard{On: true, All: true, Owners: j.Victims[:2]}, Witness{Until: j.Started, Except: j.Victims[2:]}, j.Victims[:3]
	j.Excused, j.Slowest, j.Image = []report.Setting{SettingWaitForSignal, SettingHealthURL, SettingHealthCommand}, 899999999999, "ami-0123456789abcdef0"
	j.OldAnswers = true
	j.Care = Care{
		Surge: &Amount{Value: 50, Percent: true}, Canary: 2, Bake: time.Hour, ReadyTimeout: time.Minute, DrainTimeout: time.Hour, Poll: time.Minute,
		OnFailure: FailureStop, Protected: ProtectedWait, Suspend: []string{"AZRebalance"}, Alarms: []string{"5xx, or slow", "ü"},
		StartupTaints: []string{"example.com/starting"}, WaitForSignal: true, Needs: []report.Setting{SettingHealthURL},
	}
	a := &j.Abandoned
	a.At, a.Aim, a.Version, a.Gate, a.Bad = j.Started, j.Aim, "12", SettingHealthURL, []string{"0a1b2", "3c4d5"}
	a.Instance, a.Runner, a.Cause = "i-0123456789abcdef0", "ci-7/4242/ABCDEF", "i-0123456789abcdef0 was not ready after 15m0s"
	return j
}

func fixture(t *testing.T, name string) (tags map[string]string) {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	if err == nil {
		err = json.Unmarshal(content, &tags)
	}
	if err != nil {
		t.Fatal(err)
	}
	return tags
}

func TestFormat2Opens(t *testing.T) {
	if got, err := ReadJournal(fixture(t, "journal.v2.json")); err != nil || !reflect.DeepEqual(got, fullJournal()) {
		t.Fatalf("read %+v, %v\nwant %+v", got, err, fullJournal())
	}
}

func TestNoConsentComesFromATag(t *testing.T) {
	tags := fullJournal().Tags()
	tags[tagCare] = "v=2 protected=replace poll=1ms unavailable=100% force=1"
	if got := Remembered(tags); !reflect.DeepEqual(got, DefaultPolicy()) {
		t.Fatalf("the policy is %+v", got)
	}
}

func TestListsThatDoNotFitMustBeGivenAgain(t *testing.T) {
	policy := DefaultPolicy()
	policy.Alarms = []string{strings.Repeat("a", 255)}
	if care := careOf(policy, Intent{}); care.Alarms != nil || !slices.Equal(care.lacks(DefaultPolicy(), Intent{}), []report.Setting{SettingAlarm}) {
		t.Fatalf("the journal keeps %+v", care)
	}
}

// The file is what format 1 stores. It must open, whole, in every later release.
func TestFormat1Opens(t *testing.T) {
	tags := fixture(t, "journal.v1.json")
	got, err := ReadJournal(tags)
	if want := format1Journal(); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("read %+v, %v\nwant %+v", got, err, want)
	}
	if held := readLease(tags); held.holder != "ci-7/4242/ABCDEF" || held.step != 9 || !held.live(got.Started) {
		t.Fatalf("the lease is %+v", held)
	}
	// These are stored too, so how they are computed is part of the format.
	launch := Launch{Base: Source{TemplateID: "lt-1", Version: "2"}, Overrides: []Override{{InstanceType: "m5.large", ImageID: "ami-1"}}}
	digests := []string{launch.pointer(), launch.aim(Catalog{launch.Base: {Pinned: launch.Base}}), digestOf("i-1")}
	if got, want := strings.Join(digests, " "), "785413df c997fcfe 8QWxHf"; got != want {
		t.Fatalf("the digests are %s, want %s", got, want)
	}
}

func TestTheJournalFitsItsTags(t *testing.T) {
	journal := fullJournal()
	for _, field := range reflect.VisibleFields(reflect.TypeOf(journal)) {
		if reflect.ValueOf(journal).FieldByIndex(field.Index).IsZero() {
			t.Errorf("this test does not set %s", field.Name)
		}
	}
	tags := journal.Tags()
	if got, err := ReadJournal(tags); err != nil || !reflect.DeepEqual(got, journal) {
		t.Fatalf("read back %+v, %v", got, err)
	}
	journal.Cause = strings.Repeat("ü\n", 400)
	journal.Abandoned.Cause, journal.Abandoned.Runner = journal.Cause, strings.Repeat("ü", 80)
	for key, value := range journal.Tags() {
		if length := len([]rune(value)); length > tagValueLength || !isJournalTag(key) || strings.Contains(value, "\n") {
			t.Errorf("%s holds %d characters: %s", key, length, value)
		}
	}
}

func TestAJournalWrittenInPartStillOpens(t *testing.T) {
	for key := range fullJournal().Tags() {
		tags := fullJournal().Tags()
		delete(tags, key)
		journal, err := ReadJournal(tags)
		if err != nil || key != tagHeld && journal.Surge() != 25000 {
			t.Errorf("without %s: surge %d, %v", key, journal.Surge(), err)
		}
	}
}

func TestAJournalThatCannotBeReadIsNamed(t *testing.T) {
	for says, damage := range map[string]map[string]string{
		"evenkeel:held is in format 3":  {tagHeld: "v=3 owner=1/2/3"},
		"evenkeel:held is damaged":      {tagHeld: "v=1 owner=1/two/3"},
		"less than the owner's size":    {tagHeld: "v=1 owner=1/5/9 held=1/4/9"},
		"does not start with a format":  {tagRoll: "true"},
		`"sideways" is no course`:       {tagRoll: "v=1 course=sideways"},
		"is not a template and a versi": {tagBack: "lt-1"},
	} {
		tags := fullJournal().Tags()
		maps.Copy(tags, damage)
		if _, err := ReadJournal(tags); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%v gives %v, want %q", damage, err, says)
		}
	}
}
