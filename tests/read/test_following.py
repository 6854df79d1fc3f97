"""Following a project: a change has only its own sessions listed again, and the same is found as by a whole listing."""

import random
import shutil
import time

import psutil
import pytest

from subagent_otel.cli import options
from subagent_otel.read.discover import again
from subagent_otel.read.discover.files import File
from tests.deliver.support import append, written_in_order
from tests.support import recording, rows, write_rows
from tests.synthetic import Session, plain


def new_reader():
    return options.reader(options.resolved({}), False)


class Followed:
    """What a follower has told of so far."""

    def __init__(self, projects):
        self._follower = new_reader().follow([str(projects)], stage=lambda _: None)
        self.files = {source.name: source.files for source in self._follower.at_the_start().sources}

    def notice(self, *paths):
        changes = self._follower.after(map(str, paths))
        for name in changes.closed:
            self.files.pop(name)
        self.files |= {source.name: source.files for source in changes.sources}


def whole_listing(projects):
    return {source.name: source.files for source in new_reader().find_below(str(projects)).sources}


@pytest.fixture
def looked_at(monkeypatch):
    """The path of each file whose size is asked for."""
    paths = []
    at = File.at
    monkeypatch.setattr(File, "at", lambda path, *rest: paths.append(path) or at(path, *rest))
    return paths


@pytest.mark.parametrize("latest", [1, 50])
@pytest.mark.parametrize("name", ["interactive-session", "forked-after-compact", "blind-workflow", "2.0.77/sigterm"])
def test_after_each_line_it_has_what_a_whole_listing_finds(tmp_path, monkeypatch, name, latest):
    monkeypatch.setattr(again, "_LATEST", latest)
    projects = tmp_path / "projects"
    projects.mkdir()
    followed = Followed(projects)
    for _, path, row in written_in_order(recording(name)):
        copy = projects / path.relative_to(recording(name) / "projects")
        append(copy, row)
        followed.notice(copy)
        assert followed.files == whole_listing(projects), path


def test_an_agent_that_goes_on_in_another_session_joins_the_two(tmp_path):
    first, second = plain(tmp_path, 1), plain(tmp_path, 2)
    agent = first.main.spawn(background=True)
    followed = Followed(tmp_path)
    agent.session = second
    agent.path = second.folder / second.id / "subagents" / agent.path.name
    agent.path.parent.mkdir(parents=True)
    agent.work()
    followed.notice(agent.path)
    assert len(followed.files) == 1


@pytest.mark.parametrize("seed", range(3))
def test_files_that_shrink_or_go_are_found_as_by_a_whole_listing(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(again, "_LATEST", 1)
    projects = shutil.copytree(
        recording("interactive-session") / "projects", tmp_path / "projects", copy_function=shutil.copy
    )
    followed = Followed(projects)
    paths = sorted(projects.rglob("*.jsonl"))
    random.Random(seed).shuffle(paths)
    for path in paths:
        for change in (lambda path=path: write_rows(path, rows(path)[:2]), path.unlink):
            change()
            followed.notice(path)
            assert followed.files == whole_listing(projects), path


def test_a_tool_call_or_a_new_agent_has_no_other_session_looked_at(tmp_path, looked_at):
    session, *_ = [plain(tmp_path, seed) for seed in range(20)]
    followed = Followed(tmp_path)
    looked_at.clear()
    agent = session.main.spawn()
    followed.notice(session.main.path, agent.path, agent.path.parent)
    assert all(session.id in path for path in looked_at)
    assert followed.files == whole_listing(tmp_path)


def test_a_tool_call_has_few_of_its_sessions_earlier_agents_looked_at(tmp_path, looked_at, monkeypatch):
    monkeypatch.setattr(again, "_LATEST", 5)
    session = plain(tmp_path)
    for _ in range(20):
        session.main.delegate()
    time.sleep(0.02)  # For the file system's clock to go on.
    session.main.work()
    followed = Followed(tmp_path)
    looked_at.clear()
    session.main.work()
    followed.notice(session.main.path)
    assert len(looked_at) == 5
    assert followed.files == whole_listing(tmp_path)


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux counts the bytes that a process reads from its cache")
def test_only_new_lines_are_searched_for_the_compaction_that_a_fork_starts_at(tmp_path):
    original = plain(tmp_path, 1)
    original.main.work("x" * 1_000_000)
    Session(tmp_path, 2).main.line("system", subtype="compact_boundary")
    reader = new_reader()
    reader.find_below(str(tmp_path))
    original.main.line("system", subtype="compact_boundary")
    fork = Session(tmp_path, 3)
    fork.main.write(rows(original.main.path)[-1] | {"sessionId": fork.id})
    before = psutil.Process().io_counters().read_chars
    sources = reader.find_below(str(tmp_path)).sources
    assert psutil.Process().io_counters().read_chars - before < 100_000
    assert {original.id, fork.id} in [set(source.members) for source in sources]
