"""The limits of the whole invocation, which are held when an agent is asked for."""

from subagent_gate.guard import ladder, meter, protocol, words
from subagent_gate.guard.protocol import MAIN, WORKFLOW_AGENT, WORKFLOW_TOOL, Answer
from subagent_gate.guard.state import MAX_LABEL, AgentState, State
from subagent_otel.tool_names import SPAWNING_TOOLS


def is_a_launch(state: State) -> bool:
    """Whether the call asks for a new agent or a workflow."""
    return state.event.tool in (*SPAWNING_TOOLS, WORKFLOW_TOOL) and not state.event.addressee


def before_call(state: State) -> Answer:
    event = state.event
    if event.addressee:
        return _before_follow_up(state)
    if not is_a_launch(state):
        return {}
    state.session.delegated = True
    # The calls of one reply are all asked about before the first of their agents starts.
    figures: dict[str, float] = {"max_spawned": state.session.spawned + len(state.session.launches) + 1}
    figures["max_depth"] = _callers_depth(state) + 1
    if refusal := _refuse_if_over(state, figures):
        return refusal
    if event.tool in SPAWNING_TOOLS and "max_spawned" in state.plan.launch_limits:
        state.session.launches[event.call] = event.argument("subagent_type")[:MAX_LABEL]
    return {}


def _before_follow_up(state: State) -> Answer:
    agent = state.agent(state.event.addressee)
    limit = agent.limit if agent else state.session.stopped_names.get(state.event.addressee)
    if limit:
        log_refusal(state, f"a follow-up to an agent that was stopped at {limit} was denied.", limit)
        return protocol.deny(words.no_follow_up(limit))
    if agent and not agent.running:
        return _refuse_if_over(state, {})
    state.session.may_have_resumed = True
    return {}


def _callers_depth(state: State) -> int:
    if state.event.agent == MAIN:
        return 0
    file = state.file_of(state.event.agent)
    return file.depth if file else 1


def _first_over(state: State, figures: dict[str, float]) -> tuple[str, float, float] | None:
    limits = state.plan.launch_limits
    if "max_cost" in limits:
        figures = figures | {"max_cost": meter.total_cost(state)}
    for key, figure in figures.items():
        if key in limits and meter.is_over(figure, limits[key]):
            return key, figure, limits[key]
    return None


def _refuse_if_over(state: State, figures: dict[str, float]) -> Answer:
    over = _first_over(state, figures)
    if over is None:
        return {}
    key, figure, limit = over
    log_refusal(state, f"a launch was denied at {key} ({words.against(key, figure, limit)}).", key)
    return protocol.deny(words.no_launch(key, limit))


def log_refusal(state: State, line: str, limit: str) -> None:
    type, title = (state.event.argument(name)[:MAX_LABEL] for name in ("subagent_type", "description"))
    state.log(line, type=type, title=title, limit=limit, outcome="refused")


def started(state: State, agent: AgentState) -> None:
    """A skill's or a workflow's agent cannot be refused. Past a limit, it has to report at once."""
    session = state.session
    session.spawned += 1
    if session.launches and agent.type != WORKFLOW_AGENT:
        # Nothing says which call it came from, and only their number matters.
        alike = (call for call, asked in session.launches.items() if asked == agent.type)
        del session.launches[next(alike, next(iter(session.launches)))]
    if over := _first_over(state, {"max_spawned": session.spawned}):
        ladder.order_report(state, agent, *over)


def resumed(state: State, agent: AgentState) -> None:
    """A message to an agent that died, or to one by its name, is known to be a follow-up only when the agent starts."""
    if state.session.may_have_resumed and not agent.limit and (over := _first_over(state, {})):
        ladder.order_report(state, agent, *over)


def calls_ended(state: State) -> None:
    """A launch that something else refused frees its place."""
    for call in [state.event.call, *(call.get("tool_use_id", "") for call in state.event.batch)]:
        state.session.launches.pop(call, None)
