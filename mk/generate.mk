# sdk/ is generated from the provider's Go structs.
gensdk = go run ./internal/provider/printschema | go -C tools/pulumi run ./gensdk $(1) $(CURDIR)/sdk

.PHONY: generate generate-check
generate:
	$(call gensdk)

generate-check:
	$(call gensdk,-check)
