"""The tool calls that start, continue or stop an agent: what they ask, and what their results say."""

import re

from subagent_otel.model import Kind, Outcome
from subagent_otel.read.parse import api_errors, billing, cli_text, fields
from subagent_otel.read.parse.events import (
    COMPLETED,
    KILLED,
    OUT_OF_TURNS,
    STOPPED_BY_USER,
    AgentRequest,
    AgentResult,
    Ending,
    Failure,
)
from subagent_otel.read.parse.fields import Json, label
from subagent_otel.read.parse.keep import Keep
from subagent_otel.tool_names import SPAWNING_TOOLS, STOPPING_TOOLS, WAITING_TOOLS

AGENT_TOOLS = frozenset({*SPAWNING_TOOLS, *STOPPING_TOOLS, *WAITING_TOOLS, "SendMessage", "Skill", "Workflow"})
_REFUSED_BY = {
    Failure.INVALID: "invalid_input",
    Failure.DENIED: "denied",
    Failure.REJECTED: "denied",
    Failure.OUTAGE: "outage",
}


def _first(record: Json, *keys: str) -> object:
    """The same thing has had several names."""
    return next(filter(None, map(record.get, keys)), None)


def request(tool: str, arguments: Json, keep: Keep) -> AgentRequest:
    task = _first(arguments, "prompt", "message")
    if not isinstance(task, str):
        task = ""
    description = arguments.get("description")
    if tool == "Skill" and arguments.get("skill"):
        description = f"/{arguments['skill']}"
    return AgentRequest(
        type=label(arguments.get("subagent_type")),
        description=label(description),
        digest=fields.digest(task.strip()),
        target=label(_first(arguments, "resume", "to", "recipient", "task_id", "shell_id", "bash_id")),
        name=label(arguments.get("name")),
        background=arguments.get("run_in_background") is True,
        task=keep.part_of(task),
    )


def error_result(text: str, failure: Failure, is_a_follow_up: bool) -> AgentResult:
    """Unless the agent is later found to have run, it was refused."""
    text = text[:2000]
    if text.startswith((cli_text.DIED, "Agent stalled")):
        return AgentResult(cli_text.failure(text))
    if failure is Failure.INTERRUPTED:
        return AgentResult(STOPPED_BY_USER)
    if failure is Failure.STOPPED or text in cli_text.INTERRUPTS:
        return AgentResult(KILLED)
    if is_a_follow_up and failure is Failure.ERROR and not cli_text.refusal(text):
        # To be turned down because the agent is still at work loses nothing.
        is_busy = re.search("still running|already running", text)
        return AgentResult(None, undelivered=not is_busy, was_turned_down=True)
    cause = _REFUSED_BY.get(failure, "unknown")
    ending = cli_text.refusal(text) or Ending(Outcome.REFUSED, cause, text=fields.excerpt(text))
    return AgentResult(ending)


def given_the_callers_tools(missing: AgentResult, limits: Json) -> AgentResult:
    """Claude Code takes the Agent tool away at the depth limit, but the caller's definition can leave it out too."""
    allowed = {label(tool).partition("(")[0] for tool in limits.get("tools", ["*"])}
    denied = {label(tool) for tool in limits.get("disallowedTools", ())}
    has_the_tool = not allowed.isdisjoint({"*", *SPAWNING_TOOLS}) and denied.isdisjoint(SPAWNING_TOOLS)
    if has_the_tool or not missing.ending:
        return missing
    return missing._replace(ending=missing.ending._replace(cause="no_tools"))


def result(tool: str, structured: Json, text: str) -> AgentResult:
    """Of a call that did not fail."""
    if tool == "SendMessage" and _is_undelivered(structured, text):
        return AgentResult(None, undelivered=True, was_turned_down=True)
    if tool in WAITING_TOOLS:
        status = re.search(r"<status>(\w+)</status>", text[:1000])
        return AgentResult(cli_text.task_ending(status and status[1]))
    if not structured and (launch := _launch_in_prose(tool, text)):
        return launch
    return _structured_result(tool, structured, text)


def _structured_result(tool: str, structured: Json, text: str) -> AgentResult:
    status = structured.get("status")
    agent_id = label(_first(structured, "agentId", "agent_id", "taskId", "resumedAgentId"))
    if status == "remote_launched":
        return AgentResult(Ending(Outcome.UNFINISHED, "remote"), agent_id)
    if status == "teammate_spawned":
        return AgentResult(None, agent_id, Kind.TEAMMATE, name=label(structured.get("name")))
    if _is_a_workflow(tool, structured):
        run, name = label(structured.get("runId")), label(structured.get("workflowName"))
        return AgentResult(None, agent_id, Kind.WORKFLOW, workflow_run=run, name=name)
    if status == "async_launched" or structured.get("isAsync"):
        return AgentResult(None, agent_id)
    if status == "forked":
        return AgentResult(None if structured.get("background") else COMPLETED, agent_id, Kind.SKILL)
    return _finished(agent_id, structured, text)


def _launch_in_prose(tool: str, text: str) -> AgentResult | None:
    """Results inside an agent's own lines often lack their structure."""
    if tool in SPAWNING_TOOLS and text.startswith(("Async agent launched", "Spawned successfully")):
        return AgentResult(None)
    if tool == "Workflow" and (task := re.match(r"Workflow launched in background\. Task ID: (\w+)", text)):
        run = re.search(r"\bwf_[0-9a-f-]+", text)
        return AgentResult(None, task[1], Kind.WORKFLOW, workflow_run=run[0] if run else "")
    return None


def _is_a_workflow(tool: str, structured: Json) -> bool:
    if structured.get("taskType") == "local_workflow" or "workflowName" in structured:
        return True
    return tool == "Workflow" and "runId" in structured


def _is_undelivered(structured: Json, text: str) -> bool:
    failed = structured.get("success") is False or text.startswith('{"success":false')
    return failed and " was resumed but " not in text


def _finished(agent_id: str, structured: Json, text: str) -> AgentResult:
    usage = None
    if structured.get("usage"):
        usage = billing.api_usage(structured["usage"])
    note = ""
    if structured.get("harnessNoteCount"):
        note = _opening(text)
    ending = cli_text.task_ending(structured.get("status") or "completed")
    may_be_an_api_error = False
    if note.startswith(cli_text.DIED):
        ending = cli_text.failure(note.partition("Everything below is PARTIAL")[0])
    elif structured.get("turnLimit") or cli_text.turn_limit(note):
        ending = OUT_OF_TURNS
    elif usage and not usage.tokens and structured.get("totalTokens") == 0:
        may_be_an_api_error = True
        ending = api_errors.death(text)
    return AgentResult(
        ending,
        agent_id,
        last_usage=usage,
        model=label(structured.get("resolvedModel")),
        tool_calls=fields.count(structured.get("totalToolUseCount")),
        tokens=fields.count(structured.get("totalTokens")) or 0,
        has_report=_has_report(structured),
        may_be_an_api_error=may_be_an_api_error,
        tells_of_turn_limit=bool(cli_text.turn_limit(_opening(text))),
    )


def _opening(text: str) -> str:
    return re.sub(r"^<tools-used-before-summary>[^<]*</tools-used-before-summary>\s*", "", text[:4000].lstrip())


def _has_report(structured: Json) -> bool | None:
    if delivery := structured.get("handback"):  # It was to report through a tool.
        return bool(delivery != "withheld")
    if isinstance(structured.get("content"), list):
        return not cli_text.is_blank(fields.text_of(structured["content"]))
    return None
