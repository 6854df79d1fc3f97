"""The commands and the code that the manual's pages show."""

import re
from typing import NamedTuple

from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
_BLOCK_OR_INLINE = re.compile(r"(?ms)^```(\w*)\n(.*?)^```$|`(subagent-(?:otel|gate|guard) [^`]+)`")


class Example(NamedTuple):
    command: str
    exports: str = ""  # The `export` lines above it in its block.
    shown: str | None = None  # The output that the page gives, with `...` for lines that it leaves out.


def blocks(page, language):
    return [text for named, text, _ in _BLOCK_OR_INLINE.findall(page.read_text(encoding="utf-8")) if named == language]


def examples(page):
    for language, text, inline in _BLOCK_OR_INLINE.findall(page.read_text(encoding="utf-8")):
        if inline:
            yield Example(inline)
        elif language == "console":
            command, shown = text.removeprefix("$ ").split("\n", 1)
            yield Example(command, shown=shown)
        elif language == "sh":
            yield from _lines(text)


def _lines(block):
    exports = ""
    for line in block.splitlines():
        command = re.sub(r"(^| +)# .*", "", line)
        if command.startswith("export "):
            exports += f"{command}\n"
        elif command:
            yield Example(command, exports)
