"""Our folders are where version 0.1 had them, which asked platformdirs."""

import os
import sys

import pytest
from platformdirs.macos import MacOS
from platformdirs.unix import Unix

from subagent_otel import folders

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Its paths are those of Linux and macOS.")
VARIABLES = ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME")


@pytest.mark.parametrize("value", ["", "relative", "/chosen/{variable}"])
@pytest.mark.parametrize(("platform", "reference"), [("linux", Unix), ("darwin", MacOS)])
def test_the_folders_are_those_of_platformdirs(monkeypatch, platform, reference, value):
    for variable in VARIABLES:
        monkeypatch.setenv(variable, value.format(variable=variable))
    monkeypatch.setattr(sys, "platform", platform)
    wanted = reference("subagent-otel")
    assert os.path.dirname(folders.config_file()) == wanted.user_config_dir
    assert os.path.dirname(folders.history_file()) == wanted.user_data_dir
    assert folders.state_folder() == wanted.user_state_dir


def test_a_home_that_is_no_full_path_does_not_lead_into_the_checkout(monkeypatch):
    monkeypatch.setenv("HOME", ".")
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    assert not os.path.abspath(folders.config_file()).startswith(os.getcwd())
