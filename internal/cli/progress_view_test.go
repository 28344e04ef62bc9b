package cli

import (
	"fmt"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/evenkeel/evenkeel/internal/roll"
	"github.com/evenkeel/evenkeel/internal/roll/rollout"
	"github.com/evenkeel/evenkeel/internal/textfile"
)

const longCause = "i-0123456789abcdef0 was not ready within 15m: target group a-long-name-of-a-service says that its health checks failed with the code 503"

func frameOf(groups, width, height int) string {
	var view tea.Model = newLiveView(nil)
	send := func(message tea.Msg) { view, _ = view.Update(message) }
	send(tea.WindowSizeMsg{Width: width, Height: height})
	name := ""
	for i := range groups {
		name = fmt.Sprintf("service-%02d", i)
		send(rollout.Event{Group: name, Kind: rollout.EventWarning, Message: "a warning that " + strings.Repeat("goes on ", 12)})
		send(rollout.Event{Group: name, Kind: rollout.EventProgress, Progress: &rollout.Progress{
			Course: rollout.Forward, New: 100, Old: 900, Starting: 250, Ready: 1000, Floor: 1000, Replaced: 100, SecondsLeft: 4000,
			WaitingFor: "250 instances", Workloads: "28 of 30 workloads at full strength",
		}})
	}
	send(rollout.Event{Group: name, Kind: rollout.EventFailure, Message: longCause})
	send(rollout.Event{Group: name, Kind: rollout.EventProgress, Progress: &rollout.Progress{Course: rollout.Back, New: 22, Old: 3, Ready: 25, Floor: 25, Replaced: 7}})
	if groups > 2 {
		send(rollout.Event{Group: "service-00", Kind: roll.EventEnd, Outcome: roll.Done})
	}
	return string(textfile.StripColours([]byte(view.View().Content)))
}

func TestTheLiveViewFitsAnyTerminal(t *testing.T) {
	for _, size := range [][2]int{{80, 24}, {40, 10}, {200, 60}, {20, 3}, {80, 2}} {
		for _, groups := range []int{1, 2, 5, 21, 22, 40} {
			if frame := frameOf(groups, size[0], size[1]); lipgloss.Width(frame) > size[0] || lipgloss.Height(frame) > size[1] {
				t.Errorf("%d groups at %v:\n%s", groups, size, frame)
			}
		}
	}
}

func TestTheLiveViewShowsAFailureFirstAndWhole(t *testing.T) {
	frame := frameOf(40, 80, 24)
	first, _, _ := strings.Cut(frame, "\n")
	if !strings.HasPrefix(first, "service-39") || !strings.HasSuffix(first, "rolling back, 3 to undo") ||
		!strings.Contains(strings.Join(strings.Fields(frame), " "), longCause) || !strings.HasSuffix(frame, "\n20 more: 19 rolling, 1 finished\n") {
		t.Errorf("\n%s", frame)
	}
	if frame := frameOf(2, 80, 24); !strings.Contains(frame, "28 of 30 workloads") || !strings.Contains(frame, "22 as before, 3 to undo") {
		t.Errorf("\n%s", frame)
	}
}
