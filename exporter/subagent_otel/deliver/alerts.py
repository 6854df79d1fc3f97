"""What someone should hear of at once, without waiting for its trace."""

from collections.abc import Iterator
from typing import NamedTuple

from subagent_otel import text
from subagent_otel.deliver.accounting import items
from subagent_otel.deliver.accounting.account import DAY, Account, Standing
from subagent_otel.frozen import Frozen
from subagent_otel.measures import Measures, costliest, measure
from subagent_otel.model import Invocation, Outcome, Prompt, Run, Spend
from subagent_otel.telemetry.spans import TraceOptions

GRACE = 0.8  # A stalled agent's file ends as if it were killed, a moment before its parent is told the truth.


class Limits(NamedTuple):
    """Past these, a running agent is worth a warning. 0 is no limit. The gate's policy has the same names."""

    max_agent_cost: float = 0.0
    max_agent_tokens: int = 0
    max_agent_tool_calls: int = 0
    max_agent_duration: float = 0.0
    max_agent_repeats: int = 0
    max_idle: float = 0.0

    @property
    def on_time(self) -> list[float]:
        """Those that an agent can pass without writing a line."""
        return [limit for limit in (self.max_agent_duration, self.max_idle) if limit]

    def passed(self, measures: Measures, idle: float) -> Iterator[tuple[str, str]]:
        """For each: the name of the event, and what the agent has done."""
        if 0 < self.max_agent_cost < measures.spend.cost:
            yield "over_cost", f"has cost over {text.dollars(self.max_agent_cost)}"
        if 0 < self.max_agent_tokens < measures.spend.usage.tokens:
            yield "over_tokens", f"has used over {self.max_agent_tokens:,} tokens"
        if 0 < self.max_agent_tool_calls < measures.calls_for_work:
            yield "over_tool_calls", f"has made over {text.plural(self.max_agent_tool_calls, 'tool call')}"
        if 0 < self.max_agent_duration < measures.seconds:
            yield "over_duration", f"has run for over {text.duration(self.max_agent_duration)}"
        if 0 < self.max_agent_repeats < measures.repeats:
            yield "over_repeats", f"has made the same calls over {text.plural(self.max_agent_repeats, 'time')} in a row"
        if 0 < self.max_idle < idle:
            yield "idle", f"has been idle for over {text.duration(self.max_idle)}"


class Alert(NamedTuple):
    """The webhook's message has these fields."""

    event: str  # One of `items.EVENTS`.
    summary: str
    outcome: str
    cause: str
    detail: str
    retryable: bool
    http_status: int | None
    agent_id: str
    agent_type: str
    description: str
    depth: int
    repository: str
    session_id: str
    cost_usd: float | None
    cost_complete: bool
    trace_id: str
    trace_url: str
    time: float


class Event(Frozen):
    name: str
    run: Run
    what: str  # It goes on a sentence that starts with the agent.
    spend: Spend


def new_losses(account: Account, standing: Standing[Prompt]) -> Iterator[Run]:
    """Those that are sure enough to tell of, and that the destination was not told of."""
    times = account.times
    prompt = standing.owner
    told = {run.id for run in standing.entry.runs}
    for run in prompt.losses:
        is_new = run.id not in told and items.name_of_event("lost", prompt, run) not in account.names
        if (
            run.end >= times.since
            and is_new
            and _is_sure(run, account)
            and not is_in_doubt(run, account.invocation, times.now)
        ):
            yield run


def _is_sure(run: Run, account: Account) -> bool:
    """The grace is over by the clock, and also by later lines or a quiet file, in case the lines' clock is behind."""
    times = account.times
    if run.confirmed:
        return True
    if has_vanished(run, account.invocation):
        return False
    has_later_lines = any(prompt.end - run.end >= GRACE for prompt in account.invocation.prompts)
    return abs(times.now - run.end) >= GRACE and (has_later_lines or abs(times.now - times.modified) >= GRACE)


def has_vanished(run: Run, invocation: Invocation) -> bool:
    """It was running when the history last saw it, and its files have gone. It may well have completed."""
    return not run.confirmed and invocation.ended and invocation.provenance is not None


