"""What counts as an error, and the limits. Each flag is also a key of the policy file, and is parsed here once."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from subagent_gate.report import Severity
from subagent_gate.rules.table import RULES, WARNING_CAUSES
from subagent_gate.rules.values import Limit, RuleValue, count, words
from subagent_gate.selectors import LOST, Selector, Subject, narrowest
from subagent_otel.errors import Problem
from subagent_otel.text import suggestion

_SEVERITIES = {"error": Severity.ERROR, "warn": Severity.WARNING, "off": Severity.OFF}
_KEYS = [*_SEVERITIES, "tolerate", "forgive_recovered", "enforce", "recover", "agents"]
_KEYS += [rule.name for rule in RULES.values() if rule.value]


class Policy(NamedTuple):
    name: str = "default"
    severities: Mapping[Selector, Severity] = {}
    tolerate: Mapping[Selector, int] = {}
    forgive_recovered: bool | None = None  # Unless it is set, it goes with `recover`.
    values: Mapping[str, RuleValue] = {}  # By rule, for those that take one and were given one.
    enforce: bool | None = None  # Unless it is set, the guard's plugin enforces, and the wrapper does not.
    recover: int = 0

    @staticmethod
    def read(path: str, *more: str) -> "Policy":
        """Each file goes on top of those before it."""
        from subagent_otel import toml

        policy = Policy(", ".join(map(str, [path, *more])))
        for each in (path, *more):
            policy = policy.updated(toml.read(each), partial("{}: {}".format, each))
        return policy

    def updated(self, keys: Mapping[str, object], origin: Callable[[str], str] = str) -> "Policy":
        """With these keys of a policy file on top. `origin` says where a key was written, for errors."""
        policy = self
        chosen: dict[Selector, Severity] = {}
        for key, given in keys.items():
            try:
                if key in _SEVERITIES:
                    _choose(chosen, _SEVERITIES[key], given)
                else:
                    policy = policy._with(key, given)
            except ValueError as error:
                raise Problem(f"{origin(key)}: {error}") from None
        return policy._replace(severities={**self.severities, **chosen})

    @property
    def forgives_recovered(self) -> bool:
        if self.forgive_recovered is None:
            return self.recover > 0
        return self.forgive_recovered

    def severity(self, subject: Subject) -> Severity:
        if selector := narrowest(self.severities, subject):
            return self.severities[selector]
        if subject.cause in WARNING_CAUSES:
            return Severity.WARNING
        return RULES[subject.rule].severity

    def value_of(self, rule: str) -> RuleValue:
        return self.values.get(rule) or RuleValue(rule)

    def limits_for(self, type: str) -> dict[str, float]:
        """By key, the limits on an agent of this type and on the whole session, without those that are off."""
        limits = {}
        for rule, value in self.values.items():
            limit = value.limit_for(type)
            if limit is not None and self.severity(Subject(rule, type=type)) is not Severity.OFF:
                limits[rule] = limit
        return limits

    @property
    def agent_types(self) -> list[str]:
        """Each that it names."""
        types = [selector.type for selector in [*self.severities, *self.tolerate]]
        types += self.value_of("required").names
        types += [type for value in self.values.values() for type in value.limits_by_type]
        return list(dict.fromkeys(filter(None, types)))

    @property
    def matches_commands(self) -> bool:
        """Whether judging takes each call's command, path or URL."""
        return any("(" in pattern for pattern in self.value_of("required_tool").names)

    def _with(self, key: str, given: object) -> "Policy":
        if key == "tolerate":
            return self._replace(tolerate={**self.tolerate, **dict(_tolerances(given))})
        if key == "forgive_recovered":
            return self._replace(forgive_recovered=_switch(given))
        if key == "agents":
            return self._with_agents(given)
        if key == "enforce":
            return self._replace(enforce=_switch(given))
        if key == "recover":
            return self._replace(recover=count(given))
        if key not in RULES:
            raise ValueError(f"there is no such key. {suggestion(key, _KEYS)}")
        kind = RULES[key].value
        if kind is None:
            raise ValueError(f'it is a rule, not a key. Write warn = ["{key}"], or the same with error or off.')
        value = kind.added(self.value_of(key), given)
        if value.limits_by_type and not RULES[key].takes_type:
            raise ValueError("it is about the whole session, so it takes no agent type. Give the number alone.")
        return self._with_value(value)

    def _with_agents(self, given: object) -> "Policy":
        if not isinstance(given, Mapping) or not all(isinstance(limits, Mapping) for limits in given.values()):
            raise ValueError("it takes each type's limits, under a heading such as [agents.Explore].")
        policy = self
        for type, limits in given.items():
            for key, limit in limits.items():
                try:
                    value = _limit_on_each_agent(key, limit).added_for(type, policy.value_of(key), limit)
                except ValueError as error:
                    raise ValueError(f"{type}: {key}: {error}") from None
                policy = policy._with_value(value)
        return policy

    def _with_value(self, value: RuleValue) -> "Policy":
        return self._replace(values={**self.values, value.rule: value})


def flag_of(key: str) -> str:
    return f"--{key.replace('_', '-')}"


def _limit_on_each_agent(key: str, given: object) -> Limit:
    rule = RULES.get(key)
    if rule and rule.is_limit_on_each_agent and isinstance(rule.value, Limit):
        return rule.value
    if isinstance(given, Mapping):
        raise ValueError('a type with a dot in it needs quotes, as in [agents."my.type"].')
    if key in _KEYS:
        raise ValueError("it cannot be set for one type. Move it above the first [agents.TYPE] heading.")
    known = [rule.name for rule in RULES.values() if rule.is_limit_on_each_agent]
    raise ValueError(f"there is no such limit. {suggestion(key, known)}")


def _choose(chosen: dict[Selector, Severity], severity: Severity, given: object) -> None:
    for selector in map(Selector.parse, words(given)):
        if chosen.setdefault(selector, severity) is not severity:
            raise ValueError(f"{selector} is also set to {chosen[selector]}. Remove one of the two.")


def _switch(given: object) -> bool:
    if not isinstance(given, bool):
        raise ValueError("it must be true or false, without quotes.")
    return given


def _tolerances(given: object) -> Iterator[tuple[Selector, int]]:
    if isinstance(given, Mapping):
        raise ValueError('it takes a number, or a list such as ["refused.concurrency_limit=2"].')
    if isinstance(given, int | float):
        given = str(given)
    for word in words(given):
        selector, _, number = word.rpartition("=")
        if not number.strip().isdecimal():
            raise ValueError(f"{word!r} is not a whole number N, or SELECTOR=N such as refused=2.")
        yield Selector.parse(selector.strip() or LOST), int(number)
