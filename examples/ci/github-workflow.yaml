# Copy this to .github/workflows/, and set the repository's variables and secret that it names.
name: evenkeel

on:
  pull_request:
  schedule:
    - cron: "17 6 * * *"

permissions:
  contents: read
  id-token: write

defaults:
  run:
    # Naming the shell turns pipefail on, so that a failed preview fails its step.
    shell: bash

env:
  STACK: ${{ vars.PULUMI_STACK }}
  GROUP_TAG: env=prod

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          aws-region: ${{ vars.AWS_REGION }}
          role-to-assume: ${{ vars.AWS_ROLE_ARN }}
      # Install evenkeel, its Pulumi plugin and your program's dependencies here.

      - name: Refuse a change that replaces or deletes
        id: preview
        if: github.event_name == 'pull_request'
        env:
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
        run: |
          pulumi preview --stack "$STACK" --json |
            evenkeel explain --format markdown --fail-on replace,delete --allow 'kubernetes:batch/v1:Job' >> "$GITHUB_STEP_SUMMARY"

      - name: Find changes that never arrived
        id: drift
        if: github.event_name == 'schedule'
        run: evenkeel status --tag "$GROUP_TAG" --check
