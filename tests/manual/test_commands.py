"""Every command of the manual is run as it is written, in its page's order, with a stand-in for claude."""

import doctest
import json
import os
import re
import shlex
import shutil
import subprocess
import time
import tomllib
from pathlib import Path

import pytest

from subagent_otel.settings import Settings
from tests.deliver.support import watching
from tests.gate.support import fake_claude
from tests.manual.pages import PAGES, blocks, examples
from tests.receiver import Receiver
from tests.support import BIN, ROOT, gate, otel, output, recording, rows, run, shifted

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the manual's commands are for a POSIX shell")

EXAMPLE = ROOT / "examples/review"
NOT_RUN_HERE = {
    "./run ": ".ci/run runs them, or they take minutes",
    "SEEDS=": "a long fuzz",
    "pipx ": "it needs the network. .ci/run installs the wheel",
    "tests/stack/install.sh ": ".ci/run runs it",
    "PATH=/opt/stack": "it runs tests",
    "claude plugin ": "the drift check runs them, with the real CLI",
    "systemctl ": "it needs systemd",
    "launchctl ": "it needs macOS",
}
NAMES_AND_NOT_COMMANDS = {"subagent-gate --enforce --", "subagent-otel show --agent"}
PLACEHOLDERS = {"PATH": "run.jsonl", "DIR": "artifacts", "ID": "a8436738", "SESSION_ID": '"$SESSION"'}
PAGES_WITH_COMMANDS = [page for page in PAGES if page.name != "CHANGELOG.md" and any(examples(page))]


@pytest.fixture
def receiver(home, monkeypatch):
    """Sets up what the pages take for granted: sessions of the user's own, saved output, policies and a backend."""
    latest = shifted("killed-wait-ceiling", home / "latest", time.time() - 600)
    this_project = home / ".claude/projects" / re.sub(r"\W|_", "-", str(home))
    shutil.copytree(next((latest / "projects").iterdir()), this_project)
    shutil.copytree(EXAMPLE / "projects", home / ".claude/projects", dirs_exist_ok=True)
    shutil.copytree(recording("failed-nested") / "projects", home / "projects")
    shutil.copytree(EXAMPLE, home / "demo/review")
    shutil.copytree(latest, home / "artifacts")
    shutil.copy(ROOT / "deploy/compose.yaml", "demo")
    shutil.copy(EXAMPLE / "run.jsonl", "run.jsonl")
    shutil.copy(output("failed-nested"), "output.jsonl")
    for name, example in {"policy": "guarded", "organization": "everyday", "stricter": "strict"}.items():
        shutil.copy(ROOT / f"examples/policies/{example}.toml", f"{name}.toml")
    (home / "deploy").symlink_to(ROOT / "deploy")
    with Receiver() as receiver:
        variables = {
            "PATH": f"{fake_claude(home / 'bin').parent}:{BIN}:/usr/bin:/bin",
            "RECORDING": str(shifted("killed-budget", home / "next", time.time() - 60)),
            "SESSION": rows("run.jsonl")[-1]["session_id"],
            "SLACK_URL": receiver.webhook,
            "TZ": "UTC",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield receiver


def on_loopback(text, receiver):
    return re.sub(r"https?://[\w.:-]+", receiver.url, text)


def filled(command):
    return " ".join(PLACEHOLDERS.get(word, word) for word in command.split(" "))


def shell(script):
    """A lone command of ours starts as in every other test, which is quicker."""
    if script.startswith("subagent-") and not re.search(r"[>|&\n]", script):
        return run(*shlex.split(os.path.expandvars(script)))
    return subprocess.run(["bash", "-ec", script], input="", capture_output=True, encoding="utf-8", timeout=120)


def check_exit(command, done):
    """Every session that the pages gate has a loss."""
    if "--enforce" in command:  # The stand-in runs no hooks. The drift check has the real CLI under the guard.
        assert done.returncode == 2
        assert "Hooks are off" in done.stderr
    elif command.startswith("subagent-gate") and not re.search("--explain|--suggest", command):
        assert done.returncode == 1
        assert re.search(r'Failed: \d|"verdict": "fail"', done.stdout + done.stderr)
    else:
        assert done.returncode == 0


def check(example, receiver):
    command = on_loopback(filled(example.command), receiver)
    words = shlex.split(os.path.expandvars(command))
    if words[:2] == ["docker", "compose"]:  # tests/stack checks that file, since Docker cannot run here.
        assert Path(words[3]).is_file()
        return
    if words[:2] == ["subagent-otel", "watch"]:
        with watching(*words[2:]):
            return
    if words[:3] == ["subagent-otel", "demo", "--write"]:
        shutil.rmtree(words[3])
    shutil.rmtree(".local/state", ignore_errors=True)  # Each example starts with nothing sent.
    requests = len(receiver.taken)
    done = shell(on_loopback(example.exports, receiver) + command)
    print(done.stdout, done.stderr)
    check_exit(command, done)
    for name in re.findall(r"(?:>|--html|--out|--junit|--markdown|--record) (\S+)", command):
        assert Path(name).stat().st_size
    if re.search("--endpoint|--webhook|--export|OTLP", example.exports + command) and "--retry-refused" not in command:
        assert len(receiver.taken) > requests
    if example.shown:
        assert doctest.OutputChecker().check_output(example.shown, done.stdout, doctest.ELLIPSIS)


@pytest.mark.parametrize("page", PAGES_WITH_COMMANDS, ids=lambda page: page.name)
def test_every_command_runs(page, receiver):
    for example in dict.fromkeys(examples(page)):
        if not example.command.startswith(tuple(NOT_RUN_HERE)) and example.command not in NAMES_AND_NOT_COMMANDS:
            print("$", example.command)
            check(example, receiver)


def test_the_python_example_judges_and_exports(receiver):
    (program,) = blocks(ROOT / "docs/python.md", "python")
    done = run("python", "-c", on_loopback(program, receiver))
    assert "the API rejected its request" in done.stdout
    assert receiver.spans


def test_the_readme_shows_the_message_that_the_demo_posts(receiver):
    otel("demo", "--webhook", receiver.webhook)
    (shown,) = [text for text in blocks(ROOT / "README.md", "text") if "subagents lost" in text]
    as_slack_shows_it = receiver.messages[0]["text"].replace("`", "") + "\n"
    assert doctest.OutputChecker().check_output(shown, as_slack_shows_it, doctest.ELLIPSIS)


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "toml")], ids=lambda text: text[:20])
def test_each_toml_file_is_a_policy_or_a_config_file(text):
    Path("file.toml").write_text(text)
    if "endpoint" in tomllib.loads(text):
        assert tomllib.loads(text).keys() < set(Settings._fields)
    else:
        assert json.loads(gate("--policy", "file.toml", output("nested"), "--format", "json").stdout)["unjudged"] == []


@pytest.mark.parametrize("text", blocks(ROOT / "docs/cost.md", "json"), ids=lambda text: text[:20])
def test_each_prices_file_is_taken(text):
    Path("prices.json").write_text(text)
    assert gate("--prices", "prices.json", output("nested")).returncode == 0
