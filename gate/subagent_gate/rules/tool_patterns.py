"""Patterns for tool calls, as Claude Code's permission rules write them: `Tool` or `Tool(specifier)`."""

import os
import posixpath
import re
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from subagent_gate.rules.shell import simple_commands, ways_to_write
from subagent_otel.frozen import Frozen

_SHAPE = re.compile(r"([\w.*-]+)(?:\((.+)\))?", re.DOTALL)
_TWO_IN_ONE = re.compile(r"\)[\s,]+[A-Z]\w+\(")
_EDITING = ("Edit", "MultiEdit", "NotebookEdit", "Write")
_ALSO_COVERS = {"Edit": _EDITING, "Task": ("Agent",)}
_PATH_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class ToolPattern(Frozen):
    tool: str
    specifier: str  # Empty for any call.

    @staticmethod
    def parse(words: str) -> "ToolPattern":
        shape = _SHAPE.fullmatch(words)
        if not shape or _TWO_IN_ONE.search(words):
            raise ValueError(f"{words!r} is not one pattern such as Read, Bash(gh pr comment *) or mcp__github__*.")
        tool = shape[1]
        specifier = (shape[2] or "*").strip()
        if specifier == "*":
            specifier = ""
        if tool.startswith("mcp__") and specifier:
            raise ValueError(f"an MCP tool's arguments cannot be matched. Write {tool} alone.")
        if tool.startswith("mcp__") and tool.count("__") == 1 and "*" not in tool:
            tool += "__*"
        return ToolPattern(tool, specifier)

    def is_for(self, tool: str) -> bool:
        return _matches(tool, self.tool) or tool in _ALSO_COVERS.get(self.tool, ())

    def matches(self, subject: str, cwd: str, only_unhidden: bool = False) -> bool:
        """`subject` is the command, path or URL of a call of its tool, made in the folder `cwd`."""
        if not self.specifier:
            return True
        if self.tool in ("Read", *_EDITING):
            return _matches_path(subject, self.specifier, cwd)
        if self.tool == "WebFetch" and self.specifier.startswith("domain:"):
            return _matches(_host(subject), self.specifier.removeprefix("domain:").lower())
        specifier = re.sub(r":\*$", " *", self.specifier)
        if self.tool in ("Bash", "PowerShell"):
            return _matches_commands(subject, specifier, only_unhidden)
        return _matches_words(subject, specifier) or _matches(subject, self.specifier)


def _matches(text: str, pattern: str) -> bool:
    """Only `*` is a wildcard."""
    return fnmatchcase(text, re.sub(r"[?[]", r"[\g<0>]", pattern))


def _matches_words(text: str, pattern: str) -> bool:
    """`ls *` stands for `ls` too."""
    return _matches(text, pattern) or _matches(text, pattern.removesuffix(" *"))


def _matches_commands(line: str, specifier: str, only_unhidden: bool = False) -> bool:
    ran = [way for words in simple_commands(line, only_unhidden) for way in ways_to_write(words)]
    wanted = [" ".join(words) for words in simple_commands(specifier, only_unhidden)]
    return bool(wanted) and all(any(_matches_words(command, pattern) for command in ran) for pattern in wanted)


def _host(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _matches_path(path: str, specifier: str, cwd: str) -> bool:
    """As in .gitignore, a bare name matches at any depth, and a folder matches all that is in it."""
    root = _as_posix(cwd)
    if specifier.startswith("//"):
        root = ""
    elif specifier.startswith("~/"):
        root = _as_posix(os.path.expanduser("~"))
    elif "/" not in specifier.rstrip("/"):
        specifier = f"**/{specifier}"
    pieces = re.split(r"(\*\*/|\*\*|\*|\?)", re.sub(r"^[~.]?/+", "", specifier).rstrip("/"))
    below_root = "".join(_PATH_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces)
    whole_path = posixpath.normpath(posixpath.join("/", _as_posix(cwd), _as_posix(path)))
    return bool(re.fullmatch(f"{re.escape(root)}/{below_root}(?:/.*)?", whole_path))


def _as_posix(path: str) -> str:
    r"""A permission rule writes C:\src as /c/src."""
    path = re.sub(r"^([A-Za-z]):", lambda drive: f"/{drive[1].lower()}", path)
    return path.replace("\\", "/").rstrip("/")
