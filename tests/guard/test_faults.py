"""The guard fails open, keeps nothing private, and cleans up."""

import json
import os
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from subagent_gate.guard.planning import hooks_for, write_plugin
from tests.guard.support import Guarded, step
from tests.support import BIN, ROOT, run

pytestmark = pytest.mark.no_fork

POLICY = "max_agent_tool_calls = 1\nmax_agent_cost = 5\nmax_cost = 9\nmax_agent_repeats = 3\nrecover = 1"
EVENT = '{"hook_event_name": "PreToolUse", "session_id": %s, "agent_id": %s, "agent_type": "a"}'


@pytest.mark.parametrize(
    "given", ["", "junk", "[]", "{}", EVENT % (7, '"a"'), EVENT % ('"s"', "[]"), "[" * 10**5], ids=len
)
def test_junk_gets_no_answer(given, home):
    done = run("subagent-guard", stdin=given, env={"TMPDIR": str(home)})
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_mistyped_flag_does_not_exit_2():
    done = run("subagent-guard", "--enforce")
    assert done.returncode == 1
    assert "No such option" in done.stderr


def test_a_policy_that_cannot_be_read_is_told_once():
    guard = Guarded("max_agent_tool_calls = 0\nmax_agent_cots = 1")
    assert "Did you mean max_agent_cost?" in guard.first_answer["systemMessage"]
    assert [guard.work(guard.start()), guard.prompt()] == [None, None]


def test_the_policy_is_read_once_for_a_session():
    guard = Guarded("max_agent_tool_calls = 0")
    Path("policy.toml").write_text("")
    guard.prompt()
    assert step(guard.work(guard.start())) == "ordered"


def test_enforce_false_turns_the_plugins_limits_off():
    guard = Guarded("enforce = false\nmax_agent_tool_calls = 0")
    assert guard.work(guard.start()) is None


def test_damaged_state_blocks_nothing_and_is_told_once():
    guard = Guarded(POLICY)
    agent = guard.start()
    for path in guard.state_files():
        path.write_text("{")
    assert guard.before(agent, agent.use("Bash")) is None
    assert "let the work go on" in guard.launch()["systemMessage"]
    assert guard.launch() is None


def on_a_full_disk(guard, name, thread=None, **fields):
    """Files can be made, and take no bytes."""
    command = ["sh", "-c", 'ulimit -f 0; exec "$0"', BIN / "subagent-guard"]
    event = guard.event(name, thread, **fields)
    return subprocess.run(command, input=event, env=os.environ | guard.env, capture_output=True, text=True).stdout


def test_a_full_disk_is_told_once():
    guard = Guarded(POLICY)
    guard.send("SessionEnd")
    assert "has free space" in on_a_full_disk(guard, "UserPromptSubmit", prompt="Review.")
    assert on_a_full_disk(guard, "UserPromptSubmit", prompt="Review.") == ""


def test_with_no_room_for_a_sessions_folder_each_prompt_says_so():
    guard = Guarded(POLICY)
    folder = guard.state_files()[0].parent
    shutil.rmtree(folder)
    folder.touch()
    assert "let the work go on" in guard.prompt()["systemMessage"]
    assert guard.launch() is None


def test_a_fault_in_an_agents_hook_alone_is_told_once():
    guard = Guarded(POLICY)
    agent = guard.start()
    for _ in range(2):
        assert on_a_full_disk(guard, "PostToolBatch", agent) == ""
    assert "let the work go on" in guard.launch()["systemMessage"]
    on_a_full_disk(guard, "PostToolBatch", agent)
    assert guard.launch() is None


def test_a_hook_that_is_killed_as_it_reads_the_policy_does_not_turn_the_guard_off():
    guard = Guarded("max_agent_tool_calls = 0")
    guard.send("SessionEnd")
    os.mkfifo("slow.toml")
    env = os.environ | guard.env | {"SUBAGENT_GUARD_POLICY": os.path.abspath("slow.toml")}
    with subprocess.Popen(BIN / "subagent-guard", stdin=subprocess.PIPE, env=env, text=True) as hook:
        hook.stdin.write(guard.event("UserPromptSubmit", prompt="Review."))
        hook.stdin.close()
        with open("slow.toml", "w"):
            hook.kill()
    guard.prompt()
    assert step(guard.work(guard.start())) == "ordered"


