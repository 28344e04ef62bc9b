package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/evenkeel/evenkeel/internal/diagnose/logs"
	"github.com/evenkeel/evenkeel/internal/textfile"
)

type logsOptions struct {
	logs.Options
	full, allRuns bool
	bundle        string
}

func newLogsCommand(a *app) *cobra.Command {
	var options logsOptions
	command := &cobra.Command{
		Use:   "logs [PATH...]",
		Short: "Summarise Pulumi's and its providers' debug logs, with secrets redacted",
		Long: `Summarise Pulumi's and its providers' debug logs, with secrets redacted.

Reads files, folders or standard input (-): glog text, JSON lines, gzip and TF_LOG output, in any mix.
With no PATH it reads the newest run in Pulumi's log folder or the temporary folder. It shows the errors,
the engine's decision for each resource, and the AWS calls, those that change something first.

Redaction goes by names and shapes and cannot catch everything. Read the output before you share it.`,
		Example: `  TF_LOG=DEBUG pulumi up -v=9 --logflow; evenkeel logs
  pulumi logs decrypt --latest | evenkeel logs -
  evenkeel logs ./run --resource web --full
  evenkeel logs --bundle report.zip`,
		ValidArgsFunction: completeFiles,
		RunE: func(command *cobra.Command, paths []string) error {
			err := a.logs(command.Context(), paths, options)
			if _, nothing := errors.AsType[logs.NothingToReadError](err); nothing {
				return fmt.Errorf("%w; run `TF_LOG=DEBUG pulumi up -v=9 --logflow` to make some", err)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Resource, "resource", "", "keep the records that hold this `NAME` or URN")
	flags.StringVar(&options.Source, "source", "", "keep one source by its `NAME`, such as engine, language, provider or aws")
	flags.BoolVar(&options.full, "full", false, "print every record in time order instead of the summary")
	flags.BoolVar(&options.allRuns, "all-runs", false, "read every Pulumi run in a folder, not only the newest")
	flags.StringVar(&options.bundle, "bundle", "", "also write the summary and every record to a new `FILE` (.zip or .tar.gz) for a bug report")
	return command
}

func (a *app) logs(ctx context.Context, paths []string, options logsOptions) error {
	if options.bundle != "" {
		if err := logs.CheckBundlePath(options.bundle); err != nil {
			return err
		}
	}
	selection, err := selectLogs(paths, options.allRuns)
	if err != nil {
		return err
	}
	if options.Stdin = a.In; options.full || options.bundle != "" {
		options.Timeline = &logs.Timeline{}
		defer options.Timeline.Close()
	}
	summary, err := logs.Read(ctx, selection, options.Options)
	if err != nil {
		return err
	}
	if options.bundle != "" {
		if err := logs.WriteBundle(ctx, options.bundle, summary, options.Timeline); err != nil {
			return err
		}
		fmt.Fprintf(a.Err, "Wrote %s. Redaction cannot catch everything, so read it before you share it.\n", options.bundle)
	}
	switch {
	case options.full:
		for _, note := range summary.Notes {
			fmt.Fprintln(a.Err, textfile.Printable(note))
		}
		if a.json {
			return options.Timeline.Write(ctx, a.Out, logs.Entry.AppendJSON)
		}
		return options.Timeline.Write(ctx, a.Out, logs.Entry.AppendText)
	case a.json:
		return writeJSON(a.Out, summary)
	}
	_, err = io.WriteString(a.Out, summary.Text(headingFor(a.Out)))
	return err
}

func selectLogs(paths []string, allRuns bool) (logs.Selection, error) {
	if len(paths) > 0 {
		return logs.Select(paths, allRuns)
	}
	pulumiHome := os.Getenv("PULUMI_HOME")
	if pulumiHome == "" {
		home, _ := os.UserHomeDir() // without one, the temporary folder is still worth a look
		pulumiHome = filepath.Join(home, ".pulumi")
	}
	return logs.SelectDefault(pulumiHome, os.TempDir(), allRuns)
}
