"""For the author of a change: GitHub's step summary, and --markdown."""

from collections.abc import Iterator

from subagent_gate.report import MAX_ROWS, Report, Severity, TreeRow
from subagent_gate.reports import text
from subagent_otel.model import Outcome, Spend
from subagent_otel.text import duration, harmless, plural

# With MAX_ROWS, these keep a summary under 1 MiB, over which GitHub drops all of it.
_MAX_LINES = 100
_MAX_CHARACTERS = 500
_MAX_INDENT = 8
_HEAD = ["| Agent | Task | Outcome | Model | Time | Tokens | Cost |", "|---|---|---|---|--:|--:|--:|"]
_FOOT = "Each row has the agent's own tokens and cost, without its subagents'. Costs are API-equivalent, not a bill."


def render(report: Report, report_only: bool) -> str:
    lines = ["", "### subagent-gate", "", f"**{text.headline(report)}** Policy: {_code(report.policy)}."]
    if report.advice:
        lines.append(report.advice)
    if report_only:
        lines.append("Report only: this does not fail the job.")
    if items := list(_items(report)):
        lines += ["", *items[:_MAX_LINES]]
    if len(items) > _MAX_LINES:
        lines.append(f"- {len(items) - _MAX_LINES:,} more are in the log.")
    if any(each.rows for each in report.inputs):
        lines += ["", *_HEAD, *_table(report), "", _FOOT]
    return "\n".join(lines) + "\n"


def _items(report: Report) -> Iterator[str]:
    for line in report.unjudged:
        yield f"- **could not judge** {_code(line)}"
    for finding in sorted(report.findings, key=lambda finding: -finding.severity.weight):
        item = f"- **{finding.severity}** ({finding.rule}) {_code(finding.message)}"
        if finding.severity is not Severity.FORGIVEN:
            item += f"<br>{finding.remedy}"
        yield item
    for warning in report.warnings:
        yield f"- **warning** {_code(warning)}"
    for note in report.notes:
        yield f"- **note** {_code(note)}"


def _table(report: Report) -> Iterator[str]:
    rows = [row for each in report.inputs for row in each.rows][:MAX_ROWS]
    yield from map(_row, rows)
    total = report.spend
    if left_out := sum(each.row_count for each in report.inputs) - len(rows):
        shown = Spend.sum(row.spend for row in rows)
        rest = Spend(
            usage=total.usage.minus(shown.usage),
            cost=total.cost - shown.cost,
            calls=total.calls - shown.calls,
            unpriced=total.unpriced - shown.unpriced,
            complete=total.complete,
        )
        yield _line(plural(left_out, "more row"), "", "", "", "", *_figures(rest))
    yield _line("**Total**", "", "", "", "", *(f"**{figure}**" for figure in _figures(total)))


def _row(row: TreeRow) -> str:
    name = row.label or _code(row.type, 80)
    if row.level:
        name = f"{'&emsp;' * min(row.level - 1, _MAX_INDENT)}└ {name}"
    outcome = row.outcome
    if row.cause:
        outcome = f"**{outcome}** {_code(row.cause, 40)}"
    if row.is_follow_up and row.outcome != Outcome.REFUSED:
        outcome += " (follow-up)"
    time = "" if row.seconds is None else duration(row.seconds)
    return _line(name, _code(row.description, 200), outcome, _code(row.model, 80), time, *_figures(row.spend))


def _figures(spend: Spend) -> tuple[str, str]:
    """Tokens and cost. Neither is shortened, so that the column adds up."""
    tokens = f"{spend.usage.tokens:,}"
    if not spend.complete:
        tokens = f"at least {tokens}" if spend.calls else "unknown"
    if spend.known_cost is None:
        return tokens, "unknown"
    cost = f"${abs(spend.cost):,.4f}"
    if round(spend.cost, 4) < 0:
        cost = f"-{cost}"
    if not spend.exact:
        cost = f"at least {cost}"
    return tokens, cost


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _code(words: str, longest: int = _MAX_CHARACTERS) -> str:
    """Only in a code span do links, mentions and images all stay text. A backtick would end it, and a bar its cell."""
    if not words:
        return ""
    if len(words) > longest:
        words = f"{words[:longest]}…"
    return "`{}`".format(harmless(words).replace("`", "'").replace("|", "¦"))
