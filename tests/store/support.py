import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner

from subagent_gate.cli import command as gate_command
from subagent_otel.cli.export import export as export_command
from subagent_otel.cli.show import show as show_command
from subagent_otel.errors import Problem
from tests.support import flatten, gate, otel, output
from tests.synthetic import Session

PROJECTS = Path(".claude/projects")
HISTORY = Path(".local/share/subagent-otel/history.sqlite")
EVER = ("--since", "2000-01-01")
TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def job(repository, run="7"):
    """The environment of a GitHub job."""
    names = {"ACTIONS": "true", "SERVER_URL": "https://github.com", "REPOSITORY": repository, "RUN_ID": run}
    names |= {"REF": "refs/pull/12/merge", "HEAD_REF": f"fix-{run}", "WORKFLOW": f"review-{run}", "JOB": f"job-{run}"}
    return {f"GITHUB_{name}": value for name, value in names.items()}


def recorded(name, path="record.json", *flags, **options):
    """The record of a recording, or of a path."""
    gate(name if Path(name).exists() else output(name), "--record", path, *flags, **options)
    return Path(path)


def edited(path, change):
    record = json.loads(Path(path).read_text())
    change(record)
    Path(path).write_text(json.dumps(record))
    return path


def install(folder):
    """Makes a recording's transcripts the user's own."""
    return shutil.copytree(folder / "projects", PROJECTS, dirs_exist_ok=True)


def with_agents(*titles, seed=0, **options):
    """A session of the user's own, whose one prompt has ended."""
    session = Session(PROJECTS, seed, **options)
    session.agents = []
    another_prompt(session, *titles)
    return session


def another_prompt(session, *titles):
    session.main.ask()
    session.agents += [session.main.delegate(title) for title in titles]
    session.main.reply()


def rows(*args, **options):
    """Of `show --json`, which must succeed."""
    done = otel("show", *(args or EVER), "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["rows"]


def titles(*args, **options):
    return [row["description"] for row in rows(*args, **options) if row["description"]]


def sql(statement, *values):
    with closing(sqlite3.connect(HISTORY)) as connection, connection:
        return connection.execute(statement, values).fetchall()


class Done(NamedTuple):
    code: int
    stdout: str


def in_this_process(command, *args):
    done = CliRunner().invoke(command, list(map(str, args)), standalone_mode=False)
    if isinstance(done.exception, Problem):
        return Done(2, done.stdout)
    if done.exception:
        raise done.exception
    return Done(done.return_value, done.stdout)


def quick_rows(*args):
    return in_this_process(show_command, *args, "--json", "--settle", "0")


def quick_spans(*args):
    code, lines = in_this_process(export_command, *args, "--out", "-", "--settle", "0")
    spans = flatten(map(json.loads, lines.splitlines()))
    return code, sorted(spans, key=lambda span: (span["traceId"], span["spanId"]))


def quick_verdict(*args):
    """The report, without the names of its inputs."""
    code, text = in_this_process(gate_command, *args, "--format", "json")
    report = json.loads(text)
    findings = [finding | {"input": ""} for finding in report["findings"]]
    figures = [report[key] for key in ("verdict", "subagents", "lost", "counters_only", "cost", "cost_complete")]
    return code, figures, sorted(findings, key=str), len(report["unjudged"])
