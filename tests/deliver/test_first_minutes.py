"""A backfill, the demo, and `export` with no arguments."""

import filecmp
import os
import re
import time
from pathlib import Path

import pytest

from subagent_otel import demo
from tests.deliver.support import age, alerts, delivered, one_export, send
from tests.receiver import Answer, Receiver, dated_points
from tests.support import ROOT, export, otel, output, shifted, subagents
from tests.synthetic import COST, Session, plain

DAY = 86400


def history(projects, days):
    for seed, ago in enumerate(days):
        plain(projects, seed, start=time.time() - ago * DAY).main.close()


def refusing_older_than(days):
    def fault(request):
        if any(moment < time.time() - days * DAY for moment, _ in dated_points(request)):
            return Answer(400)
        return None

    return fault


def test_a_backfill_has_its_own_times_and_its_own_requests_and_alerts_nobody(tmp_path):
    ended = time.time() - 7 * DAY
    old = shifted("killed-wait-ceiling", tmp_path / "old", ended) / "projects"
    new = shifted("nested", tmp_path / "new", time.time() - 600) / "projects"
    with Receiver() as receiver:
        done = send(receiver, old, new)
    assert done.returncode == 0
    assert "Old gauges were sent with their own times" in done.stdout
    fresh, backfill = filter(None, map(dated_points, receiver.taken))
    assert [moment for moment, _ in fresh] == pytest.approx([time.time()] * len(fresh), abs=60)
    assert [moment for moment, _ in backfill] == pytest.approx([ended] * len(backfill), abs=60)
    assert [point["outcome"] for _, point in backfill if "cause" in point] == ["killed"]
    assert alerts(receiver) == []


def test_what_a_backend_refuses_of_a_backfill_is_told_and_can_be_sent_later(projects):
    history(projects, [0, 2, 3, 4, 6, 7, 30])
    with Receiver(refusing_older_than(5)) as receiver:
        done = send(receiver, projects)
        assert done.returncode == 0
        assert (
            time.strftime("refused old gauges, from %Y-%m-%d to", time.localtime(time.time() - 30 * DAY)) in done.stderr
        )
        assert delivered(receiver)["gauge dollars"] == pytest.approx(4 * 2 * COST)
        assert send(receiver, projects).stderr == ""
        receiver.fault = lambda _: None
        send(receiver, projects, "--retry-refused")
    assert delivered(receiver) == one_export(projects)


def test_a_backend_that_takes_nothing_old_is_not_asked_for_each_prompt(projects):
    history(projects, [2 + number / 10 for number in range(300)])
    with Receiver(refusing_older_than(1)) as receiver:
        assert send(receiver, projects).returncode == 0
    assert len(receiver.requests) < 50


def test_the_demo_is_a_new_trace_and_a_new_alert_each_time():
    with Receiver() as receiver:
        done = [otel("demo", "--endpoint", receiver.url, "--webhook", receiver.webhook) for _ in range(2)]
    traces = list(dict.fromkeys(span["traceId"] for span in receiver.spans))
    assert [
        f"http://localhost:16686/trace/{trace}" in each.stdout for trace, each in zip(traces, done, strict=True)
    ] == [True] * 2
    assert max(int(span["endTimeUnixNano"]) for span in receiver.spans) / 1e9 == pytest.approx(time.time(), abs=60)
    assert [alert["outcome"] for alert in alerts(receiver)] == ["killed", "refused"] * 2
    assert {point["repository"] for point in receiver.points} == {"subagent-otel/demo"}
    assert delivered(receiver)["gauge dollars"] == pytest.approx(2 * 0.1730, abs=1e-3)


def test_with_nowhere_to_send_the_demo_is_printed(home):
    done = otel("demo")
    assert done.returncode == 0
    assert "killed" in done.stdout
    assert list(home.iterdir()) == []


def test_the_demo_writes_every_file_that_the_stack_mounts_and_a_session_to_gate():
    done = otel("demo", "--write", "my demo")
    mounted = re.findall(r"\./([\w/]+):/", Path("my demo/compose.yaml").read_text())
    assert "docker compose -f 'my demo/compose.yaml' up -d" in done.stdout
    assert len(mounted) == 8
    for folder in mounted:
        assert sorted(os.listdir(Path("my demo", folder))) == sorted(os.listdir(ROOT / "deploy" / folder))
    assert export("my demo/review/run.jsonl") == export(ROOT / "examples/review/run.jsonl")


def test_the_demo_writes_into_no_folder_that_exists(home):
    (home / "compose.yaml").write_text("mine")
    done = otel("demo", "--write", ".")
    assert done.returncode == 2
    assert "Name a new folder" in done.stderr
    assert (home / "compose.yaml").read_text() == "mine"


def test_the_demo_is_the_example():
    shipped = Path(demo.RUN).parent
    names = [path.relative_to(shipped) for path in shipped.rglob("*.json*")]
    assert filecmp.cmpfiles(shipped, ROOT / "examples/review", names, shallow=False)[0] == names
    assert len(names) == len(list((ROOT / "examples/review").rglob("*.json*")))


def test_with_no_path_it_takes_what_show_takes(home, projects):
    here = {"project": "".join(each if each.isalnum() else "-" for each in str(home)), "start": time.time()}
    earlier = plain(projects, 1, **here)
    age(projects, 60)
    latest, elsewhere = plain(projects, 2, **here), plain(projects, 3, start=time.time())
    assert {span["session.id"] for span in export()} == {latest.id}
    assert {span["session.id"] for span in export("--since", "1h")} == {earlier.id, latest.id, elsewhere.id}


def test_an_earlier_file_is_never_replaced_by_an_empty_one(home, projects):
    running = Session(projects)
    running.main.ask()
    otel("export", output("nested"))
    before = (home / "subagent-traces.jsonl").read_bytes()
    for arguments in [projects], [output("nested"), "--since", "1s"]:
        assert "was left as it was" in otel("export", *arguments).stdout
        assert (home / "subagent-traces.jsonl").read_bytes() == before


def test_calls_and_tools_name_their_agent_and_calls_have_their_cost_twice():
    spans = export(output("killed-parent"))
    (agent,) = subagents(spans)
    below = [span for span in spans if span.get("parentSpanId") == agent["spanId"]]
    assert [span["gen_ai.agent.name"] for span in below] == ["general-purpose"] * 2
    assert [span.get("gen_ai.usage.cost") for span in spans] == [span.get("claude.cost_usd") for span in spans]
