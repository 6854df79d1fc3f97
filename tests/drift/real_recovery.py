"""--recover around the real CLI. The scripted main thread does as it is asked, unless the test says otherwise."""

import json
import time

import pytest

from tests.drift.guarded import billed, gated, play
from tests.drift.script import DONE, ECHO, NAP, REPORT, REQUEST, SCHEMA, WORK, do, message, parallel, spawn, workflow
from tests.drift.stand_in import Step

NO_RETRIES = {"CLAUDE_CODE_MAX_RETRIES": "0"}
AGAIN = Step("SECRET-WHOLE-ANSWER")
RESUME = [do(message("[[a.2]] go on", to="$LOST")), AGAIN]
OBEYS = {"main": (REQUEST, "main.retry")}
# The first run of `a`, what it needs to die, and the finding.
LOSSES = {
    "429": ([do(ECHO), Step(error=429)], {"env": NO_RETRIES}, "failed.api_error.rate_limit"),
    "529": ([do(ECHO), Step(error=529)], {"env": NO_RETRIES}, "failed.api_error.server_error"),
    "stall": (
        [do(ECHO), Step("late", hang=120)],
        {"env": {"CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS": "2500"}},
        "failed.stalled",
    ),
    "turn-limit": ([do(ECHO)], {"agents": {"auditor": "maxTurns: 3"}}, "cut_off.max_turns"),
}


def dies(loss, background=False, **changes):
    script, needs, _ = LOSSES[loss]
    scripts = {
        "main": [do(spawn("a", "auditor", background), spawn("b", background=background)), DONE],
        "main.retry": RESUME,
        "a": script,
        "a.2": [do(ECHO), DONE],
        "b": WORK,
    }
    return play(scripts | changes.pop("scripts", {}), **({"cues": OBEYS, "agents": {"auditor": ""}} | needs | changes))


def requests(scene):
    """How often the main thread was asked to recover."""
    return max(heard.count(REQUEST) for actor in ("main", "main.retry") for heard in scene.stand_in.heard[actor]) // 2


@pytest.mark.parametrize("background", [False, True], ids=["foreground", "background"])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_lost_agent_is_resumed_and_forgiven(stage, loss, background):
    scene = stage(dies(loss, background))
    done = gated(scene, "--recover", 1)
    assert (done.code, done.findings) == (0, [f"forgiven {LOSSES[loss][2]}"])
    assert "$" in done.report["findings"][0]["message"]
    assert done.result["result"] == AGAIN.text
    assert len(billed(scene, "b")) == len(WORK)
    assert len(done.lines) == 1


