package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/evenkeel/evenkeel/internal/eks/access"
	"github.com/evenkeel/evenkeel/internal/textfile"
)

// accessChange is what add, remove and apply share: a request that is planned, shown, confirmed and carried out.
type accessChange struct {
	*accessTarget
	consent
	allow access.Overrides
}

func (c *accessChange) addFlags(command *cobra.Command) {
	c.consent.addFlags(command)
	flags, allow := command.Flags(), &c.allow
	flags.BoolVar(&allow.SelfLockout, "allow-self-lockout", false, "go ahead even if it takes away or reduces your own access")
	flags.BoolVar(&allow.NoAdmin, "allow-no-admin", false, "go ahead even if no administrator is left")
	flags.BoolVar(&allow.NodeLockout, "allow-node-lockout", false, "go ahead even if nodes still use the role")
}

func newAccessAddCommand(target *accessTarget) *cobra.Command {
	change := &accessChange{accessTarget: target}
	var spec access.Spec
	var policies []string
	command := &cobra.Command{
		Use:   "add ARN|ACCOUNT",
		Short: "Map a role, a user or an account, or change its mapping",
		Long: `Map a role, a user or an account, or change its mapping.

For a principal that is mapped already, each of --username, --group and --policy replaces that part,
and a part that is left out stays as it is. An empty value, as in --group '', clears the part.
After --group or --policy, the principal is an administrator only if they say so.
--add-group and --remove-group change single groups, and leave everything else as it is.`,
		Example: `  evenkeel access add arn:aws:iam::111122223333:role/dev --cluster prod --username 'dev:{{SessionName}}' --group developers
  evenkeel access add arn:aws:iam::111122223333:role/ci --cluster prod --policy AmazonEKSEditPolicy=web,jobs
  evenkeel access add arn:aws:iam::111122223333:role/dev --cluster prod --add-group oncall --remove-group interns`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			given := command.Flags().Changed
			spec.Principal, spec.Policies = args[0], parsePolicyFlags(policies)
			spec.Keep = access.Parts{Username: !given("username"), Groups: !given("group"), Policies: !given("policy")}
			spec.Groups = slices.DeleteFunc(spec.Groups, func(group string) bool { return group == "" })
			if given("add-group") && len(spec.AddGroups) == 0 || given("remove-group") && len(spec.RemoveGroups) == 0 {
				return usageError{errors.New("--add-group and --remove-group each need a group's name, and one is empty")}
			}
			if err := spec.Check(access.AllKnown).Err(); err != nil {
				return usageError{err}
			}
			return change.run(command.Context(), access.Request{Put: []access.Wish{spec.Wish()}, ByHand: true})
		},
	}
	flags := command.Flags()
	flags.StringVar(&spec.Username, "username", "", "the name in Kubernetes, which may hold placeholders such as {{SessionName}} (default: the session's or user's ARN)")
	flags.StringSliceVar(&spec.Groups, "group", nil, "a Kubernetes group; repeat it, or use commas, for more")
	flags.StringSliceVar(&spec.AddGroups, "add-group", nil, "a `group` to add to those that it has")
	flags.StringSliceVar(&spec.RemoveGroups, "remove-group", nil, "a `group` to take from those that it has")
	flags.StringArrayVar(&policies, "policy", nil, "an EKS access policy, as `NAME[=NAMESPACE,...]`; repeat the flag for more")
	flags.StringVar((*string)(&spec.NodeType), "node-type", "", fmt.Sprintf("map a role for nodes: one of %v", access.NodeTypes))
	flags.StringVar((*string)(&spec.Store), "store", "", "insist on aws-auth or access-entry")
	change.addFlags(command)
	return command
}

func parsePolicyFlags(values []string) (policies []access.Policy) {
	for _, value := range values {
		if name, list, scoped := strings.Cut(value, "="); scoped {
			policies = append(policies, access.Policy{Name: name, Namespaces: strings.Split(list, ",")})
		} else if name != "" {
			policies = append(policies, access.Policy{Name: name})
		}
	}
	return policies
}

func newAccessRemoveCommand(target *accessTarget) *cobra.Command {
	change := &accessChange{accessTarget: target}
	var store string
	command := &cobra.Command{
		Use:     "remove ARN|ACCOUNT...",
		Short:   "Take a principal's mapping away, from both stores",
		Example: "  evenkeel access remove arn:aws:iam::111122223333:role/dev --cluster prod",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			request, err := access.RemovalRequest(args, access.Store(store))
			if err != nil {
				return usageError{err}
			}
			return change.run(command.Context(), request)
		},
	}
	command.Flags().StringVar(&store, "store", "", "remove it only from aws-auth or from access-entry")
	command.Flags().BoolVar(&change.allow.WiderAccess, "allow-wider-access", false, "go ahead even if that uncovers a row which grants more")
	change.addFlags(command)
	return command
}

func newAccessApplyCommand(target *accessTarget) *cobra.Command {
	change := &accessChange{accessTarget: target}
	var path string
	var prune bool
	command := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Make the mappings in a file true",
		Long: `Make the mappings in a file true. The file is YAML or JSON: evenkeel's own form (which list --json prints),
an eksctl ClusterConfig, or a manifest of the aws-auth ConfigMap. Nobody is removed without --prune.`,
		Example: `  evenkeel access apply -f access.yaml --cluster prod --dry-run
  evenkeel access apply -f access.yaml --cluster prod --prune`,
		Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, args []string) error {
			if path == "" || len(args) > 0 {
				return usageError{errors.New("name one file, with -f")}
			}
			name, text, err := readAccessFile(path, target.In)
			if err != nil {
				return err
			}
			manager, err := target.open(command.Context())
			if err != nil {
				return err
			}
			request, warnings, err := manager.FileRequest(text)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			printAccessWarnings(target.Err, warnings)
			request.Prune = prune
			return change.run(command.Context(), request)
		},
	}
	command.Flags().StringVarP(&path, "file", "f", "", "the file, or - for standard input")
	command.Flags().BoolVar(&prune, "prune", false, "also remove every mapping that the file does not have")
	change.addFlags(command)
	return command
}

func readAccessFile(path string, stdin io.Reader) (name string, text []byte, err error) {
	if path == "-" {
		text, err = textfile.ReadAll(stdin, access.MaxFileSize)
		return "standard input", text, err
	}
	text, err = textfile.ReadFile(path, access.MaxFileSize)
	return path, text, err
}

func (c *accessChange) run(ctx context.Context, request access.Request) error {
	request.Allow = c.allow
	manager, err := c.open(ctx)
	if err != nil {
		return err
	}
	result, err := manager.Plan(ctx, request)
	if err != nil {
		return err
	}
	printAccessCluster(c.planStream(c.consent), result.ClusterARN)
	printAccessChanges(c.planStream(c.consent), result.Plan)
	printAccessWarnings(c.Err, result.Warnings)
	applied := len(result.Changes) > 0 && !c.dryRun
	if applied {
		if err := c.confirm(ctx, c.consent); err != nil {
			return err
		}
		if result, err = manager.ApplyApproved(ctx, request, result.Plan); err != nil {
			return err
		}
	}
	if c.json {
		return writeJSON(c.Out, struct {
			access.Plan
			Applied bool `json:"applied"`
		}{result.Plan, applied})
	}
	fmt.Fprintln(c.Out, summarizeAccessChanges(result.Plan, applied))
	return nil
}
