"""Settings: a flag, then the environment, then the user's config file. No file is ever looked for in the checkout."""

import math
import os
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from subagent_otel import text
from subagent_otel.errors import Problem
from subagent_otel.folders import config_file, history_file

DESTINATIONS = ("endpoint", "webhook")  # With any of these settings, there is somewhere to send to.


class Settings(NamedTuple):
    endpoint: str = ""
    protocol: str = ""
    headers: Mapping[str, str] = {}
    certificate: str = ""
    client_certificate: str = ""
    client_key: str = ""
    metrics: bool = True
    metrics_endpoint: str = ""
    service_name: str = ""
    resource_attributes: Mapping[str, str] = {}
    content: str = "labels"
    detail: str = "all"
    prices: str = ""
    projects: str = ""
    settle: float = 3600.0
    webhook: str = ""
    trace_url: str = ""
    max_agent_cost: float = 0.0
    max_agent_tokens: int = 0
    max_agent_tool_calls: int = 0
    max_agent_duration: float = 0.0
    max_agent_repeats: int = 0
    max_idle: float = 0.0
    workers: int = 0
    guard_policy: str = ""
    history: bool = True
    origins: Mapping[str, str] = {}  # For each setting that is not at its default: the flag, variable or file.

    @property
    def has_a_destination(self) -> bool:
        return any(getattr(self, name) for name in DESTINATIONS)

    @property
    def history_to_read(self) -> str:
        """Empty when the history is turned off."""
        return history_file() if self.history else ""


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("it must be text, in quotes")
    return value.strip()


