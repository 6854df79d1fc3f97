"""What Claude Code gives a hook, and the answers that it takes."""

import re
from typing import Any

from subagent_otel.tool_names import REPORTING_TOOLS, SPAWNING_TOOLS, STRUCTURED_OUTPUT

Answer = dict[str, Any]

MAIN = ""  # The main thread's events have no agent id.
WORKFLOW_TOOL = "Workflow"
MESSAGE_TOOL = "SendMessage"
WORKFLOW_AGENT = "workflow-subagent"
# Claude Code's tags have a hyphen, as in <task-notification>. A user's prompt can open with one such as <task>.
_NOT_TYPED = r"\s*(<[a-z]+-|<channel\b|\[SYSTEM NOTIFICATION|Another Claude session)"


class HookEvent:
    def __init__(self, given: dict[str, Any]) -> None:
        self._given = given
        self.name: str = given["hook_event_name"]
        self.session: str = given["session_id"]
        self.transcript: str = given.get("transcript_path") or ""  # Always the main thread's.
        self.agent: str = given.get("agent_id") or MAIN
        self.agent_type: str = given.get("agent_type") or ""
        self.tool: str = given.get("tool_name") or ""
        self.call: str = given.get("tool_use_id") or ""
        self.batch: list[dict[str, Any]] = given.get("tool_calls") or []

    def argument(self, name: str) -> str:
        """Of the tool call."""
        return str(self._given.get("tool_input", {}).get(name) or "")

    @property
    def addressee(self) -> str:
        """The id or name of the agent that the call follows up."""
        if self.tool == MESSAGE_TOOL:
            return self.argument("to") or self.argument("recipient")
        if self.tool in SPAWNING_TOOLS:
            return self.argument("resume")
        return ""

    @property
    def is_typed_prompt(self) -> bool:
        """Claude Code also submits its own notifications as prompts."""
        return self.name == "UserPromptSubmit" and not re.match(_NOT_TYPED, self._given.get("prompt", ""))

    @property
    def is_a_boundary(self) -> bool:
        """Whether a process takes up the session here, or leaves it."""
        return self.name in ("SessionStart", "SessionEnd") and self._given.get("source") != "compact"

    @property
    def is_structured_answer(self) -> bool:
        """Under --json-schema this call ends the main thread's turn, and no Stop hook can make it go on."""
        return self.name == "PreToolUse" and self.agent == MAIN and self.tool == STRUCTURED_OUTPUT

    @property
    def batch_has_a_report(self) -> bool:
        return any(call.get("tool_name") in REPORTING_TOOLS for call in self.batch)

    @property
    def has_report(self) -> bool:
        return bool(self._given.get("last_assistant_message", "").strip())

    @property
    def awaits_agents(self) -> bool:
        """If so, the main thread is woken again when they end."""
        tasks = self._given.get("background_tasks") or ()
        return any(task.get("type") in ("subagent", "workflow") and task.get("status") == "running" for task in tasks)


def plain_id(agent: str) -> str:
    """Some ids have a name or the user's words in them."""
    if re.fullmatch(r"a[0-9a-f]{6,32}", agent):
        return agent
    return ""


def say(event: HookEvent, texts: list[str]) -> Answer:
    """To the model, with its next request."""
    if not texts:
        return {}
    return {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": "\n".join(texts)}}


def deny(reason: str) -> Answer:
    decision = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": decision}


def end_agent(reason: str) -> Answer:
    """Outside an agent, this would end the whole invocation."""
    return {"continue": False, "stopReason": reason}


def keep_going(reason: str) -> Answer:
    return {"decision": "block", "reason": reason}


def tell_user(lines: list[str]) -> Answer:
    if not lines:
        return {}
    return {"systemMessage": "\n".join(lines)}
