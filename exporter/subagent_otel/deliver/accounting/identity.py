"""Knowing a prompt and its runs again, in an input that gives them other ids.

Run output with no transcripts has no prompt id, so a stand-in is made up for it. A lone result has no agent ids either.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from subagent_otel.causes import LOSSES
from subagent_otel.deliver.accounting import items
from subagent_otel.ids import is_key_of
from subagent_otel.model import Call, Invocation, Kind, Mode, Prompt, Run
from subagent_otel.store.entries import Entry, SentPrompt, SentRun

_COUNTED = (Kind.AGENT, Kind.FORK, Kind.TEAMMATE)
_CALL = "c"
_SIZE = "s"


def is_stand_in(invocation: Invocation, prompt: Prompt) -> bool:
    return invocation.result is not None and not prompt.main.has_transcript


def marks_of(invocation: Invocation, prompt: Prompt) -> list[str]:
    """Its main thread's calls, where the input has them, and the sizes that a result gives."""
    if prompt.mode is Mode.INTERACTIVE:
        return []  # It has no run output.
    calls = [call for call in prompt.main.calls if not call.purpose]
    whole = sum(call.usage.input for call in prompt.calls())
    if prompt.unattributed:
        whole += prompt.unattributed.usage.input
    sizes = {whole}
    if invocation.result and is_stand_in(invocation, prompt):
        sizes.add(invocation.result.last_turn_input)
    else:
        turn = 0
        for call in calls:
            turn += call.usage.input
            if call.stop_reason == "end_turn" or call is calls[-1]:
                sizes.add(turn)
                turn = 0
        calls = calls[:1]  # A stream can hold several prompts, but has the start of each.
    if not calls:  # A command can start a skill with no call of its own.
        calls = [run.calls[0] for run in prompt.subagents if run.calls and not run.calls[0].only_told]
    return [
        *(_CALL + items.key_of_call(call).hex() for call in calls),
        *(f"{_SIZE}{size}" for size in sorted(sizes) if size or not whole),
    ]


def share_a_call(marks: Iterable[str], others: Iterable[str]) -> bool:
    return not _calls(marks).isdisjoint(others)


def are_of_one_prompt(one: SentPrompt, other: SentPrompt) -> bool:
    """Sizes can be alike by chance, so they count only between inputs of different kinds, one of which has no calls."""
    if has_calls(one) and has_calls(other):
        return share_a_call(one.marks, other.marks)
    are_of_one_kind = has_calls(one) == has_calls(other) and one.is_stand_in == other.is_stand_in
    return not are_of_one_kind and not set(one.marks).isdisjoint(other.marks)


def has_calls(prompt: SentPrompt) -> bool:
    return bool(_calls(prompt.marks))


def _calls(marks: Iterable[str]) -> set[str]:
    return {mark for mark in marks if mark.startswith(_CALL)}


def with_side_calls_where_they_were_sent(prompts: Sequence[Prompt], entries: Mapping[str, Entry]) -> list[Prompt]:
    """A compaction's call is written before the command that caused it, so it is first found in the prompt before."""
    placed = list(prompts)
    for number, prompt in enumerate(prompts[1:], 1):
        earlier = entries.get(prompts[number - 1].id)
        if not earlier:
            continue
        if moved := [call for call in items.side_calls(prompt) if items.key_of_call(call) in earlier.keys]:
            placed[number - 1] = _with_calls(placed[number - 1], [*placed[number - 1].main.calls, *moved])
            placed[number] = _with_calls(prompt, [call for call in prompt.main.calls if call not in moved])
    return placed


def _with_calls(prompt: Prompt, calls: Sequence[Call]) -> Prompt:
    return prompt._replace(runs=(prompt.main._replace(calls=tuple(calls)), *prompt.runs[1:]))


def as_first_sent(prompt: Prompt, entry: Entry) -> Prompt:
    """With the ids under which it and its runs were sent before. What is new in it then joins that trace."""
    places = _places(prompt.runs, entry.runs)
    ids = {id: sent.id for id, sent in places.items()}
    runs = []
    for run in prompt.runs:
        sent = places.get(run.id)
        if sent and (sent.id, sent.key) != (run.id, run.key):
            run = run._replace(id=sent.id, key=sent.key)
        if ids.get(run.parent, run.parent) != run.parent:
            run = run._replace(parent=ids[run.parent])
        runs.append(run)
    return prompt._replace(id=entry.subject.prompt, session=entry.subject.session, runs=tuple(runs))


def _places(runs: Sequence[Run], sent: Sequence[SentRun]) -> dict[str, SentRun]:
    """By a run's id: the one that was sent for it."""
    by_key = {each.key: each for each in sent}
    spare = {each.id: each for each in sent}
    places = {}
    for run in runs:
        same = by_key.get(run.key)
        if same and spare.pop(same.id, None):
            places[run.id] = same
    for fits in (_has_its_id, _has_its_cause, _has_its_outcome, _is_lost_too, _is_of_its_agent, _is_only_counted):
        if spare:
            places |= _paired([run for run in runs if run.id not in places], spare, fits)
    return places


def _paired(runs: Sequence[Run], spare: dict[str, SentRun], fits: Callable[[Run, SentRun], bool]) -> dict[str, SentRun]:
    """Takes them out of `spare`."""
    pairs = {}
    for run in runs:
        for sent in spare.values():
            if _can_be(run, sent) and fits(run, sent):
                pairs[run.id] = spare.pop(sent.id)
                break
    return pairs


def _can_be(run: Run, sent: SentRun) -> bool:
    if _has_its_id(run, sent) or _is_of_its_agent(run, sent):
        return True
    return run.kind in _COUNTED and not (run.agent_id and sent.has_agent_id)


def _has_its_id(run: Run, sent: SentRun) -> bool:
    """An agent's own runs are not told apart by this: a stream numbers them from the first that it has."""
    return run.id == sent.id and not run.only_counted and not _is_of_its_agent(run, sent)


def _is_of_its_agent(run: Run, sent: SentRun) -> bool:
    return bool(run.agent_id) and is_key_of(run.agent_id, sent.key)


def _is_only_counted(run: Run, sent: SentRun) -> bool:
    """The counters take an agent that was cut off or blocked for one that completed."""
    return run.only_counted and not run.lost and sent.has_agent_id


def _has_its_cause(run: Run, sent: SentRun) -> bool:
    return _has_its_outcome(run, sent) and run.cause == sent.cause


def _has_its_outcome(run: Run, sent: SentRun) -> bool:
    return run.outcome == sent.outcome


def _is_lost_too(run: Run, sent: SentRun) -> bool:
    return run.lost and sent.outcome in LOSSES
