// Command pulumi-kubernetes serves Pulumi's own Kubernetes provider for the end-to-end tests.
// The provider's published module cannot build its main package, which embeds generated files.
package main

import (
	"log"
	"os"
	"path/filepath"

	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
)

const version = "4.24.0"

func main() {
	executable, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	// mk/e2e.mk copies the schema there from the provider's module.
	schema, err := os.ReadFile(filepath.Join(filepath.Dir(executable), "..", "share", "kubernetes-schema.json"))
	if err != nil {
		log.Fatal(err)
	}
	provider.Serve("kubernetes", version, schema, nil)
}
