"""What spares `watch` and the hook work, for one destination. To lose a memo costs only time.

They lie among the stamps of what is done in the record of what was sent, so that they go when those do.
"""

from contextlib import suppress
from typing import TypeVar

from msgspec import DecodeError, json

from subagent_otel.deliver.destinations.base import Destination
from subagent_otel.deliver.inputs import Input
from subagent_otel.deliver.passages import Passage
from subagent_otel.deliver.planning import owes_nothing, since_for
from subagent_otel.frozen import Frozen
from subagent_otel.keeping import release
from subagent_otel.read.bookmark import Bookmark
from subagent_otel.store.database import Locked
from subagent_otel.store.ledger import Stamp, digest

_Memo = TypeVar("_Memo", bound=Frozen)


def recall(destination: Destination, name: str, kind: type[_Memo]) -> _Memo | None:
    """Only what this release noted."""
    for stamp in destination.ledger.done([Stamp(_key(destination, name, kind), "")]):
        noted_by, _, memo = stamp.state.partition(" ")
        with suppress(DecodeError):
            if noted_by == release():
                return json.decode(memo, type=kind)
    return None


def note(destination: Destination, name: str, memo: Frozen) -> None:
    stamp = Stamp(_key(destination, name, type(memo)), f"{release()} {json.encode(memo).decode()}")
    with suppress(Locked):
        destination.ledger.record_done([(stamp, 0.0)])


def _key(destination: Destination, name: str, kind: type) -> str:
    return digest(f"{kind.__name__} {destination.variant} {name}")


class _Delivered(Frozen):
    """Nothing that ended since then is owed from before the bookmark."""

    bookmark: Bookmark
    since: float


def bookmark_of(destination: Destination, input: Input, any_since: bool = False) -> Bookmark | None:
    """With `any_since`, it is not to be delivered from."""
    delivered = recall(destination, input.name, _Delivered)
    if delivered and (any_since or delivered.since <= since_for(destination, input)):
        return delivered.bookmark
    return None


def move_bookmark(destination: Destination, input: Input, passage: Passage) -> None:
    """Only if the record shows that the destination has it all."""
    shorter = passage.shorter
    if not (shorter and shorter.bookmark):
        return
    with suppress(Locked):
        if passage.bookmark and passage.bookmark != bookmark_of(destination, input):
            return
        # The shorter one too: a compaction's call can have been sent with the prompt before its own.
        if all(owes_nothing(destination, input, each.contents) for each in (passage, shorter)):
            note(destination, input.name, _Delivered(shorter.bookmark, since_for(destination, input)))
