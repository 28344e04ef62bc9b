package cli_test

import (
	"strings"
	"testing"

	"github.com/evenkeel/evenkeel/tools/manual"
)

func TestEveryCommandsHelpHasAnExampleThatParses(t *testing.T) {
	for _, command := range manual.Commands() {
		path := command.CommandPath()
		t.Run(path, func(t *testing.T) {
			called, err := manual.CheckCalls(command.Example)
			if err != nil {
				t.Error(err)
			}
			if !strings.Contains(strings.Join(called, "\n"), path) {
				t.Errorf("no example runs it, only %q", called)
			}
			exitCode, help, _ := runWithoutAWS(t, append([]string{"help"}, strings.Fields(path)[1:]...)...)
			if exitCode != 0 || !strings.Contains(help, "Examples:\n"+command.Example) {
				t.Errorf("exit code %d, and the help should show the example:\n%s", exitCode, help)
			}
		})
	}
}
