"""Keeps every core busy. Tests of delivery and of the stack mostly wait, and the others mostly compute."""

import gc
import os
import shutil
import sys

import pytest

from subagent_otel.garbage import collect_garbage_seldom

WAITING = ("tests/stack/", "tests/deliver/")  # The longest waits are in the first.
MEMORY = "/dev/shm"


def pytest_configure():
    """On a disk, syncing the tests' files and deleting them again can take as long as the tests."""
    collect_garbage_seldom()
    if "TMPDIR" not in os.environ and _can_work_in_memory():
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", MEMORY)


def _can_work_in_memory():
    """Tests write programs too, and Docker by default lets none run from there."""
    if sys.platform != "linux" or not os.access(MEMORY, os.W_OK):
        return False
    return not os.statvfs(MEMORY).f_flag & os.ST_NOEXEC and shutil.disk_usage(MEMORY).free > 1 << 30


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """In the whole suite, some three workers are waiting at any time."""
    cores = yield
    is_whole = not config.option.file_or_dir and not config.option.keyword
    return cores + 3 if is_whole else cores


def pytest_itemcollected(item):
    """One worker takes all the tests of the page, so that one browser starts."""
    if "browser" in item.fixturenames:
        item.add_marker(pytest.mark.xdist_group("browser"))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Spreads the tests that wait among the others, and ends them early, so that no long wait comes last."""
    waiting = [item for folder in WAITING for item in items if item.nodeid.startswith(folder)]
    computing = [item for item in items if not item.nodeid.startswith(WAITING)]
    places = {item: 0.8 * number / len(waiting) for number, item in enumerate(waiting)}
    places |= {item: number / len(computing) for number, item in enumerate(computing)}
    items.sort(key=places.get)


def pytest_collection_finish():
    """What was collected lives to the end, and each full collection of garbage would walk it again."""
    gc.freeze()
