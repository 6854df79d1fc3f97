"""OTLP and webhook receivers on loopback, which can be told to misbehave."""

import base64
import functools
import gzip
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import grpc
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc
from opentelemetry.proto.common.v1.common_pb2 import KeyValue

from tests.support import attributes, flatten


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes
    time: float


class Answer(NamedTuple):
    status: int
    headers: tuple = ()
    body: bytes = b""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=30):
    """A condition that takes work to tell is asked less often, so that asking does not slow what it waits for."""
    deadline = time.monotonic() + seconds
    asked = time.thread_time()
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(min(0.02 + 25 * (time.thread_time() - asked), 0.2))
        asked = time.thread_time()
    return value


def dated_points(request):
    """Each gauge point of a request, with its Unix time."""
    return _points_of(request.body) if "/v1/metrics" in request.path else []


def _points_of(body):
    request = MessageToDict(metrics.ExportMetricsServiceRequest.FromString(body))
    return [
        (
            int(point["timeUnixNano"]) / 1e9,
            attributes(point) | {"metric": metric["name"], "value": float(point.get("asDouble", point.get("asInt")))},
        )
        for group in request["resourceMetrics"]
        for scope in group["scopeMetrics"]
        for metric in scope.get("metrics", [])
        for point in metric["gauge"]["dataPoints"]
    ]


@functools.lru_cache(maxsize=4096)
def _attribute(encoded):
    return MessageToDict(KeyValue.FromString(encoded))


def _as_json(request):
    """Most attributes are the same in many spans, so each is converted once."""
    lists = []
    for span in _each_span(request):
        lists.append([_attribute(each.SerializeToString()) for each in span.attributes])
        span.ClearField("attributes")
    whole = MessageToDict(request, use_integers_for_enums=True)
    groups = whole.get("resourceSpans", [])
    spans = [span for group in groups for scope in group["scopeSpans"] for span in scope["spans"]]
    for span, found in zip(spans, lists, strict=True):
        span["attributes"] = found
    return whole


def _each_span(request):
    return [span for group in request.resource_spans for scope in group.scope_spans for span in scope.spans]


def _spans_of(body):
    request = _as_json(traces.ExportTraceServiceRequest.FromString(body))
    spans = flatten([request] if request else [])
    for owner in [*spans, *(link for span in spans for link in span.get("links", []))]:
        owner.pop("flags", None)
        for key in owner.keys() & {"traceId", "spanId", "parentSpanId"}:
            owner[key] = base64.b64decode(owner[key]).hex()
    return [{key: value for key, value in span.items() if value != {} or key != "status"} for span in spans]


def span_ids(request):
    """For so many spans that to decode them whole would take seconds."""
    return [span.span_id for span in _each_span(traces.ExportTraceServiceRequest.FromString(request.body))]


class _Inbox:
    """`fault(request)` may answer in place of the receiver, which then keeps nothing of that request."""

    def __init__(self, fault):
        self.fault = fault or (lambda request: None)
        self.requests, self.taken = [], []
        # Tests poll, and decoding is slow.
        self._spans_of = functools.cache(_spans_of)
        self._points_of = functools.cache(_points_of)

    @property
    def spans(self):
        """In the form of `support.export`."""
        bodies = [request.body for request in list(self.taken) if "/v1/traces" in request.path]
        return [dict(span) for body in bodies for span in self._spans_of(body)]

    @property
    def points(self):
        bodies = [request.body for request in list(self.taken) if "/v1/metrics" in request.path]
        return [dict(point) for body in bodies for _, point in self._points_of(body)]

    @property
    def messages(self):
        return [json.loads(request.body) for request in list(self.taken) if request.path.startswith("/hook")]


class Receiver(_Inbox):
    def __init__(self, fault=None, port=0, tls=None):
        """`tls` is an `ssl.SSLContext`."""
        super().__init__(fault)
        inbox = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                size = int(self.headers.get("content-length", 0))
                body = self.rfile.read(size)
                if len(body) < size:
                    return
                body = gzip.decompress(body) if self.headers.get("content-encoding") == "gzip" else body
                request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body, time.monotonic())
                inbox.requests.append(request)
                if (answer := inbox.fault(request)) is None:
                    inbox.taken.append(request)
                    answer = Answer(200, (("content-type", "application/x-protobuf"),))
                self.send_response(answer.status)
                for header in (*answer.headers, ("content-length", len(answer.body))):
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer.body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self._server.handle_error = lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
            self.url = self.url.replace("http", "https")
        self.webhook = f"{self.url}/hook/SECRET-TOKEN"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class GrpcReceiver(_Inbox):
    """A fault answers with a response message, or with a status code and trailers."""

    def __init__(self, fault=None, limit=4 << 20, with_metrics=True, credentials=None):
        super().__init__(fault)
        self._server = grpc.server(ThreadPoolExecutor(4), options=[("grpc.max_receive_message_length", limit)])
        service = self._service("/v1/traces", traces.ExportTraceServiceResponse)
        trace_service_pb2_grpc.add_TraceServiceServicer_to_server(service, self._server)
        if with_metrics:
            service = self._service("/v1/metrics", metrics.ExportMetricsServiceResponse)
            metrics_service_pb2_grpc.add_MetricsServiceServicer_to_server(service, self._server)
        if credentials:
            self.url = f"https://127.0.0.1:{self._server.add_secure_port('127.0.0.1:0', credentials)}"
        else:
            self.url = f"http://127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"

    def _service(self, path, response):
        def export(message, context):
            request = Request(path, dict(context.invocation_metadata()), message.SerializeToString(), time.monotonic())
            self.requests.append(request)
            answer = self.fault(request)
            if isinstance(answer, tuple):
                context.set_trailing_metadata(answer[1])
                context.abort(answer[0], "scripted")
            if answer is None:
                self.taken.append(request)
            return answer or response()

        return type("Service", (), {"Export": staticmethod(export)})

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(0)
