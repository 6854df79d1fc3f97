"""Putting a report everywhere that it was asked for."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import click

from subagent_gate.paths import Wanted
from subagent_gate.report import Report, Verdict
from subagent_gate.reports import text
from subagent_otel.console import is_own_terminal, tell
from subagent_otel.errors import Problem
from subagent_otel.model import Invocation, Run
from subagent_otel.text import plural
from subagent_otel.writing import replacing

if TYPE_CHECKING:
    from subagent_gate.recording import Recorder


class ReportFlags(NamedTuple):
    format: str
    junit: str | None
    markdown: str | None
    record: str | None
    report_only: bool
    retryable_exit_code: int | None
    export: bool
    export_timeout: float

    @property
    def files(self) -> list[str]:
        return [path for path in (self.junit, self.markdown, self.record) if path]


class Publisher:
    def __init__(self, flags: ReportFlags, wrapped: bool, environ: Mapping[str, str]) -> None:
        """If `wrapped`, standard output is the command's, and the report goes to standard error."""
        self.flags = flags
        self.recorder: Recorder | None = None
        self._wrapped = wrapped
        self._environ = environ
        self._in_actions = environ.get("GITHUB_ACTIONS") == "true"
        self._json_is_on_stderr = wrapped and flags.format == "json"  # Then nothing else may be.
        self._warnings: list[str] = []

    @property
    def shows_error_text(self) -> bool:
        return self.flags.format == "text" and is_own_terminal(on_stderr=self._wrapped)

    @property
    def wanted(self) -> Wanted:
        flags = self.flags
        return Wanted(
            rows=bool(flags.markdown) or self._in_actions,
            agents=bool(flags.junit),
            invocations=flags.export or bool(flags.record),
        )

    def warn(self, warning: str) -> None:
        self._warnings.append(warning)
        self._tell(f"warning: {warning}")

    def log(self, line: str) -> None:
        """Something that happened while the command ran."""
        self._warnings.append(line)
        self._tell(line)

    def publish(self, report: Report, invocations: Sequence[Invocation], inputs: Sequence[str]) -> int:
        """Returns the exit code."""
        for warning in report.warnings:
            self.warn(warning)
        # The verdict comes first where it can, in case the job is stopped during an export.
        if not self._json_is_on_stderr:
            self._print(report)
        if self._in_actions:
            self._to_github(report)
        self._write_files(report, inputs)
        if self.recorder:
            self.recorder.write(report, invocations, inputs)
        if self.flags.export and report.inputs:
            self._export([each for each in invocations if each.prompts])
        if self._json_is_on_stderr:
            self._print(report)
        return 0 if self.flags.report_only else report.exit_code

    def _tell(self, line: str) -> None:
        if not self._json_is_on_stderr:
            tell(line)

    def _print(self, report: Report) -> None:
        if self.flags.format == "json":
            from subagent_gate.reports import json

            click.echo(json.render(report, self._warnings), nl=False, err=self._wrapped)
        else:
            click.echo(text.render(report, self.shows_error_text), nl=False, err=self._wrapped)
        for line in report.unjudged:
            self._tell(line)
        if self.flags.report_only and report.verdict is not Verdict.PASS:
            self._tell(f"Without --report-only, the gate's exit code would be {report.exit_code}.")

    def _to_github(self, report: Report) -> None:
        from subagent_gate.reports import github, markdown

        if not self._json_is_on_stderr:
            click.echo(github.annotations(report, self.flags.report_only), nl=False, err=True)
        files = {
            "GITHUB_OUTPUT": github.outputs(report),
            "GITHUB_STEP_SUMMARY": markdown.render(report, self.flags.report_only),
        }
        for variable, content in files.items():
            try:
                if path := self._environ.get(variable):
                    _append(path, content)
            except Problem as problem:
                # Nobody asked for these, and a container can inherit the variables without the files.
                self.warn(f"{variable}: {problem}")

    def _write_files(self, report: Report, inputs: Sequence[str]) -> None:
        contents = {}
        if self.flags.junit:
            from subagent_gate.reports import junit

            contents[self.flags.junit] = junit.render(report)
        if self.flags.markdown:
            from subagent_gate.reports import markdown

            contents[self.flags.markdown] = markdown.render(report, self.flags.report_only)
        for path, content in contents.items():
            with replacing(path, inputs, make_folder=True) as file:
                file.write(content.encode())

    def _export(self, invocations: Iterable[Invocation]) -> None:
        try:
            from subagent_otel.api import export

            # A wrapped run is this pipeline's even if it printed no JSON.
            traceparent = self._environ.get("TRACEPARENT") if self._wrapped else None
            bare = [without_excerpts(each) for each in invocations]
            sent = export(bare, traceparent=traceparent, deadline=self.flags.export_timeout)
        except Exception as error:
            self.warn(f"the export failed, which changes no verdict. {cause(error)}")
            return
        for warning in sent.warnings:
            self.warn(warning)
        if sent.alerts:
            self._tell(f"Posted {plural(sent.alerts, 'alert')} to the webhook.")
        if len(sent.traces) == 1:
            self._tell(f"Exported trace {sent.traces[0]}.")
        elif sent.traces or not sent.alerts:
            self._tell(f"Exported {plural(len(sent.traces), 'trace')}.")


def without_excerpts(invocation: Invocation) -> Invocation:
    """What was read for a rule or for the terminal must not be sent, whatever `content` is set to."""

    def bare(run: Run) -> Run:
        return run._replace(task="", error_text="", tools=tuple(call._replace(subject="") for call in run.tools))

    prompts = tuple(prompt._replace(runs=tuple(map(bare, prompt.runs))) for prompt in invocation.prompts)
    as_observed = invocation.as_observed and without_excerpts(invocation.as_observed)
    return invocation._replace(prompts=prompts, as_observed=as_observed)


def cause(error: Exception) -> str:
    """The text of an error that is not ours could hold content or a secret."""
    return str(error) if isinstance(error, Problem) else f"{type(error).__name__}."


def _append(path: str, content: str) -> None:
    try:
        with open(path, "a", encoding="utf-8") as file:
            file.write(content)
    except OSError as error:
        raise Problem(f"{path} cannot be written: {error.strerror}. Check the path and its permissions.") from None
