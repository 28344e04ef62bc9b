package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll"
)

const (
	mostNotable = 8
	// barWidth is the most cells in a group's bar, and briefBarWidth the same where each group has one line.
	barWidth, briefBarWidth = 30, 12
	longestName             = 24
)

// liveView never has more lines than the terminal, since what scrolls off cannot be drawn again.
type liveView struct {
	groups map[string]*liveGroup
	// notable lines are part of the view: lines printed above it faster than it is drawn land in the wrong place.
	notable       []string
	width, height int
}

// liveGroup has no course until its first progress.
type liveGroup struct {
	name string
	roll.Progress
	// cause is its latest failure, and outcome is set once it has ended.
	cause   string
	outcome roll.Outcome
}

func newLiveView(names []string) liveView {
	v := liveView{groups: map[string]*liveGroup{}, width: 80, height: 24}
	for _, name := range names {
		v.groups[name] = &liveGroup{name: name}
	}
	return v
}

func (liveView) Init() tea.Cmd { return nil }

func (v liveView) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		v.width, v.height = cmp.Or(message.Width, v.width), cmp.Or(message.Height, v.height)
	case roll.Event:
		group := cmp.Or(v.groups[message.Group], &liveGroup{name: message.Group})
		switch v.groups[message.Group] = group; message.Kind {
		case roll.EventProgress:
			group.Progress, group.outcome = *message.Progress, ""
		case roll.EventFailure:
			group.cause = message.Message
		case roll.EventEnd:
			group.outcome = message.Outcome
		case roll.EventReady, roll.EventTerminate:
			// The view counts these.
		default:
			v.notable = append(v.notable[max(0, len(v.notable)+1-mostNotable):], eventLine(message))
		}
	}
	return v, nil
}

// liveStates has failing groups first.
var liveStates = []string{"failing", "rolling", "waiting", "finished"}

func (g *liveGroup) rank() int {
	well := slices.Contains([]roll.Outcome{"", roll.Done, roll.Paused, roll.Unchanged}, g.outcome)
	return slices.Index([]bool{!well || g.cause != "" && g.outcome == "", g.outcome == "" && g.Course != "", g.outcome == "", true}, true)
}

func (v liveView) View() tea.View {
	groups := slices.SortedFunc(maps.Values(v.groups), func(a, b *liveGroup) int { return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.name, b.name)) })
	room := max(1, v.height-1)
	var lines []string
	for _, group := range groups {
		lines = append(lines, v.inFull(group)...)
	}
	if len(lines) > room {
		lines = v.inBrief(groups, room)
	}
	for _, line := range slices.Backward(v.notable) {
		own := v.wrap("", line)
		if len(lines)+len(own) > room {
			break
		}
		lines = append(own, lines...)
	}
	return tea.NewView(strings.Join(lines, "\n") + "\n")
}

func (v liveView) wrap(indent, text string) (lines []string) {
	for _, line := range wrapped(text, v.width-len(indent)) {
		lines = append(lines, indent+line)
	}
	return lines
}

func (v liveView) causeOf(g *liveGroup) []string {
	if g.cause == "" || g.rank() > 0 {
		return nil
	}
	return v.wrap("  ", styleBad.Render(g.cause))
}

func (v liveView) inFull(g *liveGroup) []string {
	name := styleHeading.Render(g.name)
	if g.Course == "" || g.outcome != "" {
		return append(v.wrap("", name+" "+g.standing()), v.causeOf(g)...)
	}
	bar, legend := g.bar(barWidth)
	lines := slices.Concat(v.wrap("", name+" "+bar+" "+legend), v.wrap("  ", g.standing()+g.timeLeft()), v.causeOf(g))
	if g.Workloads != "" {
		lines = append(lines, v.wrap("  ", g.Workloads)...)
	}
	if g.WaitingFor != "" {
		lines = append(lines, v.wrap("  ", styleFaint.Render("waiting for "+g.WaitingFor))...)
	}
	return lines
}

// inBrief gives each group a line, and a failing one its cause too. It counts those that do not fit.
func (v liveView) inBrief(groups []*liveGroup, room int) (lines []string) {
	nameWidth, fit := 0, lipgloss.NewStyle().MaxWidth(v.width)
	for _, g := range groups {
		nameWidth = max(nameWidth, min(longestName, lipgloss.Width(g.name)))
	}
	for i, g := range groups {
		bar, _ := g.bar(briefBarWidth)
		line := styleHeading.Render(g.name) + strings.Repeat(" ", max(0, nameWidth-lipgloss.Width(g.name))+1) + bar + strings.Repeat(" ", max(0, briefBarWidth-lipgloss.Width(bar))+1)
		if line += g.standing(); lipgloss.Width(line+g.timeLeft()) <= v.width {
			line += g.timeLeft()
		}
		own := append([]string{fit.Render(line)}, v.causeOf(g)...)
		left := room - len(lines) - min(1, len(groups)-1-i)
		if len(own) > left && (i > 0 || left < 1) {
			rest := tally{}
			for _, g := range groups[i:] {
				rest.add(liveStates[g.rank()])
			}
			return append(lines, fit.Render(fmt.Sprintf("%d more: %s", len(groups)-i, rest.of(liveStates...))))
		}
		lines = append(lines, own[:min(len(own), left)]...)
	}
	return lines
}

func (g *liveGroup) standing() string {
	switch {
	case g.outcome != "" && g.rank() == 0:
		return styleBad.Render(roll.Describe(g.outcome))
	case g.outcome != "":
		return styleGood.Render(roll.Describe(g.outcome))
	case g.Course == "":
		return styleFaint.Render("waiting to start")
	}
	readyStyle := styleGood
	if g.Ready < g.Floor {
		readyStyle = styleBad
	}
	facts := fmt.Sprintf("%s (floor %d), ", readyStyle.Render(fmt.Sprintf("ready %d", g.Ready)), g.Floor)
	switch g.Course {
	case roll.Back:
		facts += fmt.Sprintf("%s, %d to undo", styleWarning.Render("rolling back"), g.Old+g.Draining)
	case roll.Stop:
		facts += styleWarning.Render("stopping")
	case roll.Forward:
		facts += fmt.Sprintf("%d replaced", g.Replaced)
	}
	return facts
}

func (g *liveGroup) timeLeft() string {
	left := time.Duration(g.SecondsLeft) * time.Second
	switch {
	case left == 0 || g.outcome != "":
		return ""
	case left > 2*time.Minute:
		left = left.Round(time.Minute)
	}
	return ", about " + report.Duration(left) + " left"
}

// bar has a cell for each instance, until there are more than fit.
func (g *liveGroup) bar(width int) (bar, legend string) {
	newName, oldName := "new", "old"
	if g.Course == roll.Back {
		newName, oldName = "as before", "to undo"
	}
	states := []struct {
		count       int
		name, glyph string
		style       lipgloss.Style
	}{
		{g.New, newName, "█", styleGood},
		{g.Starting, "starting", "▒", styleGood},
		{g.Old, oldName, "▓", styleWarning},
		{g.Draining, "draining", "▒", styleBad},
		{g.Leaving, "leaving", "░", styleFaint},
	}
	total, counted, drawn := max(width, g.New+g.Starting+g.Old+g.Draining+g.Leaving), 0, 0
	var names []string
	for _, state := range states {
		if counted += state.count; state.count > 0 {
			cells := counted*width/total - drawn
			bar, drawn = bar+state.style.Render(strings.Repeat(state.glyph, cells)), drawn+cells
			names = append(names, fmt.Sprintf("%d %s", state.count, state.name))
		}
	}
	return bar, strings.Join(names, ", ")
}
