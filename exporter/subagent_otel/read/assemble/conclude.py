"""The conclusion of every run in a source, and which of its sessions have ended. Each depends on the other."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from subagent_otel.frozen import Frozen
from subagent_otel.model import Outcome
from subagent_otel.read.assemble import kills
from subagent_otel.read.assemble.counters import apply_counters
from subagent_otel.read.assemble.denials import Denials
from subagent_otel.read.assemble.drafts import Drafts, History
from subagent_otel.read.assemble.facts import Facts
from subagent_otel.read.assemble.link import Links
from subagent_otel.read.assemble.liveness import Liveness, Signs, prompts_of_earlier_processes
from subagent_otel.read.assemble.match_output import Match
from subagent_otel.read.assemble.notices import Notices
from subagent_otel.read.assemble.outcomes import Conclusion, conclude_main, conclude_subagent
from subagent_otel.read.assemble.run_draft import RunDraft
from subagent_otel.read.discover.source import Source
from subagent_otel.read.parse.events import RUNNING, UNFINISHED, Ending
from subagent_otel.read.parse.log import Log
from subagent_otel.read.parse.output import Output
from subagent_otel.read.parse.result import OVER_BUDGET


class Linked(Frozen):
    """All that the files say, before anything is concluded from it."""

    source: Source
    logs: Sequence[Log]
    facts: Facts
    links: Links
    match: Match
    histories: Mapping[str, History]
    prompts: Mapping[str, Sequence[RunDraft]]  # By session, those that set off any work.

    def below(self, prompt: RunDraft) -> Sequence[RunDraft]:
        return self.links.trees.get(prompt, ())

    def output_of(self, prompt: RunDraft) -> Output | None:
        if prompt in self.match.prompts:
            return self.source.output
        return None


def prompts_with_work(drafts: Drafts, links: Links, match: Match) -> dict[str, list[RunDraft]]:
    prompts: defaultdict[str, list[RunDraft]] = defaultdict(list)
    for prompt in drafts.prompts:
        if not prompt.is_idle_command or links.trees.get(prompt) or prompt.housekeeping or prompt in match.prompts:
            prompts[prompt.session].append(prompt)
    return prompts


class Concluded(Frozen):
    runs: Mapping[RunDraft, Conclusion]
    unmatched: Sequence[Ending]  # The losses that only the counters show.
    ended: set[str]
    signs: Signs


def conclude(linked: Linked, liveness: Liveness | None) -> Concluded:
    """With no `liveness`, every session is taken as ended."""
    source = linked.source
    signs = Signs(source, liveness, linked.histories)
    denials = Denials(linked.facts)
    runs = _conclude_subagents(linked, denials, signs.gone)
    ended = signs.ended(_busy(linked, runs))
    counted = apply_counters(source.output, [run for each in linked.match.prompts for run in linked.below(each)], runs)
    runs |= counted.corrections
    runs |= _conclude_mains(linked, denials, ended)
    runs |= _explain_kills(linked, runs)
    return Concluded(runs, counted.unmatched, ended, signs)


def _conclude_subagents(linked: Linked, denials: Denials, gone: set[str]) -> dict[RunDraft, Conclusion]:
    notices = Notices(linked.facts, linked.links)
    earlier = prompts_of_earlier_processes(linked.histories)
    runs: dict[RunDraft, Conclusion] = {}
    for prompt, tree in linked.links.trees.items():
        for run in tree:
            own = conclude_subagent(run, notices, denials, ended=prompt.session in gone or prompt in earlier)
            runs[run] = kills.with_what_it_was_part_of(run, own, runs.get(run.parent or run))
    return runs


def _explain_kills(linked: Linked, runs: Mapping[RunDraft, Conclusion]) -> dict[RunDraft, Conclusion]:
    over_budget = kills.prompts_that_spent_the_budget(linked.histories, linked.logs)
    explained = {}
    for prompt, tree in linked.links.trees.items():
        output = linked.output_of(prompt)
        process = kills.ProcessEnd(output.main_ending if output else None, prompt in over_budget)
        if prompt in runs and runs[prompt].ending == UNFINISHED and process.spent_its_budget:
            explained[prompt] = runs[prompt]._replace(ending=OVER_BUDGET)
        for run in tree:
            if runs[run].ending.outcome is Outcome.KILLED:
                was_told = run.agent in linked.facts.notices
                explained[run] = runs[run]._replace(
                    ending=kills.with_its_detail(run, runs[run].ending, process, was_told)
                )
    return explained


def _busy(linked: Linked, runs: Mapping[RunDraft, Conclusion]) -> set[str]:
    trees = linked.links.trees
    return {prompt.session for prompt in trees if any(runs[run].ending == RUNNING for run in trees[prompt])}


def _conclude_mains(linked: Linked, denials: Denials, ended: set[str]) -> dict[RunDraft, Conclusion]:
    results = {}
    if linked.source.output:
        results[linked.match.prompts[-1]] = linked.source.output.main_ending
    return {
        prompt: conclude_main(prompt, denials, results.get(prompt), prompt is prompts[-1], session in ended)
        for session, prompts in linked.prompts.items()
        for prompt in prompts
    }
