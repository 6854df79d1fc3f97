"""A private folder of small JSON files, which the hooks of many agents share."""

import json
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from subagent_otel.errors import Problem

_JOURNAL = "journal"


class Store:
    def __init__(self, folder: str) -> None:
        self.folder = folder

    @contextmanager
    def locked(self) -> Iterator[None]:
        """It lasts until the file is closed, so the system frees the lock of a hook that is killed."""
        with open(self.path("lock"), "ab", opener=_private) as file:
            _lock(file.fileno())
            yield

    def read(self, name: str) -> dict[str, Any] | None:
        try:
            with open(self.path(name), "rb") as file:
                # A hook that is killed as it makes the file leaves it empty.
                stored: dict[str, Any] | None = json.loads(file.read() or b"null")
        except FileNotFoundError:
            return None
        return stored

    def write(self, name: str, value: dict[str, Any]) -> None:
        # In place, as ext4 flushes a file to the disk when it is replaced or emptied.
        with open(self.path(name), "wb", opener=lambda path, flags: _private(path, flags & ~os.O_TRUNC)) as file:
            # One write covers all that was there, so a hook that is killed leaves the old value or the new.
            file.write(json.dumps(value).encode().ljust(os.fstat(file.fileno()).st_size))

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            os.remove(self.path(name))

    def has(self, name: str) -> bool:
        return os.path.exists(self.path(name))

    def read_all(self, prefix: str) -> list[dict[str, Any]]:
        return [self.read(name) or {} for name in os.listdir(self.folder) if name.startswith(prefix)]

    def append(self, entry: dict[str, str]) -> None:
        with open(self.path(_JOURNAL), "ab", opener=_private) as file:
            file.write(f"{json.dumps(entry)}\n".encode())

    def journal(self, offset: int = 0) -> tuple[list[dict[str, str]], int]:
        """The entries from there on, and where they end. It needs no lock: a line that is not whole is left out."""
        try:
            with open(self.path(_JOURNAL), "rb") as file:
                file.seek(offset)
                lines = [line for line in file if line.endswith(b"\n")]
        except OSError:
            lines = []
        entries = []
        for line in lines:
            with suppress(ValueError):  # A full disk tore it, and that hook has told of its fault.
                entries.append(json.loads(line))
        return entries, offset + sum(map(len, lines))

    def path(self, name: str) -> str:
        return os.path.join(self.folder, file_name(name))


def file_name(name: str) -> str:
    """An id comes from outside, and must not lead out of the folder."""
    if name.isascii() and name.replace("-", "").isalnum():
        return name[-200:]
    return f"_{name.encode(errors='replace').hex()[-200:]}"


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


if sys.platform == "win32":

    def _lock(descriptor: int) -> None:
        import msvcrt
        import time

        # Its own way to wait sleeps for a second at a time. Claude Code ends a hook that waits too long.
        while True:
            try:
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
                return
            except PermissionError:
                time.sleep(0.005)

    def sessions_folder() -> str:
        """Each user has a TEMP of their own."""
        folder = os.path.join(os.environ["TEMP"], "subagent-guard")
        os.makedirs(folder, 0o700, exist_ok=True)
        return folder

else:

    def _lock(descriptor: int) -> None:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX)

    def sessions_folder() -> str:
        """Where the plugin keeps a folder for each session. To import tempfile would take longer than a hook may."""
        folder = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"subagent-guard-{os.getuid()}")
        if not os.path.lexists(folder):
            os.makedirs(folder, 0o700, exist_ok=True)
        found = os.lstat(folder)
        if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
            raise Problem(f"{folder} is not a private folder of yours. Remove it, or set TMPDIR to another folder.")
        return folder
