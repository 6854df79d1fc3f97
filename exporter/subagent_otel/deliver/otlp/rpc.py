"""OTLP/gRPC, through the official service stubs."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status as RpcStatus
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2_grpc import MetricsServiceStub
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub

from subagent_otel import __version__, urls
from subagent_otel.deliver import replies
from subagent_otel.deliver.otlp.endpoints import Endpoint
from subagent_otel.deliver.replies import ADDRESS, CREDENTIALS, LATER, SEE_ITS_LOG, BackendReply, Status, Undelivered

_Code = grpc.StatusCode
_SMALLER = "Raise its limits, or send less content."
_BY_CODE = {
    _Code.INVALID_ARGUMENT: (Status.INVALID, SEE_ITS_LOG),
    _Code.ABORTED: (Status.BUSY, LATER),
    _Code.CANCELLED: (Status.BUSY, LATER),
    _Code.RESOURCE_EXHAUSTED: (Status.OVERLOADED, _SMALLER),
    _Code.UNAUTHENTICATED: (Status.FAILED, CREDENTIALS),
    _Code.PERMISSION_DENIED: (Status.FAILED, CREDENTIALS),
    _Code.UNIMPLEMENTED: (Status.NOT_SERVED, ADDRESS),
}
_COMPRESSIONS = {"gzip": grpc.Compression.Gzip, "deflate": grpc.Compression.Deflate}
# For each signal: its stub, its request, and the field of the response that counts what was rejected.
_SERVICES: dict[str, tuple[Any, Any, str]] = {
    "traces": (TraceServiceStub, ExportTraceServiceRequest, "rejected_spans"),
    "metrics": (MetricsServiceStub, ExportMetricsServiceRequest, "rejected_data_points"),
}


class GrpcChannel:
    def __init__(self, endpoint: Endpoint) -> None:
        stub, self._request_type, self._rejected = _SERVICES[endpoint.signal]
        self._channel = _open(endpoint)
        self._stub = stub(self._channel)
        self._metadata = tuple(endpoint.headers.items())

    def request(self, body: bytes, timeout: float) -> BackendReply:
        try:
            response = self._stub.Export(self._request_type.FromString(body), timeout, self._metadata)
        except grpc.RpcError as error:
            return _reply(error)
        except ValueError:
            return BackendReply(Status.FAILED, "could not be asked: gRPC takes only ASCII headers", "Check them.")
        return BackendReply(Status.TAKEN, rejected=getattr(response.partial_success, self._rejected))

    def close(self) -> None:
        self._channel.close()


def _open(endpoint: Endpoint) -> grpc.Channel:
    address = urlsplit(endpoint.url)
    options: list[tuple[str, Any]] = [("grpc.primary_user_agent", f"subagent-otel/{__version__}")]
    if urls.is_loopback(endpoint.url):
        options.append(("grpc.enable_http_proxy", 0))
    compression = _COMPRESSIONS.get(endpoint.compression)
    if address.scheme == "http":
        return grpc.insecure_channel(address.netloc, options, compression)
    credentials = grpc.ssl_channel_credentials(
        root_certificates=_read(endpoint.certificate),
        private_key=_read(endpoint.client_key or endpoint.client_certificate),
        certificate_chain=_read(endpoint.client_certificate),
    )
    return grpc.secure_channel(address.netloc, credentials, options, compression)


def _read(path: str) -> bytes | None:
    if not path:
        return None
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise Undelivered(f"{path} cannot be read: {error.strerror}. Check the certificate files.") from None


def _reply(error: Any) -> BackendReply:
    code = error.code()
    details = error.details() or ""
    answered = f"answered {code.name}"
    if (wait := _retry_delay(dict(error.trailing_metadata() or ()))) is not None:
        return BackendReply(Status.BUSY, answered, LATER, wait=wait)
    if code is _Code.RESOURCE_EXHAUSTED and "larger than" in details:
        return BackendReply(Status.TOO_LARGE, answered, _SMALLER)
    if code is _Code.UNAVAILABLE:
        return replies.TLS_FAILED if re.search("SSL|TLS|[Hh]andshake", details) else replies.UNREACHABLE
    if code is _Code.DEADLINE_EXCEEDED:
        return replies.TIMED_OUT
    status, next_step = _BY_CODE.get(code, (Status.FAILED, SEE_ITS_LOG))
    return BackendReply(status, answered, next_step)


def _retry_delay(trailers: dict[str, bytes]) -> float | None:
    encoded = trailers.get("google.rpc.retryinfo-bin")
    for detail in RpcStatus.FromString(trailers.get("grpc-status-details-bin", b"")).details:
        if detail.type_url.endswith("RetryInfo"):
            encoded = detail.value
    if encoded is None:
        return None
    return float(RetryInfo.FromString(encoded).retry_delay.ToMilliseconds() / 1000)
