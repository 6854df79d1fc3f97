"""Which of a session's prompts the output of one `claude -p` stands for."""

from collections.abc import Sequence
from itertools import pairwise

from subagent_otel.frozen import Frozen
from subagent_otel.model import Gap, Usage
from subagent_otel.read.assemble.drafts import Drafts, History
from subagent_otel.read.assemble.link import Trees
from subagent_otel.read.assemble.run_draft import RunDraft
from subagent_otel.read.parse.events import AssistantMessage, CostState, Stop
from subagent_otel.read.parse.log import MAIN
from subagent_otel.read.parse.output import Output


class Match(Frozen):
    prompts: Sequence[RunDraft] = ()
    gaps: Sequence[Gap] = ()


def _prompts(history: History) -> list[RunDraft]:
    return [entry for entry in history if isinstance(entry, RunDraft)]


def match_by_ids(output: Output | None, drafts: Drafts) -> Match:
    """A stream's prompts. Where the transcripts lack them, or their end, its own lines are added to `drafts`."""
    if output is None:
        return Match()
    prompts = _prompts(drafts.histories[output.session])
    events = output.threads.get(MAIN, [])
    if shared := [prompt for prompt in drafts.owners(events) if prompt in prompts]:
        drafts.add_missing_end(shared[-1], events)
        return Match(prompts[prompts.index(shared[0]) : prompts.index(shared[-1]) + 1])
    if prompts and not any(isinstance(event, AssistantMessage | Stop) for event in events):
        return Match()
    if prompts and _awaits_a_reply(prompts[-1], output.session):
        drafts.add_missing_end(prompts[-1], events)
        return Match(prompts[-1:])
    known = len(drafts.prompts)
    drafts.add_main(output, has_transcript=False)
    return _unrecorded(output, drafts, drafts.prompts[known:], was_expected=bool(prompts))


def _awaits_a_reply(prompt: RunDraft, session: str) -> bool:
    return prompt.session == session and not prompt.replies and prompt.own_ending is None


def match_by_figures(output: Output | None, drafts: Drafts, trees: Trees) -> Match:
    """The prompt of a lone result, which has no message ids and no time."""
    if output is None:
        return Match()
    history = drafts.histories[output.session]
    prompts = _prompts(history)
    if found := _by_usage(output, prompts) or _by_total(output, history):
        return Match(_of_its_process(found, output, history, trees))
    unexplained = {prompt: _unexplained_input(output, [prompt, *trees[prompt]]) for prompt in reversed(prompts)}
    nearest = min(unexplained, key=lambda prompt: (unexplained[prompt] < 0, abs(unexplained[prompt])))
    # A last turn that made no call leaves only the total to go by.
    if not output.last_turn.input or not unexplained[nearest]:
        return Match([nearest])
    if isinstance(history[-1], CostState):  # The transcript is whole, and its totals are not this one.
        return _unrecorded(output, drafts, [], was_expected=True)
    # It may be cut short, and what it has may show a loss.
    gap = Gap(output.name, 0, "its last turn is not in the session's transcript", serious=output.stats is None)
    return Match([nearest], [gap])


def _of_its_process(last: RunDraft, output: Output, history: History, trees: Trees) -> list[RunDraft]:
    """One process can be sent several prompts, and the total and counters of its last result are of them all."""
    prompts = [last]
    if not output.earlier_results:
        return prompts
    earlier = history[: history.index(last)]
    carried_on = next((each.total.input for each in reversed(earlier) if isinstance(each, CostState)), 0)
    runs = [last, *trees[last]]
    for entry in reversed(earlier[-output.earlier_results :]):
        if isinstance(entry, CostState):
            break
        runs += [entry, *trees[entry]]
        if _unexplained_input(output, runs) < carried_on:  # It is of a process that was killed, and wrote no total.
            break
        prompts.insert(0, entry)
    return prompts


def _unexplained_input(output: Output, runs: Sequence[RunDraft]) -> int:
    if not (output.total and output.total.models):
        return 0
    return output.total.input - sum(reply.message.usage.input for run in runs for reply in run.replies)


def _unrecorded(output: Output, drafts: Drafts, prompts: list[RunDraft], was_expected: bool) -> Match:
    if not prompts:
        id = f"{output.session}:{output.id}"
        prompts = [drafts.open_prompt(id, output.session, output.end or output.dated, has_transcript=False)]
    prompts[0].start = min(prompts[0].start, prompts[0].end - output.duration)
    if not was_expected:
        return Match(prompts)
    gap = Gap(output.name, 0, "its session's transcript does not have this invocation, and was not used", serious=False)
    return Match(prompts, [gap])


def _by_usage(output: Output, prompts: Sequence[RunDraft]) -> RunDraft | None:
    """A result's usage is the sum of some consecutive calls of the main thread."""
    if not output.last_turn.input:
        return None
    for prompt in reversed(prompts):
        running_sum = Usage()
        earlier_sums = {running_sum.input_parts}
        for reply in prompt.replies:
            running_sum = Usage.sum((running_sum, reply.message.usage))
            if running_sum.minus(output.last_turn).input_parts in earlier_sums:
                return prompt
            earlier_sums.add(running_sum.input_parts)
    return None


def _by_total(output: Output, history: History) -> RunDraft | None:
    if not output.total:
        return None
    for prompt, after in reversed(list(pairwise(history))):
        if isinstance(prompt, RunDraft) and isinstance(after, CostState) and after.total.cost == output.total.cost:
            return prompt
    return None
