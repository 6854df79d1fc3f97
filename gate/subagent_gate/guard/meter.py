"""How much an agent, and the whole invocation, have used so far. The gate measures the same things afterwards."""

import json
from functools import cache
from typing import TYPE_CHECKING, Any

from subagent_gate.guard.state import AgentState, MeteredThread, State
from subagent_otel.read.one_agent import Tally

if TYPE_CHECKING:
    from subagent_otel.cost.prices import Prices

_LAST_LINES = 2.0  # Seconds after an agent's end by which its file is whole.
_NEED_A_TRANSCRIPT = ("max_agent_cost", "max_agent_tokens", "max_cost")
_NEED_PRICES = ("max_agent_cost", "max_cost")


def figures(state: State, agent: AgentState) -> dict[str, float]:
    """By the key of the limit that each is held against."""
    tally = _read_agent(state, agent)
    return {
        "max_agent_cost": tally.cost,
        "max_agent_tokens": tally.tokens,
        "max_agent_tool_calls": agent.calls + agent.open_calls,
        "max_agent_duration": agent.seconds,
        "max_agent_repeats": agent.repeats,
    }


def is_over(figure: float, limit: float) -> bool:
    # A sum of floats can land a hair over a limit that it equals.
    return round(figure, 9) > limit


def count_batch(state: State, agent: AgentState) -> None:
    """Only a batch shows every call: no other hook fires for an unknown tool, or for invalid input."""
    agent.calls += len(state.event.batch)
    if state.event.batch_has_a_report and not agent.had_its_free_report:
        agent.had_its_free_report = True
        agent.calls -= 1
    agent.open_calls = 0
    agent.batches += 1
    if "max_agent_repeats" in state.plan.limits_of(agent.type):
        digest = _digest(state.event.batch)
        if digest != agent.last_batch:
            agent.repeats = 0
        agent.repeats += 1
        agent.last_batch = digest


def _digest(batch: list[dict[str, Any]]) -> str:
    import zlib

    calls = sorted(
        json.dumps([call.get("tool_name"), call.get("tool_input"), call.get("tool_response")]) for call in batch
    )
    whole = "".join(calls).encode()
    return f"{len(whole)}:{zlib.crc32(whole)}"


def start_now(state: State, spender: MeteredThread, path: str) -> None:
    """What an earlier invocation spent does not count against this one."""
    tally = Tally()
    tally.start_at(state.now, path)
    spender.tally = vars(tally)
    spender.tally_session = state.event.session


def read_main(state: State) -> None:
    """Done at each of its batches, so that no hook has much to read."""
    if "max_cost" in state.plan.launch_limits:
        _read_on(state, state.session, state.event.transcript, ["max_cost"])


def total_cost(state: State) -> float:
    read_main(state)
    for agent in filter(None, map(state.agent, list(state.session.spending))):
        _read_agent(state, agent)
        if not agent.running and state.now - agent.last_seen > _LAST_LINES:
            state.session.spending.remove(agent.id)
    return state.session.cost


def _read_agent(state: State, agent: AgentState) -> Tally:
    limits = state.plan.limits_of(agent.type) | state.plan.launch_limits
    keys = [key for key in _NEED_A_TRANSCRIPT if key in limits]
    if not keys:
        return Tally()
    if "max_cost" in keys and agent.id not in state.session.spending:
        state.session.spending.append(agent.id)
    file = state.file_of(agent.id)
    if file and _read_on(state, agent, file.path, keys):
        return Tally(**agent.tally)
    if agent.batches > 1:  # By then its first lines are long written.
        state.log_once(f"there are no transcripts, so {' and '.join(keys)} cannot be measured or held.")
    return Tally(**agent.tally)


def _read_on(state: State, spender: MeteredThread, path: str, keys: list[str]) -> bool:
    tally = Tally(**spender.tally)
    if spender.tally_session != state.event.session:
        tally.offset = 0
        spender.tally_session = state.event.session
    priced = [key for key in keys if key in _NEED_PRICES]
    before = tally.cost
    is_there = tally.read_on(path, _prices(state.prices_file) if priced else None)
    state.session.cost += tally.cost - before
    spender.tally = vars(tally)
    if tally.unpriced and priced:
        state.log_once(f"a model has no price, so {' and '.join(priced)} cannot be held. Give its rates with --prices.")
    return is_there


@cache
def _prices(path: str | None) -> "Prices":
    from subagent_otel.cost.prices import Prices

    return Prices(path)
