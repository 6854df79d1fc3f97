"""Make the calls' prices agree with Claude Code's own total, and account for what is left."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from subagent_otel.cost.prices import Prices, Rates, Tiers
from subagent_otel.frozen import Frozen
from subagent_otel.model import Call, Invocation, Mode, Prompt, Remainder, Run, Share, SharedRemainder, Total, Usage

# To share out the total of a model that the table lacks, only the ratios matter. These are most models'.
_TYPICAL = Tiers(Rates(input=1.0, output=5.0, cache_read=0.1, cache_write_5m=1.25, cache_write_1h=2.0))
_DUST = 1e-9


class _ModelPart(Frozen):
    """One model's part of a total, and the calls that it pays for."""

    model: str
    share: Share
    calls: list[Call]
    unseen: Usage  # The tokens that no call shows.


def _model_part(model: str, share: Share, calls: list[Call]) -> _ModelPart:
    unseen = share.usage.minus(Usage.sum([call.usage for call in calls]))
    if not share.usage.cache_write_1h:  # Older totals do not split cache writes.
        unseen = unseen._replace(cache_write_1h=0)
    return _ModelPart(model, share, calls, unseen)


def price(invocation: Invocation, prices: Prices) -> Invocation:
    prompts = {prompt.id: prompt for prompt in invocation.prompts}
    shared = []
    for total in invocation.totals:
        covered = [prompts[id] for id in total.prompts]
        if len(covered) == 1 and not total.inherited and covered[0].mode is not Mode.INTERACTIVE:
            prompts[covered[0].id] = _at_reported_prices(covered[0], total, prices)
            continue
        # These were sent one by one as they came to rest, before their total was known. They keep their prices.
        calls = [*_calls_paid_by_their_session(covered), *total.inherited]
        parts = _by_model(total, calls, prices)
        if remainder := _remainder(total, parts, prices):
            shared.append(_shared(remainder, total, covered, invocation))
        if _shows_every_token(total, parts):
            prompts |= {each.id: each._replace(runs=tuple(_with_no_unseen_calls(each.runs))) for each in covered}
    unpriced = {call.model for prompt in prompts.values() for call in prompt.calls() if call.cost is None}
    guessed = _guessed_models(invocation.totals, prices)
    return invocation._replace(
        prompts=tuple(prompts.values()),
        remainders=tuple(shared),
        warnings=tuple(_warnings(unpriced, guessed)),
        guessed_prices=bool(guessed),
    )


def _at_reported_prices(prompt: Prompt, total: Total, prices: Prices) -> Prompt:
    parts = _by_model(total, _calls_paid_by_their_session([prompt]), prices)
    scaled_parts = [part._replace(calls=list(_scaled(part, prices))) for part in parts]
    scaled: dict[int, Call] = {}  # By identity, since to hash a call is to hash each of its fields.
    for part, scaled_part in zip(parts, scaled_parts, strict=True):
        scaled.update(zip(map(id, part.calls), scaled_part.calls, strict=True))
    runs = [run._replace(calls=tuple([scaled.get(id(call), call) for call in run.calls])) for run in prompt.runs]
    remainder = _remainder(total, scaled_parts, prices)
    if _shows_every_token(total, parts):
        runs = _with_no_unseen_calls(runs)
    return prompt._replace(runs=tuple(runs), unattributed=remainder)


def _shows_every_token(total: Total, parts: Sequence[_ModelPart]) -> bool:
    """Whether the calls do. It must not depend on the prices, since what follows from it is stored."""
    unseen = Usage.sum([part.unseen for part in parts])
    return bool(total.models) and not unseen.input and not unseen.output


def _with_no_unseen_calls(runs: Sequence[Run]) -> list[Run]:
    """A request with no reply may have been a 429, which costs nothing. A total with no more tokens shows that."""
    return [run._replace(has_unseen_calls=False) if run.has_unseen_calls else run for run in runs]


def _calls_paid_by_their_session(prompts: Sequence[Prompt]) -> list[Call]:
    return [call for prompt in prompts for call in prompt.calls() if call.session == prompt.session]


