# Tools outlive the checkout that installed them, and other checkouts share them.
export EVENKEEL_TOOLS ?= $(HOME)/.cache/evenkeel

checksum = $(firstword $(shell $(1) | cksum))

# A tool depends on its pin: a file named after what it is made from. A changed pin is a new file, so make installs the tool again.
# $(call conda_pin,directory,packages)
conda_pin = $(EVENKEEL_TOOLS)/pins/conda-$(1)/$(call checksum,echo $(2))
# $(call module_pin,directory under tools/)
module_pin = $(EVENKEEL_TOOLS)/pins/module-$(1)/$(call checksum,cat tools/$(1)/go.mod)

$(EVENKEEL_TOOLS)/pins/%:
	@rm -rf $(@D) && mkdir -p $(@D) && touch $@

# $(call conda_install,packages) makes DIRECTORY/installed. That file comes last, so an interrupted install starts over.
define conda_install
@command -v micromamba >/dev/null || { echo "installing $(1) needs micromamba on the PATH" >&2; exit 1; }
rm -rf $(@D)
micromamba create --yes --quiet --prefix $(@D) --override-channels --channel conda-forge $(1)
@touch $@
endef

# $(call unoptimised,package prefixes) are flags that compile those packages faster, into slower code.
unoptimised = $(foreach prefix,$(1),'-gcflags=$(prefix)/...=-N -l -dwarf=false')

# Two modules pin the tools that are compiled. tools/external shares all that it can with the product's build, and tools/plugins
# holds those that need an older Pulumi and an older Kubernetes. Each lists the large parts on which the tests spend no time.
# A package that the product imports at the same version must not be listed, or it would be compiled twice.
UNOPTIMISED_external := cloud.google.com google.golang.org/api github.com/envoyproxy github.com/cncf github.com/Azure/azure-sdk-for-go \
	github.com/AzureAD github.com/aws/aws-sdk-go-v2/service/s3 github.com/aws/aws-sdk-go-v2/service/kms github.com/hashicorp/vault \
	google.golang.org/grpc/xds google.golang.org/grpc/internal/xds github.com/pb33f github.com/alecthomas/chroma
UNOPTIMISED_plugins := $(UNOPTIMISED_external) k8s.io sigs.k8s.io helm.sh oras.land github.com/google/cel-go github.com/pulumi \
	github.com/pulumi-labs github.com/hashicorp/terraform-plugin-sdk github.com/hashicorp/go-getter

# $(call build_tool,directory under tools/,linker flags) PACKAGE
build_tool = go -C tools/$(1) build $(call unoptimised,$(UNOPTIMISED_$(1))) -ldflags "-s -w $(2)" -o $@
# $(call module_field,directory under tools/,module,field of `go list -m`) is for the shell to fill in.
module_field = $$(go -C tools/$(1) list -m -f '{{.$(3)}}' $(2))
