// Command evenkeel makes changes to AWS fleets and EKS clusters arrive safely.
package main

import (
	"os"

	"github.com/evenkeel/evenkeel/internal/cli"
)

func main() { os.Exit(cli.Main()) }
