name: macOS and Windows

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - name: Allow the recordings' long paths, and keep line ends as they are
        if: runner.os == 'Windows'
        run: |
          git config --global core.longpaths true
          git config --global core.autocrlf false
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13"
      - run: python .ci/check_wheel.py
      - run: python -m pip install --editable ".[test]"
      - name: Run the tests that tests/platforms.py allows here
        env:
          PYTHONUTF8: "1" # For the tests' own reading of files.
        run: python -m pytest -q -n auto
