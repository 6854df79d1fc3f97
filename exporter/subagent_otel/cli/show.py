"""subagent-otel show"""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from subagent_otel.cli import options
from subagent_otel.cli.show_question import KEYS, Question, parse_keys
from subagent_otel.console import UNUSABLE, tell
from subagent_otel.cost.prices import Prices
from subagent_otel.errors import Problem
from subagent_otel.folders import history_file
from subagent_otel.settings import WITHOUT_DESTINATIONS, Settings
from subagent_otel.view import terminal, words
from subagent_otel.view.rollup import Rollup
from subagent_otel.view.selection import merged
from subagent_otel.view.summary import SessionSummary
from subagent_otel.writing import replacing

if TYPE_CHECKING:  # Each kind of input, and each view, is imported only if it is needed, to keep starting quick.
    from subagent_otel.cli.show_history import FromHistory
    from subagent_otel.cli.show_inputs import FromFiles


@click.command()
@click.argument("paths", metavar="[PATH...]", nargs=-1)
@click.option("--live", is_flag=True, help="Follow the running subagents.")
@click.option("--agent", metavar="ID", help="Open one agent: its task, calls and answer. The start of an id will do.")
@options.since
@click.option("--by", metavar="KEY[,KEY]", callback=parse_keys, help=f"A table of totals, by {', '.join(KEYS)}.")
@click.option("--lost", is_flag=True, help="List the losses, with what to do. In another view, keep only them.")
@click.option("--project", metavar="NAME", multiple=True, help="Only this project. It can be given more than once.")
@click.option("--type", metavar="TYPE", multiple=True, help="Only agents of this type. It can be given more than once.")
@click.option("--json", is_flag=True, help="Print the rows as JSON.")
@click.option("--csv", is_flag=True, help="Print the rows as CSV.")
@click.option("--html", metavar="FILE", help="Write one self-contained page. `-` is standard output.")
@options.settings("content", "prices", "projects", "settle", "workers")
def show(**flags: Any) -> int:
    """Show what subagents did and cost: one session as a tree, or many as totals.

    PATH is the output of `claude -p` (`-` for standard input), a transcript, a record, a folder of them, or a
    session id. With none it is this project's latest session. With none, and --live, --agent, --since,
    --by, --lost, --project or --type, it is every session, also those that only the history still has.

    Exits 0, or 2 if an input could not be used or nothing was found.
    """
    question = Question(**{name: flags.pop(name) for name in Question._fields})
    question.check()
    settings = options.resolved(flags, WITHOUT_DESTINATIONS)
    if question.live:
        from subagent_otel.cli.show_live import follow

        return follow(question.paths, settings, question.since, question.selection)
    prices = Prices(settings.prices or None)
    if settings.history and not question.paths:
        return _with_the_history(question, settings, prices).give()
    return _from_files(question, settings, prices).give()


def _from_files(question: Question, settings: Settings, prices: Prices) -> "_Answer":
    from subagent_otel.cli.show_inputs import FromFiles

    return _Answer(question, settings, FromFiles(question, settings, prices))


def _with_the_history(question: Question, settings: Settings, prices: Prices) -> "_Answer":
    from subagent_otel.cli.show_history import FromHistory
    from subagent_otel.keeping import has_any_sessions, keeper_for
    from subagent_otel.store.history.database import UnusableHistory

    if not has_any_sessions(settings):
        return _from_files(question, settings, prices)
    answer = None
    try:
        with keeper_for(settings) as keeper:
            inputs = FromHistory(keeper, question, settings, prices)
            if question.is_about_latest_session:
                inputs.update()
            else:
                answer = _Answer(question, settings, inputs)
    except UnusableHistory as trouble:
        tell(f"{trouble} Only the sessions that are still on disk are shown.")
        answer = _from_files(question, settings, prices)
        answer.lacks_the_history = os.path.exists(history_file()) and not question.is_about_latest_session
        return answer
    if keeper.trouble:
        tell(keeper.trouble)
    return answer or _from_files(question, settings, prices)


class _Answer:
    """Making one does all the reading, and prints nothing."""

    def __init__(self, question: Question, settings: Settings, inputs: "FromFiles | FromHistory") -> None:
        self.lacks_the_history = False
        self._question = question
        self._settings = settings
        self._inputs = inputs
        self._summaries = inputs.read()
        self._everything = merged(self._summaries.sessions, question.since)
        # The list of losses also says how many runs were not lost.
        selected = question.selection._replace(lost=False).apply(self._everything)
        self._sessions = inputs.in_full(selected, self._summaries) if selected else []

    def give(self) -> int:
        try:
            if self._everything:
                self._draw(self._sessions)
            elif not self._summaries.problems:
                raise self._nothing_to_show()
        finally:
            for line in self._summaries.troubles():
                tell(line)
        return UNUSABLE if self._summaries.problems else 0

    def _nothing_to_show(self) -> Problem:
        since = self._question.since
        if since is None or self._inputs.is_empty:
            return self._inputs.nothing_found()
        return Problem(f"Nothing has ended since {words.moment(since)}. Give --since an earlier time.")

    def _draw(self, sessions: Sequence[SessionSummary]) -> None:
        question = self._question
        question.selection.check_names(self._everything)
        if not sessions:
            raise Problem("No agent of that type ran in that project. Leave out --project or --type.")
        if question.wants_rows:
            self._print_rows(question.selection.apply(sessions))
        elif question.html:
            self._write_page(question.html, sessions)
        else:
            terminal.write(self._lines(sessions))

    def _lines(self, sessions: Sequence[SessionSummary]) -> Iterable[terminal.Line]:
        question = self._question
        selection = question.selection
        if question.agent:
            from subagent_otel.view.agent import agent_view

            return agent_view(sessions, question.agent, self._summaries.full_runs)
        if question.is_a_tree(sessions):
            from subagent_otel.view.tree import tree

            return tree(sessions[0])
        from subagent_otel.view.overview import Overview

        if question.by and (selected := selection.apply(sessions)):
            return Overview(selected, selection).by(question.by)
        overview = Overview(sessions, selection._replace(lost=False))
        if selection.lost:
            return overview.losses()
        return overview.summary()

    def _print_rows(self, sessions: Sequence[SessionSummary]) -> None:
        from subagent_otel.view.rows import as_csv, as_json

        keys = self._question.by or ("agent",)
        with_content = self._settings.content == "full"
        if self._question.json:
            pieces = as_json(sessions, keys, with_content, skipped=len(self._summaries.problems))
        else:
            pieces = as_csv(sessions, keys, with_content)
        sys.stdout.buffer.writelines(piece.encode() for piece in pieces)

    def _write_page(self, path: str, sessions: Sequence[SessionSummary]) -> None:
        from subagent_otel.view.page import page

        skipped = len(self._summaries.problems)
        if self.lacks_the_history:
            skipped += 1
        pieces = page(sessions, self._summaries.full_runs, self._question.selection, skipped)
        with replacing(path, options.inputs([*self._inputs.names, *self._inputs.files], self._settings)) as file:
            file.writelines(pieces)
        if path != "-":
            terminal.write([terminal.styled(f"Wrote {path}. {words.outcomes(Rollup.of_sessions(sessions))}")])
