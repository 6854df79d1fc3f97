"""All that names our version names the same one, and the project's own workflows are sound."""

import json
import re

import pytest

from subagent_otel import __version__
from tests import platforms
from tests.stack.programs import check
from tests.support import ROOT


@pytest.mark.parametrize("plugin", ["plugin", "guard-plugin"])
def test_a_plugin_has_the_version(plugin):
    manifest = json.loads((ROOT / "deploy" / plugin / ".claude-plugin/plugin.json").read_text())
    assert manifest["version"] == __version__


def test_the_changelogs_newest_release_is_the_version():
    assert re.search(r"(?m)^## (\d.*)", (ROOT / "CHANGELOG.md").read_text())[1] == __version__


def test_the_examples_and_the_manual_pin_the_version():
    files = [*ROOT.glob("examples/ci/*"), *ROOT.glob("docs/*.md"), ROOT / "README.md"]
    pins = {pin for file in files for pin in re.findall(r"YOUR-ORG/[\w./-]+@([\w.]+)", file.read_text())}
    assert pins == {f"v{__version__}"}


def test_actionlint_passes_our_own_workflows():
    assert check("actionlint", *ROOT.glob(".github/workflows/*.yml")) == ""


def test_each_file_that_a_platform_names_is_there():
    patterns = platforms.NOT_ON_MACOS + platforms.ON_WINDOWS
    assert [pattern for pattern in patterns if not any(ROOT.glob(f"tests/{pattern}"))] == []
