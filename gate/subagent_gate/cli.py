"""The subagent-gate command."""

import os
from functools import partial
from typing import Any, NoReturn

import click
from click.core import ParameterSource

from subagent_gate.judging import judge_each
from subagent_gate.options import policy_from, policy_options
from subagent_gate.paths import judge_paths
from subagent_gate.policy import Policy
from subagent_gate.publish import Publisher, ReportFlags, cause
from subagent_gate.report import Report
from subagent_gate.rules.table import RULES
from subagent_gate.rules.values import as_list
from subagent_otel import __version__, console, text
from subagent_otel.causes import LOSSES
from subagent_otel.cost.prices import Prices
from subagent_otel.errors import Problem
from subagent_otel.folders import config_file
from subagent_otel.read.reader import Keep, Liveness, Reader
from subagent_otel.settings import FOR_READING, Settings, resolve
from subagent_otel.writing import protect


class _Wrapping(click.Command):
    """Everything after -- is a command to run. Left to itself, click would take it for paths."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args:
            dashes = args.index("--")
            ctx.obj = args[dashes + 1 :]
            args = args[:dashes]
        names_claude = "claude" in args  # Parsing uses the list up.
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if ctx.obj is None and names_claude:
                raise click.UsageError(f"No such option {error.option_name!r}. Put -- before claude.", ctx) from None
            raise

    def format_usage(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write_usage(ctx.command_path, "[OPTIONS] PATH...")
        formatter.write_usage(ctx.command_path, "[OPTIONS] -- claude -p ...", prefix="   or: ")
        formatter.write_usage(ctx.command_path, "--suggest [PATH...]", prefix="   or: ")


def _seconds(_context: click.Context, _option: click.Parameter, value: str) -> float:
    try:
        return text.seconds(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _named(_context: click.Context, _option: click.Parameter, value: object) -> object:
    if "" in as_list(value):
        raise click.BadParameter("it is empty, perhaps from a variable that is not set.")
    return value


_path_option = partial(click.option, metavar="FILE", callback=_named)
_report_option = partial(_path_option, type=click.Path(dir_okay=False, writable=True))


def _explain(context: click.Context, _option: click.Parameter, selector: str | None) -> None:
    if selector is not None:
        from subagent_gate.explain import explain

        click.echo(explain(selector), nl=False)
        context.exit()


@click.command(
    cls=_Wrapping,
    params=list(policy_options()),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog="A SELECTOR is RULE[.CAUSE][:TYPE], such as killed.parent or lost:Explore. `lost` stands for all of "
    f"{', '.join(LOSSES)}. The other rules are {', '.join(name for name in RULES if name not in LOSSES)}.",
)
@click.argument("paths", nargs=-1, metavar="PATH...")
@_path_option(
    "--policy",
    "policy_files",
    multiple=True,
    help="A TOML policy. Later ones go on top of it, and then the flags above.",
)
@click.option("--format", type=click.Choice(["text", "json"]), default="text", help="Default: text.")
@_report_option("--junit", help="Also write JUnit XML, with a case for each agent.")
@_report_option("--markdown", help="Also write a summary in Markdown, with the tree of agents.")
@_report_option("--record", help="Also write a record of the invocation, with no content. Every command reads it.")
@click.option("--report-only", is_flag=True, help="Report the real verdict, and exit 0.")
@click.option(
    "--retryable-exit-code",
    metavar="N",
    type=click.IntRange(3, 255),
    help="Exit with this in place of 1 when every error is retryable.",
)
@click.option("--export", is_flag=True, help="Also send the trace, as subagent-otel export would.")
@click.option("--export-timeout", metavar="TIME", default="10s", callback=_seconds, help="Default: 10s.")
@_path_option("--projects", metavar="DIR", help="Where the transcripts of saved output or of a session id are.")
@_path_option("--prices", help="Your own rates, on top of the list prices.")
@click.option(
    "--explain",
    metavar="RULE[.CAUSE]",
    callback=_explain,
    is_eager=True,
    expose_value=False,
    help="Say what a finding means and how to fix it, and exit.",
)
@click.option(
    "--suggest", is_flag=True, help="Print a policy with limits from past subagents: the PATHs, or your history."
)
@click.version_option(__version__, message="subagent-gate %(version)s")
@click.pass_obj
def command(
    words: list[str] | None,
    /,
    paths: tuple[str, ...],
    policy_files: tuple[str, ...],
    projects: str | None,
    prices: str | None,
    suggest: bool,
    **flags: Any,
) -> int:
    """Fail a build when Claude Code lost a subagent.

    A PATH is the JSON output of claude -p (- is standard input), a transcript, a record, a folder of them, or a
    session id. A command after -- is run first, and then judged.

    Exits 0 if it passed, 1 if a rule was broken, and 2 if it could not judge. A command's own failure wins.
    """
    if suggest:
        return _suggest(paths, words, projects, prices)
    if bool(paths) == (words is not None) or words == []:
        raise click.UsageError("Give either a PATH to judge, or -- and a command to run.")
    if paths and (flags["enforce"] or flags["recover"] not in (None, "0")):
        raise click.UsageError(
            "--enforce and --recover act while claude runs, so they need -- and a command. To judge work that the "
            "guard's plugin has recovered, pass --forgive-recovered, or its policy."
        )
    report_flags = ReportFlags(**{name: flags.pop(name) for name in ReportFlags._fields})
    if len(set(map(os.path.realpath, report_flags.files))) < len(report_flags.files):
        raise click.UsageError("Two of --junit, --markdown and --record name the same file. Give each its own.")
    publisher = Publisher(report_flags, bool(words), os.environ)
    # All that decides the verdict is read before a command starts, so that the agent cannot change it.
    policy = policy_from(policy_files, flags)
    settings = _settings(prices, policy, publisher)
    if report_flags.record:
        from subagent_gate.recording import recorder_for

        publisher.recorder = recorder_for(report_flags.record, policy, bool(words), publisher.warn)
    liveness = Liveness(0 if words else settings.settle, assume_ended=True)
    reader = Reader(
        liveness,
        Prices(settings.prices or None),
        projects=projects,
        keep=_keep(policy, publisher),
        history_file=settings.history_to_read,
        workers=0,
    )
    for file in report_flags.files:
        protect([*paths, *policy_files, reader.prices.path, config_file()], file)
    if words:
        return _wrap(words, reader, policy, publisher)
    found = reader.find(paths, ignored=report_flags.record)
    report, judged = judge_paths(found, reader, policy, publisher.wanted)
    report = report._replace(retryable_exit_code=report_flags.retryable_exit_code)
    return publisher.publish(report, judged, [path for each in found.sources for path in each.paths])


def _suggest(paths: tuple[str, ...], words: list[str] | None, projects: str | None, prices: str | None) -> int:
    from subagent_gate.suggest.command import print_suggestion

    context = click.get_current_context()
    given = [name for name in context.params if context.get_parameter_source(name) is ParameterSource.COMMANDLINE]
    if words is not None or set(given) - {"suggest", "paths", "projects", "prices"}:
        raise click.UsageError("--suggest judges nothing. It takes only PATHs, --projects and --prices.")
    names = [*FOR_READING, "workers"]
    if projects or not paths:
        names.append("projects")
    return print_suggestion(paths, resolve({"prices": prices, "projects": projects}, os.environ, names))


def _wrap(words: list[str], reader: Reader, policy: Policy, publisher: Publisher) -> int:
    from subagent_gate.wrap import watched
    from subagent_gate.wrap.command import takes_the_plugin

    with watched.scratch() as folder:
        guard = None
        if (policy.enforce or policy.recover) and not publisher.flags.report_only:
            from subagent_gate.wrap.guarded import Guard

            guard = Guard(policy, reader.prices, folder, publisher)
        elif takes_the_plugin(words):
            from subagent_gate.wrap.guarded import with_idle_plugin

            words = with_idle_plugin(words, folder)
        run = guard.watch(words) if guard else watched.watch(words, folder)
        try:
            found, problems = watched.invocations(run, reader)
            if guard:
                problems += guard.lapses(found)
                found = guard.with_its_stops(found)
            report = Report(policy.name, judge_each(found, policy), tuple(problems))
            if not run.exit.code or _died_of_bad_luck(run.exit.code, report):
                report = report._replace(retryable_exit_code=publisher.flags.retryable_exit_code)
            files = [path for each in found for path in each.files]
            code = publisher.publish(report, found, files)
        except Exception as error:
            if not run.exit.code:
                raise
            console.tell(f"subagent-gate could not go on: {cause(error)}")
            return run.exit.code
    if code == report.retryable_exit_code:
        return code
    return run.exit.code or code


def _died_of_bad_luck(exit_code: int, report: Report) -> bool:
    """claude exits 1 when its main thread dies on an API error. Any other failure of the command is its own."""
    return exit_code == 1 and any(each.rule == "run_error" and each.retryable for each in report.findings)


def _keep(policy: Policy, publisher: Publisher) -> Keep:
    """No more than is needed."""
    if policy.matches_commands or publisher.shows_error_text:
        return Keep.EXCERPTS
    if publisher.wanted.invocations:
        return Keep.LABELS
    return Keep.OUTCOMES


def _settings(prices: str | None, policy: Policy, publisher: Publisher) -> Settings:
    """The user's own rates count here as in every other command."""
    try:
        return resolve({"prices": prices}, os.environ, FOR_READING)
    except Problem as problem:
        if not prices and policy.values.keys() & {"max_cost", "max_agent_cost"}:
            raise
        publisher.warn(f"the settings were not used. {problem}")
        return Settings(prices=prices or "")


def main() -> NoReturn:
    console.run(command, "subagent-gate")
