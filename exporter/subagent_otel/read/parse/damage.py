"""Whether damage in a transcript cost any of its conversation."""

import re
from collections import deque

from subagent_otel.model import Gap
from subagent_otel.read.parse.fields import Json
from subagent_otel.read.parse.lines import Fragment

# A torn line of a type that says nothing of outcomes, or nothing that other lines do not.
_HARMLESS = r'\{[^{]*"(?:type": ?"(?!user|assistant|queue-operation)[\w-]+"|attachment": ?\{)'


class Damage:
    """Each line names the one before it, so a chain that is unbroken lost none of the conversation."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.recent_ids: deque[str] = deque(maxlen=2000)  # The latest first.
        self.undecided: list[tuple[int, Fragment]] = []  # With their line numbers.

    def decide(self, row: Json) -> list[Gap]:
        """The undecided fragments as gaps, if this is a line that can tell."""
        if "parentUuid" not in row:
            return []
        parent = row["parentUuid"] or row.get("logicalParentUuid")
        starts_a_sidechain = not parent and self.recent_ids and row.get("isSidechain")
        if starts_a_sidechain:
            return []
        starts_the_file = not row["parentUuid"] and not self.recent_ids
        unbroken = parent in self.recent_ids or starts_the_file
        gaps = [self._gap(line, fragment, serious=not unbroken) for line, fragment in self.undecided]
        self.undecided.clear()
        return gaps

    def at_the_end(self, fragments: list[tuple[int, Fragment]], at_rest: bool) -> list[Gap]:
        """No later line can show that these lost nothing."""
        gaps = []
        for line, fragment in fragments:
            was_a_record = fragment.text.lstrip("\0").startswith("{")
            may_hide_one = "\0" in fragment.text and not at_rest
            gaps.append(self._gap(line, fragment, serious=was_a_record or may_hide_one))
        return gaps

    def _gap(self, line: int, fragment: Fragment, serious: bool) -> Gap:
        what = "text that is no whole record"
        if fragment.text.startswith("\0"):
            what = "a run of NUL bytes"
        return Gap(self._name, line, f"{what} was left out", serious and not re.match(_HARMLESS, fragment.text))
