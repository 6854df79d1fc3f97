"""From `export`, through Prometheus and Alertmanager with the shipped files, to a webhook."""

import signal
from pathlib import Path

import pytest
import requests
import yaml

from tests.receiver import Receiver, eventually
from tests.stack.programs import DEPLOY, address, serving
from tests.stack.prometheus import prometheus, recent
from tests.support import subagents

WEEK = 7 * 86400
MONTH = 30 * 86400


def write_rules(window):
    rules = yaml.safe_load((DEPLOY / "prometheus/rules.yml").read_text().replace("offset 15m", f"offset {window}"))
    for group in rules["groups"]:
        group["interval"] = "200ms"
    Path("rules.yml").write_text(yaml.safe_dump(rules))


@pytest.fixture
def pager():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def witness():
    """A second webhook on the paging route, which is also told when an alert resolves."""
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def alertmanager(pager, witness):
    config = yaml.safe_load((DEPLOY / "alertmanager/alertmanager.yml").read_text())
    config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
    webhooks = config["receivers"][1]["webhook_configs"]
    webhooks[0]["url_file"] = str(Path("page-url").resolve())
    webhooks.append({"url": witness.webhook, "send_resolved": True})
    Path("page-url").write_text(pager.webhook)
    Path("alertmanager.yml").write_text(yaml.safe_dump(config))
    web = address()
    options = f"--web.listen-address={web}", "--cluster.listen-address=", "--storage.path=alerts"
    with serving("prometheus-alertmanager", "--config.file=alertmanager.yml", *options, ready=f"http://{web}/-/ready"):
        yield web


@pytest.fixture
def stack(alertmanager):
    write_rules("15m")
    with prometheus(alertmanager) as server:
        eventually(lambda: server.api("alertmanagers")["activeAlertmanagers"])
        yield server


def evaluated(stack):
    """Waits for an evaluation that began after now."""

    def last():
        return stack.api("rules")["groups"][0]["lastEvaluation"]

    seen = set()
    eventually(lambda: seen.add(last()) or len(seen) > 2)


def told(receiver):
    return [
        (message["status"], [(alert["labels"]["repository"], alert["labels"]["cause"]) for alert in message["alerts"]])
        for message in receiver.messages
    ]


def test_a_kill_pages_once_and_resolves_however_often_it_is_exported(stack, pager, witness):
    kill = recent("killed-wait-ceiling")
    stack.export(kill)
    (message,) = eventually(lambda: pager.messages)
    (alert,), (span,) = message["alerts"], subagents(stack.collector.spans)
    assert message["groupLabels"] == {"repository": "acme/shop"}
    assert (alert["labels"]["alertname"], alert["labels"]["severity"]) == ("SubagentKilled", "critical")
    assert alert["annotations"] == {
        "summary": "Subagent general-purpose was killed (system) in acme/shop",
        "description": f"Its work is missing. To see the session: subagent-otel show {span['session.id']}",
        "trace_url": f"http://localhost:16686/trace/{span['traceId']}",
        "runbook": "docs/alerts.md#subagentkilled",
    }

    stack.export(kill)
    stack.export(kill, "--again")
    # As a laptop would send it: another repository's name, and a cause that the transcripts alone cannot give.
    stack.export(kill.parent / "projects", "--again", repository="fork/shop")
    evaluated(stack)

    write_rules("1s")
    stack.process.send_signal(signal.SIGHUP)
    eventually(lambda: len(witness.messages) > 1, 60)
    stack.export(kill, "--again")
    evaluated(stack)

    sent = stack.query("count_over_time(claude_subagent_lost[1h])", "repository", "cause")
    assert sent == {("acme/shop", "system"): 3, ("fork/shop", "unknown"): 1}
    assert stack.query("count(count_over_time(ALERTS[1h]))") == {(): 1}
    assert stack.query("ALERTS") == {}
    assert told(pager) == [("firing", [("acme/shop", "system")])]
    assert told(witness) == [("firing", [("acme/shop", "system")]), ("resolved", [("acme/shop", "system")])]


def test_only_a_recent_kill_that_nobody_chose_pages(stack, alertmanager, pager):
    stack.export(recent("killed-budget", MONTH), repository="acme/backfill")
    stack.export(recent("2.1.266/killed-budget", WEEK), repository="acme/backfill")
    assert stack.query('count(count_over_time(claude_subagent_lost{outcome="killed"}[31d]))')[()] >= 2
    quiet = "nested", "interactive-foreground", "killed-parent", "failed-background", "refused-depth", "blind-max-turns"
    for name in quiet:
        stack.export(recent(name), repository=f"acme/{name}")

    # Its transcripts alone do not show that a client asked for the kill. The first export stands.
    interrupted = recent("killed-interrupt")
    stack.export(interrupted, repository="acme/sdk")
    evaluated(stack)
    stack.export(interrupted.parent / "projects", "--again", repository="acme/sdk")

    def routed():
        alerts = requests.get(f"http://{alertmanager}/api/v2/alerts", timeout=60).json()
        keys = "repository", "alertname", "severity"
        return sorted((*map(each["labels"].get, keys), each["receivers"][0]["name"]) for each in alerts)

    eventually(lambda: len(routed()) >= 6)
    # It comes last, so that any page for the others would have come by the time that its own does.
    stack.export(recent("killed-wait-ceiling", 23 * 3600))
    eventually(lambda: pager.messages)

    assert routed() == [
        ("acme/blind-max-turns", "SubagentIncomplete", "warning", "nobody"),
        ("acme/failed-background", "SubagentFailed", "warning", "nobody"),
        ("acme/interactive-foreground", "SubagentKilled", "info", "nobody"),
        ("acme/killed-parent", "SubagentKilled", "info", "nobody"),
        ("acme/refused-depth", "SubagentRefused", "warning", "nobody"),
        ("acme/sdk", "SubagentKilled", "info", "nobody"),
        ("acme/shop", "SubagentKilled", "critical", "page"),
    ]
    assert told(pager) == [("firing", [("acme/shop", "system")])]
    killed = [span for span in stack.collector.spans if span.get("claude.agent.outcome") == "killed"]
    assert "backfill" in {span["resource"]["vcs.repository.name"] for span in killed}
