"""A short log for a hook, which may print nothing. `doctor` shows it."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress

from subagent_otel.folders import state_folder
from subagent_otel.text import harmless

_KEPT = 20


class LastLines:
    def __init__(self, name: str) -> None:
        self._name = name

    def read(self) -> list[str]:
        with suppress(OSError), open(self._path(), encoding="utf-8", errors="replace") as file:
            return file.read().splitlines()
        return []

    def write(self, messages: Sequence[str]) -> None:
        """Each message is kept once, with the last time that it was true."""
        new = [harmless(message) for message in messages]
        stamp = time.strftime("%Y-%m-%d %H:%M:%S ")
        lines = [line for line in self.read() if line[len(stamp) :] not in new] + [stamp + message for message in new]
        with suppress(OSError):
            os.makedirs(state_folder(), 0o700, exist_ok=True)
            draft = f"{self._path()}.{os.getpid()}"  # Several hooks can write at once.
            with open(draft, "w", encoding="utf-8") as file:
                os.chmod(draft, 0o600)
                file.writelines(f"{line}\n" for line in lines[-_KEPT:])
            os.replace(draft, self._path())

    def _path(self) -> str:
        return os.path.join(state_folder(), self._name)
