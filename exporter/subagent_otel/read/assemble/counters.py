"""`subagent_stats` is the floor: each loss that it counts is matched to a run, or becomes a run of its own."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from subagent_otel.causes import GUARD
from subagent_otel.frozen import Frozen
from subagent_otel.model import Kind, Outcome, Run
from subagent_otel.read.assemble.completion import NO_REPORT
from subagent_otel.read.assemble.outcomes import Conclusion
from subagent_otel.read.assemble.run_draft import RunDraft
from subagent_otel.read.parse.events import COMPLETED, DEFERRED, FAILED, KILLED, RUNNING, UNFINISHED, WAITING, Ending
from subagent_otel.read.parse.output import Output
from subagent_otel.read.parse.stats import Stats

UNCOUNTED = (Kind.WORKFLOW, Kind.WORKFLOW_AGENT, Kind.SKILL)
_FOUND_OUT_LATE = ("no_tools", "worktree")  # Such a refusal can be counted as an agent that started and failed.


class Counted(Frozen):
    corrections: Mapping[RunDraft, Conclusion] = {}  # Where the counters say what the lines could not.
    unmatched: Sequence[Ending] = ()  # The losses that no known run explains.


def _is_the_same(seen: Ending, counted: Ending) -> bool:
    if seen in (NO_REPORT, DEFERRED):  # These are counted as completed.
        return False
    return seen.outcome is counted.outcome and counted.cause in (seen.cause, "unknown")


def _lacks_its_cause(seen: Ending, counted: Ending) -> bool:
    return (
        seen.outcome is counted.outcome
        and seen.cause != GUARD
        and (seen.cause == "unknown" or seen.outcome is Outcome.KILLED)
    )


def _lacks_its_outcome(seen: Ending, counted: Ending) -> bool:
    return seen.is_one_of(KILLED, UNFINISHED, RUNNING) and counted.outcome in (Outcome.KILLED, Outcome.FAILED)


def _was_refused_as_it_started(seen: Ending, counted: Ending) -> bool:
    return counted == FAILED and seen.outcome is Outcome.REFUSED and seen.cause in _FOUND_OUT_LATE


def _was_lost_after_the_count(seen: Ending, counted: Ending) -> bool:
    return counted == UNFINISHED and seen.outcome not in (Outcome.COMPLETED, Outcome.REFUSED)


def apply_counters(
    output: Output | None, runs: Sequence[RunDraft], conclusions: Mapping[RunDraft, Conclusion]
) -> Counted:
    if not (output and output.stats):
        return Counted()
    # An agent's first ending is the one that is counted.
    spare = [run for run in runs if run.info.kind not in UNCOUNTED]
    spare.sort(key=lambda run: run.previous is not None)
    matching = _Matching(output.stats.losses.copy(), {run: conclusions[run] for run in spare})
    matching.pair_up(_is_the_same, counters_know_better=False)
    matching.pair_up(_was_refused_as_it_started, counters_know_better=False)
    matching.pair_up(_lacks_its_cause, counters_know_better=True)
    matching.pair_up(_lacks_its_outcome, counters_know_better=True)
    matching.pair_up(_was_lost_after_the_count, counters_know_better=False)
    matching.pair_up_outlasting(output.outlasting)
    matching.pair_up_waiting()
    return Counted(matching.corrections, list(matching.losses.elements()))


class _Matching:
    def __init__(self, losses: Counter[Ending], runs: dict[RunDraft, Conclusion]) -> None:
        self.losses = losses  # What is left of them.
        self.corrections: dict[RunDraft, Conclusion] = {}
        self._runs = runs

    def pair_up(self, fits: Callable[[Ending, Ending], bool], counters_know_better: bool) -> None:
        offered = list(+self.losses)
        for run, conclusion in list(self._runs.items()):
            counted = next((loss for loss in offered if self.losses[loss] and fits(conclusion.ending, loss)), None)
            if counted is None:
                continue
            self.losses[counted] -= 1
            del self._runs[run]
            if counters_know_better:
                # With several causes to share out, which run had which is not known.
                if sum(loss.outcome is counted.outcome for loss in offered) > 1:
                    counted = counted._replace(cause="unknown")
                self.corrections[run] = conclusion._replace(
                    ending=counted._replace(text=conclusion.ending.text), confirmed=True
                )

    def pair_up_outlasting(self, outlasting: Mapping[str, bool]) -> None:
        """`outlasting` has the agents that were still working at the result, and whether the output shows their end."""
        runs = [run for run in self._runs if run.agent in outlasting]
        for run in runs[: self.losses[UNFINISHED]]:
            self.losses[UNFINISHED] -= 1
            if not outlasting[run.agent]:  # Whatever it did later, the result was given without it.
                self.corrections[run] = self._runs[run]._replace(ending=UNFINISHED)

    def pair_up_waiting(self) -> None:
        """Before 2.1.358, an agent that waits for its own job is said to have completed, but is not counted so."""
        runs = [run for run, conclusion in self._runs.items() if conclusion.ending == COMPLETED and _may_wait(run)]
        if len(runs) == self.losses[UNFINISHED]:  # Otherwise which of them it was is not known.
            self.losses[UNFINISHED] = 0
            self.corrections |= {run: self._runs[run]._replace(ending=WAITING) for run in runs}


def _may_wait(run: RunDraft) -> bool:
    return run.info.background and any(result.job for result in run.results.values())


def only_counted(stats: Stats, unmatched: Sequence[Ending], known: Sequence[Run]) -> list[tuple[Ending, str]]:
    """The ending and the type of each run of which only a counter tells."""
    started = [
        run for run in known if run.is_subagent and (run.outcome is not Outcome.REFUSED or run.cause in _FOUND_OUT_LATE)
    ]
    refused = [ending for ending in unmatched if ending.outcome is Outcome.REFUSED]
    unseen = [ending for ending in unmatched if ending.outcome is not Outcome.REFUSED]
    unseen += [COMPLETED] * min(stats.counters.spawned - len(started) - len(unseen), stats.completed)
    types = Counter(stats.counters.by_type)
    types -= Counter(run.type for run in started if run.number == 1 and run.kind in (Kind.AGENT, Kind.FORK))
    # The counters do not pair types with outcomes, so a type is known only where there is no choice.
    if types.total() != len(unseen) or (len(types) > 1 and len(set(unseen)) > 1):
        types = Counter(unknown=len(unseen))
    return [*zip(unseen, types.elements(), strict=True), *((ending, "unknown") for ending in refused)]
