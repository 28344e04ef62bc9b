# End-to-end tests, on the real Pulumi engine. Other files may add prerequisites to e2e-tools,
# or to prebuilt-tools if they only download.
PULUMI_TOOLS := $(addprefix $(EVENKEEL_TOOLS)/bin/,pulumi pulumi-language-yaml pulumi-resource-kubernetes pulumi-resource-terraform-provider)
# For example: make e2e E2E_FLAGS='-run Rollout -v'
E2E_FLAGS ?=

.PHONY: e2e e2e-tools prebuilt-tools node-tools
e2e: e2e-tools
	go -C e2e test -count=1 -timeout 40m $(E2E_FLAGS) ./...

e2e-tools: prebuilt-tools $(PULUMI_TOOLS)
prebuilt-tools: node-tools

# The Automation API refuses a CLI that does not know its own version.
$(EVENKEEL_TOOLS)/bin/pulumi: $(call module_pin,external)
	$(call build_tool,external,-X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=$(call module_field,external,github.com/pulumi/pulumi/pkg/v3,Version)) \
		github.com/pulumi/pulumi/pkg/v3/cmd/pulumi

$(EVENKEEL_TOOLS)/bin/pulumi-language-yaml: $(call module_pin,plugins)
	$(call build_tool,plugins) github.com/pulumi/pulumi-yaml/cmd/pulumi-language-yaml

# The provider's main package embeds two files that its published module holds under other names, so it is built from a copy.
$(EVENKEEL_TOOLS)/bin/pulumi-resource-kubernetes: module := github.com/pulumi/pulumi-kubernetes/provider/v4
$(EVENKEEL_TOOLS)/bin/pulumi-resource-kubernetes: $(call module_pin,plugins)
	go -C tools/plugins mod download $(module)
	copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && \
		source="$(call module_field,plugins,$(module),Dir)/cmd/pulumi-resource-kubernetes" && \
		install "$$source/main.go" "$$copy" && \
		install "$$source/schema.json" "$$copy/schema-embed.json" && \
		install "$$source/terraform-mapping.json" "$$copy/terraform-mapping-embed.json" && \
		$(call build_tool,plugins,-X $(module)/pkg/version.Version=4.24.0) "$$copy/main.go"

# Pulumi's bridge, which runs the AWS provider of mk/terraform.mk under the Pulumi engine.
$(EVENKEEL_TOOLS)/bin/pulumi-resource-terraform-provider: package := github.com/pulumi/pulumi-terraform-bridge/v3/dynamic
$(EVENKEEL_TOOLS)/bin/pulumi-resource-terraform-provider: $(call module_pin,plugins)
	$(call build_tool,plugins,-X $(package)/version.version=v1.0.0) $(package)

# Pulumi's TypeScript SDK needs a newer Node.js than many machines have.
NODE_DIR := $(EVENKEEL_TOOLS)/node
NODE_PACKAGES := nodejs=24
$(NODE_DIR)/installed: $(call conda_pin,node,$(NODE_PACKAGES))
	$(call conda_install,$(NODE_PACKAGES))

# Install scripts are off because Pulumi's packages use them to download plugins.
node-tools: $(NODE_DIR)/installed
	@cmp -s tools/node/package-lock.json $(NODE_DIR)/installed.json || { \
		cp tools/node/package.json tools/node/package-lock.json $(NODE_DIR) && cd $(NODE_DIR) && \
		PATH="$(NODE_DIR)/bin:$$PATH" npm ci --ignore-scripts --no-audit --no-fund && cp package-lock.json installed.json; }
