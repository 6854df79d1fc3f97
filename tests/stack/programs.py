"""Find, run and start the third-party programs that install.sh provides."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests

from tests.receiver import eventually, free_port
from tests.support import ROOT

DEPLOY = ROOT / "deploy"
IN_CI = bool(os.environ.get("CI"))  # Read now, since each test's environment is cleared.
THRIFT = {"GOGC": "800", "GOMAXPROCS": "1"}  # Else a program in Go spends much of its time on garbage and idle threads.


def program(name):
    if path := shutil.which(name):
        return path
    reason = f"{name} is not on PATH. Run tests/stack/install.sh DIR, and add DIR/bin to PATH."
    return pytest.fail(reason, pytrace=False) if IN_CI else pytest.skip(reason)


def check(name, *args, stdin=""):
    """What a validator that must succeed prints."""
    command = [program(name), *map(str, args)]
    done = subprocess.run(command, env=os.environ | THRIFT, input=stdin, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def address():
    return f"127.0.0.1:{free_port()}"


def _answers(url):
    try:
        return requests.get(url, timeout=30).status_code < 500
    except requests.ConnectionError:
        return False


@contextmanager
def serving(name, *args, ready, **options):
    """Runs a server in the test's folder until the block ends. It has started when the URL `ready` answers."""
    log = Path(f"{name}.log")
    with log.open("wb") as file:
        usual = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file, "env": os.environ | THRIFT}
        process = subprocess.Popen([program(name), *args], **usual | options)
    try:
        eventually(lambda: process.poll() is not None or _answers(ready), 60)
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        process.kill()
        process.wait()
