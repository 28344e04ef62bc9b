# OpenTofu and the AWS provider, for the end-to-end test of examples/terraform. The provider unpacks to 1.3 GB.
TERRAFORM_PACKAGES := opentofu=1.11.5 terraform-provider-aws=6.46.0

e2e-tools: $(EVENKEEL_TOOLS)/terraform/bin/tofu

$(EVENKEEL_TOOLS)/terraform/bin/tofu:
	micromamba create --yes --quiet --prefix $(EVENKEEL_TOOLS)/terraform --override-channels --channel conda-forge $(TERRAFORM_PACKAGES)
