"""Which column of a table is which."""

import re
from collections.abc import Sequence
from itertools import pairwise

from momentlab.formats.text import is_time, seconds

_UNIT = "(time|timestamp|point)?(in)?(s|sec|secs|second|seconds|mmss|hhmmss|hms)?"
_WORDING = "label|action|activity|event|annotation|behaviou?r|class|category|step|narration|moment"

# Each column's headings, best first. Only two of the same choice can clash.
HEADINGS = {
    "video": (
        "video",
        "vid|videoid|videoname|file|filename",
        "(video|file|clip|media)?path|videofile(name)?",
        "(clip|movie|media|recording)(id|name|file)?",
    ),
    "start": (
        "start",
        "(start|begin|from)(time)?(s|sec|secs|seconds)?",
        f"(t|time)?(start|begin|beginning|from|in|onset){_UNIT}",
    ),
    "end": (
        "end",
        "(end|stop|to)(time)?(s|sec|secs|seconds)?",
        f"(t|time)?(end|ending|stop|to|until|finish|out|offset){_UNIT}",
    ),
    "sentence": (
        "sentence",
        "query|caption|description|text|phase",
        f"(query|sentence|caption|{_WORDING})(text|description)",
        f"({_WORDING})(name|label)?",
    ),
    "qid": ("qid", "queryid"),
}

_ABOUT_TIME = re.compile(
    "start|begin|onset|offset|stop|time|frame|second|milli|minute|span|segment|interval|range|window|"
    "^(end|in|out|from|to|at|t)(ms|msec|min|s|sec)?$"
)
_ABOUT_ELSE = re.compile(
    "(video|clip|total|num|n)?(duration|length|frames)(s|sec|secs|seconds|ms)?|framerate|framecount|fps|"
    "width|height|size|year|confidence|score|rating|rank|.*id|n|no|number|row|index|unnamed0"
)
_RANGE = re.compile(
    r"[\[(]*([\d:.,]+?) ?s?\s*(?:[-\u2013\u2014~]+>?|\.\.|to|[,;]? |;)\s*([\d:.,]+) ?s?[\])]*"
)
_PAIR = re.compile(r"[\[(]+([\d:.]+),([\d:.]+)[\])]+")
_WITH_UNIT = re.compile(r"\d([\d:;., ]|h|min|ms|m|sec|s|f)*+")
MOST = 0.8  # The share of a column's cells that shows what it holds, whatever slips the rest are.

Columns = dict[str, int]


def candidates(header: Sequence[str]) -> dict[str, list[int]]:
    """For each column that the header has, the places of its best heading."""
    headings = list(map(_plain, header))
    found = {}
    for name, choices in HEADINGS.items():
        for pattern in choices:
            if places := [place for place, heading in enumerate(headings) if re.fullmatch(pattern, heading)]:
                found[name] = places
                break
    # Beside anything but an onset, an offset may as well be a shift or a length.
    if "end" in found and "offset" in headings[found["end"][0]] and "onset" not in "".join(headings):
        del found["end"]
    return found


def columns_of(header: Sequence[str]) -> Columns:
    columns = {}
    for name, (place, *others) in candidates(header).items():
        if others:
            raise ValueError(
                f"both {header[place]!r} and {header[others[0]]!r} may be the {name}; rename one"
            )
        columns[name] = place
    return columns


def check_times(header: Sequence[str], columns: Columns, rows: Sequence[Sequence[str]]) -> None:
    """Times may be left out, so those that we cannot read would otherwise be dropped without a word."""
    if "start" in columns and "end" in columns:
        return
    suspects = [columns[name] for name in ("start", "end") if name in columns]
    others = {
        place: [row[place] if place < len(row) else "" for row in rows]
        for place, heading in enumerate(header)
        if place not in columns.values() and not _ABOUT_ELSE.fullmatch(_plain(heading))
    }
    suspects += [place for place, cells in others.items() if _holds_times(header[place], cells)]
    numeric = [place for place, cells in others.items() if mostly([is_time(cell) for cell in cells if cell])]
    for left, right in pairwise(numeric):
        pairs = zip(others[left], others[right], strict=True)
        if mostly([_increases(*pair) for pair in pairs if all(pair)]):
            suspects += [left, right]
    if suspects:
        named = " and ".join(
            repr(header[place]) if header[place] else f"column {place + 1}" for place in sorted(set(suspects))
        )
        raise ValueError(
            f"call the two columns of times start and end, and give them in seconds; {named} cannot be read "
            "as those. Remove any column that only looks like times"
        )


def mostly(findings: Sequence[bool]) -> bool:
    return bool(findings) and sum(findings) >= MOST * len(findings)


def _holds_times(heading: str, cells: Sequence[str]) -> bool:
    is_about_time = bool(_ABOUT_TIME.search(_plain(heading)))
    return mostly([_looks_like_time(cell, is_about_time) for cell in cells if cell])


def _looks_like_time(cell: str, is_about_time: bool) -> bool:
    if is_time(cell):
        return is_about_time or ":" in cell
    if ends := _RANGE.match(cell[:60]) or _PAIR.match(cell):
        return _increases(ends[1], ends[2])
    return is_about_time and bool(_WITH_UNIT.fullmatch(cell))


def _increases(first: str, second: str) -> bool:
    return is_time(first) and is_time(second) and seconds(first, True) < seconds(second, True)


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())
