"""Run the installed commands, and read what they wrote."""

import json
import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RECORDINGS = ROOT / "tests/recordings"
BIN = Path(sys.executable).parent
A_THREAD = "import threading; threading.Thread(target=threading.Event().wait, daemon=True).start()"

forker = None  # conftest.py sets it for each test whose commands need not start from nothing.
in_process = None  # And this for each whose commands need no process of their own.


def run(program, *args, env=None, stdin="", timeout=120):
    command = [str(BIN / program), *map(str, args)]
    env = os.environ | {name: os.fspath(value) for name, value in (env or {}).items()}
    if in_process and in_process.can_run(command, stdin):
        done = in_process.run(command, env)
    elif forker and forker.can_run(command, env):
        done = forker.run(command, env, stdin, timeout)
    else:
        done = subprocess.run(command, env=env, input=stdin, capture_output=True, encoding="utf-8", timeout=timeout)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def in_the_background(*words):
    command, env = list(map(str, words)), dict(os.environ)
    if forker and forker.can_run(command, env):
        return forker.start(command, env)
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8")


def otel(*args, **options):
    return run("subagent-otel", *args, **options)


def gate(*args, **options):
    return run("subagent-gate", *args, **options)


def recording(name):
    """A recorded run's folder: `nested` is the newest CLI's, `2.1.266/nested` names the version."""
    return RECORDINGS / (name if "/" in name else f"2.1.358/{name}")


def output(name):
    return next(recording(name).glob("stdout.*"))


def copy(name, to):
    """A copy of a recorded run that a test may change."""
    return Path(shutil.copytree(recording(name), to))


_ISO = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
_MILLISECONDS = re.compile(r"(?<=:)1\d{12}(?=[,}])")


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def shifted(name, to, end):
    """A copy of a recorded run whose last line is at Unix time `end`."""
    folder = copy(name, to)
    texts = {path: path.read_text(encoding="utf-8") for path in folder.rglob("*.json*")}
    last = max(datetime.fromisoformat(time).timestamp() for text in texts.values() for time in _ISO.findall(text))
    shift = round(end - last, 3)
    for path, text in texts.items():
        text = _ISO.sub(lambda time: iso(datetime.fromisoformat(time[0]).timestamp() + shift + 1e-4), text)
        path.write_text(_MILLISECONDS.sub(lambda time: str(int(time[0]) + round(shift * 1000)), text), encoding="utf-8")
        os.utime(path, (end, end))
    return folder


def rows(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").split("\n") if line]


def write_rows(path, records):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))


def attributes(owner):
    def plain(value):
        ((kind, item),) = value.items()
        if kind == "arrayValue":
            return [plain(each) for each in item["values"]]
        return int(item) if kind == "intValue" else item

    return {item["key"]: plain(item["value"]) for item in owner.get("attributes", [])}


def flatten(requests):
    """The spans of OTLP JSON requests, each with its attributes as keys and its resource's under `resource`."""
    return [
        span | attributes(span) | {"resource": attributes(group["resource"])}
        for request in requests
        for group in request["resourceSpans"]
        for scope in group["scopeSpans"]
        for span in scope["spans"]
    ]


def export(*args, **options):
    """The spans of an export that succeeds, with every session taken as ended."""
    done = otel("export", *args, "--out", "-", "--settle", "0", **options)
    assert done.returncode == 0, done.stderr
    return flatten(json.loads(line) for line in done.stdout.split("\n") if line)


def subagents(spans):
    return [span for span in spans if span.get("claude.agent.depth")]
