"""For programs. docs/reports.md is the reference; VERSION goes up when a key is removed or changes its meaning."""

import json
from collections.abc import Sequence

from subagent_gate.report import Agent, Finding, Judgement, Report, rounded_cost

VERSION = 1


def render(report: Report, warnings: Sequence[str]) -> str:
    """`warnings` are the report's own, and any that came up in publishing it."""
    document = {
        "version": VERSION,
        "verdict": report.verdict,
        "retryable": report.retryable,
        "advice": report.advice or None,
        "policy": report.policy,
        **_figures(report),
        "findings": [_finding(finding, each) for each in report.inputs for finding in each.findings],
        "unjudged": report.unjudged,
        "warnings": warnings,
        "inputs": [
            {"name": each.name, "session": each.session, "verdict": each.verdict, **_figures(each), "notes": each.notes}
            for each in report.inputs
        ],
    }
    # A CI runner obeys ##[command] anywhere in a line. To a JSON parser, the escape is the same text.
    return json.dumps(document, indent=2).replace("##", "#\\u0023") + "\n"


def _figures(of: Report | Judgement) -> dict[str, object]:
    spend = of.spend
    return {
        "subagents": of.subagents,
        "lost": of.lost,
        "counters_only": of.counters_only,
        "cost": rounded_cost(spend),
        "cost_complete": spend.exact,
    }


def _finding(finding: Finding, within: Judgement) -> dict[str, object]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "cause": finding.cause,
        "detail": finding.detail,
        "retryable": finding.retryable,
        "http_status": finding.http_status,
        "retry_cost": finding.retry_cost,
        "message": finding.message,
        "remedy": finding.remedy,
        "docs": finding.docs,
        "input": within.name,
        "session": within.session,
        "agent": _agent(finding.agent) if finding.agent else None,
    }


def _agent(agent: Agent) -> dict[str, object]:
    return {name: value for name, value in agent._asdict().items() if name != "key"}
