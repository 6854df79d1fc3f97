"""Reading inputs, and working out what each destination is owed from them. This is what runs in the workers."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from subagent_otel.deliver.accounting.account import Account, Times
from subagent_otel.deliver.accounting.books import Books
from subagent_otel.deliver.alerts import is_in_doubt
from subagent_otel.deliver.destinations.base import Destination, Parcel
from subagent_otel.deliver.inputs import Contents, Input, weight_in_memory
from subagent_otel.errors import Problem
from subagent_otel.frozen import Frozen
from subagent_otel.model import Invocation
from subagent_otel.notes import Notes
from subagent_otel.workers import shared_out


class Task(Frozen):
    inputs: Sequence[Input]
    wanted: Mapping[str, Sequence[str]]  # By a destination's kind: the names of the inputs to plan for it.


class Plan(Frozen):
    """What one input owes to one destination."""

    parcels: list[Parcel]
    # If nothing more can be owed after these until its files change: of what ended since which time.
    final_since: float | None


class Reading(Frozen):
    """What there is to say of one input, whatever its destinations."""

    name: str
    sessions: int
    waiting: int  # Prompts that are not ready.
    in_doubt: int  # Losses that alert nobody, as only silence tells of them.
    problems: Sequence[Problem]
    notes: Notes | None


class Planned(Frozen):
    readings: list[Reading]
    plans: Mapping[str, list[Plan]]  # As the task's `wanted`.


def since_for(destination: Destination, input: Input) -> float:
    if input.since is None:
        return destination.since
    return min(destination.since, input.since)


class Planner(Frozen):
    load: Callable[[Any], Contents]
    destinations: Sequence[Destination]
    workers: int = 1

    def plan(self, task: Task) -> Planned:
        loaded = {input.name: (input, self.load(input.source)) for input in task.inputs}
        plans = {}
        for destination in self.destinations:
            if names := task.wanted.get(destination.kind):
                plans[destination.kind] = _plans(destination, [loaded[name] for name in names], self.workers)
        return Planned([self._reading(input, contents) for input, contents in loaded.values()], plans)

    def _reading(self, input: Input, contents: Contents) -> Reading:
        invocations = contents.invocations
        since = min(since_for(destination, input) for destination in self.destinations)
        waiting = [
            prompt for each in invocations for prompt in each.prompts if not prompt.ready and prompt.end >= since
        ]
        has_notes = any(each.gaps or each.warnings for each in invocations)
        notes = Notes(invocations) if has_notes else None
        in_doubt = sum(_losses_in_doubt(each, contents.seen_at, since) for each in invocations)
        return Reading(input.name, len(invocations), len(waiting), in_doubt, contents.problems, notes)


def _losses_in_doubt(invocation: Invocation, now: float, since: float) -> int:
    if not invocation.presumed_ended:
        return 0
    losses = [run for prompt in invocation.prompts for run in prompt.losses if run.end >= since]
    return sum(not run.deliberate and is_in_doubt(run, invocation, now) for run in losses)


def owes_nothing(destination: Destination, input: Input, contents: Contents) -> bool:
    return not any(plan.parcels for plan in _plans(destination, [(input, contents)], workers=1))


def _plans(destination: Destination, loaded: Sequence[tuple[Input, Contents]], workers: int) -> list[Plan]:
    books = Books(
        destination.ledger, [each for _, contents in loaded for each in contents.invocations], destination.round
    )
    plans = []
    for input, contents in loaded:
        since = since_for(destination, input)
        times = Times(contents.seen_at, contents.modified, since)
        accounts: list[Account] = []
        for invocation in contents.invocations:
            accounts += books.accounts(invocation, times, contents.has_every_prompt)
        owed = shared_out(partial(_owed, destination), accounts, _weight, workers)
        parcels = [parcel for some in owed for parcel in some]
        plans.append(Plan(parcels, _final_since(contents, since)))
    return plans


def _weight(account: Account) -> int:
    return weight_in_memory(standing.owner for standing in account.prompts)


def _owed(destination: Destination, account: Account) -> list[Parcel]:
    names = {standing.entry.subject.prompt: standing.names for standing in account.prompts if standing.names}
    if not names:
        return list(destination.owed(account))
    return [parcel._replace(names=names.get(parcel.subject.prompt, ())) for parcel in destination.owed(account)]


def _final_since(contents: Contents, since: float) -> float | None:
    if contents.problems or not all(_has_settled(each, contents.seen_at) for each in contents.invocations):
        return None
    if not contents.has_every_prompt:
        return since
    ends = [trace.end for invocation in contents.invocations for trace in invocation.traces]
    ends += [run.end for each in contents.invocations for prompt in each.prompts for run in prompt.losses]
    return since if min(ends, default=since) < since else 0.0


def _has_settled(invocation: Invocation, now: float) -> bool:
    losses = (run for prompt in invocation.prompts for run in prompt.losses)
    are_ready = all(prompt.ready for prompt in invocation.prompts)
    return invocation.ended and are_ready and not any(is_in_doubt(run, invocation, now) for run in losses)