@pytest.mark.parametrize("kind", ["link", "open to others"])
def test_a_state_folder_that_is_not_private_is_not_used(kind):
    folder = Path(f"tmp/subagent-guard-{os.getuid()}")
    Path("elsewhere").mkdir(0o700)
    Path("tmp").mkdir()
    if kind == "link":
        folder.symlink_to(Path("elsewhere").absolute())
    else:
        folder.mkdir()
        folder.chmod(0o777)
    guard = Guarded(POLICY)
    assert "is not a private folder" in guard.send("SessionStart", source="startup")["systemMessage"]
    assert list(folder.iterdir()) == []


def test_no_id_leads_out_of_the_state_folder(home):
    Path("a/b/tmp").mkdir(parents=True)
    run("subagent-guard", stdin=EVENT % ('"../../x"', '"../../../y"'), env={"TMPDIR": str(home / "a/b/tmp")})
    written = [path for path in Path("a").rglob("*") if path.is_file()]
    assert {path.parent.parent.name for path in written} == {f"subagent-guard-{os.getuid()}"}


def test_state_is_private_has_no_content_and_goes_with_its_session(home):
    guard = Guarded(POLICY)
    agent = guard.start()
    guard.launch()
    for _ in range(3):
        guard.work(agent)
    kept = "".join(path.read_text() for path in guard.state_files())
    assert agent.id in kept
    assert "SECRET" not in kept
    assert str(home) not in kept
    assert {stat.S_IMODE(path.stat().st_mode) for path in Path("tmp").rglob("*")} == {0o700, 0o600}
    guard.send("SessionStart", source="compact")
    assert guard.state_files()
    guard.send("SessionEnd")
    assert guard.state_files() == []


def test_what_a_killed_session_left_is_removed_after_a_week():
    old, recent = Guarded(POLICY, seed=1), Guarded(POLICY, seed=2)
    os.utime(next(Path("tmp").glob(f"*/{old.session.id}")), (0, 0))
    Guarded(POLICY, seed=3).send("SessionEnd")
    assert {path.parent.name for path in old.state_files()} == {recent.session.id}


def test_a_hook_imports_nothing_heavy():
    guard = Guarded("max_agent_cost = 5\nmax_cost = 9")
    agent = guard.start()
    agent.work()
    event = guard.event("PostToolBatch", agent, tool_calls=[{}])
    imports = run("subagent-guard", stdin=event, env=guard.env | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "subagent_otel.cost.prices" in imported
    assert imported.isdisjoint({"click", "orjson", "msgspec", "tomllib", "subagent_otel.model"})


def test_the_shipped_plugin_is_the_one_that_the_guard_writes():
    write_plugin("plugin", hooks_for("subagent-guard", None))
    for name in (".claude-plugin/plugin.json", "hooks/hooks.json"):
        assert Path("plugin", name).read_text() == (ROOT / "deploy/guard-plugin" / name).read_text()


def test_a_written_plugin_needs_no_path_and_imports_nothing_of_the_checkout():
    guard = Guarded("max_spawned = 0")
    run("subagent-guard", "--write-plugin", "a plugin")
    command = json.loads(Path("a plugin/hooks/hooks.json").read_text())["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    Path("json.py").write_text("raise SystemExit(2)")
    event = guard.event("PreToolUse", tool_name="Agent")
    done = run(shutil.which("sh"), "-c", command, stdin=event, env=guard.env | {"PATH": "", "PYTHONPATH": "."})
    assert step(json.loads(done.stdout)) == "denied"


def test_check_says_what_a_policy_does():
    assert run("subagent-guard", "--check", ROOT / "examples/policies/guarded.toml").stdout.splitlines() == [
        "Each subagent: $2.00 of spend; 15m00s of running time; the same calls with the same results 8 times in a row.",
        "No launch past: 20 subagents.",
        "Each retryable loss is tried again, up to 1 time.",
    ]


def test_a_file_that_a_killed_hook_left_empty_is_no_fault():
    guard = Guarded(POLICY)
    agent = guard.start()
    next(path for path in guard.state_files() if agent.id in path.name).write_text("")
    guard.work(agent)
    assert step(guard.work(agent)) == "ordered"
