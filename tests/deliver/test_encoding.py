"""What is sent is, byte for byte, what the official encoder makes of each span and gauge by itself."""

import os
import sys

import pytest
from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.metrics.export import Gauge, Metric, MetricsData, NumberDataPoint, ResourceMetrics, ScopeMetrics
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode

from subagent_otel import api
from subagent_otel.telemetry import gauge_encoding, names, sdk
from subagent_otel.telemetry.attributes import session_attributes
from subagent_otel.telemetry.spans import nanoseconds
from tests.deliver.support import send
from tests.receiver import Receiver
from tests.support import RECORDINGS, output, subagents
from tests.synthetic import Session


def context(trace, span):
    return SpanContext(int(trace, 16), int(span, 16), is_remote=False)


def in_the_sdk(span, resource):
    return ReadableSpan(
        name=span.name,
        context=context(span.trace, span.id),
        parent=context(span.trace, span.parent) if span.parent else None,
        resource=resource,
        attributes=span.attributes | dict(span.repeated) | dict(session_attributes(span.session)),
        links=[Link(context(span.link.trace, span.link.span))] if span.link else [],
        kind=SpanKind.CLIENT if span.client else SpanKind.INTERNAL,
        status=Status(StatusCode.ERROR, span.error) if span.error else Status(),
        start_time=span.start,
        end_time=span.end,
        instrumentation_scope=sdk.SCOPE,
    )


@pytest.mark.parametrize("version", sorted(path.name for path in RECORDINGS.iterdir() if path.is_dir()))
def test_every_recording_is_encoded_as_the_official_encoder_would(monkeypatch, version):
    encoded = []

    def noting(resource, spans, encode=sdk.encode):
        encoded.append((Resource(resource), spans, encode(resource, spans)))
        return encoded[-1][-1]

    monkeypatch.setattr(sdk, "encode", noting)
    monkeypatch.setenv("SUBAGENT_OTEL_METRICS", "false")
    monkeypatch.setenv("SUBAGENT_OTEL_WORKERS", "1")
    with Receiver() as receiver:
        api.export(api.load(RECORDINGS / version, content=True), endpoint=receiver.url, content="full")
    assert encoded
    for resource, spans, body in encoded:
        assert body == encode_spans([in_the_sdk(span, resource) for span in spans]).SerializeToString()


def gauges_in_the_sdk(dated, service):
    points = {}
    for time, gauges in dated:
        for sample in gauges.samples:
            labels = gauges.labels | ({names.Labels.TOKEN_TYPE: sample.token_type} if sample.token_type else {})
            points.setdefault(sample.metric, []).append(NumberDataPoint(labels, 0, nanoseconds(time), sample.value))
    meanings = {entry.name: entry.meaning for entry in names.REGISTRY}
    metrics = [Metric(name, meanings[name], "", Gauge(data)) for name, data in points.items()]
    resource = Resource({names.SERVICE: service})
    return MetricsData([ResourceMetrics(resource, [ScopeMetrics(sdk.SCOPE, metrics, "")], "")])


def test_gauges_are_encoded_as_the_official_encoder_would(monkeypatch):
    encoded = []

    def noting(dated, service, encode=gauge_encoding.encode):
        encoded.append((gauges_in_the_sdk(dated, service), encode(dated, service)))
        return encoded[-1][-1]

    monkeypatch.setattr(gauge_encoding, "encode", noting)
    with Receiver() as receiver:
        api.export(api.load(output("killed-budget")), endpoint=receiver.url)
    assert {point["metric"] for point in receiver.points} == {names.LOST, names.RUNS, names.SPENT, names.TOKENS}
    for data, body in encoded:
        assert body == encode_metrics(data).SerializeToString()


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems take no such name.")
def test_an_agent_whose_file_has_a_stray_byte_in_its_name_is_sent(home):
    session = Session(home / "projects")
    session.main.ask()
    agent = session.main.spawn()
    agent.reply()
    for path in agent.path.parent.iterdir():
        path.rename(path.with_name(path.name.replace(agent.id, os.fsdecode(b"a\xff"))))
    with Receiver() as receiver:
        send(receiver, home / "projects", "--settle", "0")
    assert [span["gen_ai.agent.id"] for span in subagents(receiver.spans)] == ["a?"]
