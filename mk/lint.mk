# Checks of the source. Their tools come from conda-forge, built already.
LINT_PACKAGES := golangci-lint=2.12.2 goreleaser=2.11.2 opentofu=1.11.5 actionlint=1.7.12
LINT_BIN := $(EVENKEEL_TOOLS)/lint/bin
# Every module, and those of them that hold code of ours. The rest only pin a tool.
MODULES := $(patsubst %/go.mod,%,$(wildcard ./go.mod */go.mod tools/*/go.mod examples/*/go.mod sdk/*/go.mod))
SOURCE_MODULES = $(foreach module,$(MODULES),$(if $(shell find $(module) -name '*.go' -not -path '*/node_modules/*' | head -n 1),$(module)))

.PHONY: lint lint-release lint-tools vet tidy-check
lint-tools: $(EVENKEEL_TOOLS)/lint/installed

$(EVENKEEL_TOOLS)/lint/installed: $(call conda_pin,lint,$(LINT_PACKAGES))
	$(call conda_install,$(LINT_PACKAGES))

# The empty flags keep the result from depending on what else is on the PATH.
lint-release: lint-tools
	$(LINT_BIN)/actionlint -shellcheck= -pyflakes= .github/workflows/*.yml
	$(LINT_BIN)/goreleaser check

# golangci-lint finds cached findings by a file's content, but they hold its absolute path. With a shared cache it would
# look for the nolint comments in another checkout, which may have changed or gone.
lint: export GOLANGCI_LINT_CACHE := $(EVENKEEL_TOOLS)/lint-cache/$(call checksum,pwd)
lint: lint-tools lint-release
	@for module in $(SOURCE_MODULES); do \
		echo "golangci-lint in $$module"; \
		(cd $$module && $(LINT_BIN)/golangci-lint run --allow-serial-runners --config $(CURDIR)/.golangci.yml ./...) || exit 1; \
	done

vet:
	@for module in $(SOURCE_MODULES); do echo "go vet in $$module"; go -C $$module vet -tags bench ./... || exit 1; done

tidy-check:
	@for module in $(MODULES); do echo "go mod tidy in $$module"; go -C $$module mod tidy -diff || exit 1; done
