"""The commands that give moments."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from momentlab.cli.app import JsonFlag, PlainFlag, app
from momentlab.cli.printing import print_json, print_moments, print_table
from momentlab.console import count, say
from momentlab.errors import MomentlabError
from momentlab.search.moments import WEAK
from momentlab.storage.files import STANDARD_OUTPUT


def _option(metavar: str, about: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, description=about)


def _flag(name: str, about: str) -> Any:
    return typer.Option(name, description=about)


Top = Annotated[int, typer.Option(ge=1, description="The most results to give.")]
Sheet = Annotated[Path | None, _option("FILE", "Write a contact sheet, .png or .jpg.")]


@app.command()
def search(
    context: typer.Context,
    sentence: Annotated[
        str | None, typer.Argument(description="What happens or is said, in any language.")
    ] = None,
    picture: Annotated[Path | None, _option("FILE", "Search by an example picture.")] = None,
    source: Annotated[Path | None, _option("FILE", "Search for each line of a file.", "--from")] = None,
    found_in: Annotated[str, _option("WHAT", "Search the pictures, the speech or both.", "--in")] = "both",
    without: Annotated[list[str] | None, _option("PHRASE", "Leave out what shows this.")] = None,
    video: Annotated[list[str] | None, _option("NAME", "Search this video. Repeat it for more.")] = None,
    folder: Annotated[str | None, _option("DIR", "Search this subfolder of the videos.")] = None,
    since: Annotated[str | None, _option("WHEN", "Such as yesterday or '2027-01-31 08:00'.")] = None,
    until: Annotated[str | None, _option("WHEN", "A day is included whole.")] = None,
    where: Annotated[str | None, _option("SQL", "A condition on the table `videos`.")] = None,
    top: Annotated[
        int | None, typer.Option(ge=1, description="The most results to give. Default: 10.")
    ] = None,
    every: Annotated[bool, _flag("--all", "Give every occurrence, in order of time.")] = False,
    min_probability: Annotated[float | None, _option("P", "Default: 0.025, or 0.5 with --all.")] = None,
    closest: Annotated[bool, _flag("--closest", "Give the nearest, even if none matches.")] = False,
    curve: Annotated[bool, _flag("--curve", "Score each second of --video instead.")] = False,
    words: Annotated[bool, _flag("--words", "As --curve, with CG-DETR's weight on each word.")] = False,
    boxes: Annotated[bool, _flag("--boxes", "Also say where in the picture it is.")] = False,
    out: Annotated[Path | None, _option("FILE", "Write a .csv, .arrow, .otio, .edl or .xml file.")] = None,
    form: Annotated[str | None, _option("FORMAT", "One of those, whatever the name.", "--format")] = None,
    clips: Annotated[Path | None, _option("DIR", "Cut each result into an MP4 file.")] = None,
    reel: Annotated[Path | None, _option("FILE", "Join the results into one MP4 file.")] = None,
    padding: Annotated[float, _option("SECONDS", "Around each clip, also in a reel or timeline.")] = 0,
    sheet: Sheet = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the moments that a sentence describes."""
    queries = _queries(sentence, picture, source)
    out = out or (STANDARD_OUTPUT if form else None)
    if curve or words:
        if len(video or []) != 1 or any([source, every, boxes, out, clips, reel, sheet]):
            raise MomentlabError("--curve and --words need one query and one --video, and give no moments.")
        if found_in == "speech":
            raise MomentlabError("--curve and --words are of the pictures, so they take no --in speech.")
        steps = context.obj.relevance(sentence or queries, *video or [], words, without or ())
        return (
            print_json(steps) if as_json else print_table(list(steps[0]), [[*one.values()] for one in steps])
        )
    if every and top:
        raise MomentlabError("--all gives every occurrence, so it takes no --top.")
    _check_outputs(out, form, reel, sheet, padding, as_json)
    filters = {"without": without or (), "folder": folder, "since": since, "until": until, "where": where}
    wishes = {"all": every, "min_probability": min_probability, "found_in": found_in}
    moments = context.obj.search_many(queries, video, top or 10, closest, boxes, **wishes, **filters)
    _say_how_sure(moments, queries if source else [], every)
    inputs = [path for path in (picture, source) if path]
    if clips:
        say(f"Wrote {count(len(moments.save_clips(clips, padding)), 'clip')} to {clips}.")
    if reel and moments:
        moments.save_reel(reel, padding, inputs)
        _say_written(reel)
    if out:
        moments.save(out, padding, form, inputs)
        _say_written(out)
    if sheet:
        moments.save_sheet(sheet, inputs)
        _say_written(sheet)
    if STANDARD_OUTPUT in (out, reel, sheet):
        return None
    shown = ["query"] * bool(source) + ["happened_at"] * bool(every or since or until)
    return _print(moments, as_json, shown)


@app.command()
def mark(
    context: typer.Context,
    sentence: str,
    video: str,
    start_seconds: float,
    end_seconds: float,
    verdict: Annotated[str, typer.Argument(description="right, wrong, or unmarked to undo.")],
) -> None:
    """Say whether a result of a search is right, so that the same question ranks better."""
    context.obj.mark(sentence, video, start_seconds, end_seconds, verdict)


@app.command()
def similar(
    context: typer.Context,
    video: str,
    seconds: float,
    top: Top = 10,
    plain: PlainFlag = False,
    sheet: Sheet = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the frames of other videos that are most like one frame."""
    moments = context.obj.similar(video, seconds, top, plain)
    if sheet:
        moments.save_sheet(sheet)
        _say_written(sheet)
    if sheet != STANDARD_OUTPUT:
        _print(moments, as_json, [])


def _queries(sentence: str | None, picture: Path | None, source: Path | None) -> Any:
    from momentlab.formats.phrase_files import read_phrases
    from momentlab.formats.pictures import read_picture

    if [sentence, picture, source].count(None) != 2:
        raise MomentlabError("Give either a sentence or --picture FILE or --from FILE.")
    return read_picture(picture) if picture else read_phrases(source) if source else [sentence]


def _check_outputs(
    out: Path | None, form: str | None, reel: Path | None, sheet: Path | None, padding: float, as_json: bool
) -> None:
    """Before a search that may take long."""
    from momentlab.api.handing_on import check_padding, check_reel_name, form_of

    check_padding(padding)
    if out:
        form_of(out, form)
    if reel:
        check_reel_name(reel)
    if [out, reel, sheet].count(STANDARD_OUTPUT) + as_json > 1:
        raise MomentlabError("Only one of --json, --out, --reel and --sheet can have standard output.")


def _say_how_sure(moments: Any, sentences: list[str], every: bool) -> None:
    if not moments and every:
        say("Nothing reaches the bar. A lower --min-probability shows weaker moments.")
    elif not moments:
        say("Nothing matches. --closest shows the nearest anyway.")
    elif all(moment.probability is not None and moment.probability < WEAK for moment in moments):
        say("These are all weak: each is more likely wrong than right.")
    answered = {moment.query for moment in moments}
    for sentence in dict.fromkeys(sentences) if moments else []:
        if sentence not in answered:
            say(f"Nothing for {sentence!r}.")


def _say_written(path: Path) -> None:
    if path != STANDARD_OUTPUT:
        say(f"Wrote {path}.")


def _print(moments: Any, as_json: bool, also: list[str]) -> None:
    return print_json([asdict(moment) for moment in moments]) if as_json else print_moments(moments, also)
