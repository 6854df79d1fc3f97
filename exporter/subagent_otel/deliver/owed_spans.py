"""The spans that an account owes, in pieces of a size that every backend takes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from subagent_otel.deliver.accounting import items
from subagent_otel.deliver.accounting.account import Account, AnyStanding, Balance, Standing
from subagent_otel.deliver.destinations.base import MAX_BYTES, About
from subagent_otel.frozen import Frozen
from subagent_otel.model import Call, Prompt, Run, SharedRemainder, ToolCall
from subagent_otel.store.entries import Amount, Item, SentPrompt
from subagent_otel.telemetry.spans import Span, SpanBuilder, TraceOptions, unattributed_span


class Spans(Frozen):
    about: About
    subject: SentPrompt
    resource: Mapping[str, str]
    items: list[Item]
    spans: list[Span]


class _Step(Struct, frozen=True, gc=False):
    item: Item
    what: Call | ToolCall
    run: Run


def owed_spans(account: Account, options: TraceOptions) -> Iterator[Spans]:
    ready = [(standing, list(_new_steps(standing))) for standing in account.due() if standing.owner.ready]
    # With `agents_only` the calls stay owed, but count as sent here: else they would pass for unattributed usage.
    balance = account.balance(
        Amount.sum([step.item.amount for _, steps in ready for step in steps if step.item.amount])
    )
    for standing, steps in ready:
        runs = _new_runs(standing)
        if options.agents_only:
            steps = []
        own_balance = balance if balance and balance.standing is standing else None
        if runs or steps or own_balance:
            yield from _of_prompt(account, options, standing, runs, own_balance, steps)
    if balance and isinstance(balance.standing.owner, SharedRemainder):
        yield from _of_shared_remainder(account, options, balance, balance.standing.owner)


def _new_runs(standing: Standing[Prompt]) -> list[Run]:
    sent = {run.id for run in standing.entry.runs}
    return [run for run in standing.owner.runs if run.id not in sent]


def _new_steps(standing: Standing[Prompt]) -> Iterator[_Step]:
    sent = standing.keys()
    sent_runs = {run.id for run in standing.entry.runs}
    has_a_step = not _are_all_remainders(sent)  # A lone result has runs, and no call of theirs.
    for run in standing.owner.runs:
        calls = run.calls
        if calls and has_a_step and run.id in sent_runs and _last_call_was_sent_in_another_form(run, sent):
            calls = calls[:-1]
        for call in calls:
            if not _strike((item := items.of_call(call, run)).key, sent):
                yield _Step(item, call, run)
        for tool in run.tools:
            if not _strike((item := items.of_tool(tool)).key, sent):
                yield _Step(item, tool, run)


def _are_all_remainders(sent: Counter[bytes]) -> bool:
    return all(items.key_of_remainder(number) in sent for number in range(1, len(sent) + 1))


def _last_call_was_sent_in_another_form(run: Run, sent: Counter[bytes]) -> bool:
    """Of a run that was sent. With its file missing, its parent's result has its last call, under a made-up id."""
    last = run.calls[-1]
    return last.only_told or _strike(items.key_as_told(last, run), sent)


def _strike(key: bytes, sent: Counter[bytes]) -> bool:
    """Returns whether it was sent. Keys are counted, since a gateway can give two calls the same id."""
    if not sent.get(key):
        return False
    sent[key] -= 1
    return True


def _of_prompt(
    account: Account,
    options: TraceOptions,
    standing: Standing[Prompt],
    runs: list[Run],
    balance: Balance | None,
    steps: list[_Step],
) -> Iterator[Spans]:
    prompt = standing.owner
    subject = account.subject(standing, options.trace_id(account.invocation, prompt))
    builder = SpanBuilder(options, account.invocation, prompt, subject.trace)

    def spans() -> Iterator[tuple[Item, Span]]:
        """Agents first, so that a backend that cuts a large trace short keeps the outcomes."""
        for run in runs:
            yield items.of_run(run), builder.run(run)
        if balance:
            yield _unattributed(account, options, balance, prompt, subject.trace)
        for step in steps:
            if isinstance(step.what, Call):
                yield step.item, builder.chat(step.what, step.run)
            else:
                yield step.item, builder.tool(step.what, step.run)

    return _in_pieces(spans(), account, options, standing, subject)


def _of_shared_remainder(
    account: Account, options: TraceOptions, balance: Balance, remainder: SharedRemainder
) -> Iterator[Spans]:
    if balance.number > 1:
        remainder = remainder._replace(id=f"{remainder.id} {balance.number}")  # A trace has only one root.
    subject = account.subject(balance.standing, options.trace_id(account.invocation, remainder))
    span = _unattributed(account, options, balance, remainder, subject.trace)
    return _in_pieces([span], account, options, balance.standing, subject)


def _unattributed(
    account: Account, options: TraceOptions, balance: Balance, owner: Prompt | SharedRemainder, trace: str
) -> tuple[Item, Span]:
    span = unattributed_span(balance.remainder, owner, trace, options.joined(account.invocation), balance.number)
    return items.of_remainder(balance.remainder, balance.number), span


def _in_pieces(
    spans: Iterable[tuple[Item, Span]],
    account: Account,
    options: TraceOptions,
    standing: AnyStanding,
    subject: SentPrompt,
) -> Iterator[Spans]:
    about = About.of(standing.owner, subject.trace)
    piece = Spans(about, subject, options.resource(account.invocation, standing.owner), [], [])
    size = 0
    for item, span in spans:
        # An estimate, on the high side for protobuf: to measure would be to encode twice.
        weight = 350 + 75 * (len(span.attributes) + len(span.repeated)) + span.text_size
        if piece.spans and size + weight > MAX_BYTES:
            yield piece
            piece = piece._replace(items=[], spans=[])
            size = 0
        piece.items.append(item)
        piece.spans.append(span)
        size += weight
    yield piece
