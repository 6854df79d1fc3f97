"""Alerts, to a URL."""

from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import orjson

from subagent_otel import urls
from subagent_otel.deliver.alerts import Alerting
from subagent_otel.deliver.destinations.alerted import Alerted
from subagent_otel.deliver.destinations.base import Parcel
from subagent_otel.deliver.messages import message
from subagent_otel.deliver.replies import BackendReply, Status, Undelivered
from subagent_otel.store.database import Database
from subagent_otel.store.ledger import Ledger

if TYPE_CHECKING:
    from requests import Response


class Webhook(Alerted):
    kind = "webhook"

    def __init__(self, database: Database, url: str, alerting: Alerting) -> None:
        super().__init__(Ledger(database, f"webhook {url}"), alerting)
        self._url = url

    def __str__(self) -> str:
        return f"The webhook at {urls.site(self._url)}"  # The rest of its URL is its secret.

    def request(self, parcels: Sequence[Parcel], timeout: float) -> BackendReply:
        from subagent_otel.deliver.posting import Poster

        alerts = [alert for parcel in parcels for alert in parcel.contents]
        poster = Poster(self._url, {"content-type": "application/json", **urls.basic_auth(self._url)}, _reply)
        with closing(poster.session):
            return poster.post(orjson.dumps(message(alerts, self._url)), timeout)

    def failure(self, reply: BackendReply) -> Undelivered:
        return Undelivered(f"{self} {reply.what}. Check its URL. The next send tries again.")


def _reply(response: "Response") -> BackendReply:
    from subagent_otel.deliver.posting import retry_after

    code = response.status_code
    if 200 <= code < 300:
        return BackendReply(Status.TAKEN)
    status = Status.FAILED
    if code in (408, 429) or code >= 500:
        status = Status.BUSY
    elif code == 413:
        status = Status.OVERLOADED
    return BackendReply(status, f"answered HTTP {code}", wait=retry_after(response))
