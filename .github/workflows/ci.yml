name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3  # .ci/run gets actionlint and the newest Python with it
      - run: .ci/run

  quick:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, macos-15-intel, ubuntu-24.04-arm, windows-latest]
    runs-on: ${{ matrix.system }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: python -m pip install -c constraints.txt .
      - run: marginlab run quick

  performance:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0  # asv builds the base commit too
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make perf | tee -a "$GITHUB_STEP_SUMMARY"
        shell: bash  # which sets pipefail
        env:
          BASE: HEAD^1  # of the merge commit that a pull request is checked out as
