"""Invocations that tell of the same work: copies of an output, its record, or the session that it is part of."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from subagent_otel.frozen import Frozen
from subagent_otel.marks import are_of_one_prompt, is_stand_in, marks_of
from subagent_otel.model import Invocation, Mode, Prompt


def by_session(invocations: Iterable[Invocation]) -> Iterable[list[Invocation]]:
    sessions: defaultdict[str | int, list[Invocation]] = defaultdict(list)
    for number, invocation in enumerate(invocations):
        sessions[invocation.session or number].append(invocation)
    return sessions.values()


def once_each(invocations: Iterable[Invocation]) -> list[Invocation]:
    """Each prompt once, from the fullest input that has it.

    A record that loses still says where its prompts ran. An output that loses, and shows a fault that the winner does
    not, is kept as a repeat.
    """
    kept = []
    for of_session in by_session(invocations):
        if len(of_session) == 1:
            kept += of_session
        else:
            kept += _of_one_session(of_session)
    return kept


def _of_one_session(invocations: Sequence[Invocation]) -> list[Invocation]:
    stored = _Told(each for each in invocations if each.provenance)
    taken = _Told([])
    kept = []
    for invocation in _fullest_first(invocations):
        same = {telling.prompt.id: taken.same_as(telling) for telling in _tellings(invocation)}
        repeated = {id for id, tellings in same.items() if tellings}
        if repeated and _shows_more_faults(invocation, [each for tellings in same.values() for each in tellings]):
            kept.append(invocation._replace(is_a_repeat=True))
            taken.add(invocation)
        if rest := _without(repeated, invocation):
            kept.append(_where_it_ran(rest, stored))
            taken.add(rest)
    return sorted(kept, key=start_of)


def start_of(invocation: Invocation) -> float:
    return min((prompt.start for prompt in invocation.prompts), default=0.0)


class _Telling(Frozen):
    """A prompt has its true id only where its transcript was read."""

    invocation: Invocation
    prompt: Prompt
    marks: Sequence[str]
    is_stand_in: bool


def _tellings(invocation: Invocation) -> list[_Telling]:
    return [
        _Telling(invocation, prompt, marks_of(invocation, prompt), is_stand_in(invocation, prompt))
        for prompt in invocation.prompts
    ]


class _Told:
    def __init__(self, invocations: Iterable[Invocation]) -> None:
        self._by_id: defaultdict[str, list[_Telling]] = defaultdict(list)
        self._by_mark: defaultdict[str, list[_Telling]] = defaultdict(list)
        for invocation in invocations:
            self.add(invocation)

    def add(self, invocation: Invocation) -> None:
        for telling in _tellings(invocation):
            self._by_id[telling.prompt.id].append(telling)
            for mark in telling.marks:
                self._by_mark[mark].append(telling)

    def same_as(self, telling: _Telling) -> list[_Telling]:
        """There can be several: output runs its prompts into one, and the transcripts do not."""
        return self._by_id.get(telling.prompt.id) or [
            each
            for mark in telling.marks
            for each in self._by_mark.get(mark, ())
            if (telling.is_stand_in or each.is_stand_in)
            and each.prompt.session == telling.prompt.session
            and are_of_one_prompt(telling, each)
        ]


def _fullest_first(invocations: Sequence[Invocation]) -> list[Invocation]:
    in_transcripts = {id for each in invocations if each.transcripts for id in _main_calls(each)}

    def fullness(invocation: Invocation) -> tuple[float, ...]:
        # A copy of the transcripts, or the history, can be from before the stream ended.
        is_ahead = not in_transcripts.issuperset(_main_calls(invocation)[-1:])
        return (
            not invocation.is_a_repeat,
            is_ahead,
            invocation.transcripts,
            bool(invocation.result),
            sum(len(run.calls) for prompt in invocation.prompts for run in prompt.runs),
            bool(invocation.totals),
            invocation.agent_types is not None,
            -sum(total.input for total in invocation.totals if invocation.result),  # The larger was carried on.
            bool(invocation.provenance),  # A record has what only its gate knew.
        )

    return sorted(invocations, key=fullness, reverse=True)


def _main_calls(invocation: Invocation) -> list[str]:
    return [call.id for prompt in invocation.prompts for call in prompt.main.calls]


def _shows_more_faults(invocation: Invocation, others: Sequence[_Telling]) -> bool:
    if invocation.result is None:
        return False
    if invocation.result.error and not any(map(_ended_in_error, others)):
        return True
    losses = {each.prompt.id: len(each.prompt.losses) for each in others}
    return sum(len(prompt.losses) for prompt in invocation.prompts) > sum(losses.values())


def _ended_in_error(telling: _Telling) -> bool:
    if result := telling.invocation.result:
        return bool(result.error)
    return telling.prompt.mode is Mode.HEADLESS and telling.prompt.main.lost


def _where_it_ran(invocation: Invocation, stored: _Told) -> Invocation:
    if invocation.provenance:
        return invocation
    prompts = []
    for telling in _tellings(invocation):
        same = next(iter(stored.same_as(telling)), telling).prompt
        prompts.append(
            telling.prompt._replace(provenance=same.provenance, project=same.project or telling.prompt.project)
        )
    as_observed = invocation.as_observed and _where_it_ran(invocation.as_observed, stored)
    return invocation._replace(prompts=tuple(prompts), as_observed=as_observed)


def _without(told: set[str], session: Invocation) -> Invocation | None:
    prompts = [prompt for prompt in session.prompts if prompt.id not in told]
    if len(prompts) == len(session.prompts):
        return session
    if not prompts:
        return None
    return session.only(prompts)._replace(as_observed=session.as_observed and _without(told, session.as_observed))
