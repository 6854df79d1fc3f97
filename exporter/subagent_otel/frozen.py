"""The base of our immutable values."""

from typing import Any, Self, dataclass_transform

from msgspec import Struct
from msgspec.structs import replace


@dataclass_transform(frozen_default=True)
class Frozen(Struct, frozen=True):
    """Beside a `NamedTuple`, a class of these is defined five times as fast, and so is a value made.

    What the guard's hook imports uses `NamedTuple`, since to import msgspec would take longer than the hook does.
    """

    def _replace(self, **changes: Any) -> Self:
        return replace(self, **changes)
