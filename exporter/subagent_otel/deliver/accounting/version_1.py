"""Version 1 of the record names only the prompts that were sent, and when. Their entries are worked out from that."""

from collections.abc import Iterator, Mapping

from subagent_otel.deliver.accounting import items
from subagent_otel.model import Invocation, Prompt, Remainder, Run, SharedRemainder
from subagent_otel.store.entries import Entry, Item, SentPrompt
from subagent_otel.telemetry import metrics

_GAUGES = "totals "  # Before the id, in the name of a prompt's gauges. Its trace was named by the id alone.
_SLACK = 2.0


def names_in(invocation: Invocation) -> Iterator[str]:
    for trace in invocation.traces:
        yield from (trace.id, _GAUGES + trace.id)


def of_prompt(prompt: Prompt, sent_at: Mapping[str, float]) -> Entry | None:
    found: list[Item] = []
    if prompt.id in sent_at:
        sent = _as_of(prompt, sent_at[prompt.id])
        for run in sent.runs:
            found += [
                items.of_run(run),
                *(items.of_call(call, run) for call in run.calls),
                *map(items.of_tool, run.tools),
            ]
        if sent.unattributed:
            found.append(items.of_remainder(sent.unattributed, 1))
    elif _GAUGES + prompt.id in sent_at:
        sent = _as_of(prompt, sent_at[_GAUGES + prompt.id])
        found += [items.of_figures(1, *each) for each in metrics.figures_by_breakdown(sent).items()]
        if sent.unattributed:
            found.append(_gauges_of(sent.unattributed))
    else:
        return None
    return Entry.of(SentPrompt(prompt.id, prompt.session), found)


def of_remainder(remainder: SharedRemainder, id: str, sent_at: Mapping[str, float]) -> Entry | None:
    """Version 1 sent a session's last prompt only at its end, with its remainder in it or beside it."""
    ids = [remainder.id, *remainder.prompts[-1:]]
    subject = SentPrompt(id, remainder.session)
    if any(each in sent_at for each in ids):
        return Entry.of(subject, [items.of_remainder(remainder.unattributed, 1)])
    if any(_GAUGES + each in sent_at for each in ids):
        return Entry.of(subject, [_gauges_of(remainder.unattributed)])
    return None


def _gauges_of(remainder: Remainder) -> Item:
    return items.of_figures(1, metrics.UNATTRIBUTED, metrics.figures_of([remainder]))


def _as_of(prompt: Prompt, sent_at: float) -> Prompt:
    """Without the work that came after it was sent. If all of it did, its clock is not to be trusted."""
    limit = sent_at + _SLACK
    if prompt.end <= limit or prompt.start > sent_at:
        return prompt
    runs = [_run_as_of(run, limit) for run in prompt.runs if run.start <= limit]
    return prompt._replace(runs=tuple(runs), unattributed=None)


def _run_as_of(run: Run, limit: float) -> Run:
    calls = tuple(call for call in run.calls if call.end <= limit)
    return run._replace(calls=calls, tools=tuple(tool for tool in run.tools if tool.start <= limit))
