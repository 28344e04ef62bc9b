package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// addHelpCommand adds cobra's own, which by itself has no example and takes an unknown command for success.
func addHelpCommand(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	help, _, err := root.Find([]string{"help"})
	cobra.CheckErr(err)
	help.Use, help.Short, help.Long = "help [COMMAND...]", "Show a command's help", ""
	help.Example = `  evenkeel help roll
  evenkeel help access add`
	help.Args = func(_ *cobra.Command, path []string) error {
		if _, rest, err := root.Find(path); err != nil || len(rest) > 0 {
			return fmt.Errorf("there is no command %q", strings.Join(path, " "))
		}
		return nil
	}
}
