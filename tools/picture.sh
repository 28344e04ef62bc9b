#!/usr/bin/env bash
# Draws docs/demo.svg from the demo's real screen, half-way through its first roll. It needs tmux and bin/evenkeel.
set -euo pipefail
cd "$(dirname "$0")/.."

terminal() { tmux -u -L "evenkeel-picture-$$" "$@"; }
terminal new-session -d -x 92 -y 40 'bin/evenkeel demo ami --boot 6s'
trap 'terminal kill-server' EXIT
until screen=$(terminal capture-pane -p -e) && grep -qE ', [4-8] replaced' <<<"$screen" && grep -q leaving <<<"$screen"; do
  terminal has-session
  sleep 0.2
done
sed -n '/\$ evenkeel roll/,$p' <<<"$screen" |
  go run github.com/charmbracelet/freeze@v0.2.2 --language ansi --font.family monospace --padding 20 --border.radius 8 --output docs/demo.svg
