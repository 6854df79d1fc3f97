import pytest

from tests.support import RECORDINGS, recording
from tests.truth import DAMAGE, modes, problems

pytestmark = pytest.mark.in_process

NAMES = sorted(path.parent.relative_to(RECORDINGS).as_posix() for path in RECORDINGS.glob("*/*/truth.json"))
DAMAGED = ("2.1.358/nested", "2.1.358/killed-parent", "2.1.266/failed-background")


def in_each_mode(names):
    return pytest.mark.parametrize(
        ("name", "mode"), [(name, mode) for name in names for mode in modes(recording(name))]
    )


@in_each_mode(NAMES)
def test_the_commands_tell_the_truth(name, mode, tmp_path):
    assert problems(recording(name), mode, tmp_path) == []


@pytest.mark.parametrize("damage", DAMAGE)
@in_each_mode(DAMAGED)
def test_damage_changes_no_answer(name, mode, damage, tmp_path):
    assert problems(recording(name), mode, tmp_path, damage) == []
