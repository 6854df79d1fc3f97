"""Most tests run a command in a fork, where every import is done already. These start each way of use from nothing.

The product imports lazily, so a way of use that imports something of its own needs a row here.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.receiver import Receiver
from tests.support import BIN, copy, gate, otel, run

pytestmark = pytest.mark.no_fork
forks = pytest.mark.skipif(sys.platform != "linux", reason="Commands are forked only on Linux.")

OUTPUT = ".claude/stdout.jsonl"
USES = [
    ("subagent-otel --help", 0, "doctor"),
    ("subagent-otel demo", 0, "killed"),
    ("subagent-otel doctor --endpoint {url}", 0, "accepts OTLP traces"),
    (f"subagent-otel export {OUTPUT}", 0, "killed"),
    (f"subagent-otel export {OUTPUT} --out - --workers 2", 0, "resourceSpans"),
    ("subagent-otel export --since 2000-01-01 --settle 0 --endpoint {url} --webhook {url}/hook", 0, "Sent 1 trace"),
    (f"subagent-otel show {OUTPUT} --html page.html", 0, ""),
    (f"subagent-otel show {OUTPUT} --agent a", 0, "killed"),
    (f"subagent-otel show {OUTPUT} --csv", 0, "killed"),
    ("subagent-otel show --since 2000-01-01 --settle 0", 0, "killed"),
    ("subagent-otel show --since 2000-01-01 --settle 0 --by type --json", 0, "general-purpose"),
    ("subagent-gate --explain killed", 0, "killed"),
    (f"subagent-gate {OUTPUT}", 1, "killed"),
    (f"subagent-gate {OUTPUT} --policy policy.toml --required-tool Bash --format json", 1, "findings"),
    (f"subagent-gate {OUTPUT} --junit junit.xml --markdown summary.md --record record.json --export", 1, "killed"),
    (f"subagent-gate --suggest {OUTPUT}", 0, "Sample: 1 subagent"),
]


@pytest.mark.parametrize(("words", "code", "printed"), USES, ids=[words for words, *_ in USES])
def test_each_way_of_use_starts_from_nothing(words, code, printed):
    copy("killed-budget", ".claude")
    Path("policy.toml").write_text("max_cost = 5")
    with Receiver() as receiver:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url} if "--export" in words else {}
        done = run(*words.format(url=receiver.url).split(), env=env)
    assert done.returncode == code, done.stderr
    assert printed in done.stdout


def test_a_record_is_read_from_nothing():
    copy("killed-budget", ".claude")
    gate(OUTPUT, "--record", "record.json")
    assert "killed" in otel("show", "record.json").stdout


def forked(forker, *words, env=None, stdin="", timeout=60):
    command = [str(BIN / words[0]), *words[1:]]
    env = os.environ | (env or {})
    assert forker.can_run(command, env)
    return forker.run(command, env, stdin, timeout)


@forks
def test_a_fork_gets_and_gives_all_that_a_real_start_does(forker):
    script = 'pwd; echo "$WORDS"; ls /proc/self/fd; grep ^Sig[BI] /proc/self/status; cat; echo told >&2; exit 3'
    given = {"env": {"WORDS": "één"}, "stdin": "more than a pipe holds\r\n" * 10_000}
    real = gate("--", "sh", "-c", script, **given)
    fork = forked(forker, "subagent-gate", "--", "sh", "-c", script, **given)
    assert "één" in real.stdout
    assert fork.stdout == real.stdout
    assert fork.stderr == real.stderr
    assert fork.returncode == real.returncode


@forks
def test_a_fork_that_is_killed_says_so(forker):
    assert forked(forker, "subagent-gate", "--", "sh", "-c", "kill -9 $PPID").returncode == -9


@forks
def test_a_fork_that_hangs_is_ended_and_the_next_one_runs(forker):
    with pytest.raises(subprocess.TimeoutExpired):
        forked(forker, "subagent-otel", "watch", ".", "--max-idle", "1m", timeout=0.1)
    assert forked(forker, "subagent-otel", "--version").returncode == 0


@forks
@pytest.mark.parametrize("name", ["PYTHONIOENCODING", "LC_ALL", "OTEL_PYTHON_CONTEXT"])
def test_a_variable_that_is_read_before_the_fork_means_a_real_start(forker, name):
    assert not forker.can_run([str(BIN / "subagent-otel")], os.environ | {name: "another"})
