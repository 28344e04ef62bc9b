// Command go is the example's entry point for `pulumi up`.
package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/evenkeel/evenkeel/examples/go/workers"
)

func main() { pulumi.Run(workers.Program) }
