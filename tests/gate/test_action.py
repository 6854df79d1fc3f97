"""The action's and the examples' own scripts, run as a CI runner would run them."""

import os
import re
import shutil
import subprocess
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import yaml
from junitparser import JUnitXml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.gate.support import fake_claude
from tests.support import BIN, ROOT, gate, output, recording, run

IN_CI = bool(os.environ.get("CI"))  # Read on import, since every test starts with an emptied environment.
ACTIONLINT = shutil.which("actionlint")
needs_jq = pytest.mark.skipif(not shutil.which("jq") and not IN_CI, reason="jq is not installed")
FOLDER = ROOT / "deploy/action"
ACTION = yaml.safe_load((FOLDER / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}
GUARDED = ROOT / "examples/policies/guarded.toml"
WORKFLOWS = sorted((ROOT / "examples/ci").glob("github-*.yml"))


@pytest.fixture(autouse=True)
def runner(home, monkeypatch):
    variables = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_BASE_REF": "main",
        "GITHUB_ACTION_PATH": FOLDER,
        "GITHUB_ENV": home / "env",
        "GITHUB_PATH": home / "path",
        "GITHUB_OUTPUT": home / "outputs",
        "GITHUB_STEP_SUMMARY": home / "summary.md",
        "RUNNER_TEMP": home / "temp",
        "PATH": f"{fake_claude(home / 'bin').parent}:{BIN}:/usr/bin:/bin",
        "RECORDING": recording("killed-parent"),
    }
    # Each keeps the text that it was asked to post.
    posting = {"gh": 'cp "${@: -1}" ~/posted', "curl": 'body=${@: -2:1}; cp "${body#body@}" ~/posted'}
    for name, script in posting.items():
        (home / "bin" / name).write_text(f"#!/bin/bash\n{script}\n")
        (home / "bin" / name).chmod(0o755)
    other = home / ".claude/projects/-another-project/another.jsonl"
    other.parent.mkdir(parents=True)
    other.touch()
    (home / "temp").mkdir()
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))


def filled(values, context):
    return {key: re.sub(r"\$\{\{ (.*?) \}\}", lambda m: str(context[m[1]]), str(text)) for key, text in values.items()}


