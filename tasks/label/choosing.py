"""Which of a video's candidates become labels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from momentlab.library.stored import read_grouped, seed_for
from momentlab.models.labelling.judging import NARRATION, WORDS
from momentlab.models.labelling.merging import merge
from momentlab.params import Label
from momentlab.plugins.labelling import SOURCE as PLUGIN
from momentlab.storage.tables import Row
from momentlab.tasks.shared.job import Job

MOST_AT_ONCE = 3  # One may sit, and hold a phone, and drink.

Candidates = Mapping[int, list[Row]]  # By event, the surest first.


def choose(job: Job, video_id: str) -> tuple[list[Row], list[Row]]:
    """The labels for people to read, and one for each event."""
    params = job.params.label
    windows = read_grouped(job.parts("events")[video_id], "window_id").values()
    candidates = read_grouped(job.parts("candidates")[video_id], "event_id")
    if params.choose == "uniform":
        generator = np.random.default_rng(seed_for(params.seed, video_id))
        drawn = [label for events in windows for label in _drawn(events, candidates, params, generator)]
        return drawn, drawn
    for own in candidates.values():
        heard = [candidate for candidate in own if not (candidate["veto"] and params.least_confidence)]
        own[:] = map(_with_witnesses, heard)
    best = [label for events in windows for label in _surest(_best_of_each(events, candidates), params)]
    return _merged(list(windows), candidates, params), best


def _merged(windows: Sequence[Sequence[Row]], candidates: Candidates, params: Label) -> list[Row]:
    """Composite events only repeat what the atomic ones in them say."""
    window_of = {event["event_id"]: event["window_id"] for events in windows for event in events}
    sure = [
        candidate
        for events in windows
        for event in events
        for candidate in candidates[event["event_id"]][:MOST_AT_ONCE]
        if event["kind"] == "atomic"
        and (candidate["confidence"] >= params.least_confidence or candidate["source"] == PLUGIN)
    ]
    by_window = defaultdict(list)
    for label in merge(sure):
        by_window[window_of[label["event_id"]]].append(label)
    return sorted((label for own in by_window.values() for label in _surest(own, params)), key=_span)


def _best_of_each(events: Sequence[Row], candidates: Candidates) -> list[Row]:
    said = ((event, candidates[event["event_id"]]) for event in _without_the_whole(events))
    return [own[0] | event for event, own in said if own]


def _surest(labels: Sequence[Row], params: Label) -> list[Row]:
    return sorted(sorted(labels, key=lambda label: -label["confidence"])[: params.per_window], key=_span)


def _drawn(
    events: Sequence[Row], candidates: Candidates, params: Label, generator: np.random.Generator
) -> list[Row]:
    """As in PSVL: events at random, each with its nouns and verbs, whatever the frames think of them."""
    labels = []
    for event in _without_the_whole(events):
        own = [
            one for one in candidates[event["event_id"]] if one["source"] in (WORDS, PLUGIN) and one["verbs"]
        ]
        labels += [own[0] | event | {"said_by": own[0]["source"]}] if own else []
    order = generator.permutation(len(labels))
    return sorted((labels[index] for index in order[: params.per_window]), key=_span)


def _with_witnesses(candidate: Row) -> Row:
    is_agreed = candidate["agreement"] == 1 and candidate["source"] not in (PLUGIN, NARRATION)
    return candidate | {"said_by": "both" if is_agreed else candidate["source"]}


def _without_the_whole(events: Sequence[Row]) -> Sequence[Row]:
    """A label for the whole window says nothing about where things are. It stays only if it is alone."""
    starts, ends = zip(*map(_span, events), strict=True)
    whole = (min(starts), max(ends))
    return [event for event in events if _span(event) != whole] or events


def _span(event: Row) -> tuple[float, float]:
    return event["start_seconds"], event["end_seconds"]
