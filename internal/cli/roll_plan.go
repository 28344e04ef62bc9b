package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/evenkeel/evenkeel/internal/report"
	"github.com/evenkeel/evenkeel/internal/roll"
)

// planLine opens a group's stream of JSON events.
type planLine struct {
	Kind  string `json:"kind"`
	Group string `json:"group"`
	roll.Account
	// Wave counts from 1.
	Wave  int             `json:"wave"`
	Plan  roll.Plan       `json:"plan"`
	Notes report.Findings `json:"notes,omitempty"`
}

func (a *app) showPlans(fleet *roll.Fleet, c consent) error {
	var lines []planLine
	for i, wave := range fleet.Waves {
		for _, r := range wave.Rolls {
			lines = append(lines, planLine{Kind: "plan", Group: r.Plan.Group, Account: roll.AccountOf(r.Plan.ARN), Wave: i + 1, Plan: r.Plan, Notes: r.Notes})
		}
	}
	printPlans(styled(a.planStream(c)), fleet, lines)
	if !a.json {
		return nil
	}
	for _, line := range lines {
		if err := writeJSONLine(a.Out, line); err != nil {
			return err
		}
	}
	return nil
}

func printPlans(out io.Writer, fleet *roll.Fleet, lines []planLine) {
	if len(lines) > mostInFull {
		printPlanTable(out, lines, len(fleet.Waves) > 1)
	} else {
		for _, line := range lines {
			printPlan(out, line)
		}
	}
	if len(lines) == 1 {
		return
	}
	fmt.Fprintln(out)
	printOrder(out, fleet)
	instances, verdicts := 0, tally{}
	for _, line := range lines {
		instances += line.Plan.Replace
		verdicts.add(planVerdicts[planRank(line.Plan)])
	}
	fmt.Fprintf(out, "%s in %s: %s; %s to replace\n", report.Count(len(lines), "group"), lines[0].Account, verdicts.of(planVerdicts...), report.Count(instances, "instance"))
}

func printOrder(out io.Writer, fleet *roll.Fleet) {
	together := "side by side"
	if fleet.Parallel > 0 {
		together = fmt.Sprintf("side by side, at most %d at a time", fleet.Parallel)
	}
	switch {
	case len(fleet.Waves) > 1:
		fmt.Fprintln(out, "The groups roll in this order, and the first failure stops all that follows:")
	case fleet.Parallel > 0:
		fmt.Fprintf(out, "The groups roll %s. After a failure, no further one starts.\n", together)
		return
	default:
		fmt.Fprintln(out, "The groups roll side by side, so a failure in one does not stop the others (see --in-order).")
		return
	}
	for i, wave := range fleet.Waves {
		var names []string
		for _, r := range wave.Rolls {
			names = append(names, r.Plan.Group)
		}
		text := report.Few(names)
		if len(names) > 1 {
			text += ", " + together
		}
		if i > 0 && wave.Wait > 0 {
			text += ", once the earlier ones have held for " + report.Duration(wave.Wait)
		}
		printRow(out, "wave "+strconv.Itoa(i+1), text)
	}
}

// planVerdicts has trouble first.
var planVerdicts = []string{"refused", "to try again or finish", "to roll", "with nothing to do"}

func planRank(plan roll.Plan) int {
	return slices.Index([]bool{len(plan.Refusals) > 0, plan.HasWork && roll.InTrouble(plan.Status), plan.HasWork, true}, true)
}

// printPlanTable says each warning once, with the groups that it is about.
func printPlanTable(out io.Writer, lines []planLine, inWaves bool) {
	lines = slices.Clone(lines)
	slices.SortStableFunc(lines, func(a, b planLine) int { return cmp.Compare(planRank(a.Plan), planRank(b.Plan)) })
	rows, remarks := [][]string{{"GROUP", "WAVE", "REPLACE", "FLOOR", "PEAK", "CHANGE"}}, remarks{}
	for _, line := range lines {
		plan := line.Plan
		row := []string{plan.Group, strconv.Itoa(line.Wave), "-", "-", "-", plan.Summary()}
		if plan.Replace > 0 {
			copy(row[2:], []string{fmt.Sprintf("%d of %d", plan.Replace, plan.Instances), strconv.Itoa(plan.Floor), strconv.Itoa(plan.Peak), plan.Move()})
			if plan.NoWayBack != "" {
				remarks.add(plan.Group, report.Warn("there is no way back, so a failure just stops: %s", report.Words(plan.NoWayBack)))
			}
		}
		if len(plan.Refusals) > 0 {
			row[len(row)-1] = styleBad.Render("refused")
		}
		rows = append(rows, row)
		remarks.add(plan.Group, slices.Concat(plan.Refusals, plan.Warnings, line.Notes)...)
	}
	for i := 0; !inWaves && i < len(rows); i++ {
		rows[i] = slices.Delete(rows[i], 1, 2)
	}
	printTable(out, rows)
	remarks.print(out)
}

func printPlan(out io.Writer, line planLine) {
	plan := line.Plan
	summary := plan.Summary()
	if len(plan.Refusals) > 0 {
		summary = styleBad.Render("refused")
	}
	fmt.Fprintf(out, "%s: %s\n", styleHeading.Render(plan.Group), summary)
	printAccount(out, plan.ARN)
	printRuns(out, plan.Status)
	if plan.Course == roll.Stop && plan.HasWork {
		printRow(out, "ends", report.Count(plan.Ends, "instance")+", to give the surge back")
	}
	if len(plan.Restores) > 0 {
		printRow(out, "restores", strings.Join(plan.Restores, ", "))
	}
	if plan.Replace > 0 && plan.Owner == "" {
		printReplacing(out, plan)
	} else if plan.HasWork && len(plan.Gates) > 0 {
		printRow(out, "gates", strings.Join(plan.Gates, ", "))
	}
	for _, note := range plan.UpdatePolicy {
		printRow(out, "policy", note)
	}
	printFindings(out, slices.Concat(line.Notes, plan.Warnings, plan.Refusals))
}

func printAccount(out io.Writer, arn string) {
	account := roll.AccountOf(arn)
	printRow(out, "account", account.ID+", "+account.Region)
}

func printReplacing(out io.Writer, plan roll.Plan) {
	capacity := fmt.Sprintf("at least %d ready, surge %d, at most %d at once", plan.Floor, plan.Surge, plan.Peak)
	if plan.Together > 0 {
		capacity += fmt.Sprintf(", %d leaving at a time", plan.Together)
	}
	printRow(out, "capacity", capacity)
	printRow(out, "gates", strings.Join(plan.Gates, ", "))
	if plan.Refresh != nil {
		printRow(out, "refresh", plan.Refresh.String())
	}
	if len(plan.Suspend) > 0 {
		printRow(out, "suspends", strings.Join(plan.Suspend, ", "))
	}
	if plan.Back != nil {
		printRow(out, "way back", plan.Back.String())
	} else if plan.NoWayBack != "" {
		printRow(out, "way back", "none, so a failure just stops: "+plan.NoWayBack)
	}
}
