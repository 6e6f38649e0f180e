# NOT YET RUN: this file passes actionlint, but has never been run on GitHub.
# Tests that need Jaeger, Rotel, Chromium or Spark skip where those are absent. .ci/run installs them and runs everything.
name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - name: Run the README's test command
        run: |
          tests=$(grep -m1 'bin/pytest' README.md)
          bash -c "$tests"
