name: subagent-gate
description: Fail the job when Claude Code lost a subagent. Give one of path, command and setup.

inputs:
  path:
    description: What to judge, such as claude-code-action's execution_file. One path a line.
  command:
    description: A claude -p command to run and then judge, quoted as in bash, with no pipes or redirections.
  setup:
    description: >-
      Judge nothing, and set up the guard for a later step that runs claude itself, such as claude-code-action.
      Give that step the output plugin-dir.
    default: "false"
  enforce:
    description: Whether the guard holds the policy's limits while claude runs, true or false. By default, as the policy says.
  recover:
    description: How often the guard has each retryable loss tried again. With path, recovered work is forgiven.
  stdout:
    description: A file for the command's standard output. By default it goes to the log.
  if-empty:
    description: What an empty path means, error or skip. It is never a pass.
    default: error
  policy:
    description: A TOML policy. Take it from the base branch, since a pull request can edit its own copy.
  args:
    description: More flags for subagent-gate, quoted as in bash.
  junit:
    description: A file for a JUnit report.
  record:
    description: >-
      A file for the record, which has outcomes and figures and no content. By default it is a new file in
      subagent-records, in the runner's temporary folder.
  report-only:
    description: Report the real verdict without failing the job.
    default: "false"
  export:
    description: Also send the trace to OTEL_EXPORTER_OTLP_ENDPOINT.
    default: "false"

outputs:
  verdict:
    description: pass, fail, unjudged or skipped.
    value: ${{ steps.gate.outputs.verdict }}
  cost:
    description: The API-equivalent cost in dollars. Empty when it is not known.
    value: ${{ steps.gate.outputs.cost }}
  lost:
    description: How many subagent runs were lost, whatever the policy made of them.
    value: ${{ steps.gate.outputs.lost }}
  retryable:
    description: With --retryable-exit-code in args, true if every error is bad luck, and else false.
    value: ${{ steps.gate.outputs.retryable }}
  record:
    description: The record's file, to keep as an artifact.
    value: ${{ steps.gate.outputs.record }}
  plugin-dir:
    description: With setup, the guard's plugin, for claude's --plugin-dir.
    value: ${{ steps.gate.outputs.plugin-dir }}

runs:
  using: composite
  steps:
    # setup-python has no builds for most containers and self-hosted runners, so the job's own Python comes first.
    - id: own
      shell: bash
      run: |
        if python3 -I -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
          echo "usable=true" >>"$GITHUB_OUTPUT"
        fi

    - id: python
      if: steps.own.outputs.usable != 'true'
      uses: actions/setup-python@v7
      with:
        python-version: "3.12"
        update-environment: false

    - id: install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        GATE_EXPORT: ${{ inputs.export }}
        GATE_ARGS: ${{ inputs.args }}
      run: exec bash "$GITHUB_ACTION_PATH/install.sh"

    - id: gate
      shell: bash
      env:
        GATE_PROGRAM: ${{ steps.install.outputs.program }}
        GATE_PATH: ${{ inputs.path }}
        GATE_COMMAND: ${{ inputs.command }}
        GATE_SETUP: ${{ inputs.setup }}
        GATE_ENFORCE: ${{ inputs.enforce }}
        GATE_RECOVER: ${{ inputs.recover }}
        GATE_STDOUT: ${{ inputs.stdout }}
        GATE_IF_EMPTY: ${{ inputs.if-empty }}
        GATE_POLICY: ${{ inputs.policy }}
        GATE_ARGS: ${{ inputs.args }}
        GATE_JUNIT: ${{ inputs.junit }}
        GATE_RECORD: ${{ inputs.record }}
        GATE_REPORT_ONLY: ${{ inputs.report-only }}
        GATE_EXPORT: ${{ inputs.export }}
      # Cancelling a job signals only the step's own process.
      run: exec bash "$GITHUB_ACTION_PATH/gate.sh"
