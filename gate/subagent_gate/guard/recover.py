"""Having lost work tried again. This reads the whole session, and runs only when a thread is about to stop."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from subagent_gate.evidence import Evidence, RunInContext
from subagent_gate.guard import headroom, protocol, retry_words, words
from subagent_gate.guard.protocol import Answer
from subagent_gate.guard.state import State
from subagent_gate.recovery import Attempts
from subagent_otel.cost.prices import Prices
from subagent_otel.model import Invocation, Kind, Run
from subagent_otel.read.reader import Keep, Liveness, Reader
from subagent_otel.text import who

_LAST_LINES = 0.25  # Seconds. Claude Code writes its lines up to 100 ms late.
# Seconds from a loss to its first retry, by detail or cause. They double with each try. Other losses need none.
_PAUSES = {"rate_limit": 20, "server_error": 5, "connection": 5, "outage": 5}
_LONGEST_PAUSE = 120


def recover(earlier: State) -> Answer:
    """The store is locked only while it is changed, since other agents go on meanwhile."""
    time.sleep(_LAST_LINES)
    invocation = _read_this_invocation(earlier)
    with _current(earlier) as state:
        if state.event.name == "SubagentStop":
            return _send_back(state, invocation)
        losses = _worth_a_try(state, invocation)
        until = max((_count_a_try(state, key, loss.run) for key, loss in losses.items()), default=0.0)
        for_the_user = protocol.tell_user(state.take_unsaid())
    if not losses:
        return for_the_user
    time.sleep(min(max(until - time.time(), 0.0), _LONGEST_PAUSE))
    if earlier.event.is_structured_answer:
        return protocol.deny(retry_words.request_for_answer(list(losses.values()))) | for_the_user
    return protocol.keep_going(retry_words.request(list(losses.values()))) | for_the_user


@contextmanager
def _current(earlier: State) -> Iterator[State]:
    with earlier.store.locked():
        state = State(earlier.store, earlier.plan, earlier.event)
        yield state
        state.save()


def _read_this_invocation(state: State) -> Invocation | None:
    reader = Reader(Liveness(0, assume_ended=True), Prices(state.prices_file), keep=Keep.OUTCOMES)
    for invocation in reader.load(reader.find([state.event.transcript]).sources).invocations:
        if invocation.session == state.event.session and invocation.transcripts:
            return invocation.only([each for each in invocation.prompts if each.main.end >= state.session.began])
    return None


def _send_back(state: State, invocation: Invocation | None) -> Answer:
    """An agent with an empty report still has its context, so it is asked at once."""
    agent = state.agent(state.event.agent)
    runs = [run for prompt in (invocation.prompts if invocation else ()) for run in prompt.subagents]
    first = next((run for run in runs if run.agent_id == state.event.agent), None)
    key = Attempts(Evidence([invocation])).work_of(first) if invocation and first else state.event.agent
    if agent is None or (first and first.kind is Kind.TEAMMATE):
        return {}
    # Its own count holds whatever the files say.
    tries = max(state.session.tries.get(key, 0), agent.sent_back)
    if tries >= state.plan.recover:
        return {}
    name = who(first) if first else agent.type
    if limit := headroom.in_the_way_of_a_report(state.plan, invocation):
        state.log(f"{name} gave no report, and is not sent back: {limit} leaves no room.")
        return {}
    state.session.tries[key] = tries + 1
    agent.sent_back += 1
    agent.running = True
    state.log(f"{name} gave no report, and is sent back (try {tries + 1} of {state.plan.recover}).")
    return protocol.keep_going(words.SEND_BACK)


def _worth_a_try(state: State, invocation: Invocation | None) -> dict[str, RunInContext]:
    """By the piece of work."""
    if invocation is None:
        state.log_once("there are no transcripts, so lost work cannot be found or tried again.")
        return {}
    tries = state.session.tries
    attempts = Attempts(Evidence([invocation]))
    still_lost = {attempts.work_of(loss.run): loss for loss in attempts.open_losses()}
    losses = {key: loss for key, loss in still_lost.items() if _may_succeed(state, loss.run)}
    if any(tries.get(key, 0) >= state.plan.recover for key in still_lost):
        # Work that is asked for again in other words looks like new work, and could be tried without end.
        losses = {key: loss for key, loss in losses.items() if 0 < tries.get(key, 0) < state.plan.recover}
    if losses and (limit := headroom.in_the_way_of_retries(state.plan, invocation, len(losses))):
        state.log_once(f"lost work is not tried again: {limit} leaves no room.")
        return {}
    return losses


def _may_succeed(state: State, run: Run) -> bool:
    if not run.retryable:
        return False
    if run.agent_id:
        agent = state.agent(run.agent_id)
        return not (agent and agent.limit)  # It can die on an API error after it was told to report.
    return state.session.spawned < state.plan.launch_limits.get("max_spawned", float("inf"))


def _count_a_try(state: State, key: str, run: Run) -> float:
    """Returns when it should be made."""
    tries = state.session.tries.get(key, 0)
    state.session.tries[key] = tries + 1
    what = f"{run.outcome}.{run.detail or run.cause}"
    state.log(f"{who(run)} was lost ({what}). A retry is asked for (try {tries + 1} of {state.plan.recover}).")
    return run.end + _PAUSES.get(run.detail or run.cause, 0) * 2.0 ** min(tries, 10)
