name: Drift

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:
    inputs:
      version:
        description: Claude Code release or npm tag
        default: latest

permissions:
  contents: read

jobs:
  drift:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        format: [stream-json, json]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v7
        with:
          node-version: "22"
      - run: python -m pip install '.[test]'
      - name: Allow the user namespace that cuts the CLI off from the network
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Record and compare
        env:
          VERSION: ${{ inputs.version || 'latest' }}
          FORMAT: ${{ matrix.format }}
        run: python -m tests.drift "$VERSION" --format "$FORMAT" --keep "$RUNNER_TEMP/recordings"
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: recordings-${{ matrix.format }}
          path: ${{ runner.temp }}/recordings
