"""Every view's totals are the exported spans', on every recording."""

import json
from collections import defaultdict

import pytest

from subagent_otel import text
from tests.support import RECORDINGS, export
from tests.view.support import cells, page_data, shown, table

pytestmark = pytest.mark.in_process

TOKENS = {"input_tokens": "gen_ai.usage.input_tokens", "output_tokens": "gen_ai.usage.output_tokens"}


def has_something(path):
    """A killed run can leave an empty output, and a run without persistence no transcript."""
    return any(path.rglob("*.jsonl")) if path.is_dir() else path.stat().st_size > 0


def cost(spans):
    return sum(span.get("claude.cost_usd", 0) for span in spans)


def is_cost(figure, spans):
    """The sum is taken in another order, which can tip a rounding."""
    return figure.lstrip("≥") in {text.dollars(cost(spans) + dust) for dust in (-1e-12, 0, 1e-12)}


def is_total(figure, spans):
    return is_cost(figure, spans) if "$" in figure else not any("claude.cost_usd" in span for span in spans)


def assert_sums(rows, spans):
    assert sum(float(row["cost_usd"] or 0) for row in rows) == pytest.approx(cost(spans), abs=1e-7)
    for column, attribute in TOKENS.items():
        assert sum(int(row[column]) for row in rows) == sum(span.get(attribute, 0) for span in spans)
    assert sum(int(row["calls"]) for row in rows) == sum(span["name"].startswith("chat") for span in spans)


@pytest.mark.parametrize("inputs", ["*/stdout.*", "*/projects"])
@pytest.mark.parametrize("version", sorted(folder.name for folder in RECORDINGS.iterdir() if folder.is_dir()))
def test_views_agree_with_spans(version, inputs):
    paths = sorted(filter(has_something, (RECORDINGS / version).glob(inputs)))
    spans = export(*paths)
    by_session = defaultdict(list)
    for span in spans:
        by_session[span["session.id"]].append(span)

    for path in paths:
        found = json.loads(shown(path, "--json"))
        own = [span for session in {row["session"] for row in found["rows"]} for span in by_session.pop(session)]
        assert_sums([found["total"]], own)
        assert_sums(found["rows"], own)
        outcomes = [
            span["claude.agent.outcome"]
            for span in own
            if span.get("claude.agent.depth") and "gen_ai.agent.name" in span
        ]
        assert found["subagent_runs"] == {outcome: outcomes.count(outcome) for outcome in found["subagent_runs"]}, path
        assert is_total(cells(shown(path), "Total")[-1], own), path
        assert is_total(page_data(shown(path, "--html", "-"))["cost"], own), path
    assert not by_session

    for by in ("agent", "type", "model", "session", "project", "week", "cause"):
        assert_sums(table(shown(*paths, "--csv", "--by", by)), spans)
        assert is_cost(cells(shown(*paths, "--by", by), "Total")[-1], spans)
    tools = table(shown(*paths, "--csv", "--by", "tool"))
    assert sum(int(row["calls"]) for row in tools) == sum(span["name"].startswith("execute_tool") for span in spans)
