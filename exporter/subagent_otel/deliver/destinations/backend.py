"""What the destinations that speak OTLP have in common."""

from abc import abstractmethod
from collections.abc import Sequence

from subagent_otel.deliver import otlp
from subagent_otel.deliver.destinations.base import Destination, Parcel
from subagent_otel.deliver.otlp.endpoints import Endpoint
from subagent_otel.deliver.replies import BackendReply
from subagent_otel.store.database import Database
from subagent_otel.store.ledger import Ledger
from subagent_otel.telemetry.spans import TraceOptions


class Backend(Destination):
    may_refuse_some = True

    def __init__(self, database: Database, endpoint: Endpoint, options: TraceOptions) -> None:
        super().__init__(Ledger(database, endpoint.identity))
        self.endpoint = endpoint
        self.options = options
        self.timeout = endpoint.timeout
        self.follows_traces = endpoint.optional
        self._channel: otlp.Channel | None = None

    def __str__(self) -> str:
        return str(self.endpoint)

    @abstractmethod
    def body(self, parcels: Sequence[Parcel]) -> bytes:
        """With no parcels it is still valid OTLP, and leaves nothing in the backend."""

    def request(self, parcels: Sequence[Parcel], timeout: float) -> BackendReply:
        self._channel = self._channel or otlp.connect(self.endpoint)
        return self._channel.request(self.body(parcels), timeout)

    def close(self) -> None:
        if self._channel:
            self._channel.close()
            self._channel = None
