package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/evenkeel/evenkeel/internal/diagnose/explain"
	"github.com/evenkeel/evenkeel/internal/textfile"
)

type explainOptions struct {
	stackExport string
	format      string
	failOn      []string
	allow       []string
}

func newExplainCommand(a *app) *cobra.Command {
	var options explainOptions
	command := &cobra.Command{
		Use:   "explain [FILE]",
		Short: "Say why a Pulumi preview replaces what it does",
		Long: `Say why a Pulumi preview replaces what it does.

Reads the output of 'pulumi preview --json', streamed events or an event log, from FILE or standard input,
and draws a tree from each root cause to everything that it takes with it. It also lists the updates that
restart machines or cannot be undone. It works for any stack and needs no credentials.`,
		Example: `  pulumi preview --json | evenkeel explain
  evenkeel explain events.jsonl --stack-export stack.json
  evenkeel explain preview.json --format markdown --fail-on replace,delete --allow 'kubernetes:batch/v1:Job'`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFiles,
		RunE: func(command *cobra.Command, args []string) error {
			path := "-"
			if len(args) > 0 {
				path = args[0]
			} else if a.Interactive {
				return usageError{errors.New("there is no preview to read: run `pulumi preview --json | evenkeel explain`, or name a file")}
			}
			return a.explain(command.Context(), path, options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.stackExport, "stack-export", "", "a `FILE` from 'pulumi stack export', for the dependencies that events leave out")
	flags.StringVar(&options.format, "format", "text", "text or markdown")
	flags.StringSliceVar(&options.failOn, "fail-on", nil, "exit 3 if the preview has a step of these `KINDS`, separated by commas: replace, delete, and roll for what restarts machines or cannot be undone")
	flags.StringArrayVar(&options.allow, "allow", nil, "let --fail-on pass a resource whose name, type or URN matches `PATTERN`, in which * is any text (repeatable)")
	return command
}

func (o explainOptions) check(path string, asJSON bool) ([]explain.Op, error) {
	switch {
	case o.format != "text" && o.format != "markdown":
		return nil, fmt.Errorf("--format takes text or markdown, not %q; for JSON pass --json", o.format)
	case asJSON && o.format != "text":
		return nil, errors.New("pass either --json or --format markdown")
	case len(o.allow) > 0 && len(o.failOn) == 0:
		return nil, errors.New("--allow has no effect without --fail-on")
	case path == "-" && o.stackExport == "-":
		return nil, errors.New("the preview and the stack export cannot both come from standard input")
	}
	var ops []explain.Op
	for _, kind := range o.failOn {
		if !slices.Contains(explain.GateOps, explain.Op(kind)) {
			return nil, fmt.Errorf("--fail-on takes one or more of replace, delete and roll, not %q", kind)
		}
		ops = append(ops, explain.Op(kind))
	}
	return ops, nil
}

func (a *app) explain(ctx context.Context, path string, options explainOptions) error {
	failOn, err := options.check(path, a.json)
	if err != nil {
		return usageError{err}
	}
	var export *explain.Export
	if options.stackExport != "" {
		if export, err = parseInput(ctx, a.In, options.stackExport, explain.ReadExport); err != nil {
			return err
		}
	}
	preview, err := parseInput(ctx, a.In, path, explain.ReadPreview)
	if err != nil {
		return err
	}
	report, err := explain.Explain(preview, export)
	if err != nil {
		return err
	}
	switch {
	case a.json:
		err = writeJSON(a.Out, report)
	case options.format == "markdown":
		_, err = io.WriteString(a.Out, report.Markdown())
	default:
		_, err = io.WriteString(a.Out, report.Text(headingFor(a.Out)))
	}
	if err != nil {
		return err
	}
	forbidden := report.Forbidden(failOn, options.allow)
	for _, change := range forbidden {
		fmt.Fprintf(a.Err, "not allowed: %s %s\n", change.Op, textfile.Printable(string(change.URN)))
	}
	if len(forbidden) > 0 {
		return errFound
	}
	return report.Inconclusive(failOn)
}

// headingFor spares a long report the pass through styled, which would only take the one style out again.
func headingFor(out io.Writer) func(...string) string {
	if isTerminal(out) && os.Getenv("NO_COLOR") == "" {
		return styleHeading.Render
	}
	return func(parts ...string) string { return parts[0] }
}

// parseInput parses a file, or standard input for "-", and names it in any error.
func parseInput[T any](ctx context.Context, stdin io.Reader, path string, parse func(io.Reader) (T, error)) (parsed T, err error) {
	name, source := "standard input", stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return parsed, err
		}
		defer func() { _ = file.Close() }() // only read
		name, source = path, file
	}
	if parsed, err = parse(textfile.Interruptible(ctx, source)); err != nil {
		if ctx.Err() != nil {
			return parsed, ctx.Err()
		}
		return parsed, fmt.Errorf("%s: %w", name, err)
	}
	return parsed, nil
}
