"""What Claude Code says only in prose. Each thing is read only from a place that no model or tool can write."""

import re
from collections.abc import Iterator

import orjson

from subagent_otel.causes import GUARD
from subagent_otel.guard_mark import SENT_BACK, halt_mark, marked_limit
from subagent_otel.model import Outcome
from subagent_otel.read.parse import api_errors, fields
from subagent_otel.read.parse.events import (
    COMPLETED,
    FAILED,
    KILLED,
    STALLED,
    STOPPED_BY_PARENT,
    STOPPED_BY_USER,
    Ending,
    MessageKind,
    Notice,
)
from subagent_otel.read.parse.fields import Json

NOTIFICATIONS = ("<task-notification>", "<agent-notification>")
TEAMMATE_MESSAGES = ("<teammate-message", "Another Claude session sent a message")
INTERRUPTS = ("[Request interrupted by user]", "[Request interrupted by user for tool use]")
DIED = "Agent terminated early due to an API error"
RELAYED_REQUEST = "[Workflow harness — user request]"  # It comes before a workflow agent's task.
AUTO_MODE_OUTAGE = r".{1,300}, so auto mode cannot determine the safety of |Auto mode could not evaluate this action"
_COMMANDS = ("<command-name>", "<command-message>", "<bash-input>")
_CLI_NOTES = (
    *NOTIFICATIONS,
    RELAYED_REQUEST,
    "<local-command-",
    "<bash-stdout>",
    "<bash-stderr>",
    "<bash-notification>",
)
# By cause: how the error of an Agent call begins.
_REFUSALS = {
    "depth_limit": r"Subagent nesting limit|<tool_use_error>Error: No such tool available: \w+\. \w+ is not among",
    "concurrency_limit": r"Concurrent subagent limit",
    "budget": r"Budget limit reached|This session has reached its usage budget",
    "unknown_type": r"Agent type '.{0,200}' (not found|is ambiguous|is not offered)",
    "no_tools": r"Agent '.{0,200}' would be spawned with zero tools|Agent '.{0,300} requires MCP servers"
    r"|Agent type '.{0,200}' is unavailable because every tool",
    "denied": r"Agent type '.{0,200}' has been denied|PreToolUse:|Subagent spawn denied by a plugin",
    "outage": AUTO_MODE_OUTAGE,
    "worktree": r"Cannot create agent worktree|Failed to create (agent )?worktree|Failed to resolve base branch",
    "nested_fork": r"Fork is not available inside a forked worker",
    "invalid_input": r"<tool_use_error>InputValidationError|subagent_type is required|cwd must be "
    r"|(cwd|isolation) isn't available for this call|Fork cannot use isolation|Invalid (team_)?name: ",
}
# What Claude Code puts before the task of a fork, a workflow agent, a forked skill and a teammate.
_BEFORE_A_TASK = re.compile(
    r"(?s)<fork-boilerplate>.*?</fork-boilerplate>\s*(Your directive: )?"
    r"|\[Workflow harness [^\n]*follows:\s+"
    r"|Base directory for this skill: [^\n]*\s+"
    r"|<teammate-message [^\n]*>\n"
)
_STILL_GOING = (None, "pending", "running", "paused", "start", "started", "progress")


def message_kind(row: Json, text: str, of_agent: bool) -> MessageKind:
    """What a user line is. `of_agent`: it is in a subagent's conversation."""
    is_from_cli = row.get("isMeta") or row.get("isSynthetic")
    sender = fields.table(row.get("origin")).get("kind")
    if text in INTERRUPTS:
        return MessageKind.INTERRUPT
    if is_from_cli and text.startswith("[Your previous response had no visible output"):
        return MessageKind.SILENCE
    if of_agent and is_from_cli and text.startswith(f"Stop hook feedback:\n{SENT_BACK}"):
        return MessageKind.SENT_BACK
    if sender == "task-notification" or row.get("isCompactSummary") or row.get("refusalRetry"):
        return MessageKind.CLI_NOTE
    if text.startswith(_COMMANDS) or (not of_agent and re.match(r"/[\w:-]+(\s|$)", text)):
        return MessageKind.COMMAND
    if sender == "human":
        return MessageKind.PROMPT
    if of_agent and (sender or text.startswith("The coordinator sent a message")):
        return MessageKind.RUN_START  # A message that arrives in mid-run is an attachment.
    if is_from_cli or text.startswith(_CLI_NOTES):
        return MessageKind.CLI_NOTE
    if text.startswith(TEAMMATE_MESSAGES) and not of_agent:
        return MessageKind.CLI_NOTE
    return MessageKind.PROMPT


