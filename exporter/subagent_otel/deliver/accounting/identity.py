"""A prompt and its runs as they were first sent, from an input that gave them other ids."""

from collections.abc import Callable, Mapping, Sequence

from subagent_otel.causes import LOSSES
from subagent_otel.deliver.accounting import items
from subagent_otel.ids import is_key_of
from subagent_otel.marks import key_of_call
from subagent_otel.model import Call, Kind, Outcome, Prompt, Run
from subagent_otel.store.entries import Entry, SentRun

_COUNTED = (Kind.AGENT, Kind.FORK, Kind.TEAMMATE)


def as_one(earlier: Prompt, later: Prompt) -> Prompt:
    """As run output has them."""
    first = earlier.main
    main = later.main._replace(
        key=first.key, start=first.start, calls=first.calls + later.main.calls, tools=first.tools + later.main.tools
    )
    return earlier._replace(
        runs=(main, *earlier.runs[1:], *later.runs[1:]),
        end=max(earlier.end, later.end),
        ready=earlier.ready and later.ready,
        unattributed=later.unattributed,
    )


def with_side_calls_where_they_were_sent(prompts: Sequence[Prompt], entries: Mapping[str, Entry]) -> list[Prompt]:
    """A compaction's call is written before the command that caused it, so it is first found in the prompt before."""
    placed = list(prompts)
    for number, prompt in enumerate(prompts[1:], 1):
        earlier = entries.get(prompts[number - 1].id)
        if not earlier:
            continue
        if moved := [call for call in items.side_calls(prompt) if key_of_call(call) in earlier.keys]:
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
    for fits in (_has_its_id, _has_its_cause, _has_its_outcome, _is_lost_too, _is_of_its_agent, _passed_for_completed):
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


def _passed_for_completed(run: Run, sent: SentRun) -> bool:
    """The counters take an agent that was cut off or blocked for one that completed. An old stream does so too."""
    if not sent.has_agent_id and sent.outcome == Outcome.COMPLETED:
        return run.number == 1 and run.outcome is not Outcome.REFUSED
    return sent.has_agent_id and not run.agent_id and not run.lost


def _has_its_cause(run: Run, sent: SentRun) -> bool:
    return _has_its_outcome(run, sent) and run.cause == sent.cause


def _has_its_outcome(run: Run, sent: SentRun) -> bool:
    return run.outcome == sent.outcome


def _is_lost_too(run: Run, sent: SentRun) -> bool:
    return run.lost and sent.outcome in LOSSES
