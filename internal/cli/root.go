package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/evenkeel/evenkeel/internal/aws/awsapi"
	"github.com/evenkeel/evenkeel/internal/roll"
	"github.com/evenkeel/evenkeel/internal/version"
)

// The exit codes are part of the contract.
const (
	exitDone        = 0
	exitFailed      = 1
	exitUsage       = 2
	exitFound       = 3
	exitPaused      = 4
	exitInterrupted = 130
)

// errFound ends a check that found something and has already said what.
var errFound = errors.New("the check found something")

// usageError is a mistake in the command line itself.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Run carries out one command line and returns its exit code.
func Run(ctx context.Context, args []string, env Environment) int {
	root := newRootCommand(&app{Environment: env})
	root.SetArgs(append([]string{}, args...))
	// Whatever cobra rejects before a command's body starts is wrong usage.
	started := false
	markStart(root, &started)

	command, err := root.ExecuteContextC(ctx)
	_, misused := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, errFound):
		return exitFound
	case errors.Is(err, roll.ErrPaused):
		fmt.Fprintf(env.Err, "evenkeel: %v\n", err)
		return exitPaused
	case misused || !started:
		fmt.Fprintf(env.Err, "evenkeel: %v\nRun '%s --help' for usage.\n", err, command.CommandPath())
		return exitUsage
	case ctx.Err() != nil:
		fmt.Fprintf(env.Err, "evenkeel: %v\n", interruption(err))
		return exitInterrupted
	default:
		fmt.Fprintf(env.Err, "evenkeel: %v\n", err)
		return exitFailed
	}
}

// interruption keeps an error that explains itself, and replaces Go's bare "context canceled".
func interruption(err error) error {
	if err.Error() == context.Canceled.Error() {
		return errors.New("interrupted")
	}
	return err
}

func markStart(command *cobra.Command, started *bool) {
	if body := command.RunE; body != nil {
		command.RunE = func(command *cobra.Command, args []string) error {
			*started = true
			return body(command, args)
		}
	}
	for _, child := range command.Commands() {
		markStart(child, started)
	}
}

// Commands returns the command tree, to be read and not run.
func Commands() *cobra.Command { return newRootCommand(&app{}) }

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "evenkeel",
		Short: "Make changes to AWS fleets and EKS clusters arrive, safely",
		Long: `Make changes to AWS fleets and EKS clusters arrive, safely.

Exit codes: 0 done, 1 failed or refused, 2 wrong usage, 3 a check found something, 4 paused as asked,
130 interrupted.`,
		Example: `  evenkeel demo
  evenkeel status web
  evenkeel roll web --surge 25%`,
		Version:       version.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.Err)
	flags := root.PersistentFlags()
	flags.StringVar(&a.region, "region", "", "AWS region (default: from the environment or the profile)")
	flags.StringVar(&a.profile, "profile", "", "AWS profile")
	flags.Float64Var(&a.apiRate, "api-rate", awsapi.DefaultRate, "most requests a second to each AWS service")
	flags.BoolVar(&a.json, "json", false, "print the stable machine form")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "log decisions and AWS calls to standard error as JSON lines")
	root.AddCommand(
		newRollCommand(a), newAbortCommand(a), newStatusCommand(a), newSignalCommand(a),
		newAccessCommand(a), newKubeconfigCommand(a), newTokenCommand(a),
		newExplainCommand(a), newLogsCommand(a), newIAMPolicyCommand(a),
		newDemoCommand(a), newSimCommand(a), newCompletionCommand(),
	)
	addHelpCommand(root)
	addCompletions(root)
	return root
}
