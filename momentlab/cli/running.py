"""Commands that change a workspace."""

from pathlib import Path
from typing import Annotated, Any

import typer

from momentlab.cli.app import app
from momentlab.cli.output import print_moments
from momentlab.console import say
from momentlab.errors import MomentlabError

Videos = Annotated[Path | None, typer.Option(metavar="DIR", help="The folder of videos. It is remembered.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Save a parameter to params.yaml.")
]


@app.command()
def demo(context: typer.Context) -> None:
    """Run a built-in sample in ./demo, and ask it a question."""
    from momentlab.sample import QUESTION, write_sample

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
def init(context: typer.Context, videos: Videos = None, settings: Settings = None) -> None:
    """Create the workspace and stop."""
    context.obj.init(videos, _parse(settings))
    say(f"The workspace {context.obj.layout.root} is ready.")


@app.command()
def run(
    context: typer.Context,
    stages: Annotated[list[str] | None, typer.Argument(help="Stop after these. Default: all.")] = None,
    videos: Videos = None,
    settings: Settings = None,
    force: Annotated[
        bool, typer.Option("--force", help="Compute these stages afresh, past every cache.")
    ] = False,
) -> None:
    """Bring the stages up to date, creating the workspace if need be."""
    context.obj.run(*stages or [], videos=videos, params=_parse(settings), force=force)


@app.command(hidden=True)
def stage(name: str) -> None:
    """Run one stage here. This is the command in dvc.yaml."""
    from momentlab.flows.stage_command import run_as_command

    raise typer.Exit(run_as_command(name))


def _parse(settings: list[str] | None) -> dict[str, Any]:
    from momentlab.params import parse_setting

    return dict(map(parse_setting, settings or []))
