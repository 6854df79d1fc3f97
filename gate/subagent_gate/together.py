"""Which invocations are judged as one: those of one session, as after claude -p --resume."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from subagent_otel.model import Counters, Invocation, Prompt, Run
from subagent_otel.overlap import by_session, once_each


def judged_together(invocations: Iterable[Invocation]) -> Iterator[list[Invocation]]:
    """Each list is oldest first, and has no prompt twice. A repeat is judged by itself, so that the worse one wins."""
    for given in by_session(once_each(invocations)):
        yield from ([each] for each in given if each.is_a_repeat)
        if parts := [each for each in given if not each.is_a_repeat]:
            yield parts


def joined(parts: Sequence[Invocation]) -> Invocation:
    """It has no result: each part has its own."""
    if len(parts) == 1:
        return parts[0]._replace(result=None, prompts=_with_runs_numbered(parts[0].prompts))
    prompts = [prompt for part in parts for prompt in part.prompts]
    listed = [part.agent_types for part in parts if part.agent_types is not None]
    return Invocation(
        name=", ".join(dict.fromkeys(part.name for part in parts)),
        session=parts[0].session,
        prompts=_with_runs_numbered(sorted(prompts, key=lambda prompt: prompt.start)),
        totals=tuple(total for part in parts for total in part.totals),
        remainders=tuple(remainder for part in parts for remainder in part.remainders),
        transcripts=all(part.transcripts for part in parts),
        gaps=tuple(dict.fromkeys(gap for part in parts for gap in part.gaps)),
        warnings=tuple(warning for part in parts for warning in part.warnings),
        guessed_prices=any(part.guessed_prices for part in parts),
        agent_types=tuple(type for types in listed for type in types) if listed else None,
    )


def _with_runs_numbered(prompts: Sequence[Prompt]) -> tuple[Prompt, ...]:
    """A stream without transcripts takes a resumed agent's run for its first. In a record, its key can be taken too."""
    times_seen: Counter[str] = Counter()

    def numbered(run: Run) -> Run:
        agent = run.agent_id or run.key
        earlier = times_seen[agent]
        times_seen[agent] += 1
        if run.number <= earlier:
            return run._replace(key=f"{run.key}+{earlier}", number=earlier + 1)
        return run

    return tuple(prompt._replace(runs=tuple(map(numbered, prompt.runs))) for prompt in prompts)


def counters_of(invocation: Invocation) -> Counters | None:
    return invocation.result.counters if invocation.result else None


def summed_counters(parts: Sequence[Invocation]) -> Counters | None:
    """They start again with each invocation."""
    counted = [counters for part in parts if (counters := counters_of(part))]
    if len(counted) < len(parts):
        return None
    by_type: Counter[str] = Counter()
    for counters in counted:
        by_type.update(counters.by_type)
    depths = [counters.max_depth for counters in counted if counters.max_depth is not None]
    return Counters(
        spawned=sum(counters.spawned for counters in counted),
        max_depth=max(depths) if len(depths) == len(counted) else None,
        by_type=by_type,
        as_given={},
    )
