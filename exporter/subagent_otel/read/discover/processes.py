"""Which sessions have a process. Claude Code registers each one in its config folder for as long as it runs."""

import math
import os
import sys
from contextlib import suppress
from functools import cache

from subagent_otel.frozen import Frozen
from subagent_otel.read.parse import fields
from subagent_otel.read.parse.fields import Json
from subagent_otel.read.parse.lines import read_document


class Processes(Frozen):
    """What the registrations say of sessions, by their ids."""

    live: frozenset[str] = frozenset()
    stale: frozenset[str] = frozenset()  # Registered by a process that has gone, as after SIGKILL.
    elsewhere: frozenset[str] = frozenset()  # Registered in a container or on a machine that cannot be seen from here.
    oldest_start: float = math.inf  # Of any live process, whatever its session.

    def plus(self, other: "Processes") -> "Processes":
        return Processes(
            live=self.live | other.live,
            stale=self.stale | other.stale,
            elsewhere=self.elsewhere | other.elsewhere,
            oldest_start=min(self.oldest_start, other.oldest_start),
        )

    def of(self, sessions: set[str]) -> "Processes":
        return self._replace(
            live=self.live & sessions, stale=self.stale & sessions, elsewhere=self.elsewhere & sessions
        )


def registered_in(config_folder: str) -> Processes | None:
    """None if the folder has no registrations at all, as a copy of its transcripts has not."""
    try:
        entries = list(os.scandir(os.path.join(config_folder, "sessions")))
    except OSError:
        return None
    found = Processes()
    for entry in entries:
        # To open anything but a file, such as a FIFO, can hang.
        if entry.name.endswith(".json") and os.path.isfile(entry.path):
            found = found.plus(_registered_by(entry.path))
    return found


def _registered_by(path: str) -> Processes:
    registration = read_document(path)
    pid = fields.count(registration.get("pid"))
    session = frozenset([fields.label(registration.get("sessionId"))])
    if not pid:
        return Processes()
    domain = fields.label(registration.get("pidDomain"))
    if domain and not _is_ours(domain):
        return Processes(elsewhere=session)
    if (started := _start_of(pid, path)) is not None:
        return Processes(live=session, oldest_start=started)
    if not domain and _names_a_folder_that_is_not_here(registration):
        return Processes(elsewhere=session)
    return Processes(stale=session)


def _is_ours(domain: str) -> bool:
    """On Linux it is `linux:MACHINE-ID:pid:[NAMESPACE]`."""
    if sys.platform == "linux":
        return domain == _our_linux_domain()
    return domain.partition(":")[0] == sys.platform


@cache
def _our_linux_domain() -> str:
    machine = namespace = ""
    with suppress(OSError), open("/etc/machine-id", encoding="ascii", errors="replace") as file:
        machine = file.read().strip()
    with suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
    return f"linux:{machine}:{namespace}"


def _names_a_folder_that_is_not_here(registration: Json) -> bool:
    """Older versions do not say whose pid it is. A container has working folders of its own."""
    cwd = registration.get("cwd")
    return isinstance(cwd, str) and not os.path.isdir(cwd)


def _start_of(pid: int, registration: str) -> float | None:
    """None if it has gone."""
    # Not os.kill(pid, 0): on Windows that ends the process.
    import psutil

    try:
        process = psutil.Process(pid)
        # The file stays after SIGKILL, and its pid can go to a later process.
        is_the_same = process.create_time() <= os.path.getmtime(registration) + 5
        if is_the_same and process.status() != psutil.STATUS_ZOMBIE:
            return process.create_time()
    except psutil.AccessDenied:
        return 0.0
    except (psutil.Error, OSError, OverflowError):
        pass
    return None
