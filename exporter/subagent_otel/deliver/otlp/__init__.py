"""Carrying encoded OTLP requests over HTTP or gRPC.

The official exporters encode and send in one call, and call a rejection, a redirect and a web page success. So workers
encode with the official encoders, and this carries the bytes and reads each reply.
"""

from typing import Protocol

from subagent_otel.deliver.otlp.endpoints import Endpoint
from subagent_otel.deliver.replies import BackendReply


class Channel(Protocol):
    """One connection, for as many requests as there are."""

    def request(self, body: bytes, timeout: float) -> BackendReply: ...

    def close(self) -> None: ...


def connect(endpoint: Endpoint) -> Channel:
    if endpoint.grpc:
        from subagent_otel.deliver.otlp.rpc import GrpcChannel

        return GrpcChannel(endpoint)
    from subagent_otel.deliver.otlp.http import HttpChannel

    return HttpChannel(endpoint)
