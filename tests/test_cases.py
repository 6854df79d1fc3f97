"""Hold the installed commands against each check in tests/cases."""

import json
import shutil

import pytest

from tests.cases.checks import Check, facts
from tests.support import ROOT

pytestmark = pytest.mark.in_process

CASES = ROOT / "tests/cases"


def every_check():
    for path in sorted(CASES.glob("*/*/expect.json")):
        for fields in json.loads(path.read_text(encoding="utf-8"))["checks"]:
            source = path.parent / fields.pop("input")
            alone = fields.pop("alone", False)
            check = Check(**fields)
            words = [source.relative_to(CASES).as_posix(), *check.flags]
            if alone:
                words.append("alone")
            yield pytest.param(source, alone, check, id=" ".join(words))


@pytest.mark.parametrize(("source", "alone", "check"), list(every_check()))
def test_the_commands_give_the_right_answers(source, alone, check, home):
    assert source.exists()
    if alone:
        source = shutil.copyfile(source, home / "output")
    answers = list(facts(source, check))
    assert answers, "the check asks nothing"
    for fact in answers:
        assert fact.holds, str(fact)