def is_only_presumed(run: Run, invocation: Invocation) -> bool:
    """Such a loss alerts nobody: its machine may only be asleep."""
    return invocation.presumed_ended and run.outcome is Outcome.UNFINISHED


def is_in_doubt(run: Run, invocation: Invocation, now: float) -> bool:
    """After a day, a loss that is only presumed is counted, as a backfill."""
    return is_only_presumed(run, invocation) and run.end >= now - DAY


def is_backfill(run: Run, account: Account) -> bool:
    return run.end < account.times.backfill_before or is_only_presumed(run, account.invocation)


class Alerting(Frozen):
    options: TraceOptions
    trace_url: str
    limits: Limits

    def events(self, account: Account, standing: Standing[Prompt]) -> Iterator[Event]:
        """Those that the destination was not told of."""
        prompt = standing.owner
        losses = [run for run in new_losses(account, standing) if not run.deliberate and not is_backfill(run, account)]
        of_the_budget = ""
        if any(run.detail == "budget" for run in losses):
            of_the_budget = self._who_spent_the_most(account.invocation)
        for run in losses:
            words = f"was lost: {run.outcome} ({run.cause}), {run.reason}"
            if run.detail == "budget":
                words += of_the_budget
            yield Event("lost", run, words, run.spend())
        if any(self.limits) and not account.invocation.exited:
            for event in self._past_limits(account, prompt):
                if items.name_of_event(event.name, prompt, event.run) not in account.names:
                    yield event

    def _who_spent_the_most(self, invocation: Invocation) -> str:
        if not (spender := costliest(invocation)):
            return ""
        cost = text.cost(spender.spend.known_cost, spender.spend.exact)
        return f". The agent that spent the most is {text.who(self._as_shown(spender.run))}: {cost}"

    def _as_shown(self, run: Run) -> Run:
        if self.options.content == "none":
            return run._replace(description="")
        return run

    def _past_limits(self, account: Account, prompt: Prompt) -> Iterator[Event]:
        now = account.times.now
        running = [run for run in prompt.subagents if run.outcome is Outcome.RUNNING and run.end >= now - DAY]
        if not running:
            return
        measures_by_run = _measures_of_running_agents(account.invocation)
        last_active = _last_active(prompt)
        for run in running:
            measures = measures_by_run.get(run.key) or measure([run])
            measures = measures._replace(seconds=measures.seconds + max(now - run.end, 0.0))
            for name, what in self.limits.passed(measures, idle=now - last_active[run.id]):
                yield Event(name, run, f"is still running, and {what}", measures.spend)

    def alert(self, event: Event, invocation: Invocation, prompt: Prompt, trace: str) -> Alert:
        run = self._as_shown(event.run)
        return Alert(
            event=event.name,
            summary=f"{text.who(run)} {event.what}",
            outcome=run.outcome.value,
            cause=run.cause,
            detail=run.detail,
            retryable=run.retryable,
            http_status=run.http_status or None,
            agent_id=run.agent_id,
            agent_type=run.type,
            description=run.description,
            depth=run.depth,
            repository=self.options.repository(invocation, prompt),
            session_id=prompt.session,
            cost_usd=event.spend.known_cost,
            cost_complete=event.spend.exact,
            trace_id=trace,
            trace_url=self.trace_url.replace("{trace_id}", trace),
            time=run.end,
        )


def _measures_of_running_agents(invocation: Invocation) -> dict[str, Measures]:
    """By the key of the run that is going on. A limit is on an agent, over all its runs."""
    running = [agent for agent in invocation.subagents() if agent.last.outcome is Outcome.RUNNING]
    return {agent.last.key: measure(agent.runs) for agent in running}


def _last_active(prompt: Prompt) -> dict[str, float]:
    """By run id. An agent that waits for a busy child is not idle."""
    times = {run.id: run.end for run in prompt.runs}
    for run in reversed(prompt.runs[1:]):
        times[run.parent] = max(times[run.parent], times[run.id])
    return times
