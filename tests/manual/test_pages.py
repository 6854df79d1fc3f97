"""The manual says what the product does. `python -m tests.manual.test_pages` writes docs/reference.md again."""

import itertools
import re
import time

import pytest

from subagent_otel.settings import Settings
from subagent_otel.telemetry.names import REGISTRY
from tests.manual.pages import PAGES
from tests.receiver import Receiver
from tests.support import BIN, ROOT, export, gate, otel, output, rows, run, shifted

EXAMPLE = ROOT / "examples/review/run.jsonl"
INTRO = """<!-- Generated from exporter/subagent_otel/telemetry/names.py. -->

# Attributes and metrics

Look up a name here when you write a query. [Traces](traces.md) explains how the spans fit together.
Prometheus writes each `.` in a metric's or a label's name as `_`.
"""


def reference():
    text = INTRO
    for group, entries in itertools.groupby(REGISTRY, lambda entry: entry.group):
        text += f"\n## {group}\n\n| Name | Type | Meaning |\n|---|---|---|\n"
        text += "".join(f"| `{entry.name}` | {entry.type} | {entry.meaning} |\n" for entry in entries)
    return text


def test_the_reference_is_the_registry():
    assert (ROOT / "docs/reference.md").read_text() == reference()


def test_all_that_is_sent_is_in_the_registry_with_its_type(tmp_path):
    types = {"string": str, "int": int, "double": float, "bool": bool, "string[]": list}
    known = {entry.name: types.get(entry.type) for entry in REGISTRY}
    runs = [output(name) for name in ("blind-workflow", "blind-permission-denied", "killed-parent", "2.0.77/sigterm")]
    with Receiver() as receiver:
        otel(
            "export",
            shifted("killed-parent", tmp_path / "run", time.time()),
            "--endpoint",
            receiver.url,
            "--settle",
            "0",
        )
    found = [
        (key, value) for point in receiver.points for key, value in point.items() if key not in ("metric", "value")
    ]
    assert {point["metric"] for point in receiver.points} < known.keys()
    for span in export(*runs, "--content", "full"):
        found += [*span["resource"].items(), *((item["key"], span[item["key"]]) for item in span["attributes"])]
    for key, value in found:
        assert type(value) is known[re.sub(r"^(claude\.subagent(s|_stats)\.).*", r"\1*", key)], key


def test_the_readme_shows_what_the_example_prints():
    readme = (ROOT / "README.md").read_text()
    tree = otel("export", EXAMPLE).stdout.split("\n\n")[1]
    verdict = gate(EXAMPLE)
    assert f"```text\n{tree}\n```" in readme
    assert (verdict.returncode, rows(EXAMPLE)[-1]["subtype"]) == (1, "success")


def test_the_sdk_example_judges_and_exports_its_session(home):
    """The drift check runs it with the real SDK. This one answers with a recorded session."""
    (home / "claude_agent_sdk.py").write_text(
        "ClaudeAgentOptions = dict\n"
        f"class ResultMessage: result, session_id = 'Done.', {rows(EXAMPLE)[-1]['session_id']!r}\n"
        "async def query(**_): yield ResultMessage()\n"
    )
    env = {"CLAUDE_CONFIG_DIR": str(EXAMPLE.parent), "PYTHONPATH": str(home), "PATH": str(BIN)}
    policy = ROOT / "examples/policies/guarded.toml"
    with Receiver() as receiver:
        done = run("python", ROOT / "examples/agent_sdk.py", policy, "Review.", receiver.url, env=env)
    assert done.returncode == 1
    assert receiver.spans == export(EXAMPLE.with_name("projects"))
    assert done.stderr.endswith(f"Exported {receiver.spans[0]['traceId']}\n")


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    assert re.findall(r"(?m)^\| `(\w+)` \|", page) == list(Settings._fields[:-1])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
            anchor
        )


if __name__ == "__main__":
    (ROOT / "docs/reference.md").write_text(reference())
