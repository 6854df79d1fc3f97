"""What all the files together say about each agent, apart from its own lines."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from subagent_otel.frozen import Frozen
from subagent_otel.model import Kind
from subagent_otel.read.parse.events import STALLED, AgentInfo, Denial, Notice
from subagent_otel.read.parse.log import Log
from subagent_otel.read.parse.users_words import is_start_of_prompt


class Facts(Frozen):
    agents: Mapping[str, AgentInfo]
    notices: Mapping[str, Sequence[Notice]]  # By task.
    idle_times: Mapping[str, Sequence[float]]  # By agent: when it is known not to have been running.
    denials: Mapping[str, Denial]  # By the id of the tool call.

    def info(self, agent: str) -> AgentInfo:
        return self.agents.get(agent) or AgentInfo()


def gather_facts(logs: Sequence[Log]) -> Facts:
    notices: defaultdict[str, list[Notice]] = defaultdict(list)
    idle_times: defaultdict[str, list[float]] = defaultdict(list)
    denials: dict[str, Denial] = {}
    for log in logs:
        for notice in log.notices.values():
            notices[notice.task].append(notice)
            idle_times[notice.task].append(notice.time)
        for agent, time in log.idle_times:
            idle_times[agent].append(time)
        denials |= log.denials
    agents = _agents(logs)
    for notice in _stalled_attempts(agents):
        notices[notice.task].append(notice)
    return Facts(agents, notices, idle_times, denials)


def _stalled_attempts(agents: Mapping[str, AgentInfo]) -> Iterator[Notice]:
    """A workflow starts a stalled agent's step again, and says so only of the new attempt."""
    latest_attempt: dict[str, str] = {}
    for agent in sorted(agents, key=lambda agent: (bool(agents[agent].retry_reason), agents[agent].time)):
        info = agents[agent]
        if info.retry_reason == "stalled" and info.step in latest_attempt:
            yield Notice(latest_attempt[info.step], 0.0, STALLED)
        latest_attempt[info.step] = agent


def _agents(logs: Sequence[Log]) -> dict[str, AgentInfo]:
    merged = Log("", "")
    prompt_starts: defaultdict[str, list[str]] = defaultdict(list)
    for log in logs:
        for agent, info in log.agents.items():
            merged.add_info(agent, info)
        for agent, start in log.prompt_starts.items():
            if start:
                prompt_starts[agent].append(start)
    for agent, info in merged.agents.items():
        if info.kind is Kind.WORKFLOW_AGENT and not _has_a_label(info, prompt_starts[agent]):
            merged.agents[agent] = info._replace(description="")
    return merged.agents


def _has_a_label(info: AgentInfo, prompt_starts: Sequence[str]) -> bool:
    """Without its prompt, a workflow agent's title cannot be told from the start of it."""
    return bool(prompt_starts) and not any(is_start_of_prompt(info.description, start) for start in prompt_starts)
