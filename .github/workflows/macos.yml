# The only place where the Seatbelt backend runs.
name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sandbox:
    runs-on: macos-15
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the toolchains
        run: |
          rustup toolchain install 1.95.0 --profile minimal
          rustup default 1.95.0
          python3 -m pip install setuptools wheel
          git lfs version || brew install git-lfs
      - name: Build
        run: cargo build --locked
      - name: Test the sandbox
        run: cargo test --locked -p capstan-sandbox
