"""One agent and its limits: it is told of them, warned, made to report, and then halted."""

from subagent_gate.guard import meter, parents, protocol, words
from subagent_gate.guard.protocol import Answer
from subagent_gate.guard.state import AgentState, State
from subagent_otel.tool_names import REPORTING_TOOLS

_WARNING_SHARE = 0.8


def start(state: State, agent: AgentState) -> list[str]:
    """What to say to it as a run starts."""
    agent.open_calls = 0
    agent.repeats = 0
    agent.reports = 0
    agent.had_its_free_report = False
    if not agent.limit:
        _hold(state, agent, meter.figures(state, agent))
    if agent.limit:
        agent.told = True
        return [words.order(agent.limit)]
    if limits := state.plan.limits_of(agent.type):
        return [words.opening(limits)]
    return []


def before_call(state: State, agent: AgentState) -> Answer:
    if state.event.tool in REPORTING_TOOLS:
        agent.reports += 1
        return {}
    agent.open_calls += 1
    if not agent.limit:
        _hold(state, agent, meter.figures(state, agent))
    if not agent.limit or _is_a_report_by_message(state):
        return {}
    parents.note(state, agent)
    if agent.told:
        return protocol.deny(words.halted(agent.limit))
    return protocol.deny(words.order(agent.limit))


def _is_a_report_by_message(state: State) -> bool:
    """That is how a teammate reports."""
    return state.event.addressee in ("team-lead", "main")


def after_batch(state: State, agent: AgentState) -> Answer:
    meter.count_batch(state, agent)
    is_reporting = state.event.batch_has_a_report
    if agent.told:
        return _halt(state, agent, is_reporting)
    if is_reporting and agent.reports == 1 and not agent.limit:
        return {}  # It has finished, unless its report is turned down.
    figures = meter.figures(state, agent)
    if not agent.limit:
        _hold(state, agent, figures)
    texts = parents.notes_for(state, agent.id)
    if agent.limit:
        agent.told = True
        parents.note(state, agent)
        texts.append(words.order(agent.limit))
    elif not agent.warned:
        texts += _warnings(state, agent, figures)
    return protocol.say(state.event, texts)


def _halt(state: State, agent: AgentState, is_reporting: bool) -> Answer:
    """A report that was handed over in this batch is delivered all the same, and `stop` follows."""
    parents.note(state, agent)
    if not is_reporting:
        agent.running = False
        state.log_stop(agent, "killed", f"went on past {agent.limit}, and was halted.")
    return protocol.end_agent(words.halted(agent.limit))


def stop(state: State, agent: AgentState) -> Answer:
    """The answer leaves the mark in its transcript, and changes nothing else."""
    agent.running = False
    if not agent.limit:
        return {}
    parents.note(state, agent)
    return protocol.end_agent(words.reported(agent.limit))


def order_report(state: State, agent: AgentState, key: str, figure: float, limit: float) -> None:
    agent.limit = key
    state.log_stop(agent, "cut_off", f"is past {key} ({words.against(key, figure, limit)}), and must report now.")


def _hold(state: State, agent: AgentState, figures: dict[str, float]) -> None:
    limits = state.plan.limits_of(agent.type)
    # A skill's launch cannot be denied, and its depth is known only once it has started.
    if "max_depth" in state.plan.launch_limits and (file := state.file_of(agent.id)):
        figures = figures | {"max_depth": file.depth}
        limits = limits | {"max_depth": state.plan.launch_limits["max_depth"]}
    for key, limit in limits.items():
        if meter.is_over(figures[key], limit):
            order_report(state, agent, key, figures[key], limit)
            return


def _warnings(state: State, agent: AgentState, figures: dict[str, float]) -> list[str]:
    for key, limit in state.plan.limits_of(agent.type).items():
        is_no_repeat = key == "max_agent_repeats" and figures[key] < 2
        if figures[key] >= limit * _WARNING_SHARE and not is_no_repeat:
            agent.warned = True
            return [words.warning(key, figures[key], limit)]
    return []
