"""The rules that warn of a run which looks fine, and may not be."""

from collections.abc import Iterable, Iterator, Sequence

from subagent_gate.evidence import Evidence
from subagent_gate.rules.values import RuleValue
from subagent_gate.rules.violation import Violation
from subagent_otel.causes import GUARD, SUSPICIONS
from subagent_otel.model import Kind, Outcome
from subagent_otel.text import plural


def suspect(evidence: Evidence, _: RuleValue) -> Iterator[Violation]:
    for prompt in evidence.invocation.prompts:
        for run in prompt.runs:
            about = None if run.kind is Kind.MAIN else evidence.in_context(run)
            for sign in run.suspicions:
                suspicion = SUSPICIONS[sign]
                name = about.name if about else "The main thread"
                yield Violation(f"{name} completed, but {suspicion.meaning}.", about, suspicion.remedy, cause=sign)


def denials(evidence: Evidence, _: RuleValue) -> Iterator[Violation]:
    for each in evidence.runs:
        is_told_by_its_loss = each.run.outcome is Outcome.BLOCKED or each.run.cause == GUARD
        if not is_told_by_its_loss and each.run.denied:
            yield Violation(f"{each.name} was denied {_calls(each.run.denied)}.", each)


def main_denials(evidence: Evidence, _: RuleValue) -> Iterator[Violation]:
    denied = [tool for prompt in evidence.invocation.prompts for tool in prompt.main.denied]
    if denied:
        yield Violation(f"The main thread was denied {_calls(denied)}.")


def counters_only(evidence: Evidence, _: RuleValue) -> Iterator[Violation]:
    if counted := sum(subagent.first.only_counted for subagent in evidence.subagents):
        yield Violation(
            f"Only subagent_stats tells of {plural(counted, 'subagent')}. Those counters call a subagent completed "
            "even if it was cut off, was denied its tools, or died after some output."
        )


def _calls(tools: Sequence[str]) -> str:
    return f"{plural(len(tools), 'tool call')} ({names_of(tools)})"


def names_of(tools: Iterable[str]) -> str:
    return ", ".join(sorted(set(tools)))
