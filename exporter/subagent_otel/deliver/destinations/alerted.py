"""Destinations that take alerts."""

from collections.abc import Callable, Iterator, Sequence

from subagent_otel.deliver.accounting import items
from subagent_otel.deliver.accounting.account import Account
from subagent_otel.deliver.alerts import Alerting
from subagent_otel.deliver.destinations.base import About, Destination, Parcel
from subagent_otel.deliver.replies import BackendReply, Status
from subagent_otel.store.database import Database
from subagent_otel.store.ledger import Ledger


class Alerted(Destination):
    """The contents of its parcels are lists of alerts. A subclass says only how to send them."""

    noun = "alert"

    def __init__(self, ledger: Ledger, alerting: Alerting) -> None:
        super().__init__(ledger)
        self._alerting = alerting

    def owed(self, account: Account) -> Iterator[Parcel]:
        for standing in account.due():
            prompt = standing.owner
            if events := list(self._alerting.events(account, standing)):
                subject = account.subject(standing, self._alerting.options.trace_id(account.invocation, prompt))
                alerts = [self._alerting.alert(event, account.invocation, prompt, subject.trace) for event in events]
                sent = [items.of_event(event.name, prompt, event.run) for event in events]
                yield Parcel(About.of(prompt, subject.trace), subject, sent, alerts)


class AlertLog(Alerted):
    """Prints each alert once, for as long as the process lives."""

    kind = "log"

    def __init__(self, alerting: Alerting, say: Callable[[str], None]) -> None:
        super().__init__(Ledger(Database(folder=""), self.kind), alerting)
        self._say = say

    def request(self, parcels: Sequence[Parcel], timeout: float) -> BackendReply:
        for parcel in parcels:
            for alert in parcel.contents:
                self._say(alert.summary)
        return BackendReply(Status.TAKEN)