def _shared(remainder: Remainder, total: Total, covered: Sequence[Prompt], invocation: Invocation) -> SharedRemainder:
    shared = SharedRemainder(
        id=total.id,
        session=invocation.session,
        end=total.time,
        prompts=total.prompts,
        unattributed=remainder,
        # An agent that is still running may have calls in this total that are yet to be written.
        ready=invocation.ended or all(prompt.ready for prompt in covered),
    )
    if nearby := covered or invocation.prompts:
        last = nearby[-1]
        return shared._replace(
            version=last.version, branch=last.branch, cwd=last.cwd, project=last.project, provenance=last.provenance
        )
    return shared


def _guessed_models(totals: Sequence[Total], prices: Prices) -> set[str]:
    if not any(total.guessed for total in totals):
        return set()
    return {
        model for total in totals for model in total.models if not prices.tiers(model) and not prices.is_custom(model)
    }


def _warnings(unpriced: set[str], guessed: set[str]) -> Iterator[str]:
    for model in sorted(unpriced):
        yield f"{model or 'A model with no name'} has no price, so its cost is unknown. Give its rates with --prices."
    for model in sorted(guessed - unpriced):
        yield f"{model} has no price, so its cost is Claude Code's guess. Give its rates with --prices."


def _by_model(total: Total, calls: Sequence[Call], prices: Prices) -> list[_ModelPart]:
    shares = _shares_by_name(total, prices)
    calls_by_name: defaultdict[str, list[Call]] = defaultdict(list)
    for call in calls:
        name = prices.name(call.model)
        if name not in shares:
            name = prices.name(call.response_model)
        calls_by_name[name].append(call)
    # A gateway can answer under another name than the one that it was asked for.
    without_a_share = [name for name in calls_by_name if name not in shares]
    without_calls = [name for name in shares if name not in calls_by_name]
    if len(without_a_share) == len(without_calls) == 1:
        calls_by_name[without_calls[0]] = calls_by_name.pop(without_a_share[0])
    names = dict.fromkeys([*shares, *calls_by_name])
    return [_model_part(name, shares.get(name, Share()), calls_by_name[name]) for name in names]


def _shares_by_name(total: Total, prices: Prices) -> Mapping[str, Share]:
    """One model can be in a total under several spellings."""
    shares: dict[str, Share] = {}
    for model, share in total.models.items():
        name = prices.name(model)
        earlier = shares.get(name, Share())
        shares[name] = Share(Usage.sum((earlier.usage, share.usage)), earlier.cost + share.cost)
    return shares


def _scaled(part: _ModelPart, prices: Prices) -> Iterator[Call]:
    """The calls at Claude Code's prices. Tokens that no call shows take their own share."""
    unseen = part.unseen
    typical = prices.at(_TYPICAL)
    weights = [call.cost or typical.of(call.usage, call.fast, call.us_only) for call in part.calls]
    whole = sum(weights) + (prices.of_sum(part.model, unseen, _TYPICAL) or 0.0)
    is_scalable = not prices.is_custom(part.model) and whole > 0 and part.share.cost > 0
    # With no tokens left over, no count was a placeholder.
    is_exact = not unseen.output and not unseen.input
    for call, weight in zip(part.calls, weights, strict=True):
        complete = call.complete or (is_exact and call.usage.tokens > 0)
        if is_scalable:
            yield call._replace(complete=complete, cost=weight * part.share.cost / whole, cost_source="reported")
        else:
            yield call._replace(complete=complete)


def _remainder(total: Total, parts: Sequence[_ModelPart], prices: Prices) -> Remainder | None:
    unseen = {}
    if total.models:  # The oldest totals have dollars and no tokens.
        unseen = {part.model: part.unseen for part in parts}
    usage = Usage.sum(unseen.values())
    custom = [part for part in parts if prices.is_custom(part.model)]
    shown = sum(call.cost or 0.0 for part in parts if not prices.is_custom(part.model) for call in part.calls)
    reported = total.cost - shown - sum(part.share.cost for part in custom)
    if not custom:
        remainder = Remainder(usage, reported, "reported")
    elif not total.models:
        return None  # Its dollars cannot be split by model, and some are not the user's.
    else:
        remainder = Remainder(usage, _with_custom_prices(reported, custom, prices), "custom")
    if not usage.input and not usage.output and abs(remainder.cost or 0.0) < _DUST:
        return None
    return remainder


def _with_custom_prices(reported: float, custom: Sequence[_ModelPart], prices: Prices) -> float | None:
    costs = [prices.of_sum(part.model, part.unseen) for part in custom if any(part.unseen)]
    if None in costs:
        return None
    return sum(filter(None, costs), reported)
