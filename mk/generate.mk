# sdk/ is generated from the provider's Go structs, and docs/reference/ from its schema and the command tree.
generator = go -C tools/external run $(call unoptimised,$(UNOPTIMISED_external)) ./gensdk
gensdk = go run ./internal/pulumi/printschema | $(generator) $(1) $(CURDIR)/sdk
reference = go run ./tools/reference sdk/schema.json

.PHONY: generate generate-check local-sdk reference reference-check
generate:
	$(call gensdk)
	$(MAKE) reference

generate-check: reference-check
	$(call gensdk,-check)

# For the end-to-end tests: the SDKs of the schema on standard input, in the directory SDK, as `pulumi package add` makes them.
local-sdk:
	$(generator) -local "$$SDK"

reference:
	rm -rf docs/reference
	$(reference) docs/reference

reference-check:
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && $(reference) "$$fresh" && \
		{ diff -ru docs/reference "$$fresh" || { echo 'docs/reference is stale: run `make generate`' >&2; exit 1; }; }
