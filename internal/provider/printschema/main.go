// Command printschema prints the provider's schema, for `make generate`.
package main

import (
	"log"
	"os"

	"github.com/evenkeel/evenkeel/internal/provider"
)

func main() {
	schema, err := provider.Package().Schema()
	if err == nil {
		_, err = os.Stdout.Write(schema)
	}
	if err != nil {
		log.Fatal(err)
	}
}
