"""Commands that only read."""

import os
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from momentlab.cli.app import JsonFlag, PlainFlag, app
from momentlab.cli.printing import print_json, print_result, print_table
from momentlab.console import count, printable, say
from momentlab.errors import MomentlabError
from momentlab.storage.files import STANDARD_OUTPUT
from momentlab.workspace import Workspace

BoxesFlag = Annotated[
    bool, typer.Option("--boxes", description="Also say where in each sampled frame it is.")
]


@app.command()
def status(context: typer.Context, as_json: JsonFlag = False) -> None:
    """Say what is stale and why, and which files were skipped and why."""
    found = context.obj.status()
    if as_json:
        return print_json(asdict(found))
    if found.running:
        print(f"Running: {found.progress}")
    elif not found.stale:
        print("Everything is up to date.")
    for stage, reasons in found.stale.items():
        print(f"{stage} is stale: {'; '.join(reasons)}")
    if found.model_warning:
        print(printable(f"warning: {found.model_warning}"))
    for video in found.troubled:
        print(printable(f"{video['video']}: {video['status']}, {video['reason']}"))
    if found.other_files:
        from momentlab.library.listing import describe_others

        print(printable(f"Other files, not read as videos: {describe_others(found.other_files)}"))
    return None


@app.command()
def align(
    context: typer.Context,
    a: Annotated[str, typer.Argument(description="A video of the library.")],
    b: Annotated[str, typer.Argument(description="Another take of the same action.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", description="Write both side by side, as MP4.")
    ] = None,
    plain: PlainFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Match two takes of one action in time."""
    pairs = context.obj.align(a, b, out, plain)
    if out == STANDARD_OUTPUT:
        return None
    return print_json(pairs) if as_json else print_table(list(pairs[0]), [[*pair.values()] for pair in pairs])


@app.command()
def score_phases(
    context: typer.Context,
    labels: Annotated[Path, typer.Argument(description="A table of video, start, end and phase.")],
    fit_on: Annotated[
        Path | None, typer.Option(metavar="FILE", description="Labels to fit on. Default: every other video.")
    ] = None,
    share: Annotated[
        float, typer.Option(ge=0, le=1, description="Fit on only this share of those videos.")
    ] = 1,
    plain: PlainFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Score the frame features on how well they tell the phases of an action."""
    report = context.obj.score_phases(labels, fit_on, share, plain)
    return print_json(report) if as_json else print_table(list(report), [[*report.values()]])


@app.command()
def ui(
    context: typer.Context,
    port: Annotated[
        int | None, typer.Option(ge=0, le=65535, description="Default: 8765, or a free one.")
    ] = None,
    host: Annotated[
        str, typer.Option(description="Anything but loopback needs MOMENTLAB_TOKEN.")
    ] = "127.0.0.1",
) -> None:
    """Search, inspect and correct in a browser."""
    from momentlab.web.server import serve

    serve(context.obj, host, port)


@app.command()
def predict(
    context: typer.Context,
    queries: Annotated[Path, typer.Argument(description="An annotation file. Its spans are not used.")],
    out: Annotated[
        Path, typer.Option(metavar="FILE", description="For QVHighlights prediction lines, or -.")
    ],
    boxes: BoxesFlag = False,
) -> None:
    """Find the best spans for each query of a file."""
    say(f"Wrote {count(len(context.obj.predict(queries, out, boxes)), 'prediction')} to {_named(out)}.")


@app.command()
def export(
    context: typer.Context,
    form: Annotated[
        str,
        typer.Option(
            "--format",
            description="charades, activitynet, qvhighlights, tacos, psvl, csv, webvtt or lighthouse.",
        ),
    ],
    out: Annotated[
        Path,
        typer.Option(description="A file, or - for standard output; for webvtt and lighthouse a folder."),
    ],
    least_confidence: Annotated[
        float, typer.Option(ge=0, le=1, description="Leave out labels below this.")
    ] = 0,
) -> None:
    """Write the labels, with your corrections, in one of the field's formats."""
    say(f"Wrote {count(context.obj.export(form, out, least_confidence), 'label')} to {_named(out)}.")


@app.command()
def score(
    predictions: Path,
    annotations: Path,
    against: Annotated[
        Path | None, typer.Option(metavar="FILE", description="Other predictions to compare with.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Score predictions, or an export of labels, against annotations. This needs no workspace."""
    from momentlab.api import scoring

    report = scoring.score(predictions, annotations, against)
    if as_json:
        return print_json(report)
    parts = [report, report["difference"]] if against else [report]
    rows = [
        [metric, *(cell for part in parts for cell in _figure(part, metric))]
        for metric in report["intervals"]
    ]
    print_table(["metric", "percent", "95% interval", "difference", "95% interval"][: len(rows[0])], rows)
    counts = {name: number for name, number in report.items() if isinstance(number, int)}
    return say(", ".join(f"{number:,} {name.replace('_', ' ')}" for name, number in counts.items()))


@app.command()
def sql(
    context: typer.Context,
    query: Annotated[str | None, typer.Argument(description="With none, a prompt opens.")] = None,
    form: Annotated[Literal["table", "csv", "json"], typer.Option("--format")] = "table",
    at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=REVISION",
            description="Add a Git revision's or DVC experiment's tables, as NAME.TABLE.",
        ),
    ] = None,
) -> None:
    """Query the tables with DuckDB."""
    from momentlab.storage.sql import plain_errors

    if any("=" not in pair for pair in at or []):
        raise MomentlabError("--at takes NAME=REVISION, as in --at old=HEAD~1.")
    revisions = dict(pair.split("=", 1) for pair in at or [])
    if query is None and sys.stdin.isatty():
        return _prompt(context.obj, revisions, form)
    query = os.fsdecode(sys.stdin.buffer.read()).removeprefix("\ufeff") if query is None else query
    with plain_errors():
        return print_result(context.obj.connect(revisions, query).execute(query), form)


def _prompt(workspace: Workspace, revisions: dict[str, str], form: str) -> None:
    from momentlab.storage.sql import plain_errors

    with suppress(ImportError):
        import readline  # noqa: F401 - importing it gives input() its editing and history.

    connection = workspace.connect(revisions)
    text = ""
    say("End a statement with a semicolon. `show tables;` lists the tables, and Ctrl-D leaves.")
    while True:
        try:
            text += input("...> " if text else "sql> ") + "\n"
            if text.rstrip().endswith(";"):
                statement = text
                text = ""
                with plain_errors():
                    print_result(connection.execute(statement), form)
        except MomentlabError as error:
            say(f"error: {error}")
        except KeyboardInterrupt:
            text = ""
            say("")
        except EOFError:
            return


def _named(out: Path) -> str:
    return "standard output" if out == STANDARD_OUTPUT else str(out)


def _figure(report: dict[str, Any], metric: str) -> list[Any]:
    if metric not in report:
        return [None, None]
    low, high = report["intervals"][metric]
    return [report[metric], None if low is None else f"{low:.2f} to {high:.2f}"]
