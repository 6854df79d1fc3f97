"""RULE[.CAUSE][:TYPE]: the words with which a policy picks findings."""

from collections.abc import Iterable

from subagent_gate.rules.table import RULES
from subagent_otel.causes import GUARD, LOSSES, Cause
from subagent_otel.frozen import Frozen
from subagent_otel.text import suggestion

LOST = "lost"  # Selects all the outcome rules.
DELIBERATE = "deliberate"  # Selects every cause that somebody chose.


class Subject(Frozen):
    """What a selector is held against."""

    rule: str
    cause: str = ""
    detail: str = ""
    deliberate: bool = False
    type: str = ""


class Selector(Frozen):
    rule: str
    cause: str = ""  # Or a detail.
    type: str = ""

    def __str__(self) -> str:
        words = self.rule
        if self.cause:
            words += f".{self.cause}"
        if self.type:
            words += f":{self.type}"
        return words

    @staticmethod
    def parse(words: str) -> "Selector":
        head, colon, type = words.partition(":")
        rule, dot, cause = head.partition(".")
        if rule != LOST and rule not in RULES:
            raise ValueError(f"{rule!r} is not a rule. {suggestion(rule, [LOST, *RULES])}")
        if dot:
            _check_cause(rule, cause)
        if colon and rule != LOST and not RULES[rule].takes_type:
            raise ValueError(f"{rule} is about the whole session, so it takes no agent type. Write {rule} alone.")
        if colon and not type.strip():
            raise ValueError(f"{words!r} has no agent type after its colon. Add one, or remove the colon.")
        return Selector(rule, cause, type.strip())

    def matches(self, subject: Subject) -> bool:
        return (
            (self.rule == subject.rule or (self.rule == LOST and subject.rule in LOSSES))
            and (self.cause in ("", subject.cause, subject.detail) or (self.cause == DELIBERATE and subject.deliberate))
            and self.type in ("", subject.type)
        )

    def narrowness(self, subject: Subject) -> tuple[bool, ...]:
        """A word can be both: `budget` is a cause of `refused` and a detail of `killed`."""
        names_the_detail = bool(self.cause) and self.cause == subject.detail
        return bool(self.type), names_the_detail, bool(self.cause), self.cause != DELIBERATE, self.rule != LOST


def narrowest(selectors: Iterable[Selector], subject: Subject) -> Selector | None:
    matching = [selector for selector in selectors if selector.matches(subject)]
    return max(matching, key=lambda selector: selector.narrowness(subject), default=None)


def causes_of(rule: str) -> list[Cause]:
    """With a row for each detail. `rule` may be `lost`."""
    if rule == LOST:
        return [cause for outcome in LOSSES for cause in causes_of(outcome)]
    causes = []
    for cause in RULES[rule].causes:
        causes.append(cause)
        if cause.name == GUARD:
            causes += [cause._replace(detail=limit) for limit in limits_of_the_guard()]
    return causes


def limits_of_the_guard() -> list[str]:
    """Each can lead to any of its outcomes: a workflow's agent cannot be refused, and is stopped instead."""
    return [rule.name for rule in RULES.values() if rule.guarded]


def words_for_causes(rule: str) -> list[str]:
    """Its causes and their details."""
    return list(dict.fromkeys(cause.detail or cause.name for cause in causes_of(rule)))


def _check_cause(rule: str, word: str) -> None:
    known = words_for_causes(rule)
    if not known:
        raise ValueError(f"{rule} has no causes. Write {rule} alone.")
    if rule == LOST or rule in LOSSES:
        known.append(DELIBERATE)
    if word not in known:
        raise ValueError(f"{word!r} is not a cause of {rule}. {suggestion(word, known)}")
