"""Commands that change a workspace."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from momentlab.cli.app import JsonFlag, app
from momentlab.cli.printing import print_json, print_moments, print_table
from momentlab.console import say
from momentlab.errors import MomentlabError
from momentlab.storage.processes import stop_quietly_on_signals

Videos = Annotated[
    str | None, typer.Option(metavar="DIR", description="The folder of videos. It is remembered.")
]
Features = Annotated[
    str | None,
    typer.Option(metavar="DIR", description="Your own features: a folder of .npy or .npz, or an HDF5 file."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", description="Save a parameter to params.yaml."),
]
Ray = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", description="Send per-video work to this Ray cluster, or `off`. It is remembered."
    ),
]

UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


@app.command()
def demo(context: typer.Context) -> None:
    """Run a built-in sample in ./demo, and ask it a question."""
    from momentlab.api.demo import QUESTION, write_sample

    workspace = context.obj
    if workspace.layout.params.exists() and workspace.layout.setting("videos") != str(Path("sample/videos")):
        raise MomentlabError(
            f"{workspace.layout.root} is another workspace. Give the demo its own folder with -C."
        )
    videos, answers = write_sample(workspace.layout.root / "sample")
    workspace.run(videos=videos, params={"evaluate.annotations": answers})
    say(f'\nThis is a sample, not a benchmark. Searching it for "{QUESTION}":')
    print_moments(workspace.search(QUESTION))


@app.command()
def init(
    context: typer.Context,
    videos: Videos = None,
    features: Features = None,
    settings: Settings = None,
    ray: Ray = None,
) -> None:
    """Create the workspace and stop."""
    context.obj.init(videos, _parse(settings), features, ray)
    say(f"The workspace {context.obj.layout.root} is ready.")


@app.command()
def run(
    context: typer.Context,
    stages: Annotated[list[str] | None, typer.Argument(description="Stop after these. Default: all.")] = None,
    videos: Videos = None,
    features: Features = None,
    settings: Settings = None,
    ray: Ray = None,
    force: Annotated[
        bool, typer.Option("--force", description="Compute these stages afresh, past every cache.")
    ] = False,
) -> None:
    """Bring the stages up to date, creating the workspace if need be."""
    context.obj.run(
        *stages or [], videos=videos, params=_parse(settings), features=features, ray=ray, force=force
    )


@app.command()
def schedule(
    context: typer.Context,
    cron: Annotated[str | None, typer.Option(metavar="EXPR", description="Such as '0 3 * * *'.")] = None,
    every: Annotated[
        str | None, typer.Option(metavar="TIME", description="Such as 30s, 15m, 6h or 1d.")
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(description="For --cron, such as Europe/Paris. Default: local.")
    ] = None,
    port: Annotated[
        int, typer.Option(ge=0, le=65535, description="For Prefect's page. Default: a free one.")
    ] = 0,
    commit: Annotated[
        bool, typer.Option("--commit", description="Commit the workspace's own files after each run.")
    ] = False,
) -> None:
    """Keep the workspace up to date on a schedule, until stopped."""
    context.obj.schedule(cron, None if every is None else _seconds(every), timezone, port, commit)


@app.command()
def gc(
    context: typer.Context,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", description="Only say what would be deleted.")
    ] = False,
) -> None:
    """Delete what no present, versioned or unfinished results need."""
    megabytes = context.obj.gc(dry_run) / 1e6
    say(f"{'Would free' if dry_run else 'Freed'} {megabytes:,.1f} MB.")


@app.command()
def ablate(
    context: typer.Context,
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ROW]...",
            description="One of PSVL's rows or a model, with its own settings: 'cg_detr cg_detr.dummies=0'.",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(ge=1, description="Training runs for each row.")] = 3,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", description="Override a parameter in all rows."),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="ROW", description="Pair every row with this one.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Score the baselines, PSVL's ablations or any models on evaluate.annotations."""
    rows = context.obj.ablate(*names or [], seeds=seeds, params=_parse(settings), against=against)
    if as_json:
        print_json(rows)
    else:
        print_table(list(rows[0]), [[_with_interval(cell) for cell in row.values()] for row in rows])


@app.command(hidden=True)
def stage(name: str) -> None:
    """Run one stage here. This is the command in dvc.yaml."""
    stop_quietly_on_signals()
    from momentlab.flows.dvc.stage_command import run_as_command

    raise typer.Exit(run_as_command(name))


def _seconds(text: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) *([smhd])", text.strip().lower())):
        raise MomentlabError(f"--every takes a number and one of s, m, h or d, as in 15m, not {text!r}.")
    return float(match[1]) * UNIT_SECONDS[match[2]]


def _with_interval(cell: Any) -> Any:
    from momentlab.metrics.grounding import Estimate

    return str(Estimate(**cell)) if isinstance(cell, dict) else cell


def _parse(settings: list[str] | None) -> dict[str, Any]:
    from momentlab.params_file import parse_setting

    return dict(map(parse_setting, settings or []))
