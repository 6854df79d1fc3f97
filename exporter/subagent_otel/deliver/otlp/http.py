"""OTLP/HTTP."""

import gzip
import zlib
from contextlib import suppress

import orjson
import requests
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from subagent_otel.deliver.otlp.endpoints import Endpoint
from subagent_otel.deliver.posting import Poster, retry_after
from subagent_otel.deliver.replies import ADDRESS, CREDENTIALS, LATER, SEE_ITS_LOG, BackendReply, Status

_BY_CODE = {
    **dict.fromkeys((400, 422), (Status.INVALID, SEE_ITS_LOG)),
    **dict.fromkeys((401, 403), (Status.FAILED, CREDENTIALS)),
    **dict.fromkeys((404, 405, 501), (Status.NOT_SERVED, ADDRESS)),
    413: (Status.TOO_LARGE, "Raise its size limit, or send less content."),
    **dict.fromkeys((429, 502, 503, 504), (Status.BUSY, LATER)),
}


class HttpChannel:
    def __init__(self, endpoint: Endpoint) -> None:
        self._compression = endpoint.compression
        headers = {**endpoint.headers, "content-type": "application/x-protobuf"}
        if endpoint.compression:
            headers["content-encoding"] = endpoint.compression
        self._poster = Poster(endpoint.url, headers, _reply)
        session = self._poster.session
        session.verify = endpoint.certificate or True
        if endpoint.client_certificate:
            session.cert = (endpoint.client_certificate, endpoint.client_key or endpoint.client_certificate)

    def request(self, body: bytes, timeout: float) -> BackendReply:
        if self._compression == "gzip":
            body = gzip.compress(body, compresslevel=6)
        elif self._compression == "deflate":
            body = zlib.compress(body)
        return self._poster.post(body, timeout)

    def close(self) -> None:
        self._poster.session.close()


def _reply(response: requests.Response) -> BackendReply:
    code = response.status_code
    answered = f"answered HTTP {code}"
    if 200 <= code < 300:
        rejected = _rejected(response)
        if rejected is None:
            return BackendReply(Status.NOT_SERVED, "answered with a web page or other text, not with OTLP", ADDRESS)
        return BackendReply(Status.TAKEN, rejected=rejected)
    if 300 <= code < 400:
        return BackendReply(
            Status.FAILED, f"{answered}, a redirect, which is not followed", "Give the final URL, or log in."
        )
    status, next_step = _BY_CODE.get(code, (Status.FAILED, SEE_ITS_LOG))
    return BackendReply(status, answered, next_step, wait=retry_after(response))


def _rejected(response: requests.Response) -> int | None:
    """None if it is no OTLP response. The response for metrics is the same on the wire as that for traces."""
    content_type = response.headers.get("content-type", "")
    if "html" in content_type:
        return None
    # Protobuf can begin as JSON does, and some backends answer in JSON whatever they say.
    readers = [_rejected_in_protobuf, _rejected_in_json]
    if "protobuf" not in content_type:
        readers.reverse()
    for read in readers:
        with suppress(AttributeError, DecodeError, TypeError, ValueError):
            return read(response.content)
    return None


def _rejected_in_protobuf(body: bytes) -> int:
    return ExportTraceServiceResponse.FromString(body).partial_success.rejected_spans


def _rejected_in_json(body: bytes) -> int:
    answer = orjson.loads(body)
    partial = answer.get("partialSuccess") or answer.get("partial_success") or {}
    return sum(int(number) for name, number in partial.items() if name.startswith("rejected"))
