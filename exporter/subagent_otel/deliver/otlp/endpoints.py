"""Where each signal goes, and how, from the settings and OpenTelemetry's variables."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress

from subagent_otel import urls
from subagent_otel.deliver.replies import DEFAULT_TIMEOUT
from subagent_otel.frozen import Frozen
from subagent_otel.settings import TRACES_ENDPOINT, Settings, variables_for
from subagent_otel.text import pairs

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class Endpoint(Frozen):
    signal: str  # traces or metrics
    url: str
    grpc: bool
    headers: Mapping[str, str]
    compression: str  # gzip, deflate or empty
    timeout: float
    certificate: str
    client_certificate: str
    client_key: str
    optional: bool = False  # Nobody named it, so the backend may well not take this signal.

    @property
    def identity(self) -> str:
        """A new token is no new destination, but another tenant is."""
        tenant = self.headers.get("x-scope-orgid", "")
        return f"{self.signal} {urls.site(self.url)}{urls.split(self.url).path} {tenant}"

    def __str__(self) -> str:
        return urls.public(self.url)

    def __repr__(self) -> str:
        return f"Endpoint({self})"


def for_traces(settings: Settings, environ: Mapping[str, str]) -> Endpoint | None:
    if not settings.endpoint:
        return None
    url = settings.endpoint
    if not _is_only_for_traces(settings):
        url = _below(url, "traces")
    return _endpoint(_Variables("traces", variables_for(url, environ)), url, settings.protocol, settings)


def for_metrics(settings: Settings, environ: Mapping[str, str]) -> Endpoint | None:
    url = _url_for_metrics(settings, environ)
    if not (settings.metrics and url):
        return None
    variables = _Variables("metrics", variables_for(url, environ))
    protocol = variables.get("PROTOCOL")
    if not (settings.metrics_endpoint or _is_only_for_traces(settings)):
        protocol = variables.environ.get("OTEL_EXPORTER_OTLP_METRICS_PROTOCOL") or settings.protocol
    return _endpoint(variables, url, protocol, settings)._replace(optional=not settings.metrics_endpoint)


def _url_for_metrics(settings: Settings, environ: Mapping[str, str]) -> str:
    if url := settings.metrics_endpoint:
        is_in_full = settings.origins["metrics_endpoint"].startswith("OTEL_") or urls.split(url).path.strip("/")
        return url if is_in_full else _below(url, "metrics")
    base = settings.endpoint
    if _is_only_for_traces(settings):
        base = environ.get("OTEL_EXPORTER_OTLP_ENDPOINT", "")
    return base and _below(base, "metrics")


class _Variables(Frozen):
    signal: str
    environ: Mapping[str, str]

    def get(self, name: str) -> str:
        own = self.environ.get(f"OTEL_EXPORTER_OTLP_{self.signal.upper()}_{name}")
        return (own or self.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")).strip()


def _is_only_for_traces(settings: Settings) -> bool:
    """People give an endpoint as a base or in full. The variable for one signal is always in full."""
    return settings.origins.get("endpoint") == TRACES_ENDPOINT


def _below(base: str, signal: str) -> str:
    parts = urls.split(base)
    path = parts.path.rstrip("/").removesuffix("/v1/traces")
    return parts._replace(path=f"{path}/v1/{signal}").geturl().removeprefix("//")


def _endpoint(variables: _Variables, url: str, protocol: str, settings: Settings) -> Endpoint:
    parts = urls.split(url)._replace(netloc=urls.host_and_port(url))
    if not parts.scheme:
        is_plain = urls.is_loopback(url) or variables.get("INSECURE").lower() == "true"
        parts = parts._replace(scheme="http" if is_plain else "https")
    grpc = protocol == "grpc" or (not protocol and parts.netloc.endswith(":4317"))
    if grpc:
        parts = parts._replace(path="", query="")
    compression = variables.get("COMPRESSION").lower()
    return Endpoint(
        signal=variables.signal,
        url=parts.geturl(),
        grpc=grpc,
        headers=_headers(url, variables, settings),
        compression=compression if compression in ("gzip", "deflate") else "",
        timeout=_timeout(variables.get("TIMEOUT")),
        certificate=_file("certificate", variables, settings),
        client_certificate=_file("client_certificate", variables, settings),
        client_key=_file("client_key", variables, settings),
    )


def _headers(url: str, variables: _Variables, settings: Settings) -> dict[str, str]:
    given: Mapping[str, str] = {}
    if variable := variables.get("HEADERS"):
        given = {name: value for name, value in pairs(variable).items() if _HEADER_NAME.fullmatch(name)}
    elif urls.is_same_server(url, settings.endpoint):
        given = settings.headers
    return {name.lower(): value for name, value in given.items()} | urls.basic_auth(url)


def _file(name: str, variables: _Variables, settings: Settings) -> str:
    ours: str = getattr(settings, name)
    if settings.origins.get(name, "").startswith("SUBAGENT_OTEL_"):
        return ours
    return variables.get(name.upper()) or ours


def _timeout(variable: str) -> float:
    """The specification says milliseconds. Python's SDK takes seconds, and people have set it for that."""
    with suppress(ValueError):
        if 0 < (number := float(variable)) < math.inf:
            return number if number < 100 else number / 1000
    return DEFAULT_TIMEOUT
