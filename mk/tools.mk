# Tools outlive the checkout that installed them, and other checkouts share them.
export EVENKEEL_TOOLS ?= $(HOME)/.cache/evenkeel

checksum = $(firstword $(shell $(1) | cksum))

# A tool depends on its pin: a file named after what it is made from. A changed pin is a new file, so make installs the tool again.
# $(call conda_pin,directory,packages)
conda_pin = $(EVENKEEL_TOOLS)/pins/conda-$(1)/$(call checksum,echo $(2))
# $(call module_pin,directory under tools/)
module_pin = $(EVENKEEL_TOOLS)/pins/module-$(1)/$(call checksum,cat tools/$(1)/go.mod $(sort $(wildcard tools/$(1)/*.go)))

$(EVENKEEL_TOOLS)/pins/%:
	@rm -rf $(@D) && mkdir -p $(@D) && touch $@

# $(call conda_install,packages) makes DIRECTORY/installed. That file comes last, so an interrupted install starts over.
define conda_install
@command -v micromamba >/dev/null || { echo "installing $(1) needs micromamba on the PATH" >&2; exit 1; }
rm -rf $(@D)
micromamba create --yes --quiet --prefix $(@D) --override-channels --channel conda-forge $(1)
@touch $@
endef
