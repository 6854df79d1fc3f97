# For `promtool test rules`. Time starts at 0, so a loss whose value is -86400 ended a day before the test began.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: One sample fires for 15 minutes, and a second export does not fire again
    interval: 1m
    input_series:
      - series: &killed 'claude_subagent_lost{session_id="s",agent_id="a",agent_type="reviewer",outcome="killed",cause="system",deliberate="false",repository="acme/shop",trace_id="t"}'
        values: _x5 240 _x5 240 _x60 240
    alert_rule_test:
      - { eval_time: 4m, alertname: SubagentKilled }
      - eval_time: 5m
        alertname: SubagentKilled
        exp_alerts: &page
          - exp_labels:
              <<: &place { session_id: s, agent_type: reviewer, repository: acme/shop, trace_id: t }
              severity: critical
              agent_id: a
              outcome: killed
              cause: system
              deliberate: "false"
            exp_annotations:
              <<: &links
                description: "Its work is missing. To see the session: subagent-otel show s"
                trace_url: http://localhost:16686/trace/t
              summary: Subagent reviewer was killed (system) in acme/shop
              runbook: docs/alerts.md#subagentkilled
      - { eval_time: 19m, alertname: SubagentKilled, exp_alerts: *page }
      - { eval_time: 20m, alertname: SubagentKilled }
    promql_expr_test:
      - { eval_time: 3d, expr: "sum(count_over_time(ALERTS[4d]))", exp_samples: [{ value: 15 }] }

  - name: Another machine's export of the same kill is not a second alert, at once or later
    interval: 1m
    input_series:
      - { series: *killed, values: "0" }
      - series: 'claude_subagent_lost{session_id="s",agent_id="a",outcome="killed",cause="unknown",deliberate="false",trace_id="u"}'
        values: _x3 1 _x60 1
    alert_rule_test:
      - { eval_time: 5m, alertname: SubagentKilled, exp_alerts: *page }
    promql_expr_test:
      - { eval_time: 2h, expr: "sum(count_over_time(ALERTS[3h]))", exp_samples: [{ value: 15 }] }

  - name: Each kill of a session fires, as does one that was first reported as unfinished
    interval: 1m
    input_series:
      - { series: 'claude_subagent_lost{session_id="s",agent_id="a",outcome="unfinished",deliberate="false"}', values: "0" }
      - { series: 'claude_subagent_lost{session_id="s",agent_id="b",outcome="killed",deliberate="false"}', values: "0" }
      - { series: *killed, values: _x30 0 }
    alert_rule_test:
      - { eval_time: 30m, alertname: SubagentKilled, exp_alerts: *page }

  - name: A kill that ended over a day ago does not fire, and one just under does
    interval: 1m
    input_series:
      - { series: 'claude_subagent_lost{session_id="old",agent_id="a",outcome="killed",deliberate="false"}', values: "-86400" }
      - { series: *killed, values: "-86399" }
    alert_rule_test:
      - { eval_time: 0m, alertname: SubagentKilled, exp_alerts: *page }
      - { eval_time: 14m, alertname: SubagentKilled, exp_alerts: *page }

  - name: A kill that an outage held up for days fires
    interval: 1m
    input_series:
      - series: 'claude_subagent_lost{session_id="s",agent_id="a",outcome="killed",deliberate="false",late="true"}'
        values: "-300000"
    promql_expr_test:
      - { eval_time: 3d, expr: 'sum(count_over_time(ALERTS{severity="critical"}[4d]))', exp_samples: [{ value: 15 }] }

  - name: Each other loss has one alert, which does not page
    interval: 1m
    input_series:
      - series: 'claude_subagent_lost{session_id="s",agent_id="a",agent_type="reviewer",outcome="killed",cause="user",deliberate="true",repository="acme/shop",trace_id="t"}'
        values: "0"
      - series: 'claude_subagent_lost{session_id="s",agent_id="b",agent_type="reviewer",outcome="failed",cause="api_error",deliberate="false",repository="acme/shop",trace_id="t"}'
        values: "0"
      - series: 'claude_subagent_lost{session_id="s",agent_id="c",agent_type="reviewer",outcome="refused",cause="denied",deliberate="true",repository="acme/shop",trace_id="t"}'
        values: "0"
      - series: 'claude_subagent_lost{session_id="s",agent_id="d",agent_type="reviewer",outcome="cut_off",cause="max_turns",deliberate="false",repository="acme/shop",trace_id="t"}'
        values: "0"
    alert_rule_test:
      - eval_time: 1m
        alertname: SubagentKilled
        exp_alerts:
          - exp_labels: { <<: *place, severity: info, agent_id: a, outcome: killed, cause: user, deliberate: "true" }
            exp_annotations:
              <<: *links
              summary: Subagent reviewer was killed (user) in acme/shop
              runbook: docs/alerts.md#subagentkilled
      - eval_time: 1m
        alertname: SubagentFailed
        exp_alerts:
          - exp_labels: { <<: *place, severity: warning, agent_id: b, outcome: failed, cause: api_error, deliberate: "false" }
            exp_annotations:
              <<: *links
              summary: Subagent reviewer failed (api_error) in acme/shop
              runbook: docs/alerts.md#subagentfailed
      - eval_time: 1m
        alertname: SubagentRefused
        exp_alerts:
          - exp_labels: { <<: *place, severity: info, agent_id: c, outcome: refused, cause: denied, deliberate: "true" }
            exp_annotations:
              <<: *links
              summary: Subagent reviewer was refused (denied) in acme/shop
              runbook: docs/alerts.md#subagentrefused
      - eval_time: 1m
        alertname: SubagentIncomplete
        exp_alerts:
          - exp_labels: { <<: *place, severity: warning, agent_id: d, outcome: cut_off, cause: max_turns, deliberate: "false" }
            exp_annotations:
              <<: *links
              summary: Subagent reviewer ended as cut_off (max_turns) in acme/shop
              runbook: docs/alerts.md#subagentincomplete

  - name: A prompt over $20 fires once, and one of $15 that is exported twice does not
    interval: 1m
    input_series:
      - series: 'claude_usage_cost_usd{prompt_id="dear",session_id="s",repository="acme/shop",trace_id="t",depth="0"}'
        values: 12 _x60 12
      - series: 'claude_usage_cost_usd{prompt_id="dear",session_id="s",repository="acme/shop",trace_id="t",depth="1"}'
        values: 4.5 _x60 4.5
      - series: 'claude_usage_cost_usd{prompt_id="dear-2",session_id="s",repository="acme/shop",trace_id="t",depth="1"}'
        values: 4 _x60 4
      - { series: 'claude_usage_cost_usd{prompt_id="cheap",session_id="s",trace_id="u"}', values: 15 15 }
      - { series: 'claude_usage_cost_usd{prompt_id="cheap",session_id="s",trace_id="u",job="other"}', values: "15" }
      - { series: 'claude_usage_cost_usd{prompt_id="cheap",session_id="s",trace_id="v"}', values: "15" }
    alert_rule_test:
      - eval_time: 2m
        alertname: PromptCostHigh
        exp_alerts:
          - exp_labels: { severity: warning, prompt_id: dear, session_id: s, repository: acme/shop, trace_id: t }
            exp_annotations:
              summary: One prompt cost $20.50 in acme/shop
              description: "To see where it went: subagent-otel show s --by agent"
              trace_url: http://localhost:16686/trace/t
              runbook: docs/alerts.md#promptcosthigh
    promql_expr_test:
      - { eval_time: 3d, expr: "sum(count_over_time(ALERTS[4d]))", exp_samples: [{ value: 15 }] }
