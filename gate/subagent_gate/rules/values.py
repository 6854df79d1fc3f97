"""The values that a policy can give to a rule, and how each kind is written."""

import math
import re
from collections.abc import Callable, Mapping

from subagent_otel import text
from subagent_otel.frozen import Frozen


class RuleValue(Frozen):
    """What the policy gives one rule."""

    rule: str
    limit: float | None = None
    limits_by_type: Mapping[str, float] = {}
    names: tuple[str, ...] = ()

    def limit_for(self, type: str) -> float | None:
        return self.limits_by_type.get(type, self.limit)

    def limits_that_may_hold(self, type: str, if_unset: float) -> list[float]:
        """One, unless the agent's type is not known."""
        general = if_unset if self.limit is None else self.limit
        if type:
            return [self.limits_by_type.get(type, general)]
        return [general, *self.limits_by_type.values()]


class Limit(Frozen):
    """A number, or TYPE=number for the agents of one type. A later one replaces an earlier one of the same type."""

    metavar: str
    parse: Callable[[object], float]

    def added(self, value: RuleValue, given: object) -> RuleValue:
        if given == []:
            raise ValueError("it is an empty list. Give a number, or remove the key.")
        for item in as_list(given):
            type, equals, number = str(item).rpartition("=")
            if not equals:
                value = value._replace(limit=self.parse(item))
            else:
                value = self.added_for(type, value, number.strip())
        return value

    def added_for(self, type: str, value: RuleValue, given: object) -> RuleValue:
        if not type.strip():
            raise ValueError("an agent type is empty, perhaps from a variable that is not set.")
        return value._replace(limits_by_type={**value.limits_by_type, type.strip(): self.parse(given)})


class Names(Frozen):
    """A list. Later ones are added to it."""

    metavar: str
    parse: Callable[[str], str] = str

    def added(self, value: RuleValue, given: object) -> RuleValue:
        names = [*value.names, *map(self.parse, words(given))]
        return value._replace(names=tuple(dict.fromkeys(names)))


def _dollars(given: object) -> float:
    is_amount = type(given) is float and 0 <= given < math.inf
    if not is_amount and not re.fullmatch(r"\d+\.?\d*|\.\d+", str(given)):
        raise ValueError(f"{given!r} is not an amount of dollars such as 2 or 0.50.")
    return float(str(given))


def count(given: object) -> int:
    if not str(given).isdecimal():
        raise ValueError(f"{given!r} is not a whole number of zero or more.")
    return int(str(given))


def _tool_pattern(given: str) -> str:
    from subagent_gate.rules.tool_patterns import ToolPattern

    ToolPattern.parse(given)
    return given


def as_list(given: object) -> list[object]:
    if isinstance(given, list | tuple):
        return list(given)
    return [given]


def words(given: object) -> list[str]:
    items = as_list(given)
    if not all(isinstance(item, str) and item.strip() for item in items):
        raise ValueError('it takes names that are not empty, as in ["one", "another"].')
    return [str(item).strip() for item in items]


DOLLARS = Limit("USD", _dollars)
COUNT = Limit("N", count)
TIME = Limit("TIME", text.seconds)
TYPES = Names("TYPE")
TOOL_PATTERNS = Names("PATTERN", _tool_pattern)
