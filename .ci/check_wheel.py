"""Builds the wheel, and tries it as a user gets it: in a clean environment, with nothing of the checkout."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLE = ROOT / "examples/review/run.jsonl"
PIP = ["-m", "pip", "--quiet", "--disable-pip-version-check"]


def require(fact: object, complaint: str) -> None:
    if not fact:
        sys.exit(complaint)


def build(folder: Path) -> Path:
    subprocess.run([sys.executable, *PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    (wheel,) = folder.glob("*.whl")
    return wheel


def tracked(*paths: str) -> set[str]:
    """What git has there, without the first folder of each path."""
    found = subprocess.check_output(["git", "ls-files", *paths], cwd=ROOT, text=True).splitlines()
    return {path.partition("/")[2] for path in found}


def check_files(wheel: Path) -> None:
    """The prices, the page, the demo and the stack go with the code."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    stack = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    wanted = tracked("exporter", "gate") | {f"subagent_otel_stack/{path}" for path in tracked(*stack)}
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    require(wanted <= packed, f"The wheel lacks {sorted(wanted - packed)}.")
    require(packed <= wanted, f"The wheel holds files that git does not: {sorted(packed - wanted)}.")


class User:
    """Has installed the wheel, and has an empty home."""

    def __init__(self, wheel: Path, scratch: Path) -> None:
        venv.create(scratch / "venv", with_pip=True, symlinks=os.name != "nt")
        self.commands = Path(sysconfig.get_path("scripts", "venv", {"base": str(scratch / "venv")}))
        subprocess.run([self.commands / "python", *PIP, "install", wheel], check=True)
        self.home = scratch / "home"
        self.home.mkdir()
        self.env = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        self.env |= dict.fromkeys(("HOME", "TMPDIR", "USERPROFILE", "LOCALAPPDATA", "TEMP"), str(self.home))

    def run(self, program: str, *args: str | Path, prints: str = "", code: int = 0, stdin: str = "") -> None:
        words = " ".join([program, *map(str, args)])
        print(f"$ {words}", flush=True)
        done = subprocess.run(
            [self.commands / program, *args], input=stdin.encode(), env=self.env, cwd=self.home, capture_output=True
        )
        said = (done.stdout + done.stderr).decode(errors="replace")
        require(done.returncode == code, f"{words} exited {done.returncode}, and not {code}:\n{said}")
        require(prints in said, f"{words} did not print {prints!r}:\n{said}")


def check_commands(user: User, version: str) -> None:
    for program in ("subagent-otel", "subagent-gate", "subagent-guard"):
        user.run(program, "--version", prints=version)
    user.run("subagent-otel", "demo", prints="killed")
    user.run("subagent-otel", "demo", "--write", "demo")
    require((user.home / "demo/compose.yaml").is_file(), "subagent-otel demo wrote no stack.")
    user.run("subagent-otel", "export", EXAMPLE, "--out", "-", prints="claude.cost_usd")
    user.run("subagent-otel", "show", EXAMPLE, "--html", "-", prints="</html>")
    user.run("subagent-gate", EXAMPLE, prints="killed", code=1)
    user.run("subagent-gate", "--warn", "lost", EXAMPLE, prints="killed")


def check_guard(user: User) -> None:
    """Under a limit of one call, it lets a subagent's first through and denies its second."""
    policy = user.home / "policy.toml"
    policy.write_text("max_agent_tool_calls = 1")
    user.env["SUBAGENT_GUARD_POLICY"] = str(policy)
    user.run("subagent-guard", "--write-plugin", "plugin")
    require((user.home / "plugin/hooks/hooks.json").is_file(), "subagent-guard wrote no plugin.")

    def send(name: str, prints: str = "", **fields: object) -> None:
        event = {"hook_event_name": name, "session_id": "s1", "transcript_path": str(user.home / "s1.jsonl")}
        user.run("subagent-guard", stdin=json.dumps(event | fields), prints=prints)

    agent = {"agent_id": "a1", "agent_type": "general-purpose"}
    send("UserPromptSubmit", prompt="Review.")
    send("SubagentStart", prints="Your limits", **agent)
    send("PreToolUse", tool_name="Read", tool_input={}, tool_use_id="t1", **agent)
    send("PreToolUse", prints='"deny"', tool_name="Read", tool_input={}, tool_use_id="t2", **agent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tag", help="the release's tag, which must be v and the version")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="where to put the wheel if it passes")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        wheel = build(Path(scratch))
        version = wheel.name.split("-")[1]
        require(options.tag in (None, f"v{version}"), f"The tag is {options.tag}, but the version is {version}.")
        check_files(wheel)
        user = User(wheel, Path(scratch))
        check_commands(user, version)
        check_guard(user)
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
            shutil.copy(wheel, options.keep)
    print(f"{wheel.name} passes.")


if __name__ == "__main__":
    main()
