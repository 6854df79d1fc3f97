"""Prompts to invocations, each with its totals and with what could not be read."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from subagent_otel.model import Call, Gap, Invocation, Kind, Outcome, Prompt, Total
from subagent_otel.read.assemble import kills, labels
from subagent_otel.read.assemble.build import with_counted_runs
from subagent_otel.read.assemble.conclude import Concluded, Linked
from subagent_otel.read.assemble.counters import UNCOUNTED, only_counted
from subagent_otel.read.assemble.run_draft import RunDraft
from subagent_otel.read.assemble.totals import Period, find_periods, reported_total, saved_totals
from subagent_otel.read.parse.log import Log
from subagent_otel.read.parse.output import Output


class Invocations:
    def __init__(self, linked: Linked, concluded: Concluded, prompts: Mapping[RunDraft, Prompt]) -> None:
        self._linked = linked
        self._concluded = concluded
        self._exited = concluded.signs.exited
        self._prompts = prompts
        self._prompts_by_id = {prompt.id: prompt for prompt in prompts.values()}
        self._periods = find_periods(linked.histories)
        self._logs: defaultdict[str, list[Log]] = defaultdict(list)
        for log in linked.logs:
            self._logs[log.session].append(log)
        # By session: the calls that an agent made in it after /clear, for an earlier session's prompt.
        self._carried_over: defaultdict[str, list[Call]] = defaultdict(list)
        if len(self._logs) > 1:
            for prompt in prompts.values():
                for call in prompt.calls():
                    if call.session != prompt.session:
                        self._carried_over[call.session].append(call)

    def all(self) -> list[Invocation]:
        source = self._linked.source
        if source.output:
            return [self._of_output(source.output)]
        found = [self._of_session(session) for session in source.sessions]
        return [each for each in found if each.prompts or any(gap.serious for gap in each.gaps)]

    def _of_session(self, session: str) -> Invocation:
        drafts = self._linked.prompts.get(session, [])
        return Invocation(
            name=next((log.name for log in self._logs[session]), session),
            session=session,
            prompts=tuple(self._prompts[draft] for draft in drafts),
            totals=tuple(self._saved_totals(session)),
            transcripts=any(draft.has_transcript or self._linked.below(draft) for draft in drafts),
            ended=session in self._concluded.ended,
            gaps=tuple(self._gaps(session, drafts, has_counters=False)),
            exited=session in self._exited,
            presumed_ended=session in self._concluded.signs.presumed,
            title=self._title(session),
            agent_types=self._listed_types(session),
        )

    def _of_output(self, output: Output) -> Invocation:
        session, drafts = output.session, self._linked.match.prompts
        prompts = [self._prompts[draft] for draft in drafts]
        if output.stats:
            known = [run for prompt in prompts for run in prompt.runs]
            unmatched = [kills.with_budget_detail(ending, output.main_ending) for ending in self._concluded.unmatched]
            counted = only_counted(output.stats, unmatched, known)
            prompts[-1] = with_counted_runs(prompts[-1], counted)
        has_transcripts = any(run.has_transcript for draft in drafts for run in [draft, *self._linked.below(draft)])
        gaps = [*self._linked.match.gaps, *output.gaps]
        if has_transcripts:
            gaps += self._gaps(session, drafts, has_counters=bool(output.stats))
        return Invocation(
            name=output.name,
            session=session,
            prompts=tuple(prompts),
            totals=self._totals_of_output(output, prompts),
            result=output.result,
            transcripts=has_transcripts,
            ended=session in self._concluded.ended,
            gaps=tuple(gaps),
            title=self._title(session),
            agent_types=output.agent_types or self._listed_types(session),
        )

    def _listed_types(self, session: str) -> tuple[str, ...] | None:
        """A list without the default type was narrowed for the main thread, and does not say what is defined."""
        types = tuple(dict.fromkeys(type for log in self._logs[session] for type in log.listed_types))
        return types if "general-purpose" in types else None

    def _title(self, session: str) -> str:
        return next((log.title for log in self._logs[session] if log.title), "")

    def _usable_periods(self, session: str) -> list[Period]:
        periods = self._periods.get(session, [])
        if any(log.starts_midway for log in self._logs[session]):
            # Without its original's total, such a fork's own cannot be told from what it carried on.
            return [period for period in periods if period.before]
        return periods

    def _saved_totals(self, session: str) -> list[Total]:
        return saved_totals(session, self._usable_periods(session), self._prompts_by_id, self._carried_over[session])

    def _totals_of_output(self, output: Output, prompts: Sequence[Prompt]) -> tuple[Total, ...]:
        session = output.session
        if total := reported_total(output, prompts, self._usable_periods(session), self._carried_over[session]):
            return (total,)
        ids = {prompt.id for prompt in prompts}
        return tuple(total for total in self._saved_totals(session) if total.is_within(ids))

    def _gaps(self, session: str, prompts: Sequence[RunDraft], has_counters: bool) -> Iterator[Gap]:
        """Counters cover every agent that they know of."""
        ended = session in self._concluded.ended
        for log in self._logs[session]:
            for gap in log.all_gaps(ended):
                yield gap._replace(serious=gap.serious and not has_counters)
        if not ended:
            return
        for prompt in prompts:
            for run in self._linked.below(prompt):
                if what := self._what_its_transcript_lacks(run):
                    serious = not has_counters or run.info.kind in UNCOUNTED
                    yield Gap(f"session {session}", 0, what, serious, agent=labels.agent_id(run) or run.id)

    def _what_its_transcript_lacks(self, run: RunDraft) -> str:
        """Only of a run that is said to have completed: its own lines could say otherwise."""
        conclusion = self._concluded.runs[run]
        if conclusion.ending.outcome is not Outcome.COMPLETED or run.info.kind is Kind.WORKFLOW:
            return ""
        if run.has_transcript and not conclusion.transcript_ends_early:
            return ""
        if run.last:
            return "its transcript ends early"
        return "its transcript is missing"
