# dist builds the archives, their checksums and the Homebrew formula: see docs/releasing.md.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy: &platforms
      matrix:
        # The oldest runners, since a binary needs the C library that it was built against.
        include:
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04 }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - &checkout
        uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: scripts/release install-tools
      - run: scripts/release notices
      - run: scripts/release archive "$TARGET"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: |
            target/distrib/*.tar.gz*
            target/distrib/*-dist-manifest.json

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - *checkout
      - uses: actions/download-artifact@v8
        with:
          path: target/distrib
          merge-multiple: true
      - run: scripts/release install-tools
      - run: scripts/release formula
      - run: scripts/release publish
        env:
          GH_TOKEN: ${{ github.token }}

  # The Action must be able to download what was just published, on each platform.
  try:
    needs: publish
    strategy: *platforms
    runs-on: ${{ matrix.runner }}
    steps:
      - *checkout
      - uses: ./
        with:
          journals: fix
