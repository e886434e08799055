"""Where in the picture a moment is: by the model if it can say, or else by the tube that fits the query."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from momentlab.errors import MomentlabError
from momentlab.formats.sentences import plain_text
from momentlab.library.stored import detector_labels, read_timeline, read_tubes
from momentlab.metrics.sense import sense_of
from momentlab.metrics.tracks import as_records, boxes_at
from momentlab.models.backbones.detectors import load_detector
from momentlab.models.backbones.image_text import ImageText
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.labelling.simplifier import is_english, named_things, subject_in
from momentlab.models.labelling.tracking import Tube, best_tube, embed_crops, find_tubes, joined, subject_of
from momentlab.models.labelling.vocabulary import SYNONYMS, embed_nouns, is_listed_person, starter_nouns
from momentlab.models.query import Query
from momentlab.models.timeline import Timeline
from momentlab.search.finder import Finder
from momentlab.search.moments import BoxedMatch, Moment
from momentlab.storage.tables import read_notes

NO_TRACK = np.empty((0, 5))
LIKELIEST_NAMES = 3  # A crop looks like a noun that is among so many of the nearest to it.
LIKELIEST_TRANSLATIONS = 2  # The nearest noun to a sentence is often its place, and the next its subject.


class Tracker:
    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._results = finder.results
        self._linked_tubes = lru_cache(maxsize=64)(self._link)

    def with_boxes(self, moment: Moment, query: Query) -> BoxedMatch:
        """It has a box for those sampled frames alone in which the thing was found."""
        span = (moment.start_seconds, moment.end_seconds)
        if self._model_answers(query):
            track = self._model_track(moment.video, query, span)
            times = self._times_in(moment.video, span)
            seen = times[(track[0, 0] <= times) & (times <= track[-1, 0])]
            track = np.c_[seen, boxes_at(track, seen)]
        else:
            track = self._sightings(moment.video, query, span)
        return replace(BoxedMatch(**vars(moment)), boxes=as_records(track))

    def track(self, video: str, query: Query, span: tuple[float, float]) -> np.ndarray:
        """For benchmarks, which want a guess for every sampled frame. Empty if nothing was detected."""
        if self._model_answers(query):
            track = self._model_track(video, query, span)
        else:
            tubes, timeline, steps = self._tubes_in(video, span)
            tube = best_tube(tubes, steps, query)
            track = tube.track(timeline, tube.inside(steps)) if tube else NO_TRACK
        times = self._times_in(video, span)
        return np.c_[times, boxes_at(track, times)] if len(track) else track

    def _model_answers(self, query: Query) -> bool:
        return self._finder.spec.gives_boxes and bool(query.text)

    def _model_track(self, video: str, query: Query, span: tuple[float, float]) -> np.ndarray:
        return self._finder.model.follow(self._finder.timeline(video).within(query.within), query, span)

    def _times_in(self, video: str, span: tuple[float, float]) -> np.ndarray:
        timeline = self._finder.timeline(video)
        return timeline.middles[timeline.steps_of(*span)]

    def _sightings(self, video: str, query: Query, span: tuple[float, float]) -> np.ndarray:
        tubes, timeline, steps = self._tubes_in(video, span)
        if self._encoder and len(tubes) == 1 and not tubes[0].crop_embeddings:
            # Linking embeds crops only to choose among tubes. This one may yet be the wrong thing.
            with_frames = self._with_frames(self._finder.catalogue.ids[video])
            embed_crops(replace(timeline, pictures=with_frames.pictures), tubes, self._encoder)
        present = [tube for tube in tubes if tube.inside(steps)]
        subject = self._recogniser.subject(query)
        if subject:
            present = [tube for tube in present if self._recogniser.shows(tube, steps, subject)]
        best = best_tube(present, steps, query)
        if best is None:
            return NO_TRACK
        alike = present if subject else [tube for tube in present if tube.label == best.label]
        whole = replace(best, boxes=joined(best, alike, steps))
        return whole.track(timeline, list(whole.boxes))

    def _tubes_in(self, video: str, span: tuple[float, float]) -> tuple[list[Tube], Timeline, slice]:
        """With the timeline that their steps count in, and the span's steps.

        It uses the `tubes` table where there is one, and otherwise detects in these frames alone.
        """
        video_id = self._finder.catalogue.ids[video]
        timeline = self._finder.timeline(video)
        steps = timeline.steps_of(*span)
        if video_id in self._stored:
            return read_tubes(self._stored[video_id]), timeline, steps
        part = timeline.part(steps.start, steps.stop)
        return self._linked_tubes(video_id, steps.start, steps.stop), part, slice(0, len(part))

    @property
    def _encoder(self) -> ImageText | None:
        return self._finder.encoder if self._finder.matches_text else None

    @cached_property
    def _recogniser(self) -> Recogniser:
        labels = detector_labels(self._results) if self._results.has("detections") else []
        return Recogniser(labels, self._encoder)

    @cached_property
    def _stored(self) -> dict[str, Path]:
        return self._results.parts("tubes") if self._results.has("tubes") else {}

    def _link(self, video_id: str, first: int, stop: int) -> list[Tube]:
        used = self._results.has("nouns") and read_notes(self._results.header("nouns"))["detector"]
        if not used:
            raise MomentlabError("Boxes need frames and a detector. Set nouns.detector, and run `nouns`.")
        detector = load_detector(Pretrained.from_record(used["model"], self._finder.layout))
        video = self._with_frames(video_id).part(first, stop)
        return find_tubes(video, detector, used["threshold"], self._encoder)

    def _with_frames(self, video_id: str) -> Timeline:
        return read_timeline(self._finder.catalogue.embeddings[video_id], self._finder.frames[video_id])


class Recogniser:
    """Tells what a sentence is about, and whether a tube shows that."""

    def __init__(self, labels: Iterable[str], encoder: ImageText | None) -> None:
        """`labels` are all that the detector can name."""
        self._labels = {SYNONYMS.get(label, label) for label in labels} - {"N/A"}
        self._encoder = encoder
        self._nouns = sorted({*starter_nouns(), *self._labels})

    def subject(self, query: Query) -> str | None:
        """An English noun, and the detector's if it has one for it. A picture, or "dancing", has none."""
        if not query.text:
            return None
        if not is_english(plain_text(query.text).split()):
            return self._translated(query)
        label = subject_of(query.text, self._labels)
        noun = subject_in(query.text)
        if noun is None:
            return label or next(iter(named_things(query.text)), None)
        if is_listed_person(noun):
            return "person"
        head = sense_of(noun.rpartition(" ")[2])
        if label and head and head <= sense_of(label):  # The tagger takes a hot dog for a dog.
            return label
        return next((label for label in sorted(self._labels) if head and sense_of(label) == head), noun)

    def shows(self, tube: Tube, steps: slice, subject: str) -> bool:
        """By the detector's name for it, or by its look: from above, DETR takes a car for a phone."""
        if tube.label == subject:
            return True
        if self._encoder is None or not tube.crop_embeddings:
            return False
        crop = tube.middle_crop(steps)
        as_subject, as_labelled = embed_nouns(self._encoder, [subject, tube.label]) @ crop
        if subject in self._labels and as_labelled >= as_subject:
            return False  # The detector had the choice, and is right.
        as_others = (self._noun_vectors @ crop)[[noun != subject for noun in self._nouns]]
        return bool((as_others > as_subject).sum() < LIKELIEST_NAMES)

    def _translated(self, query: Query) -> str | None:
        if query.vector is None:
            return None
        nearest = np.argsort(-self._noun_vectors @ query.vector)[:LIKELIEST_TRANSLATIONS]
        nouns = [self._nouns[place] for place in nearest]
        return next((noun for noun in nouns if noun in self._labels), nouns[0])

    @cached_property
    def _noun_vectors(self) -> np.ndarray:
        assert self._encoder
        return embed_nouns(self._encoder, self._nouns)
