# Copy to .github/workflows/, and commit a policy as .github/subagent-gate.toml on the base branch first.
name: Review

on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  review:
    # A fork's pull request gets no API key, and claude-code-action refuses to run for a bot.
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository
      && github.event.pull_request.user.type != 'Bot' && github.event.sender.type != 'Bot'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      # The action stops at the first result, and would leave background agents unfinished.
      CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1"
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0

      - name: Take the policy from the base branch
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: git show "$BASE:.github/subagent-gate.toml" >"$RUNNER_TEMP/policy.toml"

      - name: Set up the guard
        id: guard
        uses: YOUR-ORG/subagent-otel/deploy/action@v0.2.0
        with:
          setup: true
          policy: ${{ runner.temp }}/policy.toml
          enforce: true
          recover: 1

      - id: claude
        uses: anthropics/claude-code-action@v1
        with:
          anthropic_api_key: ${{ secrets.ANTHROPIC_API_KEY }}
          # With a token, the Claude GitHub App is not needed.
          github_token: ${{ github.token }}
          prompt: >-
            Review the changes since commit ${{ github.event.pull_request.base.sha }}, with one subagent for each area.
            Your answer is posted as the review.
          # The action keeps only the last --plugin-dir. Give other plugins to its `plugins` input.
          claude_args: >-
            --plugin-dir ${{ steps.guard.outputs.plugin-dir }}
            --allowedTools "Agent,SendMessage,Read,Grep,Glob,Bash(git diff *),Bash(git log *)"

      # Again, and by commit, so that what the agent did to files and branches does not count.
      - name: Take the policy for the verdict
        if: ${{ !cancelled() }}
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: git show "$BASE:.github/subagent-gate.toml" >"$RUNNER_TEMP/policy.toml"

      - name: Gate the review
        if: ${{ !cancelled() }}
        uses: YOUR-ORG/subagent-otel/deploy/action@v0.2.0
        with:
          path: ${{ steps.claude.outputs.execution_file }}
          policy: ${{ runner.temp }}/policy.toml
          recover: 1
          # The path is empty when claude did not run. With skip, that does not fail the job.
          if-empty: error

      # Given a prompt, claude-code-action posts nothing by itself.
      - name: Post the review
        if: ${{ !cancelled() && steps.claude.outputs.execution_file }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
          OUTPUT: ${{ steps.claude.outputs.execution_file }}
        run: |
          jq -r 'map(select(.type == "result")) | last | select(.is_error == false) | .result // empty' \
            "$OUTPUT" >"$RUNNER_TEMP/review.md"
          if [ -s "$RUNNER_TEMP/review.md" ]; then gh pr comment "$PULL_REQUEST" --body-file "$RUNNER_TEMP/review.md"; fi

      # Transcripts hold prompts, code and tool output, and anyone who can read the repository can download them.
      # So take this session's alone: a self-hosted runner keeps those of other projects too.
      - name: Collect the transcripts
        if: ${{ always() && steps.claude.outputs.execution_file }}
        env:
          OUTPUT: ${{ steps.claude.outputs.execution_file }}
        run: |
          mkdir -p "$RUNNER_TEMP/claude-run"
          cp "$OUTPUT" "$RUNNER_TEMP/claude-run/output.json"
          session=$(jq -r 'first(.[].session_id // empty)' "$OUTPUT")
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
