"""A real Prometheus that `export` can send to."""

import time
from contextlib import contextmanager
from pathlib import Path

import requests
import yaml

from tests.receiver import Receiver, eventually
from tests.stack.programs import DEPLOY, address, serving
from tests.support import otel, shifted


def recent(name, age=60):
    """A recorded run that ended `age` seconds ago: its output, or for an interactive session its transcripts."""
    folder = shifted(name, Path(name).resolve(), time.time() - age)
    return next(folder.glob("stdout.*"), folder / "projects")


class Prometheus:
    def __init__(self, url, collector, process):
        self.url, self.collector, self.process = url, collector, process

    def api(self, path, **params):
        answer = requests.get(f"{self.url}/api/v1/{path}", params, timeout=60).json()
        assert answer["status"] == "success", answer
        return answer["data"]

    def query(self, expr, *labels, **params):
        """Each value, by these labels' values."""
        rows = self.api("query", query=expr, **params)["result"]
        found = {tuple(row["metric"][label] for label in labels): float(row["value"][1]) for row in rows}
        assert len(found) == len(rows), rows
        return found

    def samples(self):
        names = ("subagent_lost", "usage_cost_usd", "usage_tokens", "usage_runs", "usage_unpriced_calls")
        counts = [f"(sum(count_over_time(claude_{name}[90d])) or vector(0))" for name in names]
        return self.query(" + ".join(counts))[()]

    def export(self, source, *args, repository="acme/shop"):
        """Returns when all that was sent can be queried."""
        owner, name = repository.split("/")
        env = {"OTEL_RESOURCE_ATTRIBUTES": f"vcs.owner.name={owner},vcs.repository.name={name}"}
        done = otel("export", source, "--endpoint", self.collector.url, "--settle", "0", *args, env=env)
        assert done.returncode == 0, done.stderr
        eventually(lambda: self.samples() == len(self.collector.points))


@contextmanager
def prometheus(alertmanager=None):
    """With the shipped configuration. With an Alertmanager, it also reads rules.yml from the test's folder."""
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] = [alertmanager] if alertmanager else []
    config["rule_files"] = config["rule_files"] if alertmanager else []
    Path("prometheus.yml").write_text(yaml.safe_dump(config))
    web, otlp = address(), address()

    def forward(request):
        """As the Collector does. Our receiver keeps a copy, which says how many samples to wait for."""
        if request.path == "/v1/metrics":
            headers = {"content-type": request.headers["content-type"]}
            requests.post(f"http://{otlp}/opentelemetry/v1/metrics", request.body, headers=headers).raise_for_status()

    with (
        serving(
            "prometheus",
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=samples",
            "--storage.tsdb.retention.time=90d",
            f"--web.listen-address={web}",
            "--web.enable-remote-write-receiver",
            "--rules.alert.resend-delay=5s",
            ready=f"http://{web}/-/ready",
        ) as process,
        # Debian's Prometheus is built without its OTLP receiver.
        serving(
            "vmagent",
            f"-httpListenAddr={otlp}",
            "-opentelemetry.usePrometheusNaming",
            f"-remoteWrite.url=http://{web}/api/v1/write",
            "-remoteWrite.forcePromProto",
            "-remoteWrite.flushInterval=50ms",
            ready=f"http://{otlp}/health",
        ),
        Receiver(forward) as collector,
    ):
        yield Prometheus(f"http://{web}", collector, process)
