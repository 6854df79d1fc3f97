"""`python -m tests.gate.rules_page` writes docs/rules.md from the tables of rules and causes."""

import re

from subagent_gate.explain import default_of, sentence, traits
from subagent_gate.rules.table import RULES
from subagent_otel.causes import LOSSES
from tests.support import ROOT

PATH = ROOT / "docs/rules.md"
INTRO = """<!-- Generated from gate/subagent_gate/rules/table.py and exporter/subagent_otel/causes.py. -->

# Rules

Look up a finding of [the gate](gate.md) here. Each names one rule, and often a cause. The same words are its
[selector](policy.md#selectors) in a policy, and `subagent-gate --explain failed.rate_limit` prints its entry."""
LOST = """## Lost subagents

Each of these fires once for each lost run, whether `subagent_stats` counts it or the transcripts or the stream show it.
A follow-up message starts a new run of the same agent.

- A **detail** narrows a cause: `rate_limit` is one case of `api_error`.
- The detail of the cause `guard` is the key of the limit, as in `killed.max_agent_cost`.
- **Retryable** means that the same work may well succeed if it is tried again now.
- **Deliberate** means that somebody chose it. So is an unexplained kill or unfinished run in an interactive session.

A cause that is newer than the gate falls under its rule like any other."""
ALWAYS_ON = "## Other rules that are always on"
WITH_A_VALUE = """## Rules that you set

Each is off until it has a value. Each is a policy key and a flag: `max_cost = 5` or `--max-cost 5`. A figure that
equals its limit passes. A limit on each agent can [differ by type](policy.md#limits-by-agent-type).

When the input does not give a figure, the rule **cannot be judged** and the gate exits 2. A lower bound that is over
the limit still breaks the rule. A rule set to `warn` never causes exit 2: the report says that it was not checked."""
CODE = re.compile(
    r"""(?:claude\ |subagent-otel\ show\ )?(?<![\w-])--[a-zA-Z][\w-]*
      (?:\ (?:(?:TYPE=)?(?:N|USD|TIME)|TYPE|PATTERN|\w+\.\w+)\b)?
    | claude\ -p | subagent-otel\ show | continue:\ false | isolation:\ "\w+" | \.claude/agents/ | permissions\.\w+
    | \b[A-Z]\w+\([^)]*\) | \b\w+_[\w*]+(?:=\d)? | (?<=policy\ key\ )\w+ | maxTurns | `[^`]+`""",
    re.VERBOSE,
)


def with_code(words):
    return CODE.sub(lambda match: f"`{match[0].strip('`')}`", words)


def cause_row(cause, with_details):
    names = [f"`{cause.name}`"]
    if with_details:
        names.append(cause.detail and f"`{cause.detail}`")
    meaning = with_code(sentence(cause.meaning))
    if traits(cause):
        meaning += f" **{sentence(', '.join(traits(cause)))}**"
    return f"| {' | '.join([*names, meaning, with_code(cause.remedy)])} |"


def cause_table(causes):
    with_details = any(cause.detail for cause in causes)
    columns = ["Cause", "Detail", "Meaning", "Remedy"] if with_details else ["Cause", "Meaning", "Remedy"]
    head = [f"| {' | '.join(columns)} |", "|---" * len(columns) + "|"]
    return "\n".join([*head, *(cause_row(cause, with_details) for cause in causes)])


def section(rule):
    yield f"### {rule.name}"
    yield with_code(f"{rule.meaning} {default_of(rule)}")
    yield from map(with_code, rule.notes)
    if rule.remedy:
        yield f"**Remedy:** {with_code(rule.remedy)}"
    if rule.causes:
        yield cause_table(rule.causes)


def heading_of(rule):
    if rule.name in LOSSES:
        return LOST
    return WITH_A_VALUE if rule.value else ALWAYS_ON


def page():
    parts = [INTRO]
    for heading in (LOST, ALWAYS_ON, WITH_A_VALUE):
        parts.append(heading)
        for rule in RULES.values():
            if heading_of(rule) == heading:
                parts += section(rule)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PATH.write_text(page())
