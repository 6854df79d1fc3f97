"""Which tests run on macOS and on Windows, and how they get a scratch home there. Linux runs all of them."""

import sys
from fnmatch import fnmatch

import pytest

# install.sh has the stack's servers only for Debian, and the action's tests stand in for a Linux runner.
NOT_ON_MACOS = ("stack/test_*.py", "gate/test_action.py")
# The other files need signals, a POSIX shell, a terminal, file modes, or the paths of our files on Linux.
ON_WINDOWS = (
    "test_cases.py",
    "test_recordings.py",
    "test_starts.py",
    "deliver/test_sending.py",
    "deliver/test_traces.py",
    "gate/test_explain.py",
    "gate/test_limits.py",
    "gate/test_policy.py",
    "gate/test_recovery.py",
    "gate/test_reports.py",
    "gate/test_rules.py",
    "gate/test_signs.py",
    "gate/test_together.py",
    "guard/test_recovery.py",
    "read/test_cost.py",
    "read/test_denials.py",
    "read/test_gateways.py",
    "read/test_one_agent.py",
    "read/test_*_table.py",
    "read/test_outcomes.py",
    "read/test_properties.py",
    "read/test_workflows.py",
    "store/test_form.py",
    "store/test_same_answers.py",
    "view/test_summary.py",
    "view/test_totals.py",
)


def runs_on(platform, file):
    """`file` is a path from the folder of the tests."""
    if platform == "win32":
        return any(fnmatch(file, pattern) for pattern in ON_WINDOWS)
    if platform == "darwin":
        return not any(fnmatch(file, pattern) for pattern in NOT_ON_MACOS)
    return True


class LeftOut(pytest.File):
    """Is skipped without being imported, since it may import what this system lacks."""

    def collect(self):
        pytest.skip(f"tests/platforms.py leaves this file out on {sys.platform}.")


def home_variables(home):
    """They put our files below `home`, and where Linux has them, as far as the system allows."""
    variables = {"HOME": home}
    if sys.platform == "darwin":
        variables["XDG_CONFIG_HOME"] = home / ".config"
        variables["XDG_DATA_HOME"] = home / ".local/share"
        variables["XDG_STATE_HOME"] = home / ".local/state"
    if sys.platform == "win32":
        variables["USERPROFILE"] = home
        variables["LOCALAPPDATA"] = home / ".local/share"
        variables["TEMP"] = home.parent
        variables["PYTHONUTF8"] = 1  # The tests read a command's output as UTF-8.
    return {name: str(value) for name, value in variables.items()}
