package cfnpolicy

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
	"github.com/evenkeel/evenkeel/internal/set"
)

var rollingFields = []string{
	"MaxBatchSize", "MinInstancesInService", "PauseTime", "WaitOnResourceSignals",
	"MinSuccessfulInstancesPercent", "MinActiveInstancesPercent", "SuspendProcesses",
}

// largestBatch is far above CloudFormation's limit, which a roll does not share.
const largestBatch = 1_000_000

func (t *translation) rolling(f field) error {
	update, err := f.open(rollingFields...)
	if err != nil {
		return err
	}
	t.batch(update.get("MaxBatchSize").or("1"))
	t.note(update.get("MinInstancesInService"), "no effect: new instances come first, and only %s lowers the floor", rollout.SettingMaxUnavailable)

	signals := update.get("WaitOnResourceSignals")
	t.set(signals, rollout.SettingWaitForSignal, func() (_ string, err error) {
		t.Policy.WaitForSignal, err = signals.flag()
		return strconv.FormatBool(t.Policy.WaitForSignal), err
	})
	// What PauseTime means is the file's to say, even where the user has overruled the signals.
	isDeadline, err := signals.or("false").flag()
	if err != nil {
		isDeadline = t.Policy.WaitForSignal
	}
	if pause := update.get("PauseTime"); !isDeadline {
		t.set(pause, rollout.SettingBake, func() (_ string, err error) {
			t.Policy.Bake, err = pause.duration()
			return t.Policy.Bake.String(), err
		})
	} else if t.Policy.WaitForSignal {
		t.deadline(pause)
	} else {
		t.note(pause, "not used: it is the deadline for signals")
	}
	successful, active := update.get("MinSuccessfulInstancesPercent"), update.get("MinActiveInstancesPercent")
	if t.Policy.WaitForSignal && active.present() {
		// Left out, it still lets no signal fail.
		successful = successful.or("100")
	}
	t.failures(successful, active)
	t.suspend(update.get("SuspendProcesses"))
	return nil
}

func (t *translation) batch(f field) {
	if t.alone && t.given(rollout.SettingMaxUnavailable) && !t.given(rollout.SettingSurge) {
		t.Policy.Surge = rollout.Amount{}
		t.note(f, "%s 0, as MaxSize is 1", rollout.SettingSurge)
		return
	}
	if t.alone && !t.given(rollout.SettingSurge) {
		t.Undecided = append(t.Undecided, report.Refuse("MaxSize is 1, so CloudFormation ended the instance before it launched the next, and never ran two").
			FixedBy("give %s to run two for a while, or %s to have none for a while", rollout.SettingSurge.To("1"), rollout.SettingMaxUnavailable.To("1")).Blaming(rollout.SettingSurge))
	}
	t.set(f, rollout.SettingSurge, func() (string, error) {
		size, err := f.number(1, largestBatch)
		t.Policy.Surge = rollout.Amount{Value: size}
		return t.Policy.Surge.String(), err
	})
}

func (t *translation) deadline(f field) {
	f = f.or("PT5M")
	t.set(f, rollout.SettingReadyTimeout, func() (_ string, err error) {
		t.Policy.ReadyTimeoutChosen = true
		if t.Policy.ReadyTimeout, err = f.duration(); err == nil && t.Policy.ReadyTimeout == 0 {
			err = errors.New("is 0, which leaves no time for a signal")
		}
		return t.Policy.ReadyTimeout.String(), err
	})
}

// failures allows what the strictest of the percentages allows.
func (t *translation) failures(percentages ...field) {
	strictest := 0
	for _, f := range percentages {
		if percent, err := f.or("0").number(0, 100); err == nil {
			strictest = max(strictest, percent)
		}
	}
	for _, f := range percentages {
		t.set(f, "max-failures", func() (string, error) {
			t.Policy.MaxFailures = rollout.Amount{Value: 100 - strictest, Percent: true}
			percent, err := f.number(0, 100)
			if percent < strictest {
				return t.Policy.MaxFailures.String() + ", as the other percentage is stricter", err
			}
			return t.Policy.MaxFailures.String(), err
		})
	}
}

// suspend adds to what a roll suspends anyway.
func (t *translation) suspend(f field) {
	needed := []string{"Launch", "Terminate", "AddToLoadBalancer"}
	if t.Strategy == rollout.StrategyRefresh {
		needed = append(needed, rollout.RefreshProcesses...)
	}
	t.set(f, rollout.SettingSuspend, func() (string, error) {
		processes, err := f.list()
		var running []string
		for _, process := range processes {
			switch {
			case slices.Contains(needed, process):
				running = append(running, process)
			case slices.Contains(rollout.SuspendableProcesses, process):
				t.Policy.Suspend = set.Of(t.Policy.Suspend, []string{process})
			default:
				err = fmt.Errorf("has %q, which is no scaling process", process)
			}
		}
		became := strings.Join(t.Policy.Suspend, ",")
		if len(running) > 0 {
			became += "; a roll needs " + strings.Join(running, ",")
		}
		return became, err
	})
}

// replacing stands in for a second group with a surge as large as the first. Its signals are those of the CreationPolicy.
func (t *translation) replacing(willReplace field, found source) error {
	t.set(willReplace, rollout.SettingSurge, func() (string, error) {
		t.Policy.Surge = rollout.Amount{Value: 100, Percent: true}
		return "100%, in the same group", nil
	})
	top := field{name: "CreationPolicy", resolver: &resolver{template: found.template}}
	top.node, top.err = top.resolver.resolve(found.creationPolicy)
	creation, err := top.open("ResourceSignal", "AutoScalingCreationPolicy")
	if err != nil {
		return err
	}
	signal, signalErr := creation.get("ResourceSignal").open("Count", "Timeout")
	success, successErr := creation.get("AutoScalingCreationPolicy").open("MinSuccessfulInstancesPercent")
	if err := errors.Join(signalErr, successErr); err != nil {
		return err
	}
	if signal.present() {
		count := signal.get("Count").or("1")
		t.set(count, rollout.SettingWaitForSignal, func() (string, error) {
			signals, err := count.number(0, largestBatch)
			t.Policy.WaitForSignal = signals > 0
			return strconv.FormatBool(t.Policy.WaitForSignal), err
		})
		if t.Policy.WaitForSignal {
			t.deadline(signal.get("Timeout"))
		}
	}
	t.failures(success.get("MinSuccessfulInstancesPercent"))
	return nil
}
