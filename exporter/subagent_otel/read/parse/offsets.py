"""Where a recent line of a transcript starts. The search goes back from the end, and no further than it must."""

import re
from contextlib import suppress

_BLOCK = 1 << 13
_TOTAL = re.compile(rb'"type": ?"cost-state"')


def offset_of(path: str, size: int, message: str, with_the_total_before: bool) -> int:
    """Of the line of the user's message with that id, or of the last total before it. 0 if it is not found."""
    line_id = message.rpartition("@")[0].encode(errors="replace")
    patterns = [re.compile(rb'"uuid": ?"%b"' % re.escape(line_id))]
    if with_the_total_before:
        patterns.append(_TOTAL)
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        start = size
        block = _BLOCK
        while start:
            start = file.seek(max(size - block, 0))
            if offset := _offset_in(file.read(size - start), patterns):
                return start + offset
            block *= 4
    return 0


def _offset_in(data: bytes, patterns: list[re.Pattern[bytes]]) -> int:
    """Each pattern is looked for before the line of the one before."""
    offset = len(data)
    for pattern in patterns:
        last = max((match.start() for match in pattern.finditer(data, 0, offset)), default=0)
        offset = data.rfind(b"\n", 0, last) + 1
    return offset
