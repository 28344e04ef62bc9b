# Nothing here needs cgo, and one setting keeps one build cache.
export CGO_ENABLED ?= 0
export AWS_EC2_METADATA_DISABLED := true
# Tools are cached outside the checkout.
export EVENKEEL_TOOLS ?= $(HOME)/.cache/evenkeel

.PHONY: build test
build:
	go build -o bin/ ./cmd/...

test:
	go test ./...

include $(wildcard mk/*.mk)
