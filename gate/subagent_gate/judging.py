"""Invocations and a policy to judgements."""

from collections.abc import Iterable, Iterator

from subagent_gate.agents import describe_agent, rows_of
from subagent_gate.evidence import Evidence
from subagent_gate.policy import Policy
from subagent_gate.report import Finding, Judgement, Severity
from subagent_gate.rules.table import RULES
from subagent_gate.selectors import Selector, words_for_causes
from subagent_gate.together import judged_together
from subagent_gate.weighing import Weighed, forgive, weigh, without_repeats
from subagent_otel.model import Invocation, Outcome
from subagent_otel.text import suggestion

_NEVER_LISTED = ("fork", "workflow-subagent")  # Agent types that every run has.


def judge_each(invocations: Iterable[Invocation], policy: Policy, with_tables: bool = True) -> tuple[Judgement, ...]:
    """One for each session. Only `with_tables` does it list the agents that have no finding."""
    judgements = []
    for parts in judged_together(filter(_is_a_run, invocations)):
        evidence = Evidence(parts)
        judgement = _judge(evidence, policy)
        if with_tables:
            rows = tuple(rows_of(evidence))
            agents = tuple(map(describe_agent, evidence.runs))
            judgement = judgement._replace(agents=agents, rows=rows, row_count=len(rows))
        judgements.append(judgement)
    return tuple(judgements)


def _is_a_run(invocation: Invocation) -> bool:
    """A session with warm-ups and no conversation can neither pass, nor stop others from passing."""
    return bool(invocation.result or invocation.transcripts or any(gap.serious for gap in invocation.gaps))


def _judge(evidence: Evidence, policy: Policy) -> Judgement:
    weighed = _losses_first(_apply_rules(evidence, policy), evidence)
    weighed = without_repeats(forgive(weighed, evidence, policy), policy)
    findings = []
    unjudged = list(evidence.missing_evidence)
    caveats = list(evidence.caveats())
    for each in weighed:
        if each.severity is Severity.OFF:
            continue
        if not each.violation.undecided:
            findings.append(_finding(each))
        elif each.severity is Severity.ERROR:
            unjudged.append(_why_undecided(each))
        else:
            # No answer to a rule that only warns could change the verdict.
            caveats.append(_why_undecided(each))
    return Judgement(
        name=evidence.invocation.name,
        session=evidence.invocation.session,
        findings=tuple(findings),
        unjudged=tuple(dict.fromkeys(unjudged)),
        caveats=tuple(dict.fromkeys(caveats)),
        reading_notes=evidence.reading_notes(),
        counters_only=evidence.is_counters_only,
        subagents=len(evidence.runs),
        lost=len(evidence.losses),
        spend=evidence.spend,
        warnings=tuple(_undefined_types(evidence, policy)),
        is_a_repeat=evidence.invocation.is_a_repeat,
    )


def _undefined_types(evidence: Evidence, policy: Policy) -> Iterator[str]:
    """A misspelt type would otherwise select nothing, and hold nobody to its limit."""
    if evidence.invocation.agent_types is None:
        return
    started = [each.type for each in evidence.runs_and_workflows if each.run.outcome is not Outcome.REFUSED]
    defined = list(dict.fromkeys([*evidence.invocation.agent_types, *filter(None, started)]))
    for type in policy.agent_types:
        if type not in defined and type not in _NEVER_LISTED:
            hint = suggestion(type, defined)
            yield f"The policy names the agent type {type}, which this session does not define. {hint}"


def _apply_rules(evidence: Evidence, policy: Policy) -> Iterator[Weighed]:
    for rule in RULES.values():
        if rule.value is None or rule.name in policy.values:
            for violation in rule.check(evidence, policy.value_of(rule.name)):
                yield weigh(rule, violation, policy)


def _losses_first(weighed: Iterable[Weighed], evidence: Evidence) -> list[Weighed]:
    """Losses are told in the order of their runs, whatever their outcomes."""
    places = {loss.run.key: place for place, loss in enumerate(evidence.losses)}

    def place_of(each: Weighed) -> int:
        if each.loss:
            return places[each.loss.run.key]
        return len(places)

    return sorted(weighed, key=place_of)


def _why_undecided(weighed: Weighed) -> str:
    return f"{weighed.rule.name} cannot be judged: {weighed.violation.message} {weighed.violation.remedy}"


def _finding(weighed: Weighed) -> Finding:
    rule = weighed.rule
    violation = weighed.violation
    finding = Finding(
        rule=rule.name,
        severity=weighed.severity,
        message=" ".join(filter(None, [violation.message, *weighed.remarks])),
        remedy=violation.remedy or rule.remedy,
        agent=describe_agent(violation.about) if violation.about else None,
        selector=str(Selector(rule.name, violation.cause)),
        docs=f"subagent-gate --explain {_entry_for(weighed)}",
        cause=violation.cause or None,
        retryable=violation.retryable,
        retry_cost=weighed.retry_cost,
    )
    if run := violation.lost_run:
        return finding._replace(
            cause=run.cause, detail=run.detail or None, http_status=run.http_status or None, error_text=run.error_text
        )
    return finding


def _entry_for(weighed: Weighed) -> Selector:
    """The narrowest that --explain has. A newer Claude Code can name a cause that it lacks."""
    rule = weighed.rule.name
    detail = weighed.loss.run.detail if weighed.loss else ""
    for word in (detail, weighed.violation.cause):
        if word in words_for_causes(rule):
            return Selector(rule, word)
    return Selector(rule)
