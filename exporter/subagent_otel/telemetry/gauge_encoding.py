"""Our gauges as OTLP, in the official protobuf messages. A test holds them to what the official encoder makes."""

from collections.abc import Iterable

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric, NumberDataPoint
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from subagent_otel.telemetry import names
from subagent_otel.telemetry.metrics import Gauges, Sample
from subagent_otel.telemetry.spans import nanoseconds

_MEANINGS = {entry.name: entry.meaning for entry in names.REGISTRY}


def encode(dated: Iterable[tuple[float, Gauges]], service: str) -> bytes:
    """A request. Its resource names only the service, since a pipeline's ids would multiply series."""
    request = ExportMetricsServiceRequest()
    of_resource = request.resource_metrics.add()
    _add_label(of_resource.resource, names.SERVICE, service)
    of_scope = of_resource.scope_metrics.add(scope=names.SCOPE)
    metrics: dict[str, Metric] = {}
    for time, gauges in dated:
        labelled = NumberDataPoint(time_unix_nano=nanoseconds(time))
        for name, value in gauges.labels.items():
            _add_label(labelled, name, value)
        for sample in gauges.samples:
            if sample.metric not in metrics:
                # No unit: backends disagree on the suffix that one adds to the name.
                metrics[sample.metric] = of_scope.metrics.add(name=sample.metric, description=_MEANINGS[sample.metric])
            point = metrics[sample.metric].gauge.data_points.add()
            point.CopyFrom(labelled)
            _fill(point, sample)
    return request.SerializeToString()


def _add_label(owner: Resource | NumberDataPoint, name: str, value: str) -> None:
    """A folder's name or a variable can have a byte that is no text, and protobuf would refuse it."""
    owner.attributes.add(key=name).value.string_value = value.encode(errors="replace").decode()


def _fill(point: NumberDataPoint, sample: Sample) -> None:
    if sample.token_type:
        _add_label(point, names.Labels.TOKEN_TYPE, sample.token_type)
    if isinstance(sample.value, int):
        point.as_int = sample.value
    else:
        point.as_double = sample.value
