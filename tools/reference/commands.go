package main

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commandsPage takes the root first.
func commandsPage(commands []*cobra.Command) string {
	p := newPage("Commands")
	p.addHelpText(commands[0].Long)
	var index [][]string
	for _, command := range commands[1:] {
		index = append(index, []string{link(code(name(command)), name(command)), prose(command.Short)})
	}
	p.table([]string{"command", "job"}, index)
	p.add("## Flags of every command")
	p.addFlags(commands[0].PersistentFlags())
	p.add("`--help` shows a command's part of this page, and `evenkeel --version` the version.")
	for _, command := range commands[1:] {
		p.addCommand(command)
	}
	return p.String()
}

func name(command *cobra.Command) string {
	return strings.TrimPrefix(command.CommandPath(), command.Root().Name()+" ")
}

func (p *page) addCommand(command *cobra.Command) {
	parent := command.Parent()
	usage := parent.CommandPath() + " " + command.Use
	if command.HasSubCommands() {
		usage += " COMMAND"
	}
	p.add(strings.Repeat("#", len(strings.Fields(command.CommandPath())))+" "+name(command), fenced("text", usage))
	if command.Long == "" {
		p.add(prose(command.Short) + ".")
	} else {
		p.addHelpText(command.Long)
	}
	p.add(fenced("bash", indent.ReplaceAllString(command.Example, "")))
	p.addFlags(command.LocalFlags())
	if parent.HasParent() && parent.HasPersistentFlags() {
		p.add("It also takes the flags of " + link(code(name(parent)), name(parent)) + ".")
	}
}

var indent = regexp.MustCompile(`(?m)^  `)

// addHelpText keeps the layout of a paragraph with indented lines, which is a table.
func (p *page) addHelpText(text string) {
	for paragraph := range strings.SplitSeq(strings.TrimSpace(text), "\n\n") {
		if indent.MatchString(paragraph) {
			p.add(fenced("text", paragraph))
		} else {
			p.add(prose(paragraph))
		}
	}
}

func (p *page) addFlags(flags *pflag.FlagSet) {
	var rows [][]string
	flags.VisitAll(func(flag *pflag.Flag) {
		placeholder, usage := pflag.UnquoteUsage(flag)
		spelling := code(strings.TrimSpace("--" + flag.Name + " " + placeholder))
		if flag.Shorthand != "" {
			spelling += ", " + code("-"+flag.Shorthand)
		}
		rows = append(rows, []string{spelling, defaultOf(flag), prose(usage)})
	})
	p.table([]string{"flag", "default", "meaning"}, rows)
}

func defaultOf(flag *pflag.Flag) string {
	if slices.Contains([]string{"", "false", "0s", "[]"}, flag.DefValue) {
		return ""
	}
	return code(strings.Trim(flag.DefValue, "[]"))
}
