package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/evenkeel/evenkeel/internal/diagnose/explain"
	"github.com/evenkeel/evenkeel/internal/eks/access"
	"github.com/evenkeel/evenkeel/internal/eks/cluster"
	"github.com/evenkeel/evenkeel/internal/roll"
)

func newCompletionCommand() *cobra.Command {
	shells := []string{"bash", "zsh", "fish", "powershell"}
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print a shell's completion script",
		Long: `Print the script that completes evenkeel's commands, flags, values and file names in bash, zsh, fish
or powershell. Completing never calls AWS. In bash it needs the bash-completion package.`,
		Example: `  evenkeel completion bash > ~/.local/share/bash-completion/completions/evenkeel
  evenkeel completion zsh > ~/.zfunc/_evenkeel
  evenkeel completion fish > ~/.config/fish/completions/evenkeel.fish`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || !slices.Contains(shells, args[0]) {
				return fmt.Errorf("name one shell: %s", strings.Join(shells, ", "))
			}
			return nil
		},
		ValidArgs: shells,
		RunE: func(command *cobra.Command, args []string) error {
			switch root, out := command.Root(), command.OutOrStdout(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			default:
				return root.GenPowerShellCompletionWithDesc(out)
			}
		},
	}
}

var completeFiles = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)

// addCompletions goes by a flag's name, which means the same in every command. Settings with choices complete themselves.
func addCompletions(root *cobra.Command) {
	// Most values are names in AWS, for which a list of files is only noise.
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	completeTree(root, map[string]cobra.CompletionFunc{
		"env-file":      completeFiles,
		"fail-on":       completeList(explain.GateOps...),
		"file":          completeFiles,
		"format":        completeOne("text", "markdown"),
		"kubeconfig":    completeFiles,
		"node-type":     completeOne(access.NodeTypes...),
		"policy":        completeOne(access.AdminPolicy, "AmazonEKSAdminPolicy", "AmazonEKSEditPolicy", "AmazonEKSViewPolicy"),
		"source":        completeOne("engine", "language", "provider", "evenkeel", "terraform", "other"),
		"store":         completeOne(access.AWSAuth, access.AccessEntry),
		"suspend":       completeList(roll.SuspendableProcesses...),
		"to-version":    completeOne("latest", "default"),
		"token-command": completeOne(cluster.AWSCLI, cluster.Evenkeel),
	})
}

func completeTree(command *cobra.Command, byFlag map[string]cobra.CompletionFunc) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		complete := byFlag[flag.Name]
		if placeholder, _ := pflag.UnquoteUsage(flag); strings.EqualFold(placeholder, "file") {
			complete = completeFiles
		}
		if _, own := command.GetFlagCompletionFunc(flag.Name); complete != nil && !own {
			cobra.CheckErr(command.RegisterFlagCompletionFunc(flag.Name, complete))
		}
	})
	for _, child := range command.Commands() {
		completeTree(child, byFlag)
	}
}

func completeOne[T ~string](values ...T) cobra.CompletionFunc {
	return cobra.FixedCompletions(valuesAfter("", values), cobra.ShellCompDirectiveNoFileComp)
}

// completeList completes the last item of a list with commas.
func completeList[T ~string](values ...T) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return valuesAfter(typed[:strings.LastIndex(typed, ",")+1], values), cobra.ShellCompDirectiveNoFileComp
	}
}

// valuesAfter extends the start of a list by each value that it lacks.
func valuesAfter[T ~string](start string, values []T) (words []cobra.Completion) {
	for _, value := range values {
		if !slices.Contains(strings.Split(start, ","), string(value)) {
			words = append(words, start+string(value))
		}
	}
	return words
}
