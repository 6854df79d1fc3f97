"""The destinations that the settings name."""

from collections.abc import Mapping

from subagent_otel.deliver.alerts import Alerting, Limits
from subagent_otel.deliver.destinations.base import Destination
from subagent_otel.deliver.destinations.metrics import Metrics
from subagent_otel.deliver.destinations.traces import Traces
from subagent_otel.deliver.destinations.webhook import Webhook
from subagent_otel.deliver.otlp import endpoints
from subagent_otel.folders import state_folder
from subagent_otel.settings import Settings
from subagent_otel.store.database import Database
from subagent_otel.telemetry.ids import Parent, parent_of
from subagent_otel.telemetry.origin import Origin
from subagent_otel.telemetry.spans import TraceOptions


def trace_options(settings: Settings, environ: Mapping[str, str], parent: Parent | None = None) -> TraceOptions:
    return TraceOptions(
        origin=Origin.of(environ, settings.service_name, settings.resource_attributes),
        content=settings.content,
        agents_only=settings.detail == "agents",
        parent=parent,
        inherited=parent_of(environ.get("TRACEPARENT", "")),
    )


def configured(
    settings: Settings, environ: Mapping[str, str], *, parent: Parent | None = None, limits: Limits | None = None
) -> list[Destination]:
    database = Database(state_folder())
    options = trace_options(settings, environ, parent)
    found: list[Destination] = []
    for_traces = endpoints.for_traces(settings, environ)
    if for_traces:
        found.append(Traces(database, for_traces, options))
    if for_metrics := endpoints.for_metrics(settings, environ):
        found.append(Metrics(database, for_metrics, options, for_traces))
    if settings.webhook:
        found.append(Webhook(database, settings.webhook, Alerting(options, settings.trace_url, limits or Limits())))
    return found


def why_nobody_is_alerted(settings: Settings, environ: Mapping[str, str], takes_only_traces: bool = False) -> str:
    """Empty if a kill can reach somebody, or if nothing is sent at all."""
    if settings.webhook or not settings.endpoint:
        return ""
    if not settings.metrics:
        cause = f"metrics are turned off by {settings.origins['metrics']}"
        step = "Set SUBAGENT_OTEL_METRICS=true"
    elif takes_only_traces:
        cause = "the endpoint takes no metrics (they stay owed)"
        step = "Set `metrics_endpoint`"
    elif not endpoints.for_metrics(settings, environ):
        cause = "only traces have an endpoint"
        step = "Set `metrics_endpoint`"
    else:
        return ""
    return f"A killed subagent can alert nobody: {cause}, and no webhook is set. {step} or `webhook`."
