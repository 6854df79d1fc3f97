"""The rule about how the main thread ended."""

from collections.abc import Iterator, Sequence

from subagent_gate.evidence import Evidence
from subagent_gate.rules.losses import hit_the_budget, who_spent_the_budget
from subagent_gate.rules.values import RuleValue
from subagent_gate.rules.violation import Violation
from subagent_otel.model import Invocation, Mode, Outcome, Prompt, Run, Spend

# The table of causes speaks of a subagent's knobs. The main thread has others.
_REASON_AND_REMEDY = {
    (Outcome.CUT_OFF, "max_turns"): ("it ran out of turns", "Raise --max-turns, or give it less to do."),
    (Outcome.KILLED, "system"): ("its budget was spent", "Raise --max-budget-usd, or give it less to do."),
    (Outcome.KILLED, "user"): (
        "a hook halted it before it gave its answer",
        "Look for a hook that returns continue: false. If it is meant, pass --warn run_error.",
    ),
    (Outcome.KILLED, "unknown"): (
        "it was interrupted",
        "Check whether the job was cancelled, or an SDK client interrupted it.",
    ),
    (Outcome.UNFINISHED, "unknown"): (
        "it was stopped before it gave a result",
        "Check whether the job timed out, was cancelled or ran out of memory, and that all of its output was saved.",
    ),
}


def run_error(evidence: Evidence, _: RuleValue) -> Iterator[Violation]:
    for place, invocation in enumerate(evidence.parts):
        if violation := _of_invocation(invocation):
            yield violation._replace(retry_spend=_spend_of_recovery(evidence.parts[place + 1 :]))


def _of_invocation(invocation: Invocation) -> Violation | None:
    if invocation.result is None:
        if failed := [prompt for prompt in invocation.prompts if prompt.mode is Mode.HEADLESS and prompt.main.lost]:
            return _violation(invocation, failed, _opening(len(failed), len(invocation.prompts)))
    elif invocation.result.error:
        opening = f"Claude Code itself ended in error ({invocation.result.error})"
        return _violation(invocation, invocation.prompts[-1:], opening)
    return None


def _spend_of_recovery(later: Sequence[Invocation]) -> Spend | None:
    """None unless a resume went on with the work and ended well. One that only answered has redone nothing."""
    spend = Spend()
    for invocation in later:
        spend = Spend.sum([spend, *(trace.total() for trace in invocation.traces)])
        did_work = any(prompt.main.tool_calls for prompt in invocation.prompts)
        if did_work and invocation.result and not invocation.result.error:
            return spend
    return None


def _opening(failed: int, prompts: int) -> str:
    if prompts == 1:
        return "Claude Code itself ended in error"
    return f"The main thread ended in error in {failed:,} of {prompts:,} prompts"


def _violation(invocation: Invocation, failed: Sequence[Prompt], opening: str) -> Violation:
    lost = [prompt for prompt in failed if prompt.main.lost]
    if not lost:
        return Violation(f"{opening}.")
    remedies = dict(_reason_and_remedy(prompt.main) for prompt in lost)
    remedies.pop("", None)
    message = f"{opening}: {'; '.join(remedies)}." if remedies else f"{opening}."
    if hit_the_budget(lost[-1].main):
        message = f"{message} {who_spent_the_budget(invocation, lost[-1])}".rstrip()
    return Violation(
        message,
        remedy=" ".join(dict.fromkeys(remedies.values())),
        lost_run=lost[-1].main,
        # The job's own --max-turns is no bad luck.
        retryable=all(prompt.main.outcome is Outcome.FAILED and prompt.main.retryable for prompt in lost),
    )


def _reason_and_remedy(main: Run) -> tuple[str, str]:
    """Both are empty if the reason is not known."""
    if main.outcome is Outcome.FAILED and main.cause != "unknown":
        return main.reason, main.remedy
    return _REASON_AND_REMEDY.get((main.outcome, main.cause), ("", ""))
