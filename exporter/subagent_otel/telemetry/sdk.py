"""Our spans as OTLP, through the SDK's spans and the official encoder.

The encoder is slow, and most spans differ only in their ids, times and figures. So it encodes one span of each shape,
and those fields are then set on its protobuf message for one span after another.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1 import trace_pb2
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode, TraceFlags

from subagent_otel.frozen import Frozen
from subagent_otel.telemetry import names
from subagent_otel.telemetry.attributes import Repeated, session_attributes
from subagent_otel.telemetry.ids import Parent
from subagent_otel.telemetry.spans import Span

SCOPE = InstrumentationScope(names.SCOPE["name"], names.SCOPE["version"])
_FIELDS = {str: "string_value", int: "int_value", float: "double_value", bool: "bool_value"}


class _Shape(Frozen, gc=False):
    """All of a span but its ids, its times and the values of its own attributes."""

    name: str = ""
    attribute_names: tuple[str, ...] = ()
    repeated: Repeated = ()
    error: str = ""
    client: bool = False
    link: Parent | None = None


class _Template:
    def __init__(self, shape: _Shape, session: str) -> None:
        self._message = trace_pb2.Span.FromString(_encoded(shape))
        for name, value in session_attributes(session):
            self._message.attributes.add(key=name).value.string_value = value
        self._values = [attribute.value for attribute in self._message.attributes[: len(shape.attribute_names)]]

    def filled_from(self, span: Span) -> trace_pb2.Span:
        """The same message each time."""
        message = self._message
        message.trace_id = bytes.fromhex(span.trace)
        message.span_id = bytes.fromhex(span.id)
        message.parent_span_id = bytes.fromhex(span.parent)
        message.start_time_unix_nano = span.start
        message.end_time_unix_nano = span.end
        for encoded, value in zip(self._values, span.attributes.values(), strict=True):
            setattr(encoded, _FIELDS[type(value)], value)
        return message


def encode(resource: Mapping[str, str], spans: Sequence[Span]) -> bytes:
    """A request, with spans of one session. In protobuf, two requests one after the other are a request too."""
    request = ExportTraceServiceRequest.FromString(_request_with_no_spans(tuple(resource.items())))
    encoded = request.resource_spans[0].scope_spans[0].spans
    templates: dict[_Shape, _Template] = {}
    for span in spans:
        shape = _Shape(span.name, tuple(span.attributes), span.repeated, span.error, span.client, span.link)
        template = templates.get(shape)
        if template is None:
            template = _Template(shape, span.session)
            templates[shape] = template
        encoded.add().CopyFrom(template.filled_from(span))
    return request.SerializeToString()


def some_of(body: bytes, which: slice) -> bytes:
    """Those spans of a request that `encode` made."""
    request = ExportTraceServiceRequest.FromString(body)
    spans = request.resource_spans[0].scope_spans[0].spans
    del spans[which.stop :]
    del spans[: which.start]
    return request.SerializeToString()


@lru_cache(maxsize=64)
def _request_with_no_spans(resource: tuple[tuple[str, str], ...]) -> bytes:
    request = _request_with_one_span(_Shape(), dict(resource))
    del request.resource_spans[0].scope_spans[0].spans[:]
    return request.SerializeToString()


@lru_cache(maxsize=1024)
def _encoded(shape: _Shape) -> bytes:
    (span,) = _request_with_one_span(shape, {}).resource_spans[0].scope_spans[0].spans
    return span.SerializeToString()


def _request_with_one_span(shape: _Shape, resource: Mapping[str, str]) -> ExportTraceServiceRequest:
    span = ReadableSpan(
        name=shape.name,
        context=_context(trace="1", span="1"),
        resource=Resource(resource),  # Not Resource.create(), whose random instance id would make every export differ.
        attributes=dict.fromkeys(shape.attribute_names, 0) | dict(shape.repeated),
        links=[Link(_context(shape.link.trace, shape.link.span))] if shape.link else [],
        kind=SpanKind.CLIENT if shape.client else SpanKind.INTERNAL,
        status=Status(StatusCode.ERROR, shape.error) if shape.error else Status(),
        instrumentation_scope=SCOPE,
    )
    return encode_spans([span])


def _context(trace: str, span: str) -> SpanContext:
    return SpanContext(int(trace, 16), int(span, 16), is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))
