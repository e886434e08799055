"""What is written beside a result, on a sheet, in a notebook or on a timeline."""

from collections.abc import Sequence

from momentlab.console import printable
from momentlab.search.moments import WEAK, Moment


def captions_of(moments: Sequence[Moment]) -> list[str]:
    """They name the query only if the results answer several."""
    queries = [getattr(moment, "query", None) for moment in moments]
    has_several = len(set(queries)) > 1
    captions = []
    for rank, (moment, query) in enumerate(zip(moments, queries, strict=True), start=1):
        span = f"{moment.start_seconds:g} to {moment.end_seconds:g} s"
        caption = f"{rank}. {moment.video}, {span}, {how_sure(moment)}"
        caption += f": {query}" if has_several and query else ""
        captions.append(printable(caption + what_is_said(moment)))
    return captions


def what_is_said(moment: Moment) -> str:
    quote = getattr(moment, "quote", None)
    return f", said “{quote}”" if quote else ""


def how_sure(moment: Moment) -> str:
    probability = getattr(moment, "probability", None)
    if probability is None:
        return f"score {moment.score:g}"
    return f"probability {probability:.2f}{' (weak)' if is_weak(moment) else ''}"


def is_weak(moment: Moment) -> bool:
    probability = getattr(moment, "probability", None)
    return probability is not None and probability < WEAK
