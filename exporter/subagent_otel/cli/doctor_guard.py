"""doctor's section on the guard. The guard is in the gate's package, so its command is asked about the policy."""

import shutil
import subprocess
from collections.abc import Iterator

from subagent_otel import guard_log
from subagent_otel.folders import config_file
from subagent_otel.read.reader import Reader
from subagent_otel.settings import Settings

_NAME = "subagent-guard"


def checks(settings: Settings, reader: Reader) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it tells of something wrong."""
    is_on = reader.is_plugin_on(_NAME)
    command = shutil.which(_NAME)
    if is_on is None:
        yield f"The plugin {_NAME} is not installed. subagent-gate --enforce does not need it.", False
    elif not is_on:
        yield f"The plugin {_NAME} is installed, but your Claude Code settings turn it or all hooks off.", False
    else:
        yield f"The plugin {_NAME} is installed.", False
    if not command and (is_on or settings.guard_policy):
        yield f"The command {_NAME} is not on PATH, so the plugin cannot run it.", bool(is_on)
    if settings.guard_policy:
        yield f"Its policy is {settings.guard_policy}, from {settings.origins['guard_policy']}.", False
        yield from _policy(command, settings.guard_policy)
    elif is_on:
        yield f"It has no policy, so it holds nothing. Set guard_policy in {config_file()}.", True
    lines = guard_log.read()
    for line in lines:
        yield line, line is lines[-1] and guard_log.is_fault(line)
    if not lines and (is_on or settings.guard_policy):
        yield "It has not run.", False


def _policy(command: str | None, path: str) -> Iterator[tuple[str, bool]]:
    if command:
        done = subprocess.run([command, "--check", path], capture_output=True, text=True, errors="replace")
        for line in (done.stdout + done.stderr).splitlines():
            yield line, done.returncode != 0
