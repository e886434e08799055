"""Where in the picture a moment is: by the model if it can say, or else by the tube that fits the query."""

from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from momentlab.errors import MomentlabError
from momentlab.library.stored import read_timeline, read_tubes
from momentlab.metrics.tracks import as_records, boxes_at
from momentlab.models.backbones.detectors import load_detector
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.labelling.tracking import Tube, best_tube, find_tubes
from momentlab.models.query import Query
from momentlab.search.finder import Finder
from momentlab.search.moments import BoxedMatch, Moment
from momentlab.storage.tables import read_notes


class Tracker:
    def __init__(self, finder: Finder) -> None:
        self._finder = finder
        self._results = finder.results
        self._linked_tubes = lru_cache(maxsize=64)(self._link)

    def with_boxes(self, moment: Moment, query: Query) -> BoxedMatch:
        span = (moment.start_seconds, moment.end_seconds)
        boxes = as_records(self.track(moment.video, query, span))
        return BoxedMatch(**vars(moment) | {"boxes": boxes})

    def track(self, video: str, query: Query, span: tuple[float, float]) -> np.ndarray:
        """A box for each sampled frame of one of the model's spans, or none if nothing was detected."""
        timeline = self._finder.timeline(video)
        steps = timeline.steps_of(*span)
        if self._finder.spec.gives_boxes and query.text:
            track = self._finder.model.follow(timeline.within(query.within), query, span)
        else:
            track = self._follow_tube(video, steps, query)
        times = timeline.middles[steps]
        return np.c_[times, boxes_at(track, times)] if len(track) else track

    def _follow_tube(self, video: str, steps: slice, query: Query) -> np.ndarray:
        """It uses the `tubes` table where there is one, and otherwise detects in these frames alone."""
        video_id = self._finder.catalogue.ids[video]
        timeline = self._finder.timeline(video)
        if video_id in self._stored:
            tubes = read_tubes(self._stored[video_id])
        else:
            tubes = self._linked_tubes(video_id, steps.start, steps.stop)
            timeline = timeline.part(steps.start, steps.stop)
            steps = slice(0, len(timeline))
        tube = best_tube(tubes, steps, query)
        return tube.track(timeline, tube.inside(steps)) if tube else np.empty((0, 5))

    @cached_property
    def _stored(self) -> dict[str, Path]:
        return self._results.parts("tubes") if self._results.has("tubes") else {}

    def _link(self, video_id: str, first: int, stop: int) -> list[Tube]:
        finder = self._finder
        used = self._results.has("nouns") and read_notes(self._results.header("nouns"))["detector"]
        if not used:
            raise MomentlabError("Boxes need frames and a detector. Set nouns.detector, and run `nouns`.")
        video = read_timeline(finder.catalogue.embeddings[video_id], finder.frames[video_id])
        detector = load_detector(Pretrained.from_record(used["model"], finder.layout))
        encoder = finder.encoder if finder.matches_text else None
        return find_tubes(video.part(first, stop), detector, used["threshold"], encoder)
