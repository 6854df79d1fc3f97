"""What to say of a delivery."""

import math
import time
from collections.abc import Iterator

from subagent_otel.console import UNUSABLE, tell
from subagent_otel.deliver.report import DeliveryReport, Receipt, SentTrace
from subagent_otel.text import harmless, plural

NOT_SENT = 1


def trace_line(sent: SentTrace, template: str) -> str:
    about = sent.about
    counts = f"{plural(sent.items, 'span')}, {plural(about.subagents, 'subagent')}, {about.lost:,} lost"
    return f"trace {about.trace}  {counts}  {harmless(template.replace('{trace_id}', about.trace))}".rstrip()


def describe(report: DeliveryReport, trace_url: str, out: str | None = None, is_kept: bool = False) -> Iterator[str]:
    if traces := report.traces:
        if traces.traces == len(traces.listed):
            yield from (trace_line(sent, trace_url) for sent in traces.listed)
        if is_kept:
            yield harmless(f"Nothing is ready to be written, so {out} was left as it was.")
        else:
            yield from _what_became_of(traces, report, out)
    if (gauges := report.receipts.get("metrics")) and gauges.oldest_backfill < math.inf:
        # A Collector takes them whether or not the backend behind it does.
        day = time.strftime("%Y-%m-%d", time.localtime(gauges.oldest_backfill))
        yield f"Old gauges were sent with their own times, back to {day}. The dashboard's range must include them."
    webhook = report.receipts.get("webhook")
    if webhook and (webhook.items or not ("traces" in report.receipts or report.failures)):
        yield f"Posted {plural(webhook.items, 'alert')} to the webhook."


def _what_became_of(traces: Receipt, report: DeliveryReport, out: str | None) -> Iterator[str]:
    if out:
        yield harmless(f"Wrote {_counts(traces)} to {'standard output' if out == '-' else out}.")
    elif traces.traces:
        yield f"Sent {_counts(traces)} to {traces.destination}."
    elif report.failures or report.was_left_to_another:
        return
    elif report.waiting:
        yield f"Nothing new for {traces.destination}."
    else:
        yield f"Nothing new for {traces.destination}. To send the same again, add --again."


def _counts(receipt: Receipt) -> str:
    parts = [plural(receipt.items, "span")]
    if receipt.traces > 1:
        parts += [plural(receipt.subagents, "subagent"), f"{receipt.lost:,} lost"]
    return f"{plural(receipt.traces, 'trace')} ({', '.join(parts)})"


def troubles(report: DeliveryReport) -> list[str]:
    return [*report.notes.lines(), *troubles_of_sending(report)]


def troubles_of_sending(report: DeliveryReport) -> list[str]:
    return list(dict.fromkeys([*report.warnings, *map(str, [*report.problems, *report.failures])]))


def tell_troubles(report: DeliveryReport) -> None:
    for line in troubles(report):
        tell(line)


def exit_code(report: DeliveryReport) -> int:
    if report.problems:
        return UNUSABLE
    return NOT_SENT if report.failures or report.was_left_to_another else 0
