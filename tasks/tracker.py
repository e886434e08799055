"""Boxes for a result when no CG-STVG is trained: the linked tube that best fits the sentence."""

from functools import lru_cache

import numpy as np

from momentlab.errors import MomentlabError
from momentlab.models.detectors import load_detector
from momentlab.models.image_text import ImageText
from momentlab.models.pretrained import Pretrained
from momentlab.models.query import Query
from momentlab.models.timeline import Timeline
from momentlab.models.tubes import Tube, best_tube, find_tubes
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results
from momentlab.storage.tables import read_notes
from momentlab.tasks.inputs import read_timeline
from momentlab.tasks.tubes import read_tubes


class Tracker:
    """It uses the `tubes` table where there is one, and otherwise detects in the result's frames alone."""

    def __init__(self, results: Results, layout: Layout, encoder: ImageText | None) -> None:
        self._results, self._layout, self._encoder = results, layout, encoder
        self._stored = results.parts("tubes") if results.has("tubes") else {}
        self._embeddings, self._frames = results.parts("embeddings"), results.parts("frames")
        self._tubes = lru_cache(maxsize=64)(self._link)

    def follow(self, video_id: str, video: Timeline, steps: slice, query: Query) -> np.ndarray:
        if video_id in self._stored:
            tubes = read_tubes(self._stored[video_id])
        else:
            tubes = self._tubes(video_id, steps.start, steps.stop)
            video, steps = video.part(steps.start, steps.stop), slice(0, steps.stop - steps.start)
        tube = best_tube(tubes, steps, query)
        return tube.track(video, tube.inside(steps)) if tube else np.empty((0, 5))

    def _link(self, video_id: str, first: int, stop: int) -> list[Tube]:
        used = self._results.has("nouns") and read_notes(self._results.header("nouns"))["detector"]
        if not used:
            raise MomentlabError("Boxes need frames and a detector. Set nouns.detector, and run `nouns`.")
        video = read_timeline(self._embeddings[video_id], self._frames[video_id]).part(first, stop)
        detector = load_detector(Pretrained.from_record(used["model"], self._layout))
        return find_tubes(video, detector, used["threshold"], self._encoder)
