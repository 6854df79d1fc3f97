"""The user's folders for our files. They are those of platformdirs, which would add a tenth to the gate's time."""

import os
import sys

_APP = "subagent-otel"


def config_file() -> str:
    return os.path.join(_folder("XDG_CONFIG_HOME", "~/.config"), "config.toml")


def state_folder() -> str:
    return _folder("XDG_STATE_HOME", "~/.local/state")


def history_file() -> str:
    return os.path.join(_folder("XDG_DATA_HOME", "~/.local/share"), "history.sqlite")


def _folder(variable: str, on_linux: str) -> str:
    usual = on_linux
    if sys.platform == "darwin":
        usual = "~/Library/Application Support"
    elif sys.platform == "win32":
        variable = "LOCALAPPDATA"
        usual = r"~\AppData\Local"
    chosen = os.environ.get(variable, "")
    if os.path.isabs(chosen):
        return os.path.join(chosen, _APP)
    # From the root, so that even a user with no home has no file of ours looked for in the checkout.
    return os.path.join(os.sep, os.path.expanduser(usual), _APP)
