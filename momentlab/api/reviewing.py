"""Reviewing pseudo-labels: which to look at next, saving a verdict, and adding one that is missing."""

from typing import Any

from momentlab.errors import MomentlabError
from momentlab.formats.annotation import check_query
from momentlab.storage.corrections import ADDED, CORRECTIONS, UNREVIEWED
from momentlab.storage.label_views import LABEL_ID
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results
from momentlab.storage.sql import select
from momentlab.storage.tables import Row

_SPAN_AND_WORDS = ("start_seconds", "end_seconds", "query")
_EVERY_LABEL = """
with every as (from labels union all by name from corrections where verdict = 'rejected')
select video, video_id, label_id, event_id, start_seconds, end_seconds, query, nouns, verbs, confidence,
    verdict, duration_seconds
from every join videos using (video, video_id)
where coalesce(video = $video, true) and coalesce(label_id = $label, true)
    and (verdict = $new or not $only_new)
qualify row_number() over (partition by label_id order by video) = 1
order by if($at_random, 0, confidence), label_id limit $most
"""
_NEW_LABEL = f"""
select *, {LABEL_ID} as label_id from (
    select $video_id as video_id, $query as query,
        $start::double as start_seconds, $end::double as end_seconds
)
"""
_OWN_WORDS = """
select nouns, verbs from pseudo_labels
where video_id = $video_id and query = $query and start_seconds < $end and end_seconds > $start
order by abs(start_seconds - $start) + abs(end_seconds - $end), event_id limit 1
"""


def find_labels(
    results: Results,
    layout: Layout,
    video: str | None = None,
    label_id: str | None = None,
    only_new: bool = False,
    most: int | None = None,
    at_random: bool = False,
) -> list[dict[str, Any]]:
    """The least sure first or in one random order, with the rejected ones. Copies of a video count once."""
    saved = CORRECTIONS.read(layout)  # Read first: a revision that is too old is refused, and loses nothing.
    values = {"video": video, "label": label_id, "new": UNREVIEWED, "only_new": only_new, "most": most}
    return [
        row | {"revision": saved.get(row["label_id"], {"revision": 0})["revision"]}
        for row in select(results, layout, _EVERY_LABEL, values | {"at_random": at_random})
    ]


def correct(
    results: Results,
    layout: Layout,
    label_id: str,
    verdict: str,
    changes: dict[str, Any],
    revision: int | None,
) -> dict[str, Any]:
    if verdict not in CORRECTIONS.verdicts:
        raise MomentlabError(f"A verdict is one of {', '.join(CORRECTIONS.verdicts)}, not {verdict!r}.")
    found = find_labels(results, layout, label_id=label_id)
    if not found:
        raise MomentlabError(f"There is no label {label_id!r}. A run may have replaced it.")
    label = found[0] | {f"original_{name}": found[0][name] for name in _SPAN_AND_WORDS}
    if label["verdict"] != UNREVIEWED:
        label |= CORRECTIONS.read(layout)[label_id] | {"video": label["video"]}
    original = {name: label[f"original_{name}"] for name in _SPAN_AND_WORDS}
    given = {name: value for name, value in changes.items() if value is not None}
    corrected = _checked(label | (original if verdict == UNREVIEWED else given))
    if corrected["query"] != label["query"]:
        corrected |= _nouns_and_verbs(results, layout, corrected)
    if verdict not in ("rejected", UNREVIEWED):
        is_unchanged = all(corrected[name] == original[name] for name in original)
        verdict = ADDED if _was_added(layout, label_id) else "accepted" if is_unchanged else "edited"
    return corrected | CORRECTIONS.save(layout, corrected | {"verdict": verdict}, revision)


def add_label(results: Results, layout: Layout, video: Row, span_and_words: dict[str, Any]) -> dict[str, Any]:
    """`video` is its row of `videos`."""
    results.file("pseudo_labels")
    label = _checked(video | span_and_words)
    values = {"start": label["start_seconds"], "end": label["end_seconds"], "query": label["query"]}
    label |= select(results, layout, _NEW_LABEL, values | {"video_id": video["video_id"]})[0]
    if find_labels(results, layout, label_id=label["label_id"]):
        return correct(results, layout, label["label_id"], "accepted", span_and_words, None)
    label |= {f"original_{name}": label[name] for name in _SPAN_AND_WORDS}
    label |= _simplified(label["query"]) | {"verdict": ADDED}
    saved = CORRECTIONS.save(layout, label)
    return saved | {"event_id": None, "confidence": 1, "duration_seconds": video["duration_seconds"]}


def _was_added(layout: Layout, label_id: str) -> bool:
    lines = CORRECTIONS.every_line(layout)
    return any(line.subject == label_id and line.record["verdict"] == ADDED for line in lines)


def _nouns_and_verbs(results: Results, layout: Layout, label: dict[str, Any]) -> dict[str, list[str]]:
    """Those that the label had with this wording before. Only a new wording goes to the simplifier."""
    if label["query"] == label["original_query"]:
        values = {
            "video_id": label["video_id"],
            "query": label["query"],
            "start": label["original_start_seconds"],
            "end": label["original_end_seconds"],
        }
        if own := select(results, layout, _OWN_WORDS, values):
            return own[0]
    for line in reversed(CORRECTIONS.every_line(layout)):
        earlier = line.record
        if earlier["label_id"] == label["label_id"] and earlier["query"] == label["query"]:
            return {"nouns": earlier["nouns"], "verbs": earlier["verbs"]}
    return _simplified(label["query"])


def _simplified(query: str) -> dict[str, list[str]]:
    from momentlab.models.labelling.simplifier import simplify

    words = simplify(query)
    return {"nouns": list(words.nouns), "verbs": list(words.verbs)}


def _checked(label: dict[str, Any]) -> dict[str, Any]:
    try:
        check_query(label["query"])
    except ValueError as error:
        raise MomentlabError(f"Cannot save: {error}.") from None
    duration = label["duration_seconds"]
    check_span(label["start_seconds"], label["end_seconds"], duration)
    return label | {
        "query": " ".join(label["query"].split()),
        "end_seconds": min(label["end_seconds"], duration),
    }


def check_span(start: float, end: float, duration: float) -> None:
    if not 0 <= start < min(end, duration) or not end <= duration + 0.01:
        raise MomentlabError(f"Cannot save {start} to {end}: a span runs forwards, within 0 to {duration} s.")