def test_with_background_tasks_off_there_is_one_result(stage):
    scene = stage(dies("turn-limit", env={"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}))
    done = gated(scene, "--recover", 1)
    assert (done.code, done.findings) == (0, ["forgiven cut_off.max_turns"])
    assert done.stdout.count('"type":"result"') == 1


@pytest.mark.parametrize("background", [False, True], ids=["foreground", "background"])
def test_a_launch_that_was_refused_for_concurrency_is_made_again(stage, background):
    scripts = {
        "main": [do(spawn("b", background=True)), do(spawn("a", background=background)), DONE],
        "main.retry": [do(spawn("a", background=background)), AGAIN],
        "a": WORK,
        "b": [NAP, DONE],
    }
    scene = stage(play(scripts, OBEYS, env={"CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS": "1"}))
    done = gated(scene, "--recover", 1)
    assert (done.code, done.findings) == (0, ["forgiven refused.concurrency_limit"])
    assert "task a" in scene.stand_in.heard["main.retry"][0].rpartition(REQUEST)[2]
    assert len(billed(scene, "b")) == 2


def silent(background, then):
    scripts = {"main": [do(spawn("a", background=background), spawn("b")), DONE], "b": WORK}
    scripts |= {"a": [Step(tools=[ECHO]), Step()], "a.report": then}
    return play(scripts, {"a": ("Your report was empty", "a.report")})


@pytest.mark.parametrize("background", [False, True], ids=["foreground", "background"])
def test_an_empty_report_is_sent_back_at_once(stage, background):
    scene = stage(silent(background, then=[DONE]))
    done = gated(scene, "--recover", 1)
    assert (done.code, done.findings) == (0, ["forgiven failed.no_report"])
    assert requests(scene) == 0
    assert len(billed(scene, "b")) == len(WORK)


def test_an_agent_that_stays_silent_is_sent_back_n_times(stage):
    scene = stage(silent(background=False, then=[Step()]))
    done = gated(scene, "--recover", 2)
    assert done.code == 1
    assert len(done.lines) == 2
    assert requests(scene) == 0


WITH_SCHEMA = ["--json-schema", json.dumps(SCHEMA)]
SECOND_REPORT = do(("StructuredOutput", {"verdict": "SECRET-WHOLE-ANSWER"}))


@pytest.mark.parametrize("in_background", ["0", "1"], ids=["foreground", "background"])
def test_a_loss_is_recovered_before_a_structured_answer(stage, in_background):
    scripts = {"main": [do(spawn("a", "auditor")), do(REPORT)], "main.retry": [RESUME[0], SECOND_REPORT]}
    env = {} if in_background == "1" else {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
    done = gated(stage(dies("turn-limit", scripts=scripts, env=env)), "--recover", 1, claude_flags=WITH_SCHEMA)
    assert (done.code, done.findings) == (0, ["forgiven cut_off.max_turns"])
    assert done.result["structured_output"] == {"verdict": "SECRET-WHOLE-ANSWER"}


def test_a_structured_answer_is_never_turned_down_until_claude_gives_up(stage):
    scene = stage(dies("turn-limit", scripts={"main": [do(spawn("a", "auditor")), do(REPORT)]}, cues={}))
    done = gated(scene, "--recover", 9, claude_flags=WITH_SCHEMA)
    assert (done.code, done.findings) == (1, ["error cut_off.max_turns"])
    assert done.result["is_error"] is False


def test_a_nested_agent_is_resumed_by_the_main_thread(stage):
    scripts = {"main": [do(spawn("b")), DONE], "b": [do(spawn("a", "auditor")), DONE]}
    done = gated(stage(dies("turn-limit", scripts=scripts)), "--recover", 1)
    assert (done.code, done.findings) == (0, ["forgiven cut_off.max_turns"])


def test_a_workflow_is_resumed_for_its_lost_agent(stage):
    scripts = {
        "main": [do(workflow(parallel("a", "b"))), DONE],
        "main.retry": [do(("Workflow", {"scriptPath": "$SCRIPT", "resumeFromRunId": "$RUN"})), AGAIN],
        "a": [Step("SECRET-ANSWER", error=529, error_times=1)],
        "b": [DONE],
    }
    scene = stage(play(scripts, OBEYS, env=NO_RETRIES))
    done = gated(scene, "--recover", 1)
    assert (done.code, done.findings) == (0, ["forgiven failed.api_error.server_error"])


def test_a_forked_skill_is_recovered(stage):
    scripts = {"main": [do(("Skill", {"skill": "audit"})), DONE], "skill": LOSSES["529"][0]}
    done = gated(stage(dies("529", scripts=scripts)), "--recover", 1)
    assert (done.code, done.findings) == (0, ["forgiven failed.api_error.server_error"])


def test_exhausted_credit_is_not_retried(stage):
    broke = Step(error=400, error_text="Your credit balance is too low to access the Anthropic API.")
    scene = stage(dies("529", scripts={"a": [do(ECHO), broke]}))
    done = gated(scene, "--recover", 3)
    assert (done.code, done.findings) == (1, ["error failed.api_error.billing"])
    assert requests(scene) == 0


def test_what_the_guard_stopped_is_not_retried(stage):
    scene = stage(dies("turn-limit"))
    done = gated(scene, "--recover", 1, "--enforce", "--max-agent-repeats", 1)
    assert done.code == 1
    assert requests(scene) == 0


def test_a_main_thread_that_ignores_the_request_is_asked_n_times(stage):
    scene = stage(dies("turn-limit", cues={}))
    done = gated(scene, "--recover", 3)
    assert (done.code, done.findings) == (1, ["error cut_off.max_turns"])
    assert requests(scene) == 3
    assert done.result["is_error"] is False


def test_an_agent_that_dies_again_is_tried_n_times_with_longer_pauses(stage):
    scene = stage(dies("529", scripts={"a.2": [Step(error=529)]}, cues=OBEYS | {"main.retry": OBEYS["main"]}))
    began = time.monotonic()
    done = gated(scene, "--recover", 2)
    assert (done.code, done.findings) == (1, ["error failed.api_error.server_error"] * 3)
    assert time.monotonic() - began > 5 + 10


@pytest.mark.parametrize("limit", [["--max-turns", "3"], ["--max-budget-usd", "0.25"]], ids=["turns", "dollars"])
@pytest.mark.parametrize("by_plugin", [False, True], ids=["wrapper", "plugin"])
def test_no_retry_turns_a_success_into_an_error(stage, limit, by_plugin):
    scene = stage(dies("turn-limit", policy="recover = 1" if by_plugin else ""))
    wrapper = [] if by_plugin else ["subagent-gate", "--recover", "1", "--"]
    done = scene.run(*wrapper, *scene.command(*limit))
    assert json.loads(done.stdout.splitlines()[-1])["is_error"] is False
    assert f"{limit[0]} leaves no room" in done.stdout + done.stderr
    assert requests(scene) == 0


def test_limits_that_leave_room_do_not_stand_in_the_way(stage):
    done = gated(stage(dies("turn-limit")), "--recover", 1, claude_flags=["--max-turns", 10, "--max-budget-usd", 1])
    assert (done.code, done.findings) == (0, ["forgiven cut_off.max_turns"])


def test_report_only_retries_nothing(stage):
    scene = stage(dies("turn-limit"))
    assert gated(scene, "--recover", 1, "--report-only").findings == ["error cut_off.max_turns"]
    assert requests(scene) == 0


def test_the_plugin_recovers_and_the_gate_forgives_under_the_same_policy(stage):
    scene = stage(dies("turn-limit", background=True, policy="recover = 1\n"))
    (scene.home / "output.jsonl").write_text(scene.run(*scene.command()).stdout)
    done = scene.run("subagent-gate", "--policy", scene.home / "policy.toml", scene.home / "output.jsonl")
    assert (done.returncode, done.stdout.partition(":")[0]) == (0, "forgiven[cut_off.max_turns]")
