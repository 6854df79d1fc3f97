import json

import pytest

from tests.support import ROOT, copy, export, otel, output, recording, rows, subagents, write_rows
from tests.synthetic import COST, LONG_AGO, MODEL, USAGE, Session, plain

pytestmark = pytest.mark.in_process

NAMES = json.loads((ROOT / "tests/model_names.json").read_text())
TABLE = json.loads((ROOT / "exporter/subagent_otel/cost/prices.json").read_text())["models"]
RATES = {"input": 1, "output": 1, "cache_read": 1, "cache_write_5m": 1, "cache_write_1h": 1}


def costs(spans):
    return [
        (span["name"].split()[0], round(span["claude.cost_usd"] / COST, 6), span["claude.cost_source"])
        for span in spans
        if "claude.cost_usd" in span
    ]


def test_every_spelling_that_the_cli_knows_is_priced_as_it_prices_it_and_no_other_is(tmp_path):
    session = Session(tmp_path)
    session.main.ask()
    for name in [*NAMES["spellings"], *NAMES["unknown_to_cli"]]:
        session.main.reply(model=name, usage={"output_tokens": 1_000_000})
    priced = {span["gen_ai.request.model"]: span.get("claude.cost_usd") for span in export(session.folder)[1:]}
    known = {name: TABLE[model]["output"] for name, model in NAMES["spellings"].items()}
    # Claude Code leaves out the premium for a Bedrock region, which models from 4.5 on have.
    regional = {name: known[name] * 1.1 for name in known if name.startswith(("us.", "eu.")) and "-3-5-" not in name}
    oldest = {"claude-3-opus-20240229": 75, "claude-3-sonnet-20240229": 15, "claude-3-haiku-20240307": 1.25}
    assert priced == pytest.approx(known | dict.fromkeys(NAMES["unknown_to_cli"]) | regional | oldest)


def test_a_model_with_no_price_is_named_and_never_costs_nothing(tmp_path):
    session = Session(tmp_path)
    session.main.ask()
    agent = session.main.spawn()
    agent.reply(model="claude-opus-9")
    session.main.hand_back(agent)
    (span,) = subagents(export(session.folder))
    assert ("claude.agent.usage.cost_usd" in span, span["claude.agent.usage.complete"]) == (False, False)
    assert "claude-opus-9 has no price" in otel("export", session.folder, "--out", "-").stderr


@pytest.mark.parametrize("model", [MODEL, "claude-opus-9"])
def test_the_total_of_one_prompt_reprices_its_calls_and_unseen_tokens_take_their_share(tmp_path, model):
    session = Session(tmp_path)
    session.main.ask()
    session.main.work(model=model)
    session.main.reply(model=model)
    session.main.close(calls=3, cost=6 * COST, model=model)
    assert costs(export(session.folder)) == [("unattributed", 2, "reported"), *[("chat", 2, "reported")] * 2]


@pytest.mark.parametrize("cost", [5, 1])
def test_the_total_of_several_prompts_reprices_nothing_and_leaves_a_signed_trace(tmp_path, cost):
    session = plain(tmp_path, calls=0)
    session.main.ask()
    session.main.reply()
    session.main.close(cost=cost * COST)
    session.main.close(cost=cost * COST)
    spans = export(session.folder)
    assert costs(spans) == [*[("chat", 1, "list")] * 2, ("unattributed", cost - 2, "reported")]
    assert len({span["traceId"] for span in spans}) == 3


def test_a_total_does_not_cover_a_process_that_was_killed_before_it(tmp_path):
    session = plain(tmp_path, calls=2)
    session.time += 5000
    session.main.ask()
    session.main.reply()
    session.main.close(calls=1, began=LONG_AGO + 4999, duration=2000)
    assert costs(export(session.folder)) == [*[("chat", 1, "list")] * 3, ("chat", 1, "reported")]


@pytest.mark.parametrize("later_calls", [0, 9])
def test_a_fork_that_cannot_be_told_from_its_original_still_counts_each_token_once(tmp_path, later_calls):
    original, fork = plain(tmp_path, 1), Session(tmp_path, 2, LONG_AGO + 100)
    fork.main.path.write_text(original.main.path.read_text().replace(original.id, fork.id))
    original.main.close()
    fork.main.ask()
    fork.main.reply()
    fork.main.close(calls=3)
    original.main.ask()
    for _ in range(later_calls):
        original.main.work()
    original.main.close()
    assert [cost for _, cost, _ in costs(export(tmp_path / "-repo"))] == [1] * (3 + later_calls)


