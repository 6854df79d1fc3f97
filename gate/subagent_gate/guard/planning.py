"""From a policy to the guard's plan, and to the hooks that the plan needs."""

import json
import os
import shlex
import sys
from typing import Any

from subagent_gate.guard.protocol import WORKFLOW_TOOL
from subagent_gate.guard.state import PLAN, PRICES, GuardPlan
from subagent_gate.guard.store import Store
from subagent_gate.policy import Policy
from subagent_gate.report import Severity
from subagent_gate.rules.table import RULES
from subagent_gate.selectors import Subject
from subagent_otel import __version__
from subagent_otel.cost.prices import Prices
from subagent_otel.tool_names import REPORTING_TOOLS, SPAWNING_TOOLS

_TIMEOUT = 10  # Seconds after which Claude Code goes on without the hook.
_PAUSING_TIMEOUT = 180
_PAUSING_EVENTS = ("Stop", "PreToolUse")  # At these it can ask for a retry, after a pause.


def plan_for(policy: Policy, enforce: bool) -> GuardPlan:
    plan = GuardPlan()
    plan.recover = policy.recover
    plan.max_cost = _limits(policy, of_each_agent=False).get("max_cost")
    if enforce:
        types = {"", *(selector.type for selector in policy.severities)}
        types.update(*(value.limits_by_type for value in policy.values.values()))
        plan.agent_limits = {type: _limits(policy, of_each_agent=True, type=type) for type in types}
        plan.launch_limits = _limits(policy, of_each_agent=False)
    return plan


def plan_for_plugin(policy: Policy) -> GuardPlan:
    """To give the plugin a policy is to ask for it to be held."""
    plan = plan_for(policy, policy.enforce is not False)
    plan.by_plugin = True
    return plan


def prepare(store: Store, plan: GuardPlan, prices: Prices) -> None:
    """The hooks read only these copies, so an agent that edits the policy or the prices loosens nothing."""
    if prices.users_table:
        store.write(PRICES, prices.users_table)
    store.write(PLAN, vars(plan))


def _limits(policy: Policy, of_each_agent: bool, type: str = "") -> dict[str, float]:
    """A limit that only warns is not held, since a stop would fail the build."""
    limits = {}
    for key, limit in policy.limits_for(type).items():
        rule = RULES[key]
        is_an_error = policy.severity(Subject(key, type=type)) is Severity.ERROR
        if rule.guarded and rule.is_limit_on_each_agent == of_each_agent and is_an_error:
            limits[key] = limit
    return limits


def hooks_for(command: str, plan: GuardPlan | None) -> dict[str, Any]:
    """The plugin has no `plan` yet, and so needs every event."""
    matchers = {"UserPromptSubmit": "", "SubagentStart": "", "SubagentStop": ""}
    if plan is None or plan.enforces:
        matchers |= {"PreToolUse": "", "PostToolBatch": ""}
    else:
        matchers["PreToolUse"] = "|".join([*SPAWNING_TOOLS, WORKFLOW_TOOL, *REPORTING_TOOLS])
    if plan is None or "max_spawned" in plan.launch_limits:
        matchers["PostToolUseFailure"] = "|".join(SPAWNING_TOOLS)
    if plan is None or plan.recover:
        matchers["Stop"] = ""
    if plan is None:
        matchers |= {"SessionStart": "", "SessionEnd": ""}
    return {"hooks": {event: [_entry(event, matcher, command)] for event, matcher in matchers.items()}}


def _entry(event: str, matcher: str, command: str) -> dict[str, Any]:
    hooks = [
        {"type": "command", "command": command, "timeout": _PAUSING_TIMEOUT if event in _PAUSING_EVENTS else _TIMEOUT}
    ]
    if matcher:
        return {"matcher": matcher, "hooks": hooks}
    return {"hooks": hooks}


def this_command(*arguments: str) -> str:
    """subagent-guard, wherever it is installed. -E and -P keep the checkout's files from being imported."""
    # It may be installed where only PYTHONPATH finds it. At the end of the list, these folders can replace no module.
    folders = [path.replace(os.sep, "/") for path in sys.path if os.path.isabs(path) and path != os.getcwd()]
    code = f"import sys; sys.path += {folders}; from subagent_gate.guard.hook import main; main()"
    words = [sys.executable, "-E", "-P", "-c", code, *arguments]
    return shlex.join(word.replace(os.sep, "/") for word in words)


def write_plugin(folder: str, hooks: dict[str, Any]) -> None:
    manifest = {
        "name": "subagent-guard",
        "version": __version__,
        "description": "Stops a subagent that goes past a limit, and has lost work tried again. "
        "Needs the subagent-guard command.",
        "author": {"name": "The subagent-otel authors"},
        "license": "MIT",
    }
    for name, content in {".claude-plugin/plugin.json": manifest, "hooks/hooks.json": hooks}.items():
        path = os.path.join(folder, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(json.dumps(content, indent=2) + "\n")
