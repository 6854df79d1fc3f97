"""Run output that lies in a folder, under any name, among other programs' JSON."""

import os
import re
from functools import lru_cache

from subagent_otel.read.discover.files import LOG_ENDINGS, File, Role
from subagent_otel.read.parse.head import has_output_anywhere, read_head
from subagent_otel.read.parse.keep import Keep
from subagent_otel.read.parse.lines import read_document, unreadable
from subagent_otel.read.parse.output import Output
from subagent_otel.read.parse.output_file import read_outputs

_GLANCE = 16 << 10  # Bytes, at each end.
_SIGN = rb'"type"\s*:\s*"(?:result|system)"|"duration_api_ms"'
_OPENING = rb'\W*?\{\s*"'  # After any byte order mark, or the bracket of an array.


def outputs_of_sessions(file: File, keep: Keep) -> list[File]:
    """The file, once for each session that it has output of. Nothing for any other file."""
    if not _is_output(file):
        return []
    sessions = dict.fromkeys(output.session for output in _outputs_in(file, keep))
    return [file._replace(role=Role.OUTPUT, session=session, agent="") for session in sessions]


def read_saved(file: File, keep: Keep) -> list[Output]:
    """`file` is one that `outputs_of_sessions` gave."""
    return [output for output in _outputs_in(file, keep) if output.session == file.session]


def _is_output(file: File) -> bool:
    """A log can have it between other programs' lines. For JSON a glance is enough, however large it is."""
    if file.path.endswith(LOG_ENDINGS) and has_output_anywhere(file.path):
        return True
    try:
        with open(file.path, "rb") as opened:
            ends = opened.read(_GLANCE)
            opened.seek(max(file.size - _GLANCE, len(ends)))
            ends += opened.read(_GLANCE)
    except OSError as error:
        raise unreadable(file.path, error) from None
    ends = ends.replace(b"\0", b"").strip()  # UTF-16 has a NUL beside each letter.
    if b'"session_id"' not in ends or not re.search(_SIGN, ends):
        return False
    return _is_cut_short(file, ends) or read_head(file.path).is_output


def _is_cut_short(file: File, ends: bytes) -> bool:
    """It may then have no whole record, and must not go unnoticed. The cut can come right after an inner bracket."""
    opening = re.match(_OPENING, ends)
    if not opening:
        return False
    closing = b"]" if b"[" in opening[0] else b"}"
    return not (ends.endswith(closing) and read_document(file.path))


def _outputs_in(file: File, keep: Keep) -> list[Output]:
    """They are read once to be found and again to be loaded, so that a folder of any size fits in memory."""
    return _read(file.path, os.path.abspath(file.path), file.size, file.modified, keep)


@lru_cache(maxsize=4)  # One file can have many sessions' output, each of which is loaded by itself.
def _read(path: str, _absolute_path: str, _size: int, modified: float, keep: Keep) -> list[Output]:
    try:
        with open(path, "rb") as file:
            return read_outputs(path, file, keep, modified)
    except OSError as error:
        raise unreadable(path, error) from None