def test_a_fork_of_a_compacted_session_is_not_charged_for_history_that_it_lacks(tmp_path):
    folder = copy("forked-after-compact", tmp_path / "run")
    original, fork = (rows(folder / name)[-1] for name in ("stdout2.jsonl", "stdout3.jsonl"))
    next(folder.glob(f"projects/*/{original['session_id']}.jsonl")).unlink()
    spans = [span for span in export(folder / "projects") if span["session.id"] == fork["session_id"]]
    spent = sum(span.get("claude.cost_usd", 0) for span in spans)
    assert spent == pytest.approx(fork["total_cost_usd"] - original["total_cost_usd"])


def test_both_totals_around_a_clear_are_met():
    folder = recording("interactive-session") / "projects"
    totals = [[row for row in rows(path) if row["type"] == "cost-state"][-1] for path in folder.glob("*/*.jsonl")]
    spans = export(folder)
    assert sum(span.get("claude.cost_usd", 0) for span in spans) == pytest.approx(
        sum(each["totalCostUSD"] for each in totals)
    )
    assert sum(span.get("gen_ai.usage.output_tokens", 0) for span in spans) == sum(
        each["modelUsage"][MODEL]["outputTokens"] for each in totals
    )


def test_an_interim_result_does_not_hide_what_was_spent_after_it(tmp_path):
    folder = copy("killed-user", tmp_path / "run")
    events = rows(folder / "stdout.jsonl")
    write_rows(folder / "first.json", events[: [row["type"] for row in events].index("result") + 1])
    spent = sum(span.get("claude.cost_usd", 0) for span in export(folder / "first.json"))
    assert spent == pytest.approx(events[-1]["total_cost_usd"])


def test_a_message_id_counts_once_in_each_session(tmp_path):
    for seed in (1, 2):
        session = Session(tmp_path / "projects", seed)
        session.main.ask()
        session.main.reply(id="msg_1", usage=USAGE | {"output_tokens": 1})
        session.main.reply(id="msg_1")
    assert costs(export(tmp_path / "projects")) == [("chat", 1, "list")] * 2


def test_an_advisor_is_priced_as_its_own_model(tmp_path):
    session = Session(tmp_path)
    session.main.ask()
    advice = {"type": "advisor_message", "model": "claude-opus-5-6", "input_tokens": 1000, "output_tokens": 100}
    session.main.reply(usage=USAGE | {"iterations": [USAGE | {"type": "message"}, advice]})
    assert [(span["name"], span["claude.cost_usd"]) for span in export(session.folder)[1:]] == [
        (f"chat {MODEL}", pytest.approx(COST)),
        ("chat claude-opus-5-6", pytest.approx(0.006)),
    ]


def test_your_own_rates_replace_the_totals_too(home):
    (home / "rates.json").write_text(json.dumps({"models": {MODEL: RATES}}), encoding="utf-16")
    spans = [span for span in export(output("killed-parent"), "--prices", "rates.json") if "claude.cost_usd" in span]
    assert {span["claude.cost_source"] for span in spans} == {"custom"}
    tokens = rows(output("killed-parent"))[-1]["modelUsage"][MODEL]
    total = sum(tokens[f"{kind}Tokens"] for kind in ("input", "output", "cacheReadInput", "cacheCreationInput"))
    assert sum(span["claude.cost_usd"] for span in spans) == pytest.approx(total / 1e6)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("{", "not a price table"),
        ("{}", "'models' is missing"),
        ({"input": 1}, "'output' is missing"),
        (RATES | {"input": -1}, "-1 is not"),
    ],
)
def test_a_bad_price_table_is_an_error(home, table, words):
    (home / "rates.json").write_text(table if isinstance(table, str) else json.dumps({"models": {MODEL: table}}))
    done = otel("export", output("nested"), "--prices", "rates.json")
    assert (done.returncode, words in done.stderr) == (2, True)


def test_the_total_of_an_interactive_session_reprices_nothing(tmp_path):
    session = plain(tmp_path, entrypoint="cli")
    session.main.close(cost=5 * COST)
    assert costs(export(session.folder)) == [*[("chat", 1, "list")] * 2, ("unattributed", 3, "reported")]
