# The end-to-end tests' Kubernetes control plane, with the AWS CLI and moto, which share its conda environment.
CONDA_PACKAGES := kubernetes-server=1.34 kubernetes-client=1.34 etcd awscli moto flask flask-cors
CONDA_PROGRAMS := etcd kube-apiserver kube-controller-manager kube-scheduler kubectl aws moto_server

.PHONY: conda-tools
e2e-tools: conda-tools $(EVENKEEL_TOOLS)/bin/kwok

conda-tools:
	@for program in $(CONDA_PROGRAMS); do \
		test -x "$(EVENKEEL_TOOLS)/conda/bin/$$program" && continue; \
		command -v micromamba >/dev/null || { echo "$$program is missing, and installing it needs micromamba on the PATH" >&2; exit 1; }; \
		micromamba create --yes --quiet --prefix "$(EVENKEEL_TOOLS)/conda" --override-channels --channel conda-forge $(CONDA_PACKAGES) || exit 1; \
	done

$(EVENKEEL_TOOLS)/bin/kwok:
	go -C tools/kwok build -ldflags='-s -w' -o "$@" sigs.k8s.io/kwok/cmd/kwok
