"""The `studies` command. Heavy libraries are imported only once the parameters have passed."""

import io
import json
import signal
import sys
import textwrap
from pathlib import Path
from typing import Any

import click

from helpers.findings import PRESSING, UnpublishedError, UserError

PATH = click.Path(path_type=Path)


class _Mistake(click.ClickException):
    exit_code = 2


class _ShortErrors(click.Group):
    """A user's mistake exits with 2 and a failure of the machine with 1, both without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # A request to stop unwinds like Ctrl-C.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise _Mistake(str(error)) from None
        except UnpublishedError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise
        except (OSError, MemoryError) as error:
            raise click.ClickException(f"{str(error) or 'Out of memory'}. Earlier results are untouched.") from None


@click.group(cls=_ShortErrors, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="holdout-studies")
def studies() -> None:
    """Holdout Studies: notebooks that quote the score the future delivers."""


@studies.command()
@click.argument("study", required=False)
@click.option("-f", "--file", "files", type=PATH, multiple=True, help="A YAML file of parameters.")
@click.option(
    "-p",
    "--parameter",
    "pairs",
    nargs=2,
    multiple=True,
    metavar="NAME VALUE",
    help="One parameter. It overrides the file.",
)
@click.option("--out", type=PATH, help="The run's folder.  [default: runs/STUDY]")
def run(study: str | None, files: tuple[Path, ...], pairs: tuple[tuple[str, str], ...], out: Path | None) -> None:
    """Run a study and write its report, scores and model.

    STUDY is a name, or the path of an edited copy, whose first cell counts too.
    Without it every study runs, each in a folder of its own.
    """
    from helpers.runs.notebooks import find_notebook, first_cell_values
    from helpers.runs.parameters import STUDIES, check, check_files, read_parameter_file

    values = {name: value for file in files for name, value in read_parameter_file(file).items()}
    values |= {name: None if value in ("", "null") else value for name, value in pairs}
    if study is None and values.get("data"):
        raise UserError(f"Name the study to run on your data: {', '.join(STUDIES)}.")
    folder, planned = out or values.get("output_dir"), []
    for name, copy in map(find_notebook, [study] if study else STUDIES):
        given = values | ({"output_dir": str(folder if study else Path(folder, name))} if folder else {})
        parameters = check(name, (first_cell_values(name, copy) if copy else {}) | given)
        check_files(parameters)
        planned.append((copy, parameters, list(given)))
    from helpers.runs.execute import StudyError, execute

    for copy, parameters, overriding in planned:
        try:
            metrics = execute(parameters, copy, overriding)
        except StudyError as error:
            raise click.ClickException(str(error)) from None
        click.echo(textwrap.fill(metrics["verdict"][0], 100))
        _echo_findings(metrics["findings"])
        click.echo(f"Report: {parameters.folder / 'report.html'}")


def _echo_findings(findings: list[dict[str, str]], most: int = 3) -> None:
    for code in PRESSING:
        messages = [found["message"] for found in findings if found["code"] == code]
        more = [f"{len(messages) - most} more in the report."] * (len(messages) > most)
        for message in messages[:most] + more:
            text = "".join(char if char.isprintable() else " " for char in f"{code}: {message}")
            click.echo(textwrap.fill(text, 100, subsequent_indent="  ", break_on_hyphens=False))


@studies.command()
@click.argument("run_dir", type=PATH)
@click.argument("file")
@click.option("--out", type=PATH, required=True, help="The file of scores: .csv or .parquet.")
@click.option("--reasons", is_flag=True, help="Add each row's three strongest reasons.")
@click.option("--as-of", help="For customer value: the forecast's first day.  [default: the day after the last sale]")
@click.option(
    "--engine", type=click.Choice(["duckdb", "spark"]), default="duckdb", help="With spark, FILE is Parquet or a table."
)
@click.option("--trust-code", is_flag=True, help="Run the analyst's own code that the model holds. Read it first.")
@click.option("--sheet", help="The sheet of a workbook that has several.")
@click.option("--date-format", help="Such as %d/%m/%Y or sas, where dates can be read in two ways.")
@click.option(
    "--decimal", type=click.Choice([".", ","]), help="The decimal mark, where numbers can be read in two ways."
)
@click.option("--encoding", help="Such as cp1252, where the encoding is not recognised.")
def score(
    run_dir: Path,
    file: str,
    out: Path,
    reasons: bool,
    as_of: str | None,
    engine: str,
    trust_code: bool,
    **reading: str | None,
) -> None:
    """Score a new file with a finished run's model."""
    from helpers.runs.parameters import check

    checked = check("customer_value", {**reading, "as_of": as_of})
    from helpers.runs.score_file import score_file

    for note in score_file(run_dir, file, out, reading, reasons, checked.as_of, engine, trust_code):
        click.echo(note)
    click.echo(f"Scores: {out}")


@studies.command("list")
@click.argument("study", required=False)
def list_studies(study: str | None) -> None:
    """List the studies, or one study's parameters."""
    from helpers.runs.parameters import STUDIES, model_of

    if study is None:
        rows = {name: model.summary for name, model in STUDIES.items()}
    else:
        rows = {
            name: f"{field.description} Default: {json.dumps(field.default)}."
            if field.default not in (None, [], {})
            else str(field.description)
            for name, field in model_of(study).model_fields.items()
        }
    for name, text in rows.items():
        click.echo(textwrap.fill(text, 100, initial_indent=f"{name:<22}", subsequent_indent=" " * 22))


@studies.command()
@click.argument("study")
@click.argument("folder", type=PATH, default=".", metavar="[DIR]")
def new(study: str, folder: Path) -> None:
    """Make an editable copy of a study, with a parameter file."""
    from helpers.runs.notebooks import copy_study

    source, notebook, parameters = copy_study(study, folder)
    click.echo(f"Wrote {source}, {notebook} and {parameters}.\nRun: studies run {source} -f {parameters}")
