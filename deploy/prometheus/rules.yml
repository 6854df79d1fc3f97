# A job that lives for a minute sends each series once, so there is no rate to alert on. See docs/alerts.md.
groups:
  - name: subagent-otel
    interval: 30s
    rules:
      # Each loss, for 15 minutes from when this rule first sees it. The rule's own history says what it has seen, so a
      # sample that arrives late still counts, and one that is sent again does not. A loss that is already here keeps
      # its labels, which another machine's export can give differently. A loss of over a day ago counts only if it is
      # marked as held up by an outage.
      - record: subagent:lost:new
        expr: |
          (
            subagent:lost:new
            or on (session_id, agent_id, outcome)
            topk by (session_id, agent_id, outcome) (
              1,
              max_over_time(claude_subagent_lost[1d]) > time() - 86400
              or max_over_time(claude_subagent_lost{late="true"}[1d])
            )
          )
          unless on (session_id, agent_id, outcome) max_over_time(subagent:lost:new[2d] offset 15m)

      - alert: SubagentKilled
        expr: subagent:lost:new{outcome="killed"}
        labels:
          severity: '{{ if eq $labels.deliberate "true" }}info{{ else }}critical{{ end }}'
        annotations:
          summary: "Subagent {{ $labels.agent_type }} was killed ({{ $labels.cause }}) in {{ $labels.repository }}"
          description: &details "Its work is missing. To see the session: subagent-otel show {{ $labels.session_id }}"
          trace_url: &trace "http://localhost:16686/trace/{{ $labels.trace_id }}"
          runbook: docs/alerts.md#subagentkilled

      - alert: SubagentFailed
        expr: subagent:lost:new{outcome="failed"}
        labels: &warning
          severity: '{{ if eq $labels.deliberate "true" }}info{{ else }}warning{{ end }}'
        annotations:
          summary: "Subagent {{ $labels.agent_type }} failed ({{ $labels.cause }}) in {{ $labels.repository }}"
          description: *details
          trace_url: *trace
          runbook: docs/alerts.md#subagentfailed

      - alert: SubagentRefused
        expr: subagent:lost:new{outcome="refused"}
        labels: *warning
        annotations:
          summary: "Subagent {{ $labels.agent_type }} was refused ({{ $labels.cause }}) in {{ $labels.repository }}"
          description: *details
          trace_url: *trace
          runbook: docs/alerts.md#subagentrefused

      - alert: SubagentIncomplete
        expr: subagent:lost:new{outcome!~"killed|failed|refused"}
        labels: *warning
        annotations:
          summary: >-
            Subagent {{ $labels.agent_type }} ended as {{ $labels.outcome }} ({{ $labels.cause }})
            in {{ $labels.repository }}
          description: *details
          trace_url: *trace
          runbook: docs/alerts.md#subagentincomplete

  # A group of its own, since it reads many more series and must not hold up a page.
  - name: subagent-otel-spend
    interval: 1m
    rules:
      # What was added to a prompt after it was first sent has the prompt_id ID-2, ID-3 and so on.
      - alert: PromptCostHigh
        expr: |
          topk by (prompt_id) (
            1,
            sum by (prompt_id, session_id, repository, trace_id) (
              label_replace(
                max by (part, prompt_id, session_id, repository, trace_id, agent_type, model, outcome, depth) (
                  label_replace(max_over_time(claude_usage_cost_usd[1d]), "part", "$1", "prompt_id", ".*-(.*)")
                ),
                "prompt_id", "$1", "prompt_id", "(.*)-.*"
              )
            ) > 20
          )
          unless on (prompt_id) max_over_time(ALERTS{alertname="PromptCostHigh"}[2d] offset 15m)
        labels:
          severity: warning
        annotations:
          summary: 'One prompt cost ${{ printf "%.2f" $value }} in {{ $labels.repository }}'
          description: "To see where it went: subagent-otel show {{ $labels.session_id }} --by agent"
          trace_url: *trace
          runbook: docs/alerts.md#promptcosthigh
