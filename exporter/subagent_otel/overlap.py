"""Invocations that tell of the same work: copies of an output, its record, or the session that it is part of."""

from collections.abc import Sequence

from subagent_otel.frozen import Frozen
from subagent_otel.model import Invocation, Prompt


def once_each(invocations: Sequence[Invocation]) -> list[Invocation]:
    """The fullest copy of each output, and then what no output stands for."""
    outputs: list[Invocation] = []
    for invocation in sorted(invocations, key=_fullness, reverse=True):
        if invocation.result and not any(_is_a_copy(invocation, other) for other in outputs):
            outputs.append(invocation)
    told = {prompt.id for output in outputs if output.transcripts for prompt in output.prompts}
    rests = [_without(told, invocation) for invocation in invocations if not invocation.result]
    return [*sorted(outputs, key=start_of), *filter(None, rests)]


def beside_records(
    others: Sequence[Invocation], recorded: Sequence[Invocation], counted: Sequence[Invocation]
) -> list[Invocation]:
    """Each prompt once, and none of those that are `counted` already.

    A record wins, as it has what only its gate knew. If it was made without transcripts that are here, they win, and
    it still says where they ran.
    """
    if not others and not counted and len(recorded) == 1:
        return list(recorded)
    of_records = _Told(recorded)
    taken = _Told(counted)
    kept = []
    for invocation in sorted([*recorded, *others], key=_standing, reverse=True):
        repeated = {telling.prompt.id for telling in _tellings(invocation) if taken.same_as(telling)}
        taken.add(invocation)
        if rest := _without(repeated, invocation):
            kept.append(_where_it_ran(rest, of_records))
    return sorted(kept, key=start_of)


class _Telling(Frozen):
    """A prompt has its true id only where its transcript was read."""

    prompt: Prompt
    first_call: str
    total: object
    last_turn: int  # As a result gives it. Its total can include earlier invocations, and this cannot.

    def is_alike(self, other: "_Telling") -> bool:
        if self.prompt.session != other.prompt.session:
            return False
        if self.first_call and other.first_call:
            return self.first_call == other.first_call
        one_has_a_transcript = self.prompt.main.has_transcript or other.prompt.main.has_transcript
        are_lone_results = not (self.first_call or other.first_call or one_has_a_transcript)
        has_its_total = bool(self.total) and self.total == other.total
        has_its_last_turn = self.last_turn > 0 and self.last_turn == other.last_turn
        return not are_lone_results and (has_its_total or has_its_last_turn)


class _Told:
    def __init__(self, invocations: Sequence[Invocation]) -> None:
        self._by_id: dict[str, _Telling] = {}
        self._without_transcripts: list[_Telling] = []
        for invocation in invocations:
            self.add(invocation)

    def add(self, invocation: Invocation) -> None:
        for telling in _tellings(invocation):
            self._by_id.setdefault(telling.prompt.id, telling)
            if not telling.prompt.main.has_transcript:
                self._without_transcripts.append(telling)

    def same_as(self, telling: _Telling) -> Prompt | None:
        if same := self._by_id.get(telling.prompt.id):
            return same.prompt
        candidates = self._without_transcripts if telling.prompt.main.has_transcript else self._by_id.values()
        return next((each.prompt for each in candidates if each.is_alike(telling)), None)


def _tellings(invocation: Invocation) -> list[_Telling]:
    totals = {id: (total.input, round(total.cost, 9)) for total in invocation.totals for id in total.prompts}
    last_turn = invocation.result.last_turn_input if invocation.result else 0
    return [
        _Telling(
            prompt=prompt,
            first_call=next((call.id for call in prompt.main.calls if not call.purpose), ""),
            total=totals.get(prompt.id),
            last_turn=last_turn,
        )
        for prompt in invocation.prompts
    ]


def _standing(invocation: Invocation) -> tuple[bool, bool, bool, tuple[bool, int, bool]]:
    return invocation.transcripts, bool(invocation.provenance), bool(invocation.result), _fullness(invocation)


def _where_it_ran(invocation: Invocation, of_records: _Told) -> Invocation:
    if invocation.provenance:
        return invocation
    prompts = []
    for telling in _tellings(invocation):
        same = of_records.same_as(telling) or telling.prompt
        prompts.append(telling.prompt._replace(provenance=same.provenance, project=same.project))
    as_observed = invocation.as_observed and _where_it_ran(invocation.as_observed, of_records)
    return invocation._replace(prompts=tuple(prompts), as_observed=as_observed)


def start_of(invocation: Invocation) -> float:
    return min((prompt.start for prompt in invocation.prompts), default=0.0)


def _fullness(invocation: Invocation) -> tuple[bool, int, bool]:
    calls = sum(len(run.calls) for prompt in invocation.prompts for run in prompt.runs)
    return invocation.transcripts, calls, invocation.agent_types is not None


def _is_a_copy(one: Invocation, other: Invocation) -> bool:
    if one.session != other.session or one.result != other.result:
        return False
    if [prompt.id for prompt in one.prompts] == [prompt.id for prompt in other.prompts]:
        return True
    # Without transcripts, a result that was saved by itself has only its figures in common with its stream.
    totals = [total.models for total in one.totals]
    return not one.transcripts and any(totals) and totals == [total.models for total in other.totals]


def _without(told: set[str], session: Invocation) -> Invocation | None:
    prompts = [prompt for prompt in session.prompts if prompt.id not in told]
    if len(prompts) == len(session.prompts):
        return session
    if not prompts:
        return None
    return session.only(prompts)._replace(as_observed=session.as_observed and _without(told, session.as_observed))