def _choice(*choices: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if value not in choices:
            raise ValueError(f"{value!r} is not one of {', '.join(choices)}")
        return str(value)

    return parse


def _url(value: object) -> str:
    """The message never repeats the value, which can hold a secret."""
    from subagent_otel import urls

    url = _text(value)
    try:
        parts = urls.split(url)
        usable = parts.hostname and parts.scheme in ("", "http", "https") and parts.port != 0 and url.isprintable()
    except ValueError:
        usable = False
    if not usable or " " in url:
        raise ValueError("it must be a URL such as http://localhost:4318")
    return url


def _webhook(value: object) -> str:
    if "://" not in (url := _url(value)):
        raise ValueError("it must start with https:// or http://")
    return url


def _template(value: object) -> str:
    if "{trace_id}" not in (template := _text(value)) or not template.startswith(("http://", "https://")):
        raise ValueError("it must be a URL with {trace_id} in it")
    return text.without_credentials(template)  # It is printed and posted.


def _table(value: object) -> dict[str, str]:
    if not isinstance(value, dict) or not all(isinstance(item, str) and item.isprintable() for item in value.values()):
        raise ValueError("it must be a table of text values")
    return value


def _switch(value: object) -> bool:
    words = {word.strip() for word in str(value).lower().split(",")}
    if words <= {"false", "none", "0", "no", "off", "disabled"}:
        return False
    # OTEL_METRICS_EXPORTER is a list of exporters, and is often meant for Claude Code itself.
    if words & {"true", "1", "yes", "on", "enabled", "otlp", "prometheus", "console", "logging"}:
        return True
    raise ValueError("it must be true or false")


def _amount(value: Any) -> float:
    if isinstance(value, bool) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{value!r} is not a number of zero or more")
    return float(value)


def _count(value: object) -> int:
    if not str(value).isdecimal():
        raise ValueError(f"{value!r} is not a whole number of zero or more")
    return int(str(value))


def _path(value: object) -> str:
    return os.path.expanduser(_text(value))


_OTLP = "OTEL_EXPORTER_OTLP_"
_OF_ONE_BACKEND = ("HEADERS", "PROTOCOL", "INSECURE", "CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY")
TRACES_ENDPOINT = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
# Each setting's parser, and the standard variables that set it. SUBAGENT_OTEL_<NAME> comes before those.
# The variables for headers, certificates and resource attributes are read where those are used.
_SETTINGS: dict[str, tuple[Callable[[Any], object], tuple[str, ...] | None]] = {
    "endpoint": (_url, (TRACES_ENDPOINT, "OTEL_EXPORTER_OTLP_ENDPOINT")),
    "protocol": (
        _choice("grpc", "http/protobuf", "http/json"),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"),
    ),
    "headers": (_table, None),
    "certificate": (_path, ()),
    "client_certificate": (_path, ()),
    "client_key": (_path, ()),
    "metrics": (_switch, ("OTEL_METRICS_EXPORTER",)),
    "metrics_endpoint": (_url, ("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT",)),
    "service_name": (_text, ("OTEL_SERVICE_NAME",)),
    "resource_attributes": (_table, None),
    "content": (_choice("none", "labels", "full"), ()),
    "detail": (_choice("all", "agents"), ()),
    "prices": (_path, ()),
    "projects": (_path, ()),
    "settle": (text.seconds, ()),
    "webhook": (_webhook, ()),
    "trace_url": (_template, ()),
    "max_agent_cost": (_amount, ()),
    "max_agent_tokens": (_count, ()),
    "max_agent_tool_calls": (_count, ()),
    "max_agent_duration": (text.seconds, ()),
    "max_agent_repeats": (_count, ()),
    "max_idle": (text.seconds, ()),
    "workers": (lambda value: int(_amount(value)), ()),
    "guard_policy": (_path, ("SUBAGENT_GUARD_POLICY",)),
    "history": (_switch, ()),
}


def _base(endpoint: object) -> str:
    return str(endpoint).strip().rstrip("/").removesuffix("/v1/traces")


CERTIFICATES = ("certificate", "client_certificate", "client_key")
FOR_READING = ("prices", "settle", "history")
WITHOUT_BACKEND = tuple(name for name in _SETTINGS if not name.endswith(("endpoint", "protocol", "metrics")))
WITHOUT_DESTINATIONS = tuple(name for name in WITHOUT_BACKEND if name not in DESTINATIONS)


def resolve(
    flags: Mapping[str, object], environ: Mapping[str, str], names: Collection[str] = tuple(_SETTINGS)
) -> Settings:
    """Only `names` are read, so that a command is not stopped by a setting that it has no use for."""
    path = config_file()
    stored = _stored(path)
    values: dict[str, Any] = {}
    origins = {}
    for name, (parse, _) in _SETTINGS.items():
        if name == "protocol" and "endpoint" in values:
            environ = variables_for(values["endpoint"], environ)
        given = _candidates(name, flags, environ) | {path: stored.get(name)}
        origin = next((origin for origin, value in given.items() if value not in (None, "")), None)
        if origin and name in names:
            origins[name] = origin
            try:
                values[name] = parse(given[origin])
            except (TypeError, ValueError) as error:
                raise Problem(f"{origin}: {name} is not usable: {error}.") from None
    # The file's credentials and protocol are for the file's endpoint.
    if "endpoint" in stored and _base(stored["endpoint"]) != _base(values.get("endpoint")):
        for name in ("headers", "protocol", "metrics_endpoint", *CERTIFICATES):
            if origins.get(name) == path:
                del values[name], origins[name]
    return Settings(**values, origins=origins)


def variables_for(url: str, environ: Mapping[str, str]) -> dict[str, str]:
    """Without the credentials and the protocol that were set for another backend than the one at `url`."""
    from subagent_otel import urls

    general = environ.get(f"{_OTLP}ENDPOINT", "")
    traces = environ.get(f"{_OTLP}TRACES_ENDPOINT", "")
    metrics = environ.get(f"{_OTLP}METRICS_ENDPOINT", "")
    owners_by_prefix = {
        f"{_OTLP}TRACES_": [traces or general],
        f"{_OTLP}METRICS_": [metrics or general],
        _OTLP: [general, traces, metrics] if general or traces else [],
    }
    kept = dict(environ)
    for prefix, owners in owners_by_prefix.items():
        if any(owners) and not any(urls.is_same_server(owner, url) for owner in owners if owner):
            for name in _OF_ONE_BACKEND:
                kept.pop(prefix + name, None)
    return kept


def _candidates(name: str, flags: Mapping[str, object], environ: Mapping[str, str]) -> dict[str, object]:
    """By where each comes from, the one that wins first."""
    found = {f"--{name.replace('_', '-')}": flags.get(name)}
    _, standard = _SETTINGS[name]
    if standard is not None:
        found |= {variable: environ.get(variable) for variable in (f"SUBAGENT_OTEL_{name.upper()}", *standard)}
    return found


def _stored(path: str) -> dict[str, Any]:
    if not os.path.exists(path):
        return {}
    from subagent_otel import toml

    stored = toml.read(path)
    if unknown := sorted(stored.keys() - _SETTINGS.keys()):
        raise Problem(f"{path}: {unknown[0]} is not a setting. {text.suggestion(unknown[0], list(_SETTINGS))}")
    for name, (parse, _) in _SETTINGS.items():
        if parse is _path and isinstance(stored.get(name), str):  # Never relative to where a command happens to run.
            stored[name] = os.path.join(os.path.dirname(path), _path(stored[name]))
    return stored
