"""Tool calls and their results, in the lines of one file."""

import re

import orjson

from subagent_otel.read.parse import agent_calls, cli_text, fields
from subagent_otel.read.parse.events import AgentResult, Failure, Notice, ToolResult, ToolUse
from subagent_otel.read.parse.failures import failure_of
from subagent_otel.read.parse.fields import MAX_TEXT, Json, label
from subagent_otel.read.parse.keep import Keep
from subagent_otel.read.parse.log import Log
from subagent_otel.read.parse.rows import Block, Row, value_of
from subagent_otel.tool_names import SPAWNING_TOOLS, WAITING_TOOLS

_SUBJECTS = ("command", "file_path", "notebook_path", "path", "url", "skill", "subagent_type", "pattern", "query")
_JOB = r"Command (?:running in background with ID: |[^\n]{0,200}?background(?: \(|ed by user with )ID: )(\w+)"
_FOLLOWING_UP = (*SPAWNING_TOOLS, "SendMessage")
_REMEMBERED = 16  # Calls whose input and result are kept, to tell whether the next ones repeat them.


class ToolCalls:
    def __init__(self, log: Log, keep: Keep) -> None:
        self._log = log
        self._keep = keep
        self._keeps_sizes = keep >= Keep.LABELS
        self._keeps_subjects = keep >= Keep.EXCERPTS
        self._keeps_content = keep is Keep.EVERYTHING
        self._about_agents: dict[str, ToolUse] = {}
        self._open: dict[str, Block] = {}  # The calls that have no result yet.
        self._recent: dict[tuple[int, int], tuple[Block, Block]] = {}  # Calls and results, by input and result size.

    def use(self, block: Block, time: float) -> ToolUse:
        if block.id is None or block.name is None:
            raise LookupError("a call with no id or name")
        use = ToolUse(label(block.id), label(block.name), time)
        self._open[use.id] = block
        is_about_an_agent = use.name in agent_calls.AGENT_TOOLS
        if not (is_about_an_agent or self._keeps_subjects):
            return use
        arguments = value_of(block.input)
        if self._keeps_subjects:
            use = use._replace(subject=_subject(fields.table(arguments)))
        if self._keeps_content:
            use = use._replace(text=orjson.dumps(arguments).decode()[:MAX_TEXT])
        if is_about_an_agent:
            use = use._replace(request=agent_calls.request(use.name, fields.table(arguments), self._keep))
            self._about_agents[use.id] = use
        return use

    def result(self, row: Row, block: Block, time: float) -> ToolResult:
        if block.tool_use_id is None:
            raise LookupError("a result of no call")
        id = label(block.tool_use_id)
        same_as = self._first_alike(id, block)
        # The call can be in another file, from before /clear.
        is_about_an_agent = id in self._about_agents or row.names_an_agent()
        may_be_a_job = b'"Command ' in bytes(memoryview(block.content)[:40])
        if is_about_an_agent or may_be_a_job or block.is_error or row.tool_ends_turn or self._keeps_content:
            return self._in_full(ToolResult(id, time, same_as), row.whole(), block, is_about_an_agent)
        if self._keeps_sizes:
            return ToolResult(id, time, same_as, len(fields.text_of(value_of(block.content))))
        return ToolResult(id, time, same_as)

    def _in_full(self, result: ToolResult, row: Json, block: Block, is_about_an_agent: bool) -> ToolResult:
        text = fields.text_of(value_of(block.content))
        structured = row.get("toolUseResult") or row.get("tool_use_result")
        result = result._replace(
            size=len(text),
            failure=failure_of(row, result.id, structured, text) if block.is_error else None,
            guard=cli_text.guards_denial(text) if block.is_error else None,
            ends_turn=row.get("toolEndsTurn") is True,
            text=text[:MAX_TEXT] if self._keeps_content else "",
        )
        if is_about_an_agent:
            agent = self._agent_result(result, fields.table(structured), text)
            if result.failure is Failure.UNAVAILABLE:
                agent = agent_calls.given_the_callers_tools(agent, fields.table(row.get("toolLimits")))
            return result._replace(agent=agent)
        if job := re.match(_JOB, text):
            return result._replace(job=job[1])
        return result

    def _first_alike(self, id: str, result: Block) -> str:
        call = self._open.pop(id, None)
        if call is None:
            return id
        key = hash(bytes(call.input)), len(result.content)
        if earlier := self._recent.get(key):
            its_call, its_result = earlier
            if its_call.name == call.name and its_call.input == call.input and its_result.content == result.content:
                return label(its_call.id)
        if len(self._recent) >= _REMEMBERED:
            del self._recent[next(iter(self._recent))]
        self._recent[key] = call, result
        return id

    def _agent_result(self, result: ToolResult, structured: Json, text: str) -> AgentResult:
        use = self._about_agents.get(result.id)
        if result.failure:
            is_a_follow_up = bool(use and use.name in _FOLLOWING_UP and use.request and use.request.target)
            return agent_calls.error_result(text, result.failure, is_a_follow_up)
        agent = agent_calls.result(use.name if use else "", structured, text)
        if use and use.request and use.name in WAITING_TOOLS and agent.ending:
            # Older versions send no notification for a task whose output was asked for.
            self._log.add_notice(Notice(use.request.target, result.time, agent.ending))
        if agent.agent_id and agent.ending:
            # A message woke it, so it was idle until that was sent.
            idle_at = use.time if use and use.name == "SendMessage" else result.time
            self._log.idle_times.append((agent.agent_id, idle_at))
        return agent


def _subject(arguments: Json) -> str:
    for key in _SUBJECTS:
        if isinstance(arguments.get(key), str):
            return str(arguments[key])  # Whole, since the command that a rule asks for can be the last of many.
    return ""
