package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/evenkeel/evenkeel/internal/textfile"
)

// consent holds the flags of every command that changes something.
type consent struct {
	dryRun bool
	yes    bool
}

func (c *consent) addFlags(command *cobra.Command) {
	command.Flags().BoolVar(&c.dryRun, "dry-run", false, "show the plan and change nothing")
	command.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask before changing anything")
}

// planStream is where a plan goes. Under --json it is shown only to somebody who is about to be asked.
func (a *app) planStream(c consent) io.Writer {
	switch {
	case !a.json:
		return a.Out
	case a.Interactive && !c.yes && !c.dryRun:
		return a.Err
	}
	return io.Discard
}

// confirm is called once the plan has been shown. It returns nil only if the user agrees.
func (a *app) confirm(ctx context.Context, c consent) error {
	if c.yes {
		return nil
	}
	if !a.Interactive {
		return errors.New("there is no terminal to ask on, so nothing was changed: pass --yes to go ahead, or --dry-run to see only the plan")
	}
	answer, err := a.ask(ctx, "Go ahead? [y/N] ")
	if err == nil && !strings.EqualFold(answer, "y") && !strings.EqualFold(answer, "yes") {
		return errors.New("cancelled: nothing was changed")
	}
	return err
}

// ask reads one line. The end of the input is an empty answer.
func (a *app) ask(ctx context.Context, prompt string) (string, error) {
	fmt.Fprint(a.Err, prompt)
	line, _ := bufio.NewReader(textfile.Interruptible(ctx, a.In)).ReadString('\n')
	if ctx.Err() != nil {
		fmt.Fprintln(a.Err)
		return "", ctx.Err()
	}
	return strings.TrimSpace(line), nil
}
