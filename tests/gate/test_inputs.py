"""The gate never passes for want of evidence."""

import subprocess
import sys
from pathlib import Path

import pytest

from subagent_gate.api import Policy, Verdict, judge
from subagent_otel.api import load
from tests.gate.support import judged, outline, result_alone, stream_alone
from tests.support import RECORDINGS, copy, gate, output, recording, rows


@pytest.mark.parametrize(
    ("content", "start"),
    [
        (None, "input does not exist."),
        ("", "input is empty:"),
        ("All done!\n", "input is not Claude Code's JSON output"),
        ('{"name": "left-pad"}', "input is not Claude Code's JSON output"),
    ],
)
def test_bad_input_gets_one_line(content, start):
    if content is not None:
        Path("input").write_text(content)
    done = gate("input")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert done.stderr.startswith(start)


@pytest.mark.parametrize("args", [[], ["--"], ["path", "--", "claude"], ["path", "--max-cots", "1"]])
def test_bad_usage_is_exit_2_even_when_only_reporting(args):
    done = gate("--report-only", *args)
    assert (done.returncode, done.stdout, done.stderr[:6]) == (2, "", "Usage:")


@pytest.mark.parametrize("make", [lambda: stream_alone("2.1.224/nested"), lambda: result_alone("nested", killed=0)])
def test_no_pass_without_counters_or_transcripts(make):
    done = gate(make())
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "no subagent_stats block of a known shape" in done.stderr


def test_a_stream_without_counters_can_still_fail():
    assert outline(judged(stream_alone("2.1.224/killed-parent"))) == ("fail", [("killed", "error")])


def test_a_pass_without_transcripts_says_what_was_not_checked():
    done = gate("-", stdin=output("nested").read_text())
    assert done.returncode == 0
    assert done.stdout.startswith("note: No transcripts were found, so only the output was checked. Not checked:")


def test_a_missing_agent_transcript_is_no_pass():
    folder = copy("one-foreground", "run")
    next(folder.glob("projects/*/*/subagents/agent-*.jsonl")).unlink()
    report = judged(folder / "projects")
    assert outline(report) == ("unjudged", [])
    assert "is missing, so a lost subagent could go unseen." in report["unjudged"][0]


def test_the_worst_input_wins():
    report = judged(output("nested"), output("killed-parent"))
    assert (report["verdict"], [each["verdict"] for each in report["inputs"]]) == ("fail", ["pass", "fail"])
    assert outline(judged(output("killed-parent"), "missing")) == ("unjudged", [("killed", "error")])


def test_each_named_input_must_yield_something():
    path = Path("idle/0a1b2c3d-0000-4000-8000-000000000000.jsonl")
    path.parent.mkdir()
    path.write_text(f'{{"type": "queue-operation", "operation": "dequeue", "sessionId": "{path.stem}"}}\n')
    report = judged(output("nested"), "idle")
    assert (report["verdict"], len(report["unjudged"])) == ("unjudged", 1)
    assert "idle" in report["unjudged"][0]


def test_a_session_of_warm_ups_alone_is_no_run():
    projects = recording("2.0.77/continued-session") / "projects"
    report = judged(projects)
    assert (report["verdict"], len(report["inputs"])) == ("fail", 1)
    idle = next(path.stem for path in projects.glob("*/*.jsonl") if not path.stat().st_size)
    report = judged(recording("nested") / "projects", idle, "--projects", projects)
    assert (report["verdict"], len(report["inputs"])) == ("unjudged", 1)
    assert report["unjudged"][0].startswith(f"No conversation was found in {idle}.")


def test_a_session_named_twice_counts_once():
    projects = recording("killed-parent") / "projects"
    session = rows(output("killed-parent"))[0]["session_id"]
    report = judged(projects, next(projects.glob("*/*.jsonl")), session, "--projects", projects)
    assert (outline(report), len(report["inputs"])) == (("fail", [("killed", "error")]), 1)


def test_a_folder_is_the_sum_of_its_sessions():
    names = ("nested", "refused-concurrency", "failed-nested")
    for name in names:
        copy(name, f"all/{name}")
    report = judged("all")
    assert (report["verdict"], report["subagents"], report["lost"], len(report["inputs"])) == ("fail", 9, 3, 3)
    assert judged(RECORDINGS / "2.1.266")["unjudged"] == []


@pytest.mark.parametrize("name", ["claude.ndjson", "claude.log", "claude.out", "claude.txt"])
def test_a_folders_output_is_read_under_the_usual_names(name):
    folder = copy("nested", "all")
    (folder / name).write_bytes(output("killed-parent").read_bytes())
    (folder / "build.log").write_text("make: nothing to be done")
    assert judged(folder)["verdict"] == "fail"


@pytest.mark.parametrize("lines_after", [0, 6000])
def test_a_folders_output_is_read_from_the_middle_of_a_long_log(lines_after):
    folder = copy("nested", "all")
    noise = "[INFO] building\n"
    (folder / "job.log").write_text(noise * 6000 + output("killed-parent").read_text() + noise * lines_after)
    (folder / "server.log").write_text(noise * 6000 + '{"type": "login", "session_id": "abc"}\n' + noise * 6000)
    report = judged(folder)
    assert (report["verdict"], len(report["inputs"])) == ("fail", 2)


@pytest.mark.parametrize(("path", "code"), [(output("killed-parent"), 1), ("missing", 2)])
def test_report_only_exits_0_and_says_what_it_would_have_done(path, code):
    done = gate(path, "--report-only")
    assert (done.returncode, done.stdout) == (0, gate(path).stdout)
    assert done.stderr.endswith(f"Without --report-only, the gate's exit code would be {code}.\n")


def test_it_reads_no_file_of_the_checkout_and_loads_no_telemetry(home):
    for path in (home / "config.toml", home / "subagent-gate.toml", home / "pyproject.toml"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("not TOML")
    command = [sys.executable, "-X", "importtime", "-c", "from subagent_gate.cli import main; main()", output("nested")]
    done = subprocess.run(command, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert (done.returncode, "click" in loaded) == (0, True)
    assert not loaded & {"opentelemetry", "grpc", "requests", "rich", "tomllib", "xml", "subprocess"}


def test_the_python_api():
    invocations = load(output("killed-parent"))
    report = judge(invocations)
    assert (report.verdict, report.findings[0].agent.cause) == (Verdict.FAIL, "parent")
    assert judge(invocations, policy=Policy().updated({"warn": ["killed.parent"]})).verdict is Verdict.PASS
    assert judge([]).verdict is Verdict.UNJUDGED
