"""What a delivery reads from: Claude Code's files, or invocations that are in memory already."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from subagent_otel.deliver.alerts import GRACE, has_vanished
from subagent_otel.errors import Problem
from subagent_otel.frozen import Frozen
from subagent_otel.model import Invocation, Prompt
from subagent_otel.read.reader import File, Found, IsUnchanged, ParseCache, Reader, Source
from subagent_otel.store.ledger import Stamp, digest

_BYTES_A_CALL = 10_000
_MOMENT = 2.0
IsDone = Callable[[Stamp], bool]


class Input(Frozen):
    """Sessions that are read together, before they are read."""

    source: Any  # Whatever `Inputs.load` needs.
    name: str
    sessions: tuple[str, ...]
    modified: float
    weight: int
    stamp: Stamp | None = None  # With one, it is not read again until it changes, once nothing is owed from it.
    since: float | None = None  # What ended since then is owed, even to a destination that began later.


class Look(Frozen):
    inputs: Sequence[Input]
    problems: Sequence[Problem] = ()
    folders: Sequence[Stamp] = ()  # Nothing is owed from these, once nothing is from any of the inputs.


class Contents(Frozen):
    invocations: Sequence[Invocation]
    problems: Sequence[Problem]
    seen_at: float
    modified: float = 0.0
    has_every_prompt: bool = True  # If not, nothing is owed from the earlier ones, since the time that was asked for.


class Queue(Frozen):
    """Senders with the same inputs need not all wait for a destination: one that waits will send it all."""

    name: str
    patience: float  # How long to wait for the one place in it.


class Inputs(Protocol):
    @property
    def queue(self) -> Queue | None:
        """None for inputs that no other sender has."""

    def look(self, is_done: IsDone) -> Look:
        """A sender looks once it has its turn. `is_done` may spare it a folder that has not changed."""

    def load(self, source: Any) -> Contents:
        """It may be called in a worker, or in several threads at once."""


def stamp_of(name: str, files: Iterable[File]) -> Stamp:
    state = "".join(f"{file.path} {file.size} {file.modified}\n" for file in files)
    return Stamp(digest(name), digest(state))


def input_of(source: Source, since: float | None = None) -> Input:
    if source.output:
        name = f"{source.output.name} {source.output.id}"
        return Input(source, name, source.sessions, source.modified, source.weight, since=since)
    name = " ".join([source.name, *source.sessions])
    stamp = stamp_of(name, source.files)
    return Input(source, name, source.sessions, source.modified, source.weight, stamp, since)


def load_source(reader: Reader, source: Source, cache: ParseCache | None = None) -> Contents:
    invocations, problems = reader.load([source._replace(may_use_history=True)], cache)
    for invocation in invocations:
        if invocation.ended and not invocation.prompts:
            step = "Restore or remove it."
            problems.append(Problem(f"{invocation.name} is damaged, and no conversation could be read from it. {step}"))
    if source.seen_at < source.modified + reader.liveness.settle:
        invocations = list(map(_with_vanished_prompts_waiting, invocations))
    return Contents(invocations, problems, source.seen_at, source.modified)


def _with_vanished_prompts_waiting(invocation: Invocation) -> Invocation:
    """Their files may come back, as on a share that was away. So they wait as long as a silent session does."""
    if not invocation.provenance:
        return invocation
    prompts = [
        prompt._replace(ready=False) if any(has_vanished(run, invocation) for run in prompt.runs) else prompt
        for prompt in invocation.prompts
    ]
    return invocation._replace(prompts=tuple(prompts))


class Files:
    """Whatever `find` finds. It is given a way to tell that a folder need not be looked into."""

    def __init__(self, reader: Reader, find: Callable[[IsUnchanged], Found], queue: Queue | None = None) -> None:
        self.queue = queue
        self._reader = reader
        self._find = find

    def __getstate__(self) -> dict[str, object]:
        return {"_reader": self._reader}  # A worker only loads.

    def look(self, is_done: IsDone) -> Look:
        folders = []

        def is_unchanged(files: Sequence[File]) -> bool:
            folders.append(stamp_of(f"folder of {os.path.abspath(files[0].path)}", files))
            return is_done(folders[-1])

        found = self._find(is_unchanged)
        return Look([input_of(source) for source in found.sources], found.problems, folders)

    def load(self, source: Source) -> Contents:
        contents = load_source(self._reader, source)
        if moment := _about_to_be_sure(contents):  # There may be no later export.
            time.sleep(min(max(moment - time.time(), 0.0), _MOMENT))
            if later := self._reader.unless_it_changed(source):
                return load_source(self._reader, later)
        return contents


def _about_to_be_sure(contents: Contents) -> float:
    """When a run that was cancelled just now will count as ended, or a loss that was written just now as sure."""
    moments = []
    for invocation in contents.invocations:
        for prompt in invocation.prompts:
            if invocation.exited and prompt.ready_at:
                moments.append(prompt.ready_at)
            if not prompt.ready and not all(run.confirmed for run in prompt.losses):
                moments.append(contents.modified + GRACE)
    return max((moment for moment in moments if moment > contents.seen_at), default=0.0)


def weight_in_memory(prompts: Iterable[Prompt]) -> int:
    return _BYTES_A_CALL * sum(len(run.calls) for prompt in prompts for run in prompt.runs)


class InMemory:
    """Invocations from anywhere. Nothing here needs Claude Code's files."""

    queue = None

    def __init__(self, invocations: Sequence[Invocation]) -> None:
        self._invocations = invocations

    def look(self, is_done: IsDone) -> Look:
        return Look([self._input(number, each) for number, each in enumerate(self._invocations)])

    def _input(self, number: int, invocation: Invocation) -> Input:
        modified = max((trace.end for trace in invocation.traces), default=0.0)
        return Input(number, str(number), (invocation.session,), modified, weight_in_memory(invocation.prompts))

    def load(self, source: int) -> Contents:
        return Contents([self._invocations[source]], [], time.time())
