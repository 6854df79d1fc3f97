# Copy to .github/workflows/, and commit a policy as .github/subagent-gate.toml on the base branch first.
name: Review

on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  review:
    # A fork's pull request gets no API key, and neither does Dependabot's.
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository
      && github.event.pull_request.user.type != 'Bot' && github.event.sender.type != 'Bot'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false

      - name: Take the policy from the base branch
        run: git show "origin/$GITHUB_BASE_REF:.github/subagent-gate.toml" >"$RUNNER_TEMP/policy.toml"

      - name: Install Claude Code
        run: npm install --global @anthropic-ai/claude-code

      - name: Review under the gate
        uses: YOUR-ORG/subagent-otel/deploy/action@v0.2.0
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          command: |
            claude -p "Review the changes since origin/$GITHUB_BASE_REF, with one subagent for each area."
              --output-format stream-json --verbose
              --allowedTools "Agent,SendMessage,Read,Grep,Glob,Bash(git diff *),Bash(git log *)"
          stdout: ${{ runner.temp }}/claude-run/output.jsonl
          policy: ${{ runner.temp }}/policy.toml
          enforce: true
          recover: 1
          # To send the trace too, add `export: true`, and OTEL_EXPORTER_OTLP_ENDPOINT under env.

      - name: Post the review
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: |
          jq -rs 'map(select(.type == "result")) | last | select(.is_error == false) | .result // empty' \
            "$RUNNER_TEMP/claude-run/output.jsonl" >"$RUNNER_TEMP/review.md"
          if [ -s "$RUNNER_TEMP/review.md" ]; then gh pr comment "$PULL_REQUEST" --body-file "$RUNNER_TEMP/review.md"; fi

      # Transcripts hold prompts, code and tool output, and anyone who can read the repository can download them.
      # So take this session's alone: a self-hosted runner keeps those of other projects too.
      - name: Collect the transcripts
        if: always()
        run: |
          session=$(jq -rn 'first(inputs.session_id // empty)' "$RUNNER_TEMP/claude-run/output.jsonl")
          cd ~/.claude
          cp -R --parents projects/*/"${session:?}"* "$RUNNER_TEMP/claude-run/"

      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: claude-run
          path: ${{ runner.temp }}/claude-run
          retention-days: 7

      # The record has outcomes and figures, and no content. Many of them make a report: see docs/history.md.
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: subagent-record-${{ github.run_attempt }}
          path: ${{ runner.temp }}/subagent-records
          retention-days: 90
