"""Gauges, to an OTLP backend."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby

from subagent_otel.deliver import otlp
from subagent_otel.deliver.accounting import items
from subagent_otel.deliver.accounting.account import DAY, Account, AnyStanding, Standing
from subagent_otel.deliver.alerts import is_backfill, new_losses
from subagent_otel.deliver.destinations.backend import Backend
from subagent_otel.deliver.destinations.base import About, Parcel
from subagent_otel.deliver.otlp.endpoints import Endpoint
from subagent_otel.deliver.owed_figures import owed_parts
from subagent_otel.deliver.replies import BackendReply, Status
from subagent_otel.ids import id_within
from subagent_otel.model import Prompt
from subagent_otel.store.database import Database
from subagent_otel.store.entries import Item, SentFigures
from subagent_otel.telemetry import metrics, names
from subagent_otel.telemetry.metrics import Breakdown, Gauges, Place
from subagent_otel.telemetry.spans import TraceOptions

_BYTES_A_SAMPLE = 500
_GROUPS_A_PARCEL = 100
_LATE = DAY - 600  # The alert rule takes an older loss only if it is marked, and needs some time to see it.
_REFUSALS_THAT_SHOW_A_LIMIT = 8


class Metrics(Backend):
    """A sample has the time at which it is sent, since backends refuse old ones. Only a backfill has its own."""

    kind = "metrics"
    noun = "metric point"
    modules_to_send = ("subagent_otel.telemetry.gauge_encoding",)

    def __init__(self, database: Database, endpoint: Endpoint, options: TraceOptions, traces: Endpoint | None) -> None:
        super().__init__(database, endpoint, options)
        self._traces = traces
        self._refused: list[float] = []  # The times of the last prompts of a backfill, while each was refused.

    def send_again(self) -> None:
        self.reads_all_again = True

    def owed(self, account: Account) -> Iterator[Parcel]:
        for standing in account.due():
            yield from self._losses(account, standing)
        if self.reads_all_again:
            # In the parts in which they were sent. As one, they would be added to the later parts.
            standings: list[AnyStanding | None] = [*account.due(), account.rest]
            for each in filter(None, standings):
                yield from self._usage(account, each, [Item(figures=sent) for sent in each.entry.figures], again=True)
        for part in owed_parts(account):
            yield from self._usage(account, part.standing, part.as_items())

    def _losses(self, account: Account, standing: Standing[Prompt]) -> Iterator[Parcel]:
        prompt = standing.owner
        if self.reads_all_again:
            account = account._replace(names=())
            standing = standing._replace(entry=standing.entry._replace(runs=()))
        if not (losses := list(new_losses(account, standing))):
            return
        blank, place = self._blank(account, standing)
        for run in losses:
            backfill = is_backfill(run, account)
            gauges = metrics.lost(run, place, is_late=not backfill and run.end < account.times.now - _LATE)
            yield blank._replace(
                items=[items.of_event("lost", prompt, run)],
                contents=[gauges],
                size=_BYTES_A_SAMPLE,
                backfill=run.end if backfill else 0.0,
            )

    def _usage(
        self, account: Account, standing: AnyStanding, owed: Sequence[Item], again: bool = False
    ) -> Iterator[Parcel]:
        for start in range(0, len(owed), _GROUPS_A_PARCEL):
            some = owed[start : start + _GROUPS_A_PARCEL]
            blank, place = self._blank(account, standing)
            contents = [_gauges(item.figures, standing, place) for item in some if item.figures]
            end = standing.owner.end
            yield blank._replace(
                items=[Item()] * len(some) if again else some,
                contents=contents,
                size=_BYTES_A_SAMPLE * sum(len(gauges.samples) for gauges in contents),
                backfill=end if end < account.times.backfill_before else 0.0,
            )

    def _blank(self, account: Account, standing: AnyStanding) -> tuple[Parcel, Place]:
        owner = standing.owner
        subject = account.subject(standing, self.options.trace_id(account.invocation, owner))
        place = Place(owner.session, subject.trace, self.options.repository(account.invocation, owner))
        return Parcel(About(owner.id, owner.session, subject.trace), subject, [], []), place

    def requests(self, parcels: Sequence[Parcel]) -> Iterator[Sequence[Parcel]]:
        """One sample that is too old fails its whole request, and a Collector in front of the backend hides that.

        So a backfill goes apart from the rest, a week at a time, and the newest first.
        """
        if fresh := [parcel for parcel in parcels if not parcel.backfill]:
            yield fresh
        old = sorted((parcel for parcel in parcels if parcel.backfill), key=lambda parcel: -parcel.backfill)
        for _, week in groupby(old, lambda parcel: parcel.backfill // (7 * DAY)):
            yield list(week)

    def count(self, parcels: Sequence[Parcel]) -> int:
        return sum(len(gauges.samples) for parcel in parcels for gauges in parcel.contents)

    def body(self, parcels: Sequence[Parcel]) -> bytes:
        from subagent_otel.telemetry.gauge_encoding import encode

        now = time.time()
        dated = [(parcel.backfill or now, gauges) for parcel in parcels for gauges in parcel.contents]
        return encode(dated, self.options.origin.given[names.SERVICE])

    def request(self, parcels: Sequence[Parcel], timeout: float) -> BackendReply:
        newest = parcels[0].backfill if parcels else 0.0
        if newest and len(self._refused) >= _REFUSALS_THAT_SHOW_A_LIMIT and newest <= max(self._refused):
            return BackendReply(Status.INVALID, "refused others that are as old")
        reply = super().request(parcels, timeout)
        if newest and reply.status is Status.TAKEN:
            self._refused = [refused for refused in self._refused if refused < newest]
        elif newest and reply.status is Status.INVALID and len(parcels) == 1:
            self._refused.append(newest)
        elif reply.status is Status.NOT_SERVED and self.follows_traces and self._takes_traces(timeout):
            return reply._replace(status=Status.ONLY_TRACES)
        return reply

    def _takes_traces(self, timeout: float) -> bool:
        """It may take only those, as Jaeger does, or be down altogether. An empty request tells which."""
        if not self._traces:
            return False
        with closing(otlp.connect(self._traces)) as channel:
            return channel.request(b"", timeout).status is not Status.NOT_SERVED


def _gauges(sent: SentFigures, standing: AnyStanding, place: Place) -> Gauges:
    label = id_within(standing.owner.id, "")
    if sent.part > 1:
        label += f"-{sent.part}"
    return metrics.usage(Breakdown(*sent.breakdown), sent.figures, place, label)
