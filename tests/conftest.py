import os
import signal
import sys

import pytest

from tests import in_process, support
from tests.forking import Forker
from tests.platforms import LeftOut, home_variables, runs_on

pytest_plugins = ["tests.pace"]

LOCALE = {"LANG": "C.UTF-8"}


def pytest_addoption(parser):
    parser.addoption("--no-fork", action="store_true", help="start every command from nothing, as a user does")


def pytest_configure():
    """`./run test &`, nohup and perf ignore some signals. Commands would inherit that, but not a handler."""
    if sys.platform == "win32":
        return
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGUSR2):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_pycollect_makemodule(module_path, parent):
    if runs_on(sys.platform, module_path.resolve().relative_to(support.ROOT / "tests").as_posix()):
        return None
    return LeftOut.from_parent(parent, path=module_path)


@pytest.fixture(scope="session")
def forker():
    forker = Forker(LOCALE)
    yield forker
    forker.close()


@pytest.fixture(autouse=True)
def quick_start(request, forker, monkeypatch):
    """Windows cannot fork, and the system libraries of macOS are not safe after one."""
    starts_for_real = request.config.getoption("no_fork") or request.node.get_closest_marker("no_fork")
    if sys.platform == "linux" and not starts_for_real:
        monkeypatch.setattr(support, "forker", forker)
        if request.node.get_closest_marker("in_process"):
            monkeypatch.setattr(support, "in_process", in_process)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test gets a scratch HOME as its working folder, and an environment with nothing of this machine's."""
    folder = tmp_path / "home"
    folder.mkdir()
    for name in os.environ.keys() - {"PATH", "PYTEST_CURRENT_TEST", "SYSTEMROOT"}:
        monkeypatch.delenv(name)
    for name, value in (home_variables(folder) | LOCALE).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(folder)
    return folder
