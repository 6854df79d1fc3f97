"""Spans, as OTLP JSON lines. Protobuf's own JSON will not do: it writes ids in base64, where receivers want hex."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import IO, Any

import orjson

from subagent_otel.deliver.accounting.account import Account
from subagent_otel.deliver.destinations.base import Destination, Parcel
from subagent_otel.deliver.owed_spans import Spans, owed_spans
from subagent_otel.deliver.replies import BackendReply, Status
from subagent_otel.store.database import Database
from subagent_otel.store.ledger import Ledger
from subagent_otel.telemetry import names
from subagent_otel.telemetry.attributes import Repeated, Value, session_attributes
from subagent_otel.telemetry.spans import Span, TraceOptions

_INTERNAL = 1
_CLIENT = 3
_ERROR = 2


class TraceFile(Destination):
    """It starts empty, so its ledger is in memory. That keeps out a prompt that two inputs have."""

    kind = "file"
    noun = "span"
    keeps_order = True

    def __init__(self, file: IO[bytes], options: TraceOptions) -> None:
        super().__init__(Ledger(Database(folder=""), self.kind))
        self._file = file
        self._options = options

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_file": None}

    def owed(self, account: Account) -> Iterator[Parcel]:
        for some in owed_spans(account, self._options):
            line = _line(some)
            yield Parcel(some.about, some.subject, some.items, line, len(line))

    def request(self, parcels: Sequence[Parcel], timeout: float) -> BackendReply:
        self._file.writelines(parcel.contents for parcel in parcels)
        return BackendReply(Status.TAKEN)


def _line(some: Spans) -> bytes:
    resource = {"attributes": _attributes(some.resource.items())}
    of_session = _attributes(session_attributes(some.spans[0].session))
    scopes = [{"scope": names.SCOPE, "spans": [_span(span, of_session) for span in some.spans]}]
    request = {"resourceSpans": [{"resource": resource, "scopeSpans": scopes}]}
    return orjson.dumps(request, option=orjson.OPT_APPEND_NEWLINE)


def _span(span: Span, of_session: list[dict[str, Any]]) -> dict[str, Any]:
    encoded = {
        "traceId": span.trace,
        "spanId": span.id,
        "name": span.name,
        "kind": _CLIENT if span.client else _INTERNAL,
        "startTimeUnixNano": str(span.start),
        "endTimeUnixNano": str(span.end),
        "attributes": _attributes(span.attributes.items()) + _repeated(span.repeated) + of_session,
    }
    if span.parent:
        encoded["parentSpanId"] = span.parent
    if span.error:
        encoded["status"] = {"code": _ERROR, "message": span.error}
    if span.link:
        encoded["links"] = [{"traceId": span.link.trace, "spanId": span.link.span}]
    return encoded


@lru_cache(maxsize=1024)
def _repeated(attributes: Repeated) -> list[dict[str, Any]]:
    return _attributes(attributes)


def _attributes(attributes: Iterable[tuple[str, Value]]) -> list[dict[str, Any]]:
    return [{"key": key, "value": _value(value)} for key, value in attributes]


def _value(value: Value) -> dict[str, Any]:
    if type(value) is str:
        return {"stringValue": value}
    if type(value) is int:
        return {"intValue": str(value)}
    if type(value) is tuple:
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    if type(value) is bool:
        return {"boolValue": value}
    return {"doubleValue": value}
