"""The application, and the options that come before any command."""

from pathlib import Path
from typing import Annotated

import typer

from momentlab.workspace import Workspace

app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)

JsonFlag = Annotated[bool, typer.Option("--json", description="Print JSON.")]
PlainFlag = Annotated[bool, typer.Option("--plain", description="Use the embeddings, even if CARL is on.")]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("momentlab", version("momentlab"))
        raise typer.Exit


@app.callback()
def choose_workspace(
    context: typer.Context,
    folder: Annotated[
        Path | None, typer.Option("-C", metavar="WORKSPACE", description="The workspace. Default: here.")
    ] = None,
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, description="Print the version.")
    ] = False,
) -> None:
    """Turn unlabelled videos into pseudo-labels, and find the moment that a sentence describes."""
    context.obj = Workspace(folder or ("demo" if context.invoked_subcommand == "demo" else "."))
