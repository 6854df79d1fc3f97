"""The one table of rules. Flags, policy keys, selectors, --explain and docs/rules.md all come from it."""

from collections.abc import Callable, Iterable, Sequence

from subagent_gate.evidence import KEEP_TRANSCRIPTS, Evidence
from subagent_gate.report import Severity
from subagent_gate.rules import limits, losses, required, run_error, signs
from subagent_gate.rules.values import COUNT, DOLLARS, TIME, TOOL_PATTERNS, TYPES, Limit, Names, RuleValue
from subagent_gate.rules.violation import Violation
from subagent_otel.causes import CAUSES, SUSPICIONS, Cause, Outcome
from subagent_otel.frozen import Frozen


class Rule(Frozen):
    name: str
    check: Callable[[Evidence, RuleValue], Iterable[Violation]]
    meaning: str
    remedy: str = ""  # Empty where each cause has its own.
    severity: Severity = Severity.ERROR
    value: Limit | Names | None = None  # With one, it is a policy key and a flag, and is off until it is set.
    takes_type: bool = False  # Whether a selector can narrow it to an agent type.
    causes: Sequence[Cause] = ()
    guarded: bool = False  # Whether the guard can hold a run to it. Its name is then a detail of the cause `guard`.
    notes: Sequence[str] = ()  # Paragraphs for --explain and the docs.

    @property
    def is_limit_on_each_agent(self) -> bool:
        """Then each agent type can have its own."""
        return self.takes_type and isinstance(self.value, Limit)


WARNING_CAUSES = ("remote",)  # Whatever the rule, a run with such a cause is only a warning by default.
_SMALLER_TASK = "Give it a smaller task or a maxTurns in its definition"
_OWN_WORK = "It counts an agent's own work over all its runs, without its descendants', and needs the transcripts."
_UNATTRIBUTED = (
    "An agent whose figure is a lower bound, such as one that was killed in mid-request, is also charged all the "
    "unattributed usage. If Claude Code left no total to find that from, the rule cannot be judged."
)


def _loss(outcome: Outcome, meaning: str) -> Rule:
    causes = [cause for cause in CAUSES if cause.outcome is outcome]
    return Rule(outcome.value, losses.lost, meaning, takes_type=True, causes=causes)


