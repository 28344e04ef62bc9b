# End-to-end tests, on the real Pulumi engine. Other files may add prerequisites to e2e-tools.
PULUMI_TOOLS := $(addprefix $(EVENKEEL_TOOLS)/bin/,pulumi pulumi-language-yaml pulumi-resource-kubernetes)
# For example: make e2e E2E_FLAGS='-run Rollout -v'
E2E_FLAGS ?=

.PHONY: e2e e2e-tools node-tools
e2e: e2e-tools
	go -C e2e test -count=1 -timeout 40m $(E2E_FLAGS) ./...

e2e-tools: $(PULUMI_TOOLS) node-tools

# The Automation API refuses a CLI that does not know its own version.
$(EVENKEEL_TOOLS)/bin/pulumi: $(call module_pin,pulumi)
	cd tools/pulumi && go build -o $@ \
		-ldflags "-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=$$(go list -m -f '{{.Version}}' github.com/pulumi/pulumi/pkg/v3)" \
		github.com/pulumi/pulumi/pkg/v3/cmd/pulumi

$(EVENKEEL_TOOLS)/bin/pulumi-language-yaml: $(call module_pin,pulumi-yaml)
	go -C tools/pulumi-yaml build -ldflags '-s -w' -o $@ github.com/pulumi/pulumi-yaml/cmd/pulumi-language-yaml

$(EVENKEEL_TOOLS)/bin/pulumi-resource-kubernetes: $(call module_pin,pulumi-kubernetes) | $(EVENKEEL_TOOLS)/share/kubernetes-schema.json
	go -C tools/pulumi-kubernetes build -ldflags '-s -w' -o $@ .

$(EVENKEEL_TOOLS)/share/kubernetes-schema.json: module := github.com/pulumi/pulumi-kubernetes/provider/v4
$(EVENKEEL_TOOLS)/share/kubernetes-schema.json: $(call module_pin,pulumi-kubernetes)
	mkdir -p $(@D)
	cd tools/pulumi-kubernetes && go mod download $(module) && \
		install -m 644 "$$(go list -m -f '{{.Dir}}' $(module))/cmd/pulumi-resource-kubernetes/schema.json" $@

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
