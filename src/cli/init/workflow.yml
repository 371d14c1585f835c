# Verifies every flow against its journals. This needs no secret and no browser, and calls no service.
#
# browserflow is built from source once, and cached. Fill in the two values under `env`. They are
# in this file because a pull request from a fork gets no repository variables.
name: browserflow

env:
  BROWSERFLOW_GIT: "" # the git URL from which you got browserflow
  BROWSERFLOW_REV: "" # the commit to build

on:
  pull_request:
  push:
    branches: [main, master]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    defaults:
      run:
        working-directory: .
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - id: cache
        uses: actions/cache@v5
        with:
          path: ~/.cargo/bin/browserflow
          key: browserflow-${{ runner.os }}-${{ runner.arch }}-${{ env.BROWSERFLOW_REV }}
      - name: Install browserflow
        if: steps.cache.outputs.cache-hit != 'true'
        run: |
          rustup toolchain install stable --profile minimal
          cargo +stable install --locked browserflow \
            --git "${BROWSERFLOW_GIT:?set it at the top of this workflow}" \
            --rev "${BROWSERFLOW_REV:?set it at the top of this workflow}"
      - name: Check the flows and the lock
        run: browserflow compile --check
      - name: Verify the journals
        run: browserflow replay fix/ --verify --coverage --format markdown --output "$GITHUB_STEP_SUMMARY"
