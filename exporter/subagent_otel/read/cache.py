"""Parsing each file by its role, and only as far as it has changed."""

from collections.abc import Sequence

from subagent_otel.read.discover.files import File, Role
from subagent_otel.read.parse.agent_meta import read_agent_meta
from subagent_otel.read.parse.keep import Keep
from subagent_otel.read.parse.log import Log
from subagent_otel.read.parse.side_calls import SideCallRecord
from subagent_otel.read.parse.transcript import Transcript
from subagent_otel.read.parse.workflows import read_summary


class ParseCache:
    """Keeps what was read of each file, so that reading it again takes only what was appended.

    A file is read only as far as it reached when it was listed. Later lines could tell of agents whose files are not
    in the list, and of work by a process that had not been seen.
    """

    def __init__(self) -> None:
        self._logs: dict[str, tuple[File, Log]] = {}
        self._transcripts: dict[str, Transcript] = {}

    def parse(self, file: File, keep: Keep, start: int = 0) -> Log:
        """`start` is the byte to begin at, which must be the same each time."""
        seen, log = self._logs.get(file.path, (None, None))
        if log and seen == file:
            return log
        if file.role is Role.AGENT_META:
            log = read_agent_meta(file.path, file.session, file.agent)
        elif file.role is Role.WORKFLOW_SUMMARY:
            log = read_summary(file.path, file.session)
        else:
            if seen and file.size < seen.size:
                self.forget([file])
            log = self._advance(file, keep, start)
        self._logs[file.path] = file, log
        return log

    def _advance(self, file: File, keep: Keep, start: int) -> Log:
        transcript = self._transcripts.get(file.path)
        if not (transcript and transcript.advance(file.size)):
            transcript = _begin(file, keep)
            if start:
                transcript.skip_to(start)
            transcript.advance(file.size)
            self._transcripts[file.path] = transcript
        return transcript.log

    def forget(self, files: Sequence[File]) -> None:
        for file in files:
            self._logs.pop(file.path, None)
            self._transcripts.pop(file.path, None)


def _begin(file: File, keep: Keep) -> Transcript:
    if file.role is Role.SIDE_CALLS:
        return SideCallRecord(file.path, file.session)
    return Transcript(file.path, file.session, file.agent, keep)
