"""What the gate found: Report > Judgement > Finding."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from subagent_otel.frozen import Frozen
from subagent_otel.model import Spend
from subagent_otel.notes import Notes
from subagent_otel.text import plural

MAX_ROWS = 200  # Of the table of agents, over all inputs.


class Verdict(StrEnum):
    """From best to worst."""

    PASS = "pass"
    FAIL = "fail"
    UNJUDGED = "unjudged"

    @property
    def exit_code(self) -> int:
        return list(Verdict).index(self)


class Severity(StrEnum):
    """From mildest to strictest."""

    OFF = "off"
    FORGIVEN = "forgiven"
    WARNING = "warning"
    ERROR = "error"

    @property
    def weight(self) -> int:
        return list(Severity).index(self)


class Agent(NamedTuple):
    """One run of a subagent. None stands for what the input does not say."""

    key: str  # `Run.key`
    id: str | None
    type: str | None
    description: str | None
    depth: int | None
    parent: str | None
    run: int
    outcome: str
    cause: str | None
    detail: str | None
    deliberate: bool
    retryable: bool
    http_status: int | None
    model: str | None
    seconds: float | None
    cost: float | None
    tokens: int | None
    complete: bool  # False when cost and tokens are a lower bound.


class TreeRow(Frozen):
    """A run in the tree of a prompt, or usage that no run shows."""

    spend: Spend
    label: str = ""  # Our own words, for what is no subagent or workflow.
    level: int = 0
    type: str = ""
    description: str = ""
    outcome: str = ""
    cause: str = ""
    is_follow_up: bool = False
    model: str = ""
    seconds: float | None = None


class Finding(NamedTuple):
    rule: str
    severity: Severity
    message: str
    remedy: str
    agent: Agent | None
    selector: str  # The words that name it in a policy.
    docs: str  # The command that explains it.
    cause: str | None = None
    detail: str | None = None
    retryable: bool = False
    http_status: int | None = None
    retry_cost: float | None = None  # For a loss that is forgiven as recovered.
    error_text: str = ""  # Claude Code's own words for the loss. They are content, for the user's terminal alone.


class Judgement(NamedTuple):
    """One session: all of it, or the invocations whose output was given."""

    name: str
    session: str
    findings: tuple[Finding, ...]
    unjudged: tuple[str, ...]  # Each thing that stands in the way of a pass, with the next step.
    caveats: tuple[str, ...]  # What was not checked, and does not stand in the way.
    reading_notes: Notes
    counters_only: bool  # Then `lost` is only what `subagent_stats` counts.
    subagents: int
    lost: int
    spend: Spend
    warnings: tuple[str, ...]  # About the policy.
    agents: tuple[Agent, ...] = ()
    rows: tuple[TreeRow, ...] = ()
    row_count: int = 0  # With those that `rows` has no room for.
    is_a_repeat: bool = False  # Another input has the same work, so its figures are not added.

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.caveats, *self.reading_notes.lines())

    @property
    def verdict(self) -> Verdict:
        if any(finding.severity is Severity.ERROR for finding in self.findings):
            return Verdict.FAIL
        return Verdict.UNJUDGED if self.unjudged else Verdict.PASS


class Report(NamedTuple):
    policy: str
    inputs: tuple[Judgement, ...]
    unreadable: tuple[str, ...] = ()
    retryable_exit_code: int | None = None

    @property
    def verdict(self) -> Verdict:
        if self.unreadable or not self.inputs:
            return Verdict.UNJUDGED
        return max({each.verdict for each in self.inputs}, key=lambda verdict: verdict.exit_code)

    @property
    def retryable(self) -> bool:
        """Whether it failed, and only for losses that running it again may well cure."""
        errors = [finding for finding in self.findings if finding.severity is Severity.ERROR]
        return bool(errors) and all(error.retryable for error in errors) and not self.unjudged

    @property
    def exit_code(self) -> int:
        if self.retryable_exit_code and self.retryable:
            return self.retryable_exit_code
        return self.verdict.exit_code

    @property
    def advice(self) -> str:
        if self.retryable_exit_code and self.retryable:
            return "Every error is retryable, so this is not the author's change. Run the job again."
        return ""

    @property
    def findings(self) -> list[Finding]:
        return [finding for each in self.inputs for finding in each.findings]

    @property
    def unjudged(self) -> list[str]:
        return [*self.unreadable, *(f"{each.name}: {line}" for each in self.inputs for line in each.unjudged)]

    @property
    def notes(self) -> list[str]:
        """Those of all inputs. Alike ones are one line, with a count."""
        reading_notes = Notes()
        for each in self.inputs:
            reading_notes.merge(each.reading_notes)
        return [*self._once_each(lambda each: each.caveats), *reading_notes.lines()]

    @property
    def warnings(self) -> list[str]:
        return list(self._once_each(lambda each: each.warnings))

    def _once_each(self, lines_of: Callable[[Judgement], Iterable[str]]) -> Iterator[str]:
        names: defaultdict[str, list[str]] = defaultdict(list)
        for each in self.inputs:
            for line in lines_of(each):
                names[line].append(each.name)
        for line, (first, *others) in names.items():
            if others:
                yield f"{first} and {plural(len(others), 'more input')}: {line}"
            elif len(self.inputs) > 1:
                yield f"{first}: {line}"
            else:
                yield line

    @property
    def counters_only(self) -> bool:
        return any(each.counters_only for each in self.inputs)

    @property
    def subagents(self) -> int:
        return sum(each.subagents for each in self.inputs if not each.is_a_repeat)

    @property
    def lost(self) -> int:
        most: dict[str, int] = {}  # By session. A repeat can show a loss that the other input does not.
        for each in self.inputs:
            most[each.session or each.name] = max(each.lost, most.get(each.session or each.name, 0))
        return sum(most.values())

    @property
    def spend(self) -> Spend:
        return total(each.spend for each in self.inputs if not each.is_a_repeat)


def total(parts: Iterable[Spend]) -> Spend:
    """The sum of no parts is not known, rather than $0."""
    return Spend.sum(list(parts) or [Spend(complete=False)])


def rounded_cost(spend: Spend) -> float | None:
    if spend.known_cost is None:
        return None
    return round(spend.known_cost, 6)
