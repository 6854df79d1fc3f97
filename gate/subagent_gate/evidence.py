"""An invocation as the rules see it: what it shows, and how far that can be relied on."""

from collections.abc import Iterator, Sequence

from subagent_gate.report import total
from subagent_gate.together import counters_of, joined, summed_counters
from subagent_otel.frozen import Frozen
from subagent_otel.model import Invocation, Kind, Outcome, Prompt, Run
from subagent_otel.notes import Notes
from subagent_otel.text import who

KEEP_TRANSCRIPTS = "Gate where claude ran, without --no-session-persistence, or name their folder with --projects."


def type_of(run: Run) -> str:
    """Empty when it is not known."""
    if run.type == "unknown":
        return ""
    return run.type


class RunInContext(Frozen):
    run: Run
    parent: Run
    prompt: Prompt
    invocation: Invocation  # The one of `Evidence.parts` that it is in.

    @property
    def type(self) -> str:
        return type_of(self.run)

    @property
    def name(self) -> str:
        """It starts a sentence."""
        run = self.run
        if run.only_counted and self.type:
            return f"A subagent of type {self.type} that only subagent_stats tells of"
        if run.only_counted:
            return "A subagent that only subagent_stats tells of"
        name = who(run)
        if run.kind is Kind.WORKFLOW:
            name = f"Workflow {name}"
        if self.parent.kind is Kind.MAIN:
            return name
        return f"{name}, started by {who(self.parent)},"


class Evidence:
    def __init__(self, parts: Sequence[Invocation]) -> None:
        """`parts` are one invocation, or several of one session, oldest first."""
        self.parts = parts
        self.invocation = joined(parts)
        self.counters = summed_counters(parts)
        self.subagents = self.invocation.subagents()
        self.spend = total(trace.total() for trace in self.invocation.traces)
        prompts = self.invocation.prompts
        part_of = {prompt.id: part for part in parts for prompt in part.prompts}
        self._by_key: dict[str, RunInContext] = {}
        for prompt in prompts:
            by_id = {run.id: run for run in prompt.runs}
            for run in prompt.runs[1:]:
                self._by_key[run.key] = RunInContext(run, by_id[run.parent], prompt, part_of[prompt.id])
        self.runs_and_workflows = list(self._by_key.values())
        self.runs = [self.in_context(run) for prompt in prompts for run in prompt.subagents]
        self.losses = [self.in_context(run) for prompt in prompts for run in prompt.losses]
        self.missing_evidence = list(self._missing_evidence())

    def in_context(self, run: Run) -> RunInContext:
        return self._by_key[run.key]

    def _missing_evidence(self) -> Iterator[str]:
        """Why a loss could have gone unseen."""
        uncounted = [part for part in self.parts if not counters_of(part)]
        if not all(part.transcripts for part in uncounted):
            yield (
                "there is no subagent_stats block of a known shape (Claude Code writes it from 2.1.266 on) and no "
                f"transcripts, so a lost subagent could go unseen. {KEEP_TRANSCRIPTS}"
            )
        elif not all(prompt.main.has_transcript for part in uncounted for prompt in part.prompts):
            yield (
                "the main thread's transcript is missing, and refusals and most endings are only there, so a lost "
                "subagent could go unseen. Gate a whole copy, or the JSON output of claude -p."
            )
        if serious := [gap for gap in self.invocation.gaps if gap.serious]:
            gaps = str(serious[0])
            if len(serious) > 1:
                gaps += f" (and {len(serious) - 1} more)"
            yield f"{gaps}, so a lost subagent could go unseen. Gate a whole copy, or run claude again."
        if any(each.run.outcome is Outcome.RUNNING for each in self.runs):
            yield "a subagent is still running. Judge the session when it has ended."

    def _counted_without_transcripts(self) -> list[Invocation]:
        return [part for part in self.parts if counters_of(part) and not part.transcripts]

    @property
    def is_counters_only(self) -> bool:
        """Whether the counters stand in for subagents that nothing else could have shown."""
        if any(subagent.first.only_counted for subagent in self.subagents):
            return True
        return any(_is_a_lone_result(part) for part in self._counted_without_transcripts())

    def caveats(self) -> Iterator[str]:
        if self._counted_without_transcripts():
            yield (
                "No transcripts were found, so only the output was checked. Not checked: subagents that "
                "subagent_stats leaves out or counts as completed (cut off, denied their tools, dead after some "
                f"output, of an unknown type, in a workflow, a skill or a follow-up). {KEEP_TRANSCRIPTS}"
            )

    def reading_notes(self) -> Notes:
        notes = Notes()
        notes.add_gaps(gap for gap in self.invocation.gaps if not gap.serious)
        notes.add_warnings(self.invocation.warnings)
        return notes


def _is_a_lone_result(invocation: Invocation) -> bool:
    """A stream would show the main thread's replies."""
    return not any(prompt.main.calls for prompt in invocation.prompts)