def bash(script, **env):
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
    return subprocess.run(command, env=os.environ | env, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def act(inputs):
    assert inputs.keys() <= ACTION["inputs"].keys()
    context = {f"inputs.{key}": inputs.get(key, each.get("default", "")) for key, each in ACTION["inputs"].items()}
    context["steps.install.outputs.program"] = BIN / "subagent-gate"
    done = bash(STEPS["gate"]["run"], **filled(STEPS["gate"]["env"], context), **pairs_in("env"))
    return done, pairs_in("outputs")


def pairs_in(name):
    Path(name).touch()
    return dict(line.split("=", 1) for line in Path(name).read_text().splitlines())


@pytest.fixture
def pull_request():
    """A clone whose base branch has a policy, and whose own branch turns every rule off. Gives the base commit."""
    commit = "git add .git?*; git -c user.name=test -c user.email=test@example.com commit -qm policy"
    write = "tee .github/subagent-gate.toml >.gitlab/subagent-gate.toml"
    done = bash(
        f"git init -qb main; mkdir .github .gitlab; echo 'max_depth = 9' | {write}; {commit}; git rev-parse HEAD;"
        f"git remote add origin .; git fetch -q; git switch -qc change; echo 'off = \"lost\"' | {write}; {commit}"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(
    ("inputs", "code", "verdict"),
    [
        ({"path": output("nested")}, 0, "pass"),
        ({"path": f"{output('nested')}\n{output('killed-parent')}\n"}, 1, "fail"),
        ({"path": output("killed-parent"), "report-only": "true"}, 0, "fail"),
        ({"path": output("killed-parent"), "args": "--warn 'killed:general-purpose'\n--max-depth 1"}, 0, "pass"),
        ({"path": output("killed-parent"), "policy": ROOT / "examples/policies/everyday.toml"}, 0, "pass"),
        ({"command": "claude -p 'two words'"}, 1, "fail"),
        ({"path": ""}, 2, "unjudged"),
        ({"path": "", "if-empty": "skip"}, 0, "skipped"),
        ({"path": "missing.json", "if-empty": "skip"}, 2, "unjudged"),
        ({"path": "", "if-empty": "pass"}, 2, "unjudged"),
        ({"path": output("nested"), "report-only": "yes"}, 2, "unjudged"),
        ({"path": output("nested"), "command": "claude -p hi"}, 2, "unjudged"),
        ({"command": "claude -p hi | tee log"}, 2, "unjudged"),
        # This claude runs no hooks, so to ask for the guard is to get no verdict.
        ({"command": "claude -p hi", "enforce": "true"}, 2, "unjudged"),
        ({"command": "claude -p hi", "recover": "1"}, 2, "unjudged"),
        ({"command": "claude -p hi", "policy": GUARDED, "enforce": "false", "recover": "0"}, 1, "fail"),
        ({"command": "claude -p hi", "enforce": "yes"}, 2, "unjudged"),
        ({"path": output("nested"), "enforce": "true"}, 2, "unjudged"),
        ({"setup": "true"}, 2, "unjudged"),
        ({"setup": "true", "policy": ROOT / "pyproject.toml"}, 2, "unjudged"),
    ],
)
def test_the_actions_verdict(inputs, code, verdict):
    done, outputs = act(inputs)
    assert (done.returncode, outputs["verdict"]) == (code, verdict)


def test_the_actions_reports():
    path = shutil.copy(output("failed-nested"), "a $(name) with spaces.json")
    done, outputs = act({"path": path, "junit": "gate.xml", "args": "--retryable-exit-code 75"})
    figures = {"verdict": "fail", "cost": "0.096243", "lost": "1", "retryable": "false"}
    assert outputs == figures | {"record": outputs["record"]}
    assert gate(outputs["record"]).returncode == 1
    assert outputs.keys() == ACTION["outputs"].keys() - {"plugin-dir"}
    assert done.stderr.startswith("::error title=")
    assert "`task b`" in Path("summary.md").read_text()
    assert JUnitXml.fromfile("gate.xml").failures == 1


def test_each_use_of_the_action_writes_a_record_of_its_own():
    first = act({"path": output("nested")})[1]["record"]
    act({"command": "claude -p hi"})
    act({"path": output("nested"), "record": "named.json"})
    assert len(list(Path(first).parent.iterdir())) == 2
    assert gate("named.json").returncode == 0


@pytest.mark.parametrize(
    ("inputs", "enforce", "recover"),
    [({}, True, 1), ({"enforce": "false", "recover": "3"}, False, 3), ({"report-only": "true"}, False, 0)],
)
def test_setup_gives_later_steps_the_plugin_its_command_and_the_policy(inputs, enforce, recover):
    _, outputs = act({"setup": "true", "policy": GUARDED, **inputs})
    assert Path(outputs["plugin-dir"], "hooks/hooks.json").exists()
    assert as_a_later_step("subagent-guard --version").stdout.startswith("subagent-guard ")
    policy = tomllib.loads(Path(pairs_in("env")["SUBAGENT_GUARD_POLICY"]).read_text())
    assert policy == tomllib.loads(GUARDED.read_text()) | {"enforce": enforce, "recover": recover}


def as_a_later_step(script):
    added = reversed(Path("path").read_text().splitlines())
    return bash(script, PATH=":".join([*added, "/usr/bin", "/bin"]))


@pytest.mark.parametrize(
    ("name", "inputs", "code", "verdict"),
    [("nested", {}, 2, "unjudged"), ("nested", {"report-only": "true"}, 0, "pass"), ("killed-parent", {}, 1, "fail")],
)
def test_a_guard_that_was_set_up_and_did_not_run_gives_no_pass(name, inputs, code, verdict):
    act({"setup": "true", "policy": GUARDED})
    done, outputs = act({"path": output(name), **inputs})
    assert (done.returncode, outputs["verdict"]) == (code, verdict)


def test_a_checkouts_own_bin_folder_is_no_guard_that_was_set_up():
    Path(".bin").mkdir()
    assert act({"path": output("nested")})[1]["verdict"] == "pass"


def test_after_setup_recovered_work_is_forgiven():
    act({"setup": "true", "policy": GUARDED})
    as_a_later_step("subagent-guard")
    assert act({"path": output("guard-recovers"), "recover": "1"})[1]["verdict"] == "pass"


def pins(name):
    lines = [line for line in (FOLDER / name).read_text().splitlines() if not line.startswith("#")]
    return {canonicalize_name(package): version for package, version in (line.split("==") for line in lines)}


def test_the_pins_are_within_what_the_project_asks_for():
    pinned = pins("requirements.txt") | pins("requirements-export.txt")
    asked = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    assert [each.name for each in asked if each.name in pinned and pinned[each.name] not in each.specifier] == []


def test_the_gate_and_the_guard_import_only_what_is_always_installed():
    """`.ci/run` runs the action's own installation, with and without export."""
    code = """
import importlib, pkgutil, sys, subagent_gate
before = set(sys.modules)
for module in pkgutil.walk_packages(subagent_gate.__path__, "subagent_gate."):
    importlib.import_module(module.name)
print(*{name.partition(".")[0] for name in sys.modules.keys() - before})
"""
    owners = packages_distributions()
    used = {
        canonicalize_name(owner) for name in run("python", "-c", code).stdout.split() for owner in owners.get(name, ())
    }
    # msgspec uses typing_extensions only where it is there.
    assert used - {"subagent-otel", "typing-extensions"} == pins("requirements.txt").keys()


def test_no_input_is_pasted_into_a_script():
    assert [step["id"] for step in STEPS.values() if "${{" in step.get("run", "")] == []


@pytest.fixture
def claude_with_a_hook(home):
    """It tells the guard of each agent in the recording, and then replays it."""
    replay = (home / "bin/claude").rename(home / "bin/replay")
    (home / "bin/claude").write_text(f"""#!/bin/bash
[[ $* =~ --plugin-dir.([^ ]+) ]] &&
  hook=$(jq -r '.hooks.Stop[0].hooks[0].command' "${{BASH_REMATCH[1]}}/hooks/hooks.json")
for file in "$RECORDING"/projects/*/*/subagents/agent-*.jsonl; do
  head -1 "$file" | jq '{{hook_event_name: "SubagentStart", session_id: "s", agent_id: .agentId}}' | sh -c "$hook" >&2
done
exec {replay} "$@"
""")
    (home / "bin/claude").chmod(0o755)


def assert_only_this_run_was_kept(folder):
    assert list(folder.rglob("another.jsonl")) == []
    shutil.rmtree(".claude")
    again = gate(next(folder.glob("output.*")))
    assert again.returncode == 1
    assert "note:" not in again.stdout


@needs_jq
@pytest.mark.parametrize("workflow", WORKFLOWS, ids=lambda path: path.stem)
def test_a_github_example_gates_by_the_base_branchs_policy_posts_and_keeps_the_run(
    workflow, pull_request, claude_with_a_hook, home
):
    context = {"runner.temp": home / "temp", "github.event.pull_request.base.sha": pull_request}
    context |= {"github.token": "token", "github.event.pull_request.html_url": "url"}
    context["steps.claude.outputs.execution_file"] = home / "execution.json"

    verdicts = []
    for step in yaml.safe_load(workflow.read_text())["jobs"]["review"]["steps"]:
        if step.get("uses", "").startswith("anthropics/"):
            bash("claude -p review --output-format stream-json | jq -s >execution.json")
        elif step.get("uses", "").startswith("YOUR-ORG/"):
            inputs = {key: str(value).lower() if value is True else value for key, value in step["with"].items()}
            verdicts.append(act(filled(inputs, context))[1].get("verdict"))
        elif "npm" not in step.get("run", "npm"):
            assert bash(step["run"], **filled(step.get("env", {}), context)).returncode == 0
    assert verdicts in (["fail"], [None, "fail"])
    assert Path("posted").read_text() == "SECRET-ANSWER\n"
    assert_only_this_run_was_kept(home / "temp/claude-run")
    assert step["with"]["retention-days"] == 90
    assert gate(filled({"path": step["with"]["path"]}, context)["path"]).returncode == 1


@needs_jq
@pytest.mark.parametrize(("name", "code"), [("killed-parent", 1), ("failed-stalled", 75)])
def test_the_gitlab_example_is_rerun_only_for_bad_luck(pull_request, claude_with_a_hook, name, code):
    job, keeping = yaml.safe_load((ROOT / "examples/ci/gitlab-ci.yml").read_text()).values()
    env = {"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main", "GITHUB_ACTIONS": "", "RECORDING": str(recording(name))}
    assert bash("\n".join(job["script"]), **env).returncode == code
    assert job["retry"]["exit_codes"] == 75
    assert JUnitXml.fromfile(job["artifacts"]["reports"]["junit"]).failures == 1
    assert bash("\n".join(job["after_script"])).returncode == 0
    assert Path("posted").read_text() == "SECRET-ANSWER\n"
    assert_only_this_run_was_kept(Path(job["artifacts"]["paths"][0]))
    (record,) = keeping["artifacts"]["paths"]
    assert record in job["artifacts"]["paths"]
    assert keeping["artifacts"]["expire_in"] == "90 days"
    assert gate(record).returncode == 1


@pytest.mark.skipif(not ACTIONLINT and not IN_CI, reason="actionlint is not installed")
def test_actionlint_passes_the_workflows(home):
    assert ACTIONLINT, "actionlint must be on PATH in CI"
    # As a local action, ours has its inputs checked too.
    shutil.copytree(FOLDER, "action")
    (home / ".github/workflows").mkdir(parents=True)
    for workflow in WORKFLOWS:
        local = re.sub(r"YOUR-ORG/\S+", "./action", workflow.read_text())
        (home / ".github/workflows" / workflow.name).write_text(local)
    done = bash(f"git init -q; '{ACTIONLINT}'; '{ACTIONLINT}' '{ROOT}'/examples/ci/github-*.yml")
    assert (done.returncode, done.stdout) == (0, "")