_LOSSES = (
    _loss(Outcome.REFUSED, "A subagent was asked for and never started."),
    _loss(Outcome.KILLED, "A subagent was stopped."),
    _loss(Outcome.FAILED, "A subagent died."),
    _loss(Outcome.CUT_OFF, "A subagent had to stop early, so its report is partial."),
    _loss(Outcome.BLOCKED, "A subagent reported, but could do nothing."),
    _loss(Outcome.UNFINISHED, "The process ended, and no end was recorded for a subagent."),
)
_ALWAYS_ON = (
    Rule(
        "run_error",
        run_error.run_error,
        meaning="claude itself ended in error, its output has no result, or a wrapped command exited non-zero.",
        remedy="Read what claude printed last, on standard output and standard error.",
        notes=[
            "The finding gives Claude Code's code for the error, and a remedy for it where the cause is known. A main "
            "thread that a hook halted counts too, although claude exits 0.",
            "With transcripts alone it fires when a headless main thread was lost, and never for an interactive one. "
            "Several such prompts of one session are one finding.",
        ],
    ),
    Rule(
        "denials",
        signs.denials,
        meaning="A subagent was denied some of its tool calls, so its work may be incomplete.",
        remedy="If it needs them, add them to --allowedTools or permissions.allow.",
        severity=Severity.WARNING,
        takes_type=True,
    ),
    Rule(
        "main_denials",
        signs.main_denials,
        meaning="The main thread was denied a tool call, so it may not have posted or saved its result.",
        remedy="If it needs them, add them to --allowedTools or permissions.allow. To fail when a call is missing, "
        "set required_tool.",
        severity=Severity.WARNING,
    ),
    Rule(
        "suspect",
        signs.suspect,
        meaning="An agent completed, with a sign that its work is missing.",
        severity=Severity.WARNING,
        takes_type=True,
        causes=[Cause(Outcome.COMPLETED, sign.name, sign.meaning, sign.remedy) for sign in SUSPICIONS.values()],
        notes=["It fires once for each run and sign. The run can be the main thread's."],
    ),
    Rule(
        "counters_only",
        signs.counters_only,
        meaning="Subagents ran, and only subagent_stats could be read.",
        remedy=KEEP_TRANSCRIPTS,
        severity=Severity.WARNING,
        notes=[
            "Those counters miss several kinds of loss, so make this an error wherever the transcripts should be "
            "there. A stream that shows every subagent is more than the counters, and does not fire it."
        ],
    ),
)
_REQUIREMENTS = (
    Rule(
        "required",
        required.required,
        meaning="No subagent of this type completed.",
        remedy="Ask for that agent by name in the prompt, and check that it is defined and spelled the same way.",
        value=TYPES,
        takes_type=True,
        notes=[
            "Types are case-sensitive. If the counters alone do not say which type completed, it cannot be judged.",
            "If such an agent was lost, there is one finding: that of the loss or, where the policy lets the loss "
            "pass, this one.",
        ],
    ),
    Rule(
        "required_tool",
        required.required_tool,
        meaning="No call that matches this pattern succeeded, in any agent.",
        remedy="Ask for that call in the prompt, and allow it with --allowedTools. Or correct the pattern.",
        value=TOOL_PATTERNS,
        notes=[
            "A pattern is written as in Claude Code's permission rules: `Write`, Bash(gh pr comment *), the older "
            "Bash(gh pr comment:*), Edit(docs/**), WebFetch(domain:example.com), Skill(review), Agent(Explore), "
            "mcp__github__add_comment or mcp__github__*. Each pattern that you give must be matched.",
            "A call that failed or was denied does not count, and a call that starts an agent counts if the agent "
            "completed. Any command of a compound line can match, as in `cd repo && gh pr comment 1`. Claude Code "
            "records only whether the whole line succeeded, so a command that is followed by `||` does not count. "
            "One that is followed by `;` or `|` does, though its failure is hidden too.",
            "Commands are matched on this machine, and go into no report or export. Without the transcripts, a call "
            "that is not found cannot be judged.",
        ],
    ),
    Rule(
        "min_spawned",
        required.min_spawned,
        meaning="Fewer subagents started than this.",
        remedy="Ask for subagents in the prompt, and check that the Agent tool is allowed. Or lower min_spawned.",
        value=COUNT,
        notes=["Refusals and follow-ups do not count."],
    ),
    Rule(
        "min_tool_calls",
        required.min_tool_calls,
        meaning="A subagent completed with fewer tool calls than this.",
        remedy="Check the tools in its definition, and that its task asks for the work. Or lower min_tool_calls.",
        value=COUNT,
        takes_type=True,
        notes=["Denied calls do not count. It needs the stream or the transcripts."],
    ),
)
_LIMITS = (
    Rule(
        "max_cost",
        limits.max_cost,
        meaning="The main thread and its subagents together cost more than this.",
        remedy="Stop the spending early with claude --max-budget-usd, or raise max_cost.",
        value=DOLLARS,
        guarded=True,
        notes=[
            "It cannot be judged if a model has no price (give --prices), or if the figure is a lower bound and "
            "Claude Code left no final total, as after SIGKILL."
        ],
    ),
    Rule(
        "max_depth",
        limits.max_depth,
        meaning="Subagents were nested deeper than this.",
        remedy="Stop the nesting with CLAUDE_CODE_MAX_SUBAGENT_SPAWN_DEPTH, or raise max_depth.",
        value=COUNT,
        guarded=True,
        notes=["One that the main thread starts is at depth 1."],
    ),
    Rule(
        "max_spawned",
        limits.max_spawned,
        meaning="More subagents started than this.",
        remedy="Ask for fewer subagents in the prompt, or raise max_spawned.",
        value=COUNT,
        guarded=True,
        notes=["Refusals and follow-ups do not count."],
    ),
    Rule(
        "max_agent_cost",
        limits.max_agent_cost,
        meaning="One subagent cost more than this.",
        remedy="Give it a smaller task or a cheaper model, or raise max_agent_cost.",
        value=DOLLARS,
        takes_type=True,
        guarded=True,
        notes=[_OWN_WORK, _UNATTRIBUTED],
    ),
    Rule(
        "max_agent_tokens",
        limits.max_agent_tokens,
        meaning="One subagent used more tokens than this, cached ones included.",
        remedy=f"{_SMALLER_TASK}, or raise max_agent_tokens.",
        value=COUNT,
        takes_type=True,
        guarded=True,
        notes=[_OWN_WORK, _UNATTRIBUTED],
    ),
    Rule(
        "max_agent_tool_calls",
        limits.max_agent_tool_calls,
        meaning="One subagent made more tool calls than this.",
        remedy=f"{_SMALLER_TASK}, or raise max_agent_tool_calls.",
        value=COUNT,
        takes_type=True,
        guarded=True,
        notes=[f"{_OWN_WORK} Calls that start agents count too. The one that hands its report back does not."],
    ),
    Rule(
        "max_agent_duration",
        limits.max_agent_duration,
        meaning="One subagent ran for longer than this, such as 90s or 15m.",
        remedy=f"{_SMALLER_TASK}, or raise max_agent_duration.",
        value=TIME,
        takes_type=True,
        guarded=True,
        notes=["It needs the transcripts. Waiting for its own subagents counts; the time between its runs does not."],
    ),
    Rule(
        "max_agent_repeats",
        limits.max_agent_repeats,
        meaning="One subagent made the same calls, with the same results, more times in a row than this.",
        remedy="Find what it was waiting for, and tell it in its definition when to give up. Or raise "
        "max_agent_repeats.",
        value=COUNT,
        takes_type=True,
        guarded=True,
        notes=["It needs the transcripts. An agent that polls for a result repeats itself too, so leave it room."],
    ),
)
RULES = {rule.name: rule for rule in (*_LOSSES, *_ALWAYS_ON, *_REQUIREMENTS, *_LIMITS)}
