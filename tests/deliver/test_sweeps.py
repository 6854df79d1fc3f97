"""Among many sessions a hook looks only at its own, unless another may owe something."""

import time

import pytest

from subagent_otel.deliver import sweeps
from subagent_otel.read.discover.files import File
from tests.deliver.support import age, alerts, hook_in_process, register
from tests.receiver import Answer, Receiver
from tests.synthetic import plain


@pytest.fixture
def sessions(projects, monkeypatch):
    monkeypatch.setattr(sweeps, "_FEW_FILES", 1)
    made = [plain(projects, seed, start=time.time() - 600) for seed in range(2)]
    for session in made:
        session.main.delegate()
        session.main.reply()
        register(projects, session.id)
    age(projects, 10)
    return made


@pytest.fixture
def receiver(sessions):
    """After the first hook of each session."""
    with Receiver() as receiver:
        for session in sessions:
            assert hook_in_process(session.main.path, receiver)
        yield receiver


def lose_an_agent(session):
    agent = session.main.spawn(background=True)
    agent.die()
    session.main.notify(agent, "failed")


def test_a_later_hook_looks_at_no_other_session(sessions, receiver, monkeypatch):
    own, _ = sessions
    lose_an_agent(own)
    paths = []
    at = File.at
    monkeypatch.setattr(File, "at", lambda path, *rest: paths.append(path) or at(path, *rest))
    hook_in_process(own.main.path, receiver)
    assert all(own.id in path for path in paths)
    assert len(alerts(receiver)) == 1


def test_what_another_hook_failed_to_send_is_sent(sessions, receiver):
    own, other = sessions
    lose_an_agent(other)
    receiver.fault = lambda _: Answer(401)
    hook_in_process(other.main.path, receiver)
    receiver.fault = lambda _: None
    hook_in_process(own.main.path, receiver)
    assert len(alerts(receiver)) == 1


def test_what_a_killed_process_left_is_sent(sessions, receiver, projects):
    own, other = sessions
    other.main.spawn(background=True)
    age(projects, 10)
    register(projects, other.id, pid=2**22 + 1)
    hook_in_process(own.main.path, receiver)
    assert [alert["outcome"] for alert in alerts(receiver)] == ["unfinished"]


@pytest.mark.parametrize("project", ["-repo", "-another"])
def test_a_new_session_is_sent(sessions, receiver, projects, project):
    lose_an_agent(plain(projects, 9, start=time.time(), project=project))
    hook_in_process(sessions[0].main.path, receiver)
    assert len(alerts(receiver)) == 1


def test_an_agent_that_goes_on_from_another_session_is_read_with_that(sessions, receiver):
    own, other = sessions
    agent = other.main.spawn("from before", background=True)
    own.time = other.time + 1
    agent.session = own
    agent.path = own.main.path.with_suffix("") / "subagents" / agent.path.name
    agent.die()
    own.main.notify(agent, "failed")
    hook_in_process(own.main.path, receiver)
    assert [alert["description"] for alert in alerts(receiver)] == ["from before"]


@pytest.mark.parametrize("name", ["SessionStart", "SessionEnd"])
def test_the_first_and_the_last_hook_of_a_session_look_at_all(sessions, receiver, name):
    assert hook_in_process(sessions[0].main.path, receiver, name)


def test_all_are_looked_at_again_after_a_while(sessions, receiver, monkeypatch):
    monkeypatch.setattr(sweeps, "_HOLDS_FOR", 0)
    assert hook_in_process(sessions[0].main.path, receiver)
