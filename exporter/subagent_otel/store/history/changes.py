"""What a new reading of some sessions may change in the history.

While all their files are there, the new reading is the truth. Once any has gone or is damaged, it can only add.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from msgspec import json
from msgspec.structs import replace

from subagent_otel.model import Outcome
from subagent_otel.store.form import StoredPrompt, StoredTotal
from subagent_otel.store.history.database import unusable
from subagent_otel.store.history.rows import Change, FileSizes, OnDisk, PromptRow, SessionRow, has_lost_any
from subagent_otel.store.history.sessions import PackedSession, SessionForm
from subagent_otel.store.history.tables import History


class Snapshot(NamedTuple):
    """One reading of sessions that are read together. It pickles."""

    stamp: str
    files: FileSizes  # For every one of its sessions.
    sessions: Mapping[str, PackedSession]  # Those with anything in them.
    has_every_prompt: bool = True  # If not, it has some sessions' latest prompts, and all else stays.


def store(history: History, snapshots: Sequence[Snapshot]) -> None:
    def plan() -> Iterator[Change]:
        try:
            for snapshot in snapshots:
                yield from _changes(history, snapshot)
        except (TypeError, ValueError) as error:
            raise unusable(history.path, error) from None

    if snapshots:
        history.change(plan)


def mark_as_gone(history: History, sessions: Iterable[str], stamps: Mapping[str, str]) -> None:
    """`stamps` are from before the folder was listed. A session that was stored since then is on disk."""
    rows = [row for row in map(history.session, sessions) if row]

    def plan() -> Iterator[Change]:
        for row in rows:
            if history.session(row.id) == row and row.stamp == stamps[row.id]:
                yield Change(row._replace(stamp="", on_disk=OnDisk.NONE, revision=row.revision + 1))

    if rows:
        history.change(plan)


def _changes(history: History, snapshot: Snapshot) -> list[Change]:
    read = snapshot.files if snapshot.has_every_prompt else snapshot.sessions
    rows = [history.session(id) or SessionRow(id) for id in read]
    known_files = history.files_with(snapshot.files)
    has_every_file = not has_lost_any(snapshot.files, known_files)
    changes = []
    for row in rows:
        change = _Merge(history, row, snapshot, has_every_file).change()
        session = change.session._replace(
            stamp=snapshot.stamp,
            revision=row.revision + 1,
            read_with=json.encode(sorted(known_files.keys() - {row.id})).decode(),
        )
        known = known_files[row.id]
        grown = {name: size for name, size in snapshot.files[row.id].items() if size > known.get(name, -1)}
        changes.append(change._replace(session=session, files=grown))
    return changes


class _Merge:
    """Of what is stored of one session, and what was read of it now."""

    def __init__(self, history: History, row: SessionRow, snapshot: Snapshot, has_every_file: bool) -> None:
        self._history = history
        self._row = row
        self._snapshot = snapshot
        self._read = snapshot.sessions.get(row.id)
        prompts = self._read.prompts if self._read else []
        self._stored = {prompt.id: stored for prompt in prompts if (stored := history.prompt(prompt.id))}
        # A fork whose original has gone takes the prompts that it copied for its own.
        self._copied = {id for id, stored in self._stored.items() if stored.session != row.id}
        self._positions = self._stored_positions()
        self._in_group = {prompt.id for session in snapshot.sessions.values() for prompt in session.prompts}
        self._is_damaged = self._has_lost_calls_to_damage()
        self._is_whole = has_every_file and not (self._copied or self._is_damaged or self._has_begun_again())

    def _has_lost_calls_to_damage(self) -> bool:
        """A file can be damaged and keep its size, as after a power cut."""
        if not self._read:
            return False
        ids = self._positions if self._snapshot.has_every_prompt else self._stored
        has_a_gap = any(each.gap.serious and each.gap.line for each in self._read.form.gaps)
        if not has_a_gap and self._in_group.issuperset(ids):
            return False
        prompts = [prompt for session in self._snapshot.sessions.values() for prompt in session.prompts]
        read = [json.decode(prompt.form, type=StoredPrompt) for prompt in prompts]
        return not _call_ids(map(self._decoded, ids)) <= _call_ids(read)

    def _stored_positions(self) -> dict[str, int]:
        """By prompt. To add to a long session, those of its latest prompts will do."""
        latest = {id: stored.position for id, stored in self._stored.items() if id not in self._copied}
        if latest and not self._snapshot.has_every_prompt:
            return latest
        return self._history.positions(self._row.id)

    def _has_begun_again(self) -> bool:
        """A file that was removed can be written anew, and grow larger than it was."""
        first = min(self._positions, key=self._positions.__getitem__, default=None)
        if first is None or first in self._in_group or not self._snapshot.has_every_prompt:
            return False
        return self._decoded(first).runs[0].has_transcript

    def change(self) -> Change:
        if self._read is None:
            return Change(self._row._replace(on_disk=OnDisk.SOME if self._row.form is None else OnDisk.NONE))
        if self._is_whole and self._snapshot.has_every_prompt:
            return self._replacing(self._read)
        return self._adding(self._read)

    def _replacing(self, read: PackedSession) -> Change:
        # It may have been first to have a prompt that is now known to be another's. That one stays.
        dropped = [id for id in self._positions if id not in self._in_group]
        is_as_read = len(self._positions) - len(dropped) == len(self._stored) and all(
            self._stored[prompt.id].project == prompt.project for prompt in read.prompts if prompt.id in self._stored
        )
        totals = self._history.totals(self._row.id)
        return Change(
            session=self._row._replace(on_disk=OnDisk.ALL, end=read.end, form=json.encode(read.form)),
            prompts=[self._in_its_first_project(prompt) for prompt in read.prompts if self._differs(prompt)],
            dropped_prompts=dropped,
            totals={id: form for id, form in read.totals.items() if totals.get(id) != form},
            dropped_totals=[id for id in totals if id not in read.totals],
            cached=read.cached if is_as_read else None,
        )

    def _differs(self, prompt: PromptRow) -> bool:
        stored = self._stored.get(prompt.id)
        return stored is None or stored.digest != prompt.digest or stored.position != prompt.position

    def _in_its_first_project(self, prompt: PromptRow) -> PromptRow:
        """Its checkout may have been removed or renamed since."""
        stored = self._stored.get(prompt.id)
        if stored is None or stored.project == prompt.project:
            return prompt
        first = self._decoded(prompt.id)
        form = replace(json.decode(prompt.form, type=StoredPrompt), project=first.project, provenance=first.provenance)
        return prompt._replace(project=first.project, form=json.encode(form))

    def _decoded(self, prompt: str) -> StoredPrompt:
        return json.decode(self._history.form_of_prompt(prompt), type=StoredPrompt)

    def _adding(self, read: PackedSession) -> Change:
        positions = dict(self._positions)
        free_positions = count(max(positions.values(), default=-1) + 1)
        prompts = []
        for prompt in filter(self._adds_something, read.prompts):
            if prompt.id not in positions:
                positions[prompt.id] = next(free_positions)
            prompts.append(self._in_its_first_project(prompt._replace(position=positions[prompt.id])))
        session = self._row._replace(
            on_disk=OnDisk.ALL if self._is_whole else OnDisk.SOME,
            end=max(self._row.end, read.end),
            form=json.encode(self._added_form(read.form, prompts)),
        )
        return Change(session, prompts, totals=self._added_totals(read.totals, set(positions)))

    def _adds_something(self, prompt: PromptRow) -> bool:
        stored = self._stored.get(prompt.id)
        if prompt.id in self._copied or (stored and stored.digest == prompt.digest):
            return False
        if self._is_whole:
            return True
        new = json.decode(prompt.form, type=StoredPrompt)
        if self._is_damaged and new.end <= self._row.end:
            return False  # Where a prompt's first line is lost, its calls pass for another prompt's.
        if stored is None:
            # Agents whose main file has gone are read as a prompt of their own.
            return new.runs[0].has_transcript or not self._positions
        return _carries_on(self._decoded(prompt.id), new)

    def _added_form(self, new: SessionForm, prompts: Sequence[PromptRow]) -> SessionForm:
        agents = {run.agent_id or run.id for row in prompts for run in json.decode(row.form, type=StoredPrompt).runs}
        # That the transcript of an agent is missing is no news, where the history has that agent.
        gaps = [each for each in new.gaps if not each.gap.agent or each.gap.agent in agents]
        if self._row.form is None:
            return replace(new, gaps=tuple(gaps))
        old = json.decode(self._row.form, type=SessionForm)
        gaps = [each for each in old.gaps if each.gap.agent not in agents or not each.gap.agent] + gaps
        return replace(
            new,
            title=new.title or old.title,
            transcripts=new.transcripts or old.transcripts,
            gaps=tuple({json.encode(each): each for each in gaps}.values()),
        )

    def _added_totals(self, read: Mapping[str, bytes], prompts: set[str]) -> dict[str, bytes]:
        stored = self._history.totals(self._row.id)
        added = {}
        for id, form in read.items():
            if stored.get(id) == form or (id in stored and not self._is_whole):
                continue
            covered = json.decode(form, type=StoredTotal).prompts
            if prompts.issuperset(covered) and (covered or not self._copied):
                added[id] = form
        return added


def _call_ids(prompts: Iterable[StoredPrompt]) -> set[str]:
    return {call.id for prompt in prompts for run in prompt.runs for call in run.calls if not call.only_told}


def _carries_on(old: StoredPrompt, new: StoredPrompt) -> bool:
    """Whether `new` is `old` at a later time, with nothing missing."""
    was_running = any(run.outcome is Outcome.RUNNING for run in old.runs)
    if not was_running and len(new.runs[0].calls) <= len(old.runs[0].calls):
        return False
    now = {run.id: run for run in new.runs}
    return all(
        run.id in now and now[run.id].has_transcript >= run.has_transcript and len(now[run.id].calls) >= len(run.calls)
        for run in old.runs
    )
