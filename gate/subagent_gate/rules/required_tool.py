"""The rule that some agent must have made a certain call. Commands are matched here, and go into no message."""

from collections import Counter
from collections.abc import Iterable, Iterator

from subagent_gate.evidence import KEEP_TRANSCRIPTS, Evidence, type_of
from subagent_gate.rules.tool_patterns import ToolPattern
from subagent_gate.rules.violation import Violation
from subagent_otel.frozen import Frozen
from subagent_otel.ids import id_within
from subagent_otel.model import Invocation, Kind, Matches, Outcome, Prompt, Run, ToolCall
from subagent_otel.text import plural

_SUCCEEDED = "succeeded"
_DENIED = "denied"
_FAILED = "failed, never ended, or had its failure hidden by ||"
_STARTED_BY = {
    Kind.AGENT: "Agent",
    Kind.FORK: "Agent",
    Kind.TEAMMATE: "Agent",
    Kind.SKILL: "Skill",
    Kind.WORKFLOW: "Workflow",
}


class _Attempt(Frozen):
    """A tool call, or a run in the place of the call that started it."""

    tool: str
    subject: str
    ending: str
    cwd: str


def check_pattern(evidence: Evidence, words: str) -> Iterator[Violation]:
    pattern = ToolPattern.parse(words)
    of_parts = [_matches(part, pattern) for part in evidence.parts]
    known = [matches for matches in of_parts if matches is not None]
    if any(matches.succeeded for matches in known):
        return
    doubt = f"the input does not say whether a call that matches {words} succeeded."
    if not _has_every_call(evidence):
        yield Violation(doubt, remedy=f"That takes whole transcripts. {KEEP_TRANSCRIPTS}", undecided=True)
    elif None in of_parts:
        step = "Gate the transcripts (from Python, load them with content=True)"
        if evidence.invocation.provenance:
            step = "Require that pattern when the record is written, or gate the transcripts"
        remedy = f"It has the calls without their commands or paths. {step}, or require {pattern.tool} alone."
        yield Violation(doubt, remedy=remedy, undecided=True)
    else:
        matches = Matches(denied=sum(each.denied for each in known), failed=sum(each.failed for each in known))
        yield _unmet(words, matches, has_commands=all(_knows_commands(part, pattern) for part in evidence.parts))


def matches_to_record(invocation: Invocation, patterns: Iterable[str]) -> dict[str, Matches]:
    recorded = dict(invocation.matches)
    for pattern in map(ToolPattern.parse, patterns):
        matches = _matches(invocation, pattern)
        if pattern.specifier and matches is not None:
            recorded[_digest(pattern)] = matches
    return recorded


def _digest(pattern: ToolPattern) -> str:
    """A pattern can have a command or a path in it."""
    return id_within(pattern.tool, pattern.specifier)


def _matches(invocation: Invocation, pattern: ToolPattern) -> Matches | None:
    """None if a call that succeeded may match, and its command or path was not kept."""
    if _digest(pattern) in invocation.matches:
        return invocation.matches[_digest(pattern)]
    attempts = [each for prompt in invocation.prompts for each in _attempts(prompt) if pattern.is_for(each.tool)]
    if pattern.specifier:
        unknown = [attempt.ending for attempt in attempts if not attempt.subject]
        attempts = [each for each in attempts if each.subject and pattern.matches(each.subject, each.cwd)]
        attempts = [_unless_hidden(each, pattern) for each in attempts]
        if _SUCCEEDED in unknown and all(attempt.ending != _SUCCEEDED for attempt in attempts):
            return None
    endings = Counter(attempt.ending for attempt in attempts)
    return Matches(succeeded=endings[_SUCCEEDED], denied=endings[_DENIED], failed=endings[_FAILED])


def _unless_hidden(attempt: _Attempt, pattern: ToolPattern) -> _Attempt:
    """Claude Code records only whether the whole line succeeded."""
    if attempt.ending == _SUCCEEDED and not pattern.matches(attempt.subject, attempt.cwd, only_unhidden=True):
        return attempt._replace(ending=_FAILED)
    return attempt


def _knows_commands(invocation: Invocation, pattern: ToolPattern) -> bool:
    return not (invocation.provenance and pattern.specifier) or _digest(pattern) in invocation.matches


def _has_every_call(evidence: Evidence) -> bool:
    runs = [run for prompt in evidence.invocation.prompts for run in prompt.runs if run.outcome is not Outcome.REFUSED]
    has_transcripts = all(run.has_transcript and not run.told_tokens for run in runs)
    return has_transcripts and not evidence.missing_evidence


def _unmet(words: str, matches: Matches, has_commands: bool) -> Violation:
    message = f"No call that matches {words} succeeded."
    if matches.denied:
        message += f" Claude Code denied {plural(matches.denied, 'such call')}."
        return Violation(message, remedy="Allow that call, with --allowedTools or in permissions.allow.")
    if matches.failed:
        message += f" {plural(matches.failed, 'such call')} {_FAILED}."
        return Violation(message, remedy="Look for the call's error in the transcript. It may need a token or a tool.")
    if has_commands:
        message += " None was tried."
    return Violation(message)


def _attempts(prompt: Prompt) -> Iterator[_Attempt]:
    for run in prompt.runs:
        for call in run.tools:
            yield _Attempt(call.name, call.subject, _ending_of_call(call), prompt.cwd)
        if run.kind in _STARTED_BY:
            yield _Attempt(_STARTED_BY[run.kind], _subject_of_run(run), _ending_of_run(run), prompt.cwd)


def _ending_of_call(call: ToolCall) -> str:
    if call.denied:
        return _DENIED
    if call.failed or not call.answered:
        return _FAILED
    return _SUCCEEDED


def _ending_of_run(run: Run) -> str:
    if run.outcome is Outcome.COMPLETED:
        return _SUCCEEDED
    if run.cause == "denied":
        return _DENIED
    return _FAILED


def _subject_of_run(run: Run) -> str:
    if run.kind is Kind.SKILL:
        return run.description.removeprefix("/")
    return type_of(run)
