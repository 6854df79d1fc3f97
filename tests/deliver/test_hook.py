"""The hook, the config file that it depends on, and the doctor that tells of both."""

import json
import plistlib
import re
import time

import pytest

from subagent_otel.settings import Settings
from tests.deliver.support import fire, hook_event
from tests.receiver import Answer, Receiver
from tests.support import ROOT, export, otel, output, recording
from tests.synthetic import Session, plain


def test_the_hook_sends_from_now_and_makes_up_for_an_outage(home, config):
    projects = home / ".claude/projects"
    (home / "json.py").write_text("raise SystemExit('the checkout was imported')")
    plain(projects, 1).main.close()
    with Receiver(lambda _: Answer(401)) as receiver:
        config.write_text(f'endpoint = "{receiver.url}"\nheaders = {{ api-key = "SECRET" }}\n')
        first = plain(projects, 2, start=time.time() - 5)
        assert "all was sent" in fire(hook_event("Stop", first.main.path))
        assert "HTTP 401" in fire(hook_event("SessionEnd", first.main.path))
        assert "! 20" in otel("doctor").stdout
        receiver.fault = lambda _: None
        config.write_text(f'{config.read_text()}webhook = "{receiver.webhook}"')
        second = plain(projects, 3, start=time.time())
        assert "all was sent" in fire(hook_event("SessionEnd", second.main.path))
    earlier, later = export(first.main.path), export(second.main.path)
    assert receiver.spans in (later + earlier, earlier + later)  # The first hook may still be there to send its own.
    assert receiver.taken[0].headers["api-key"] == "SECRET"


def test_since_the_epoch_is_all_of_history(home):
    projects = home / ".claude/projects"
    old, new = plain(projects, 1, start=time.time() - 600), plain(projects, 2, start=time.time())
    old.main.close()
    with Receiver() as receiver:
        assert "all was sent" in fire(
            hook_event("SessionEnd", new.main.path), "--endpoint", receiver.url, "--since", "1970-01-01T00:00:00Z"
        )
    assert len(receiver.spans) == old.spans + new.spans


@pytest.mark.parametrize(
    ("text", "event", "arguments", "words"),
    [
        ("", "Stop", [], "nowhere to send"),
        ("endpoint = ", "Stop", [], "not valid TOML"),
        ('endpoint = "127.0.0.1:9"', None, [], "given no event"),
        ("", "Stop", ["--no-such-flag"], "command line is wrong"),
    ],
)
def test_whatever_is_wrong_the_hook_is_silent_and_the_log_tells(config, text, event, arguments, words):
    config.write_text(text)
    assert words in fire(hook_event(event) if event else "not JSON", *arguments)


def test_a_flag_wins_over_the_environment_which_wins_over_the_file(config, home):
    config.write_text('content = "none"\nservice_name = "from-file"\n', encoding="utf-8-sig")
    (home / "config.toml").write_text("this file in the checkout is never read")

    def seen(*flags, **env):
        root, agent, *_ = export(output("one-foreground"), *flags, env=env)
        return root["resource"]["service.name"], "claude.agent.description" in agent, "gen_ai.input.messages" in root

    assert seen() == ("from-file", False, False)
    assert seen(SUBAGENT_OTEL_CONTENT="full", OTEL_SERVICE_NAME="from-env") == ("from-env", True, True)
    assert seen("--content", "labels", SUBAGENT_OTEL_CONTENT="full") == ("from-file", True, False)


def test_the_files_headers_go_only_to_the_files_endpoint(config):
    config.write_text('endpoint = "http://127.0.0.1:9"\nheaders = { api-key = "SECRET" }\n')
    with Receiver() as receiver:
        assert otel("export", output("nested"), "--endpoint", receiver.url).returncode == 0
        config.write_text(config.read_text().replace("http://127.0.0.1:9", receiver.url))
        assert otel("export", output("nested"), "--endpoint", f"{receiver.url}/", "--again").returncode == 0
    assert ["api-key" in request.headers for request in receiver.requests if "traces" in request.path] == [False, True]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('endpiont = "x"', "Did you mean endpoint?"),
        ("settle = true", "not a length of time"),
        ('content = "all"', "not one of none, labels, full"),
        ('endpoint = "ftp://SECRET@x"', "it must be a URL"),
        ('headers = "a=SECRET"', "table of text"),
    ],
)
def test_a_bad_setting_is_an_error_that_names_the_file(config, text, words):
    config.write_text(text)
    done = otel("export", output("nested"))
    assert (done.returncode, str(config) in done.stderr, words in done.stderr, "SECRET" in done.stderr) == (
        2,
        True,
        True,
        False,
    )


def test_doctor_shows_settings_sessions_and_whether_the_endpoint_takes_otlp(config):
    with Receiver() as receiver:
        config.write_text(f'webhook = "{receiver.webhook}"\nheaders = {{ api-key = "SECRET" }}\n')
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "CLAUDE_CONFIG_DIR": str(recording("forked-session"))}
        healthy = otel("doctor", env=env)
        receiver.fault = lambda _: Answer(200, (("content-type", "text/html"),), b"<html>")
        sick = otel("doctor", recording("unknown-model") / "projects", env=env)
    lines = [" ".join(line.split()) for line in healthy.stdout.splitlines()]
    assert {
        f"endpoint {receiver.url} OTEL_EXPORTER_OTLP_ENDPOINT",
        f"webhook {receiver.url} {config}",
        "content labels default",
        "Claude Code 2.1.358: 2 sessions",
        f"{receiver.url}/v1/traces accepts OTLP traces over HTTP.",
    } <= set(lines)
    assert (healthy.returncode, "SECRET" in healthy.stdout, receiver.spans, receiver.messages) == (0, False, [], [])
    assert (sick.returncode, "has no price" in sick.stdout, "a web page" in sick.stdout) == (1, True, True)


def test_the_plugin_and_the_service_files_run_our_commands():
    hooks = json.loads((ROOT / "deploy/plugin/hooks/hooks.json").read_text())["hooks"]
    assert {hook["command"] for groups in hooks.values() for hook in groups[0]["hooks"]} == {"subagent-otel hook"}
    assert {"Stop", "SessionEnd"} <= hooks.keys()
    agent = plistlib.loads((ROOT / "deploy/launchd/subagent-otel.plist").read_bytes())
    assert 'subagent-otel" watch' in agent["ProgramArguments"][-1]
    assert "subagent-otel watch\n" in (ROOT / "deploy/systemd/subagent-otel.service").read_text()


@pytest.mark.parametrize("command", [["doctor"], ["export", "--out", "-", "--settle", "0"]], ids=lambda words: words[0])
def test_alike_warnings_are_one_line(projects, command):
    for seed in range(5):
        session = Session(projects, seed)
        session.main.ask()
        session.main.delegate().path.unlink()
        session.main.close()
    done = otel(*command, projects)
    (line,) = [line for line in (done.stdout + done.stderr).splitlines() if "is missing" in line]
    assert line.endswith("(and 4 more like it)")


def test_doctor_takes_every_setting_that_export_and_watch_do():
    def settings_of(command):
        flags = re.findall(r"^  --([\w-]+)", otel(command, "--help").stdout, re.MULTILINE)
        return {flag for flag in flags if flag.replace("-", "_") in Settings._fields}

    assert settings_of("doctor") == settings_of("export") | settings_of("watch")
    with Receiver() as receiver:
        done = otel("doctor", "--webhook", receiver.webhook)
    assert "A webhook is set." in done.stdout
    assert not receiver.requests
