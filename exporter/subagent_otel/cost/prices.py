"""The price table."""

import json
import math
import os
from typing import TYPE_CHECKING, Any, NamedTuple

from subagent_otel.errors import Problem
from subagent_otel.model_names import canonical, region_in
from subagent_otel.usage import Usage

if TYPE_CHECKING:  # The guard prices calls in every hook, and has no time to import the model.
    from subagent_otel.model import Call

_SHIPPED = os.path.join(os.path.dirname(__file__), "prices.json")
_RULES = ("inference_geo_us_multiplier", "regional_multiplier", "us_gov_multiplier", "web_search_usd_per_request")


class Rates(NamedTuple):
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write_5m: float
    cache_write_1h: float

    def of(self, usage: Usage) -> float:
        return (
            usage.uncached * self.input
            + usage.output * self.output
            + usage.cache_read * self.cache_read
            + (usage.cache_write - usage.cache_write_1h) * self.cache_write_5m
            + usage.cache_write_1h * self.cache_write_1h
        ) / 1e6


class Tiers(NamedTuple):
    base: Rates
    fast: Rates | None = None
    long_context: Rates | None = None
    long_above: float = math.inf
    regional_premium: bool = True

    def rates_for(self, usage: Usage, fast: bool) -> Rates:
        if self.long_context and usage.input > self.long_above:
            return self.long_context
        if self.fast and fast:
            return self.fast
        return self.base


class Tariff(NamedTuple):
    """All that decides the price of a call to one model at one provider, apart from the call's own usage."""

    tiers: Tiers
    premium: float
    us_only_multiplier: float
    per_search: float
    source: str

    def of(self, usage: Usage, fast: bool = False, us_only: bool = False) -> float:
        cost = self.tiers.rates_for(usage, fast).of(usage) * self.premium
        if us_only:
            cost *= self.us_only_multiplier
        return cost + usage.searches * self.per_search


class Prices:
    """The shipped table, with a user's file of the same form on top."""

    def __init__(self, path: str | None = None) -> None:
        self.path = path or _SHIPPED
        self.users_path = path or ""
        self.users_table: dict[str, Any] = {}  # As it was read.
        self._models: dict[str, Tiers] = {}
        self._spellings: dict[str, str] = {}
        self._rules: dict[str, float] = {}
        self._assume_regional = False
        self._tariffs: dict[tuple[str, str, bool], Tariff | None] = {}
        self._names: dict[str, str] = {}
        self._replaces_all = False
        self._own_models: set[str] = set()
        self._add(_SHIPPED)
        if path is not None:
            self.users_table = self._add(path)
            self._own_models = set(map(canonical, self.users_table.get("models", {})))

    def _add(self, path: str) -> dict[str, Any]:
        """Returns the file's table."""
        try:
            with open(path, "rb") as file:
                table: dict[str, Any] = json.load(file)
            rules = table.get("rules", {})
            models = {canonical(name): _tiers(entry) for name, entry in table.get("models", {}).items()}
            if not table.keys() & {"models", "spellings", "rules"}:
                raise KeyError("models")
            self._spellings |= {canonical(name): canonical(model) for name, model in table.get("spellings", {}).items()}
            self._rules |= {name: _rate(rules[name]) for name in _RULES if name in rules}
            self._assume_regional = _switch(rules.get("assume_regional", False))
            self._replaces_all = _switch(table.get("replace", False))
        except OSError as error:
            raise Problem(f"{path} cannot be read: {error.strerror}. Check the path given to --prices.") from None
        except KeyError as error:
            raise _not_a_table(path, f"{error} is missing") from None
        except (AttributeError, TypeError, ValueError) as error:
            raise _not_a_table(path, str(error)) from None
        if self._replaces_all:
            self._models.clear()
        self._models |= models
        return table

    @property
    def fingerprint(self) -> str:
        """The same for two tables only if they give the same prices."""
        switches = self._assume_regional, self._replaces_all
        return repr((self._models, self._spellings, self._rules, sorted(self._own_models), switches))

    def is_custom(self, model: str) -> bool:
        """Whether the user's file has the last word on its price. Otherwise Claude Code's own total has."""
        return (
            self._replaces_all
            or self.name(model) in self._own_models
            or (self._assume_regional and bool(self.tiers(model)))
        )

    def name(self, model: str) -> str:
        """What the table calls it."""
        if model not in self._names:
            name = canonical(model)
            if name not in self._models:
                name = self._spellings.get(name, name)
            self._names[model] = name
        return self._names[model]

    def tiers(self, model: str) -> Tiers | None:
        return self._models.get(self.name(model))

    def priced(self, call: "Call") -> "Call":
        if tariff := self.tariff(call.model, call.response_model, call.id):
            return call._replace(cost=tariff.of(call.usage, call.fast, call.us_only), cost_source=tariff.source)
        return call._replace(cost=None, cost_source="")

    def tariff(self, model: str, response_model: str, reply_id: str) -> Tariff | None:
        key = model, response_model, reply_id.startswith(("msg_bdrk_", "msg_vrtx_"))
        if key not in self._tariffs:
            self._tariffs[key] = self._find_tariff(*key)
        return self._tariffs[key]

    def _find_tariff(self, model: str, response_model: str, is_from_a_cloud: bool) -> Tariff | None:
        tiers = self.tiers(model)
        if not tiers and model.startswith("arn:"):
            # A Bedrock profile's ARN says nothing of its model, but the reply does.
            tiers = self.tiers(response_model)
        if not tiers:
            return None
        premium = 1.0
        if tiers.regional_premium or "us-gov." in model:
            premium = self._premium(model, is_from_a_cloud)
        return self.at(tiers)._replace(premium=premium, source="custom" if self.is_custom(model) else "list")

    def at(self, tiers: Tiers) -> Tariff:
        rules = self._rules
        return Tariff(tiers, 1.0, rules["inference_geo_us_multiplier"], rules["web_search_usd_per_request"], "list")

    def _premium(self, model: str, is_from_a_cloud: bool) -> float:
        """Bedrock and Vertex charge more for an endpoint that keeps to one region."""
        region = region_in(model)
        if region == "us-gov":
            return self._rules["us_gov_multiplier"]
        if region != "global" and (region or (is_from_a_cloud and self._assume_regional)):
            return self._rules["regional_multiplier"]
        return 1.0

    def of_sum(self, model: str, usage: Usage, otherwise: Tiers | None = None) -> float | None:
        """For tokens that no call shows, whose tier is therefore not known."""
        tiers = self.tiers(model) or otherwise
        if not tiers:
            return None
        return tiers.base.of(usage) + usage.searches * self._rules["web_search_usd_per_request"]


def _switch(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{value!r} is not true or false")
    return value


def _not_a_table(path: str, cause: str) -> Problem:
    return Problem(f"{path} is not a price table: {cause}. See docs/cost.md for the form.")


def _rate(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise ValueError(f"{value!r} is not a number of zero or more")
    return float(value)


def _rates(entry: Any) -> Rates:
    return Rates(**{key: _rate(entry[key]) for key in Rates._fields})


def _tiers(entry: Any) -> Tiers:
    tiers = Tiers(_rates(entry), regional_premium=_switch(entry.get("regional_premium", True)))
    if fast := entry.get("fast"):
        tiers = tiers._replace(fast=_rates(fast))
    if long := entry.get("long_context"):
        tiers = tiers._replace(long_context=_rates(long), long_above=_rate(long["above_prompt_tokens"]))
    return tiers
