"""The `<task-notification>` that tells a parent of a background task's end.

The agent's own report is in the middle of it, and can hold anything. So only its head and its tail are read.
"""

import re

from subagent_otel.read.parse import cli_text
from subagent_otel.read.parse.events import COMPLETED, OUT_OF_TURNS, UNFINISHED, WAITING, Ending, Notice

# These open in words of Claude Code's own, where every other summary opens with a title.
_PROCESS_EXITED = (
    r"(?s)(Background (agent|workflow) \"|\d+ background |No completion record ).*"
    r"(previous session|previous Claude Code process exited)"
)


def read_notification(text: str, time: float) -> list[Notice]:
    """One can be about several tasks."""
    head, _, rest = text.partition("<summary>")
    head = head.partition("<result>")[0]
    status = re.search(r"<status>([^<]*)<", head)
    summary, *after = rest.split("</summary>", 2)
    if len(after) != 1:
        # The title or the report has the closing tag too, so where Claude Code's words end is not known.
        summary += "?"
    ending = _ending(status[1].strip(), summary) if status else None
    if ending is None:
        return []
    usage = _usage(rest)
    agents = usage.get("agent_count", 0) - usage.get("agents_skipped", 0)
    failed_agents = usage.get("agents_error", 0)
    notice = Notice(
        task="",
        time=time,
        ending=ending,
        tool_calls=usage.get("tool_uses"),
        tokens=usage.get("subagent_tokens") or usage.get("total_tokens", 0),
        has_report=_has_report(rest, has_usage=bool(usage)),
        agents=agents,
        failed_agents=failed_agents,
        open_agents=max(agents - failed_agents - usage.get("agents_done", agents), 0),
    )
    return [notice._replace(task=task.strip()) for task in re.findall(r"<(?:task|agent)-id>([^<]+)<", head)]


def _ending(status: str, summary: str) -> Ending | None:
    ending = cli_text.task_ending(status, summary)
    if ending == COMPLETED:
        if re.search(r"-turn limit \(partial result[^()\"]*\)$", summary):
            return OUT_OF_TURNS
        if summary.endswith("is waiting on its own background work"):
            return WAITING
    elif ending and (re.match(_PROCESS_EXITED, summary) or summary.endswith("before the previous session ended")):
        return UNFINISHED
    return ending


def _has_report(rest: str, has_usage: bool) -> bool | None:
    if "<result>" in rest and "<result></result>" not in rest:
        return True
    # Versions that write no usage write no report either.
    if not has_usage or "sent to you as a message" in rest:
        return None
    return False


def _usage(rest: str) -> dict[str, int]:
    _, found, tail = rest.rpartition("<usage>")
    if not found or "</result>" in tail or "</summary>" in tail:
        return {}
    return {name: int(number) for name, number in re.findall(r"<(\w+)>(\d{1,12})</", tail.partition("</usage>")[0])}
