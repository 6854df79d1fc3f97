"""What a report says about each agent."""

from collections.abc import Iterator

from subagent_gate.evidence import Evidence, RunInContext
from subagent_gate.report import Agent, TreeRow, rounded_cost
from subagent_otel.model import Kind, Outcome, Prompt, Run, spend_of


def describe_agent(each: RunInContext) -> Agent:
    run = each.run
    spend = run.spend()
    agent = Agent(
        key=run.key,
        id=run.agent_id or None,
        type=each.type or None,
        description=run.description or None,
        depth=run.depth,
        parent=each.parent.agent_id or each.parent.id,
        run=run.number,
        outcome=run.outcome.value,
        cause=run.cause or None,
        detail=run.detail or None,
        deliberate=run.deliberate,
        retryable=run.retryable,
        http_status=run.http_status or None,
        model=_model(run) or None,
        seconds=_seconds(run),
        cost=rounded_cost(spend),
        tokens=spend.usage.tokens,
        complete=spend.exact,
    )
    if run.only_counted:
        agent = agent._replace(depth=None, parent=None)
    if not run.has_transcript and run.outcome is not Outcome.REFUSED:
        # A stream's token counts are placeholders.
        agent = agent._replace(cost=None, tokens=None)
    return agent


def rows_of(evidence: Evidence) -> Iterator[TreeRow]:
    """Together they hold every token once."""
    for trace in evidence.invocation.traces:
        if isinstance(trace, Prompt):
            yield from _rows_of_runs(trace)
        if trace.unattributed:
            yield TreeRow(trace.unattributed.spend(), label="unattributed")


def _rows_of_runs(prompt: Prompt) -> Iterator[TreeRow]:
    levels: dict[str, int] = {}
    for run in prompt.runs:
        levels[run.id] = levels.get(run.parent, -1) + 1
        yield TreeRow(
            # Not run.spend(): tokens that are known only from a notice are in the unattributed row.
            spend=spend_of(run.calls, run.complete),
            label="main thread" if run.kind is Kind.MAIN else "",
            level=levels[run.id],
            type=run.type,
            description=run.description,
            outcome=run.outcome.value,
            cause=run.detail or run.cause,
            is_follow_up=run.number > 1,
            model=_model(run),
            seconds=_seconds(run),
        )


def _model(run: Run) -> str:
    return run.served_by or run.model


def _seconds(run: Run) -> float | None:
    # Older streams have no timestamps, and the counters have no times at all.
    if run.outcome is Outcome.REFUSED or (not run.has_transcript and run.end == run.start):
        return None
    return round(run.end - run.start, 3)
