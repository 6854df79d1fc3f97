"""Runs a command's own entry point in the test's process, for tests that only hold its answers against many inputs."""

import io
import os
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest

from subagent_gate import start
from subagent_otel import cli

ENTRY_POINTS = {"subagent-otel": cli.main, "subagent-gate": start.main}


def can_run(command, stdin):
    """Anything that reads standard input, wraps a command or goes on running needs a process of its own."""
    needs_a_process = stdin or {"--", "watch", "hook", "--live", "/dev/stdin"}.intersection(command)
    return Path(command[0]).name in ENTRY_POINTS and not needs_a_process


def run(command, env):
    stdin, stdout, stderr = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8") for _ in range(3))
    with mock.patch.dict(os.environ, env), mock.patch.multiple(sys, argv=command, stdin=stdin):
        time.tzset()
        with redirect_stdout(stdout), redirect_stderr(stderr), pytest.raises(SystemExit) as leaving:
            ENTRY_POINTS[Path(command[0]).name]()
    time.tzset()
    return subprocess.CompletedProcess(command, leaving.value.code, _text(stdout), _text(stderr))


def _text(stream):
    stream.seek(0)
    return stream.read()
