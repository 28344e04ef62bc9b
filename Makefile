# Tests, tools and archives of every checkout share one build cache, because all are compiled as a release is.
export CGO_ENABLED ?= 0
export GOFLAGS := $(sort $(shell go env GOFLAGS) -trimpath -gcflags=all=-dwarf=false)
export AWS_EC2_METADATA_DISABLED := true

.PHONY: build test race race-build race-virtual race-real bench bench-e2e picture
build:
	go build -o bin/ ./cmd/...

test:
	go test ./...

# The race detector needs every package compiled again, and most of that is generated API clients.
race_test = CGO_ENABLED=1 go test -race -vet=off \
	$(call unoptimised,github.com/aws/aws-sdk-go-v2/service k8s.io/api k8s.io/client-go github.com/pulumi)
race: race-virtual race-real

# These tests run on a virtual clock, so they pass however little of the processor they get.
virtual_clock = $(shell go list $(addprefix ./internal/,roll/scenarios roll workload/ecs aws/asg eks/nodegroup))
race-virtual:
	$(race_test) -timeout 60m $(virtual_clock)

race-real:
	$(race_test) $(filter-out $(virtual_clock),$(shell go list ./...))

race-build:
	$(race_test) -run '^$$' ./...

# One package at a time, so that no benchmark shares the processor. Each fails if it misses its target.
bench:
	go test -p 1 -tags bench -run '^TestBench' -bench . -benchtime 1x -timeout 30m -v ./...

bench-e2e: e2e-tools
	go -C e2e test -run '^$$' -bench . -benchtime 1x -timeout 40m .

picture: build
	tools/picture.sh

# The others use what tools.mk defines.
include mk/tools.mk $(filter-out mk/tools.mk,$(wildcard mk/*.mk))
