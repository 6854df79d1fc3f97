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
    if "/v1/metrics" not in request.path:
        return []
    body = MessageToDict(metrics.ExportMetricsServiceRequest.FromString(request.body))
    return [
        (
            int(point["timeUnixNano"]) / 1e9,
            attributes(point) | {"metric": metric["name"], "value": float(point.get("asDouble", point.get("asInt")))},
        )
        for group in body["resourceMetrics"]
        for scope in group["scopeMetrics"]
        for metric in scope.get("metrics", [])
        for point in metric["gauge"]["dataPoints"]
    ]


def _spans_of(body):
    request = MessageToDict(traces.ExportTraceServiceRequest.FromString(body), use_integers_for_enums=True)
    spans = flatten([request] if request else [])
    for owner in [*spans, *(link for span in spans for link in span.get("links", []))]:
        owner.pop("flags", None)
        for key in owner.keys() & {"traceId", "spanId", "parentSpanId"}:
            owner[key] = base64.b64decode(owner[key]).hex()
    return [{key: value for key, value in span.items() if value != {} or key != "status"} for span in spans]


def span_ids(request):
    """For so many spans that to decode them whole would take seconds."""
    groups = traces.ExportTraceServiceRequest.FromString(request.body).resource_spans
    return [span.span_id for group in groups for scope in group.scope_spans for span in scope.spans]


class _Inbox:
    """`fault(request)` may answer in place of the receiver, which then keeps nothing of that request."""

    def __init__(self, fault):
        self.fault = fault or (lambda request: None)
        self.requests, self.taken = [], []
        self._spans_of = functools.cache(_spans_of)  # Tests poll, and decoding is slow.

    @property
    def spans(self):
        """In the form of `support.export`."""
        bodies = [request.body for request in list(self.taken) if "/v1/traces" in request.path]
        return [dict(span) for body in bodies for span in self._spans_of(body)]

    @property
    def points(self):
        return [point for request in list(self.taken) for _, point in dated_points(request)]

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
