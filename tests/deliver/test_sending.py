"""Every way that a backend can fail to take spans is told, and nothing is recorded that was not taken."""

import time
from email.utils import formatdate

import grpc
import pytest
from google.protobuf.any_pb2 import Any
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.receiver import Answer, GrpcReceiver, Receiver, free_port, span_ids
from tests.support import export, otel, output
from tests.synthetic import Session, plain

RUN = output("resumed-then-failed")
TRACES_ONLY = {"OTEL_METRICS_EXPORTER": "none"}


def send(receiver, *flags, path=RUN, env=None):
    protocol = ["--protocol", "grpc"] * isinstance(receiver, GrpcReceiver)
    return otel(
        "export", path, "--endpoint", receiver.url, "--settle", "0", *protocol, *flags, env=TRACES_ONLY | (env or {})
    )


def rejecting(count):
    return ExportTraceServiceResponse(partial_success={"rejected_spans": count, "error_message": "SECRET"})


def first(answer, times=1):
    answers = [answer] * times
    return lambda _: answers.pop() if answers else None


@pytest.mark.parametrize("kind", [Receiver, GrpcReceiver])
def test_the_receiver_gets_what_the_file_would_hold(kind):
    headers = {"OTEL_EXPORTER_OTLP_HEADERS": "api-key=a%20b", "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}
    with kind() as receiver:
        done = send(receiver, env=headers)
    assert done.returncode == 0
    assert receiver.spans == export(RUN)
    assert receiver.requests[0].headers["api-key"] == "a b"
    assert receiver.spans[0]["traceId"] in done.stdout


@pytest.mark.parametrize(
    ("setting", "suffix", "path"),
    [
        ("SUBAGENT_OTEL_ENDPOINT", "/", "/v1/traces"),
        ("SUBAGENT_OTEL_ENDPOINT", "/v1/traces", "/v1/traces"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "/otlp", "/otlp/v1/traces"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "/exactly/here", "/exactly/here"),
    ],
)
def test_an_endpoint_is_a_base_or_a_full_url(setting, suffix, path):
    with Receiver() as receiver:
        otel("export", RUN, env=TRACES_ONLY | {setting: receiver.url.removeprefix("http://") + suffix})
    assert [request.path for request in receiver.requests] == [path]


@pytest.mark.parametrize(
    ("kind", "answer", "words"),
    [
        (Receiver, Answer(401, body=b"bad token SECRET"), "HTTP 401. Check the credentials"),
        (Receiver, Answer(302, (("location", "/login?SECRET"),)), "a redirect"),
        (Receiver, Answer(200, (("content-type", "text/html"),), b"<html>SECRET</html>"), "a web page"),
        (Receiver, Answer(200, (), b"Welcome, SECRET"), "a web page or other text"),
        (Receiver, Answer(404), "HTTP 404. Check the endpoint"),
        (Receiver, Answer(500), "HTTP 500"),
        (Receiver, Answer(200, (), rejecting(999).SerializeToString()), "rejected all"),
        (Receiver, Answer(200, (), b'{"partialSuccess": {"rejectedSpans": "999"}}'), "rejected all"),
        (GrpcReceiver, (grpc.StatusCode.UNAUTHENTICATED, ()), "UNAUTHENTICATED. Check the credentials"),
        (GrpcReceiver, (grpc.StatusCode.UNIMPLEMENTED, ()), "UNIMPLEMENTED. Check the endpoint"),
        (GrpcReceiver, rejecting(999), "rejected all"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_told_once_and_what_is_owed_goes_next_time(home, kind, answer, words):
    with kind(first(answer)) as receiver:
        plain_url, receiver.url = receiver.url, receiver.url.replace("//", "//me:SECRET@") + "?key=SECRET"
        env = {"OTEL_EXPORTER_OTLP_HEADERS": "x-key=SECRET,malformed SECRET"}
        failed = send(receiver, env=env)
        assert (failed.returncode, len(receiver.requests), receiver.spans) == (1, 1, [])
        assert words in failed.stderr
        assert plain_url in failed.stderr
        done = send(receiver, env=env)
    assert (done.returncode, receiver.spans) == (0, export(RUN))
    assert receiver.requests[0].headers["authorization"] == "Basic bWU6U0VDUkVU"
    assert "SECRET" not in failed.stdout + failed.stderr + done.stdout + done.stderr
    assert not [path for path in home.rglob("*") if path.is_file() and b"SECRET" in path.read_bytes()]


@pytest.mark.parametrize(
    ("kind", "answer"), [(Receiver, Answer(200, (), rejecting(2).SerializeToString())), (GrpcReceiver, rejecting(2))]
)
def test_a_partial_success_is_told_and_not_tried_again(kind, answer):
    with kind(first(answer)) as receiver:
        done = send(receiver)
        assert (done.returncode, "rejected 2 of" in done.stderr, "--again" in done.stderr) == (1, True, True)
        send(receiver)
    assert len(receiver.requests) == 1


def test_a_partial_success_is_told_though_a_later_request_fails(tmp_path):
    for seed in range(20):
        plain(tmp_path / "projects", seed, calls=50)
    answers = [Answer(500), Answer(200, (), rejecting(2).SerializeToString())]
    with Receiver(lambda _: answers.pop()) as receiver:
        done = send(receiver, "--workers", "1", path=tmp_path / "projects")
    assert (done.returncode, len(receiver.requests)) == (1, 2)
    assert ("rejected 2 of" in done.stderr, "HTTP 500" in done.stderr) == (True, True)


def retry_info(seconds):
    detail = Any()
    detail.Pack(RetryInfo(retry_delay={"seconds": seconds}))
    return grpc.StatusCode.RESOURCE_EXHAUSTED, (
        ("grpc-status-details-bin", Status(code=8, message="scripted", details=[detail]).SerializeToString()),
    )


@pytest.mark.parametrize(
    ("kind", "answer"),
    [
        (Receiver, lambda: Answer(429, (("retry-after", "2"),))),
        (Receiver, lambda: Answer(503, (("retry-after", formatdate(time.time() + 3, usegmt=True)),))),
        (GrpcReceiver, lambda: retry_info(2)),
    ],
)
def test_retry_after_is_waited_out_even_beyond_the_timeout(kind, answer):
    with kind(lambda _: answer() if len(receiver.requests) == 1 else None) as receiver:
        assert send(receiver, env={"OTEL_EXPORTER_OTLP_TIMEOUT": "1.9"}).returncode == 0
    before, after = receiver.requests
    assert after.time - before.time >= 2
    assert receiver.spans == export(RUN)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Receiver(lambda request: Answer(413) if len(request.body) > 5000 else None),
        lambda: GrpcReceiver(limit=5000),
    ],
)
def test_a_request_that_is_too_large_is_split(make):
    with make() as receiver:
        assert send(receiver).returncode == 0
    assert (receiver.spans, len(receiver.taken) > 1) == (export(RUN), True)


@pytest.mark.parametrize("kind", [Receiver, GrpcReceiver])
def test_a_burst_reaches_a_slow_receiver_whole_in_bounded_requests(tmp_path, kind):
    session = plain(tmp_path / "projects", calls=9999)
    with kind(lambda _: time.sleep(0.05)) as receiver:
        assert send(receiver, path=session.folder).returncode == 0
    ids = [id for request in receiver.taken for id in span_ids(request)]
    assert len(ids) == len(set(ids)) == session.spans == 20_000
    assert max(len(request.body) for request in receiver.requests) < 1_000_000


def test_an_outage_is_tried_for_one_request_and_not_for_each(tmp_path):
    for seed in range(600):
        plain(tmp_path / "projects", seed)
    with Receiver(lambda _: Answer(503)) as receiver:
        assert send(receiver, "--workers", "1", path=tmp_path / "projects").returncode == 1
    assert len({request.body for request in receiver.requests}) == 1


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_a_dead_endpoint_is_told(protocol):
    done = otel("export", RUN, "--endpoint", f"http://127.0.0.1:{free_port()}", "--protocol", protocol)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "cannot be reached" in line) == (1, True)


def test_a_span_that_can_never_fit_holds_up_no_other(tmp_path):
    large, small = Session(tmp_path / "projects", 1), plain(tmp_path / "projects", 2)
    large.main.ask()
    large.main.work("x" * 16_000)
    with Receiver(lambda request: Answer(413) if len(request.body) > 10_000 else None) as receiver:
        codes = [send(receiver, "--content", "full", path=small.folder).returncode for _ in range(2)]
    assert (codes, len(receiver.spans)) == ([1, 0], large.spans + small.spans - 1)
