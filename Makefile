# Nothing here needs cgo, and one setting keeps one build cache.
export CGO_ENABLED ?= 0
export AWS_EC2_METADATA_DISABLED := true

.PHONY: build test race bench bench-e2e picture
build:
	go build -o bin/ ./cmd/...

test:
	go test ./...

race:
	CGO_ENABLED=1 go test -race -timeout 30m ./...

# One package at a time, so that no benchmark shares the processor. Each fails if it misses its target.
bench:
	go test -p 1 -tags bench -run '^TestBench' -bench . -benchtime 1x -timeout 30m -v ./...

bench-e2e: e2e-tools
	go -C e2e test -run '^$$' -bench . -benchtime 1x -timeout 40m .

picture: build
	tools/picture.sh

# The others use what tools.mk defines.
include mk/tools.mk $(filter-out mk/tools.mk,$(wildcard mk/*.mk))
