"""The `subagent_stats` block of a result."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from subagent_otel.frozen import Frozen
from subagent_otel.model import Counters, Outcome
from subagent_otel.read.parse import fields
from subagent_otel.read.parse.events import FAILED, UNFINISHED, Ending
from subagent_otel.read.parse.fields import Json, label

MAX_COUNTER = 100_000


class Stats(Frozen):
    counters: Counters
    completed: int
    losses: Counter[Ending]

    def is_below(self, earlier: "Stats") -> bool:
        now = self.counters.as_given
        return any(now.get(key, 0) < number for key, number in earlier.counters.as_given.items())


def read_stats(block: object) -> Stats | None:
    """None unless it has a shape that we know. New keys are part of that shape."""
    if not isinstance(block, dict) or not all(isinstance(block.get(key), dict) for key in ("killed", "refused")):
        return None
    given = dict(_flatten("", block))
    numbers = {key: number for key, value in given.items() if (number := fields.count(value)) is not None}
    needed = ["spawned", "completed", "failed", *(key for key in given if key.startswith(("killed.", "refused.")))]
    if any(key not in numbers or numbers[key] > MAX_COUNTER for key in needed):
        return None
    counters = Counters(
        spawned=numbers["spawned"],
        max_depth=numbers.get("max_depth"),
        by_type={key.removeprefix("by_type."): count for key, count in numbers.items() if key.startswith("by_type.")},
        as_given=numbers,
    )
    return Stats(counters, numbers["completed"], _losses(numbers))


def _flatten(prefix: str, block: Json) -> Iterator[tuple[str, Any]]:
    for key, value in block.items():
        if isinstance(value, dict) and prefix.count(".") < 2:
            yield from _flatten(f"{prefix}{label(key)}.", value)
        else:
            yield prefix + label(key), value


def _losses(numbers: dict[str, int]) -> Counter[Ending]:
    losses: Counter[Ending] = Counter()
    for key, number in numbers.items():
        outcome, _, cause = key.partition(".")
        if outcome in (Outcome.KILLED, Outcome.REFUSED):
            losses[Ending(Outcome(outcome), cause)] += number
    killed = sum(number for ending, number in losses.items() if ending.outcome is Outcome.KILLED)
    losses[FAILED] = numbers["failed"]
    losses[UNFINISHED] = numbers["spawned"] - numbers["completed"] - numbers["failed"] - killed
    return +losses  # Without the counts of zero or less.