def task_in(text: str) -> str:
    """A subagent's message, without the words that Claude Code put around its task."""
    if preamble := _BEFORE_A_TASK.match(text):
        return text[preamble.end() :].removesuffix("\n</teammate-message>")
    return text


def guards_denial(text: str) -> Ending | None:
    """If this is how the error of a call that the guard denied begins: what then became of an agent past its limit."""
    reason = re.sub(r"^PreToolUse:\S+ hook (blocking )?error: ", "", text[:1000])
    limit = marked_limit(reason)
    if not limit:
        return None
    return Ending(Outcome.KILLED if reason.startswith(halt_mark(limit)) else Outcome.CUT_OFF, GUARD, detail=limit)


def refusal(text: str) -> Ending | None:
    """If this is how the error of an agent that never started begins."""
    words = text.removeprefix("Error: ")
    if denial := guards_denial(words):
        return denial._replace(outcome=Outcome.REFUSED, text=fields.excerpt(text))
    for cause, opening in _REFUSALS.items():
        if re.match(opening, words):
            return Ending(Outcome.REFUSED, cause, text=fields.excerpt(text))
    return None


def failure(message: str) -> Ending:
    """Of Claude Code's words for why an agent failed."""
    if message.startswith('Agent "'):  # A notification's summary, whose title a model wrote.
        message = message.partition('" failed: ')[2] or message
    if message.startswith(DIED):
        return api_errors.death_as_told(message.removeprefix(DIED).removeprefix(": "))
    if message.startswith(("Agent stalled: no progress", "stalled — no progress")):
        return STALLED._replace(text=fields.excerpt(message))
    if message == "No assistant messages found":  # Every reply of the run was empty.
        return FAILED._replace(cause="no_report")
    if api_errors.is_the_text_of_one(message):
        return api_errors.death(message)
    return refusal(message) or FAILED._replace(text=fields.excerpt(message))


def task_ending(status: object, summary: str = "") -> Ending | None:
    """How a task ended, by its status; None while it has not. A status that we do not know is no success."""
    if status in _STILL_GOING:
        return None
    if status in ("completed", "done", "result"):
        return COMPLETED
    if status not in ("killed", "stopped"):
        return failure(summary)
    # The summary quotes the agent's title, so only its end is Claude Code's own.
    if summary.endswith(" by Claude"):
        return STOPPED_BY_PARENT
    if summary.endswith((" by user", " by the user")):
        return STOPPED_BY_USER
    return KILLED


def turn_limit(note: str) -> int:
    if found := re.match(r"NOTE: this agent stopped at its (\d{1,6})-turn limit", note):
        return int(found[1])
    return 0


def idle_teammates(text: str, time: float) -> Iterator[Notice]:
    endings = {"failed": FAILED, "interrupted": KILLED}
    for name, body in re.findall(r'(?m)^<teammate-message teammate_id="([^"\n]*)"[^\n]*\n(\{[^\n]*)', text):
        try:
            message = orjson.loads(body)
        except orjson.JSONDecodeError:
            continue
        if message.get("type") == "idle_notification":
            ending = endings.get(fields.label(message.get("idleReason")), COMPLETED)
            yield Notice(name, fields.when(message.get("timestamp")) or time, ending)


def is_blank(text: str) -> bool:
    """Old versions write a placeholder for a reply with nothing in it."""
    return text.strip() in ("", "(no content)")
