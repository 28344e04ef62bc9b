package manual

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Step is one command of a block, with its continuation lines or here-document.
type Step struct {
	Text string
	// Line is in the page.
	Line int
	// ExitCode is 0 unless a comment after the command says "exits N".
	ExitCode int
	// Serves means that the comment says "serves until": the reader leaves it running, and goes on in another shell.
	Serves bool
}

var exits = regexp.MustCompile(`^\s*exits (\d+)`)

// Steps splits a block of shell into its commands.
func (b Block) Steps() ([]Step, error) {
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(b.Text), "")
	if err != nil {
		return nil, fmt.Errorf("the block at line %d: %w", b.Line, err)
	}
	var steps []Step
	for _, statement := range file.Stmts {
		var text strings.Builder
		if err := syntax.NewPrinter().Print(&text, statement); err != nil {
			return nil, err
		}
		step := Step{Text: strings.TrimSpace(text.String()), Line: b.Line + int(statement.Pos().Line()) - 1}
		for _, comment := range statement.Comments {
			step.Serves = step.Serves || strings.Contains(comment.Text, "serves until")
			if match := exits.FindStringSubmatch(comment.Text); match != nil {
				if step.ExitCode, err = strconv.Atoi(match[1]); err != nil {
					return nil, err
				}
			}
		}
		steps = append(steps, step)
	}
	return steps, nil
}

// Script is a bash script that runs steps in one shell, and stops at the first whose exit code is not the stated one.
// It announces each by its line and the time.
func Script(steps []Step) string {
	script := "set -u -o pipefail\n"
	for _, step := range steps {
		if step.Serves {
			// A server is ready once it has printed a line.
			step.Text = "exec {server}< <(" + step.Text + "\n); read -r -u $server"
		}
		script += fmt.Sprintf(`echo "--- line %[1]d, ${SECONDS}s in"
%[2]s
step_exit_code=$?
if [ $step_exit_code != %[3]d ]; then echo "--- line %[1]d exits $step_exit_code, not %[3]d"; exit 1; fi
`, step.Line, step.Text, step.ExitCode)
	}
	return script
}
