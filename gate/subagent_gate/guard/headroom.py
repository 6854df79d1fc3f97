"""Whether a retry fits in what is left. Past --max-turns or --max-budget-usd, a success would become an error."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress

import psutil

from subagent_gate.guard.state import GuardPlan
from subagent_gate.wrap.command import own_limits
from subagent_otel.model import Call, Invocation, Spend
from subagent_otel.tool_names import STRUCTURED_OUTPUT

# To take up the request, to load the tool that resumes an agent, to use it, and to answer again.
_MAIN_REQUESTS = 4
_ANSWERS_VARIABLE = "MAX_STRUCTURED_OUTPUT_RETRIES"
_DEFAULT_ANSWERS = 5


def in_the_way_of_retries(plan: GuardPlan, invocation: Invocation, losses: int) -> str:
    """The limit that leaves no room to try that many losses again, if any."""
    limits = _own_limits(plan)
    runs = [run for prompt in invocation.prompts for run in prompt.runs]
    main_calls = [call for prompt in invocation.prompts for call in prompt.main.calls if not call.purpose]
    if len(main_calls) + _MAIN_REQUESTS + losses > limits.get("--max-turns", math.inf):
        return "--max-turns"
    if _has_no_answer_to_spare(invocation):
        return _ANSWERS_VARIABLE
    # What the lost work needs is not known, so take it to be the costliest work so far.
    needed = losses * max(run.spend().cost for run in runs) + _MAIN_REQUESTS * _costliest(main_calls)
    return _budget_in_the_way(plan, invocation, needed)


def _has_no_answer_to_spare(invocation: Invocation) -> bool:
    """Under --json-schema, claude ends in error when that many answers were not taken."""
    answers = sum(call.name == STRUCTURED_OUTPUT for prompt in invocation.prompts for call in prompt.main.tools)
    given = os.environ.get(_ANSWERS_VARIABLE, "")
    allowed = int(given) if given.isdecimal() else _DEFAULT_ANSWERS
    # The one at hand may not be written yet, and the next has to be allowed.
    return answers > 0 and answers + 2 >= allowed


def in_the_way_of_a_report(plan: GuardPlan, invocation: Invocation | None) -> str:
    """It takes one more request of the agent's, and the main thread's answer is still to come."""
    calls = [call for prompt in (invocation.prompts if invocation else ()) for call in prompt.calls()]
    return _budget_in_the_way(plan, invocation, _MAIN_REQUESTS * _costliest(calls))


def _costliest(calls: Sequence[Call]) -> float:
    return max((call.cost or 0.0 for call in calls), default=0.0)


def _budget_in_the_way(plan: GuardPlan, invocation: Invocation | None, needed: float) -> str:
    spent = math.inf
    if invocation:
        spend = Spend.sum(prompt.total() for prompt in invocation.prompts)
        spent = math.inf if spend.unpriced else spend.cost
    for name, budget in {
        "--max-budget-usd": _own_limits(plan).get("--max-budget-usd"),
        "max_cost": plan.max_cost,
    }.items():
        if budget is not None and spent + needed > budget:
            return name
    return ""


def _own_limits(plan: GuardPlan) -> dict[str, float]:
    """No event has them. The SDKs and claude-code-action pass them to claude as flags too."""
    words: list[str] = []
    with suppress(psutil.Error, KeyError, ValueError):
        words = psutil.Process(int(os.environ["CLAUDE_PID"])).cmdline()
    return plan.own_limits | own_limits(words, os.environ)
