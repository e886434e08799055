"""Which prediction answers which query.

A qid is often only a position, which sorting, adding or deleting rows changes. So the video and the sentence
count first, and the qid tells apart those that share both.
"""

import string
import unicodedata
from collections import defaultdict, deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from momentlab.errors import MomentlabError
from momentlab.formats.annotation import Annotation
from momentlab.formats.names import plain_name, split_extension
from momentlab.formats.predictions import Prediction, read_predictions

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation + "\u2018\u2019\u201c\u201d")

Qid = int | str
Videos = Mapping[str | None, str | None]


@dataclass
class Matches:
    """Everything is keyed by the annotations' qids."""

    predictions: dict[Qid, Prediction] = field(default_factory=dict)
    by_sentence: set[Qid] = field(default_factory=set)
    by_qid_alone: set[Qid] = field(default_factory=set)


def match_predictions(path: Path, queries: Sequence[Annotation]) -> Matches:
    predictions = read_predictions(path)
    videos = _annotated_names({one.video for one in predictions.values()}, {query.video for query in queries})
    matches = Matches()
    for query in queries:
        prediction = predictions.get(str(query.qid))
        if prediction and _agrees(prediction, query, videos):
            matches.predictions[query.qid] = prediction
    if len(matches.predictions) < len(queries):
        _match_by_sentence(matches, queries, predictions.values(), videos)
        _match_by_qid(matches, queries, predictions, path)
    if not matches.predictions:
        raise MomentlabError(f"No qid or sentence in {path} is one of the annotations'.")
    return matches


def _agrees(prediction: Prediction, query: Annotation, videos: Videos) -> bool:
    video = videos[prediction.video]
    if video != query.video and (video is not None or not _may_be_same(prediction.video, query.video)):
        return False
    return (
        not prediction.query
        or prediction.query == query.query
        or _plain(prediction.query) == _plain(query.query)
    )


def _match_by_sentence(
    matches: Matches, queries: Sequence[Annotation], predictions: Collection[Prediction], videos: Videos
) -> None:
    videos_asked = defaultdict(set)
    for query in queries:
        videos_asked[_plain(query.query)].add(query.video)
    taken = {prediction.qid for prediction in matches.predictions.values()}
    answers = {}
    free: dict[tuple[str | None, str], deque[Prediction]] = defaultdict(deque)
    for prediction in predictions:
        if not prediction.query:
            continue
        sentence = _plain(prediction.query)
        video = videos[prediction.video]
        if video is None and len(videos_asked[sentence]) == 1:
            [only] = videos_asked[sentence]
            video = only if _may_be_same(prediction.video, only) else None
        answers[video, sentence] = prediction
        if prediction.qid not in taken:
            free[video, sentence].append(prediction)
    for query in queries:
        key = (query.video, _plain(query.query))
        # A repeated question has the same answer, unless it is about another part of the video.
        if query.qid not in matches.predictions and (free[key] or (key in answers and not query.within)):
            matches.predictions[query.qid] = free[key].popleft() if free[key] else answers[key]
            matches.by_sentence.add(query.qid)


def _match_by_qid(
    matches: Matches, queries: Sequence[Annotation], predictions: Mapping[str, Prediction], path: Path
) -> None:
    """For sentences that were reworded. Once anything has moved, a qid shows nothing."""
    if matches.by_sentence:
        return
    is_same_file = bool(matches.predictions)
    for query in queries:
        prediction = predictions.get(str(query.qid))
        if prediction is None or query.qid in matches.predictions:
            continue
        if _may_be_same(prediction.video, query.video):
            matches.predictions[query.qid] = prediction
            matches.by_qid_alone.add(query.qid)
        elif not (is_same_file and prediction.query):
            raise MomentlabError(
                f"{path} has qid {query.qid} in {prediction.video!r}, "
                f"but the annotations have it in {query.video!r}."
            )


def _annotated_names(predicted: set[str | None], annotated: set[str]) -> Videos:
    """What the annotations call each predicted video, or None where that is open."""
    whole = defaultdict(list)
    ending = defaultdict(list)
    for video in annotated - predicted:  # The rest are spoken for.
        path, *tails = _tails(video)
        whole[path].append(video)
        for tail in tails:
            ending[tail].append(video)
    names: dict[str | None, str | None] = {}
    for name in predicted:
        if name is None or name in annotated:
            names[name] = name
            continue
        path, *tails = _tails(name)
        found = next(filter(None, [whole[path], ending[path], *(whole[tail] for tail in tails)]), [name])
        names[name] = found[0] if len(found) == 1 else None
    return names


def _may_be_same(predicted: str | None, annotated: str) -> bool:
    if predicted is None:
        return True
    ours = _tails(predicted)
    theirs = _tails(annotated)
    return ours[0] in theirs or theirs[0] in ours


def _tails(video: str) -> list[str]:
    """`x/y/a.mp4` gives `x/y/a`, `y/a` and `a`."""
    stem, _ = split_extension(plain_name(video))
    parts = stem.split("/")
    return ["/".join(parts[first:]) for first in range(len(parts))]


def _plain(sentence: str) -> str:
    folded = unicodedata.normalize("NFKC", sentence).casefold()
    return "".join(folded.translate(_NO_PUNCTUATION).split()) or sentence
