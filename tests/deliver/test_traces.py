"""What is in a trace, and what stays out of it."""

import json
import re
import subprocess
import sys

import pytest

from tests.support import A_THREAD, ROOT, export, otel, output, recording, subagents
from tests.synthetic import Session, plain

PARENT = f"00-{'ab' * 16}-{'cd' * 8}-01"


def test_with_no_destination_it_writes_a_file_and_prints_the_tree(home):
    done = otel("export", output("killed-parent"))
    (line,) = (home / "subagent-traces.jsonl").read_text().splitlines()
    trace = json.loads(line)["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["traceId"]
    assert re.search(r"task a.*killed", done.stdout, re.DOTALL)
    assert f"trace {trace}" in done.stdout
    assert "--endpoint" in done.stdout
    assert sorted(path.name for path in home.iterdir()) == ["subagent-traces.jsonl"]


def test_a_lost_agents_span_says_why_and_comes_before_the_calls():
    root, agent, rest, *leaves = export(output("killed-parent"))
    assert agent["status"] == {"code": 2, "message": "killed: its parent stopped it"}
    assert (agent["error.type"], agent["claude.agent.cause"], agent["claude.agent.deliberate"]) == (
        "killed",
        "parent",
        True,
    )
    assert (agent["parentSpanId"], agent["claude.agent.background"], agent["claude.agent.tool_calls"]) == (
        root["spanId"],
        True,
        1,
    )
    assert (root["claude.subagents.killed"], root["claude.subagent_stats.killed.parent"]) == (1, 1)
    assert (root["claude.session.mode"], "status" in root, rest["name"]) == ("headless", False, "unattributed usage")
    assert {(span["gen_ai.operation.name"], span["kind"]) for span in leaves} == {("chat", 3), ("execute_tool", 1)}
    assert root["resource"] == {"service.name": "claude-code", "service.version": "2.1.358"}


def test_a_follow_up_links_to_the_run_before_and_a_workflow_holds_its_agents():
    first, second = subagents(export(output("resumed-then-failed")))
    assert (second["claude.agent.run"], second["links"]) == (
        2,
        [{"traceId": first["traceId"], "spanId": first["spanId"]}],
    )
    spans = export(output("blind-workflow"))
    (workflow,) = [span for span in spans if span["name"] == "invoke_workflow fan-out"]
    assert [span["parentSpanId"] for span in subagents(spans)] == [workflow["spanId"]] * 3


def test_a_denied_tool_call_is_marked():
    (tool,) = [span for span in export(output("blind-permission-denied")) if "gen_ai.tool.name" in span]
    assert (tool["claude.tool.denied"], tool["error.type"], tool["status"]["code"]) == (True, "denied", 2)


def test_detail_agents_leaves_out_only_calls_and_tools():
    kept = [span for span in export(output("killed-parent")) if span["name"].split()[0] not in ("chat", "execute_tool")]
    assert export(output("killed-parent"), "--detail", "agents") == kept


def test_content_none_drops_titles_and_full_adds_text():
    assert "task a" not in json.dumps(export(output("nested"), "--content", "none"))
    root, agent, *rest = export(output("one-foreground"), "--content", "full")
    assert json.loads(root["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "[[main]] SECRET-PROMPT"}]}
    ]
    assert json.loads(agent["gen_ai.output.messages"]) == [
        {"role": "assistant", "parts": [{"type": "text", "content": "SECRET-ANSWER"}], "finish_reason": "end_turn"}
    ]
    tool = next(span for span in rest if span.get("gen_ai.tool.name") == "Bash")
    assert (json.loads(tool["gen_ai.tool.call.arguments"])["command"], tool["gen_ai.tool.call.result"]) == (
        "echo SECRET-OUTPUT",
        "SECRET-OUTPUT",
    )


def test_full_content_is_capped(tmp_path):
    session = Session(tmp_path)
    session.main.ask()
    session.main.work("x" * 1_000_000)
    assert len(export(session.folder, "--content", "full")[-1]["gen_ai.tool.call.result"]) == 16_000


def test_only_run_output_joins_the_environments_trace():
    root = export(output("nested"), env={"TRACEPARENT": PARENT})[0]
    assert (root["traceId"], root["parentSpanId"]) == ("ab" * 16, "cd" * 8)
    history = recording("nested") / "projects"
    assert export(history, env={"TRACEPARENT": PARENT}) == export(history)
    assert export(output("nested"), env={"TRACEPARENT": "00-0-0-0"}) == export(output("nested"))
    assert {span["traceId"] for span in export(history, "--traceparent", PARENT)} == {"ab" * 16}
    assert otel("export", history, "--traceparent", "nonsense").returncode == 2


@pytest.mark.parametrize(
    "env",
    [
        {"GITHUB_ACTIONS": "true", "GITHUB_SERVER_URL": "https://git.example", "GITHUB_REPOSITORY": "org/app"}
        | {"GITHUB_REF": "refs/pull/7/merge", "GITHUB_HEAD_REF": "fix", "GITHUB_RUN_ID": "42"},
        {"GITLAB_CI": "true", "CI_PROJECT_URL": "https://ci:SECRET@git.example/org/app", "CI_PROJECT_PATH": "org/app"}
        | {"CI_MERGE_REQUEST_IID": "7", "CI_COMMIT_REF_NAME": "fix", "CI_PIPELINE_ID": "42"},
    ],
    ids=["GitHub", "GitLab"],
)
def test_the_resource_names_the_pipeline(env):
    env = env | {"OTEL_SERVICE_NAME": "review", "OTEL_RESOURCE_ATTRIBUTES": "service.name=no, team=a%2Cb"}
    wanted = {"service.name": "review", "team": "a,b", "vcs.repository.url.full": "https://git.example/org/app"}
    wanted |= {
        "vcs.repository.name": "app",
        "vcs.ref.head.name": "fix",
        "vcs.change.id": "7",
        "cicd.pipeline.run.id": "42",
    }
    assert wanted.items() <= export(output("nested"), env=env)[0]["resource"].items()


@pytest.mark.parametrize(
    ("remote", "url"),
    [
        ("https://me:SECRET@git.example/org/app.git", "https://git.example/org/app"),
        ("git@git.example:org/app.git", "https://git.example/org/app"),
        ("https://git.example/org/app?token=SECRET", None),
        ("/srv/SECRET/app.git", None),
    ],
)
def test_the_repository_comes_from_the_remote_without_its_credentials(tmp_path, remote, url):
    (tmp_path / "repo/.git").mkdir(parents=True)
    (tmp_path / "repo/.git/config").write_text(f'[core]\n\tbare = false\n[remote "origin"]\n\turl = {remote}\n')
    spans = export(plain(tmp_path / "projects", cwd=str(tmp_path / "repo/src")).folder)
    assert spans[0]["resource"].get("vcs.repository.url.full") == url
    assert "SECRET" not in json.dumps(spans)


# A process that has another thread cannot fork, and spawns its workers.
@pytest.mark.parametrize("first", ["pass", A_THREAD], ids=["fork", "spawn"])
def test_the_bytes_are_the_same_for_any_number_of_workers(tmp_path, first):
    sessions = [plain(tmp_path / "projects", seed) for seed in range(600)]
    program = f"{first}; from subagent_otel.cli import main; main()"
    command = [
        sys.executable,
        "-c",
        program,
        "export",
        tmp_path / "projects",
        "--settle",
        "0",
        "--out",
        "-",
        "--workers",
    ]
    one, many = (subprocess.run([*command, workers], capture_output=True, check=True).stdout for workers in "13")
    assert (one == many, one.count(b"\n")) == (True, len(sessions))


def case(name):
    return next((ROOT / "tests/cases").glob(f"*/{name}/projects"))


def test_a_loss_has_its_detail_and_says_whether_to_try_again():
    (span,) = subagents(export(case("plan-limit")))
    assert span["claude.agent.detail"] == "usage_limit"
    assert span["claude.agent.retryable"] is False
    assert "claude.agent.error_text" not in span


def test_claude_codes_error_text_is_content():
    (span,) = subagents(export(case("plan-limit"), "--content", "full"))
    assert "limit" in span["claude.agent.error_text"]


def test_an_agent_that_completed_can_be_suspect_or_served_by_another_model():
    (suspect,) = subagents(export(case("every-command-fails")))
    (rerouted,) = subagents(export(case("served-by-other-model")))
    assert suspect["claude.agent.suspect"] == ["tools_failed"]
    assert "claude.agent.retryable" not in suspect
    assert "claude.agent.served_by" not in suspect
    assert rerouted["claude.agent.served_by"] not in ("", rerouted["gen_ai.request.model"])
