"""Comparing videos frame by frame, with CARL's features if there are any and else with the embeddings."""

from itertools import islice

from momentlab.errors import MomentlabError
from momentlab.library.catalogue import Catalogue
from momentlab.library.stored import read_timeline
from momentlab.models.timeline import Timeline
from momentlab.search.moments import Moment
from momentlab.storage.layout import Layout
from momentlab.storage.results import Results


class Comparison:
    def __init__(self, results: Results, layout: Layout, plain: bool = False) -> None:
        self.catalogue = Catalogue(results, layout)
        learnt = results.parts("carl_features") if results.has("carl_features") and not plain else {}
        # After `run embed`, new videos have no CARL features yet, and two kinds cannot be compared.
        is_covered = learnt.keys() >= self.catalogue.embeddings.keys()
        self.kind = "carl" if is_covered else "embeddings"
        self._parts = learnt if is_covered else self.catalogue.embeddings

    def timeline(self, name: str) -> Timeline:
        return read_timeline(self._parts[self.catalogue.ids[self.catalogue.require(name)]])

    def similar(self, name: str, seconds: float, top: int) -> list[Moment]:
        """The frame most like this one from each other video, best first."""
        video = self.timeline(name)
        if not 0 <= seconds <= video.duration_seconds:
            raise MomentlabError(
                f"{name} runs from 0 to {video.duration_seconds:.1f} s, and has no {seconds}."
            )
        frame = video.vectors[video.steps_of(seconds, seconds)][0]
        own_id = self.catalogue.ids[self.catalogue.require(name)]

        def nearest(other: str) -> Moment:
            timeline = read_timeline(self._parts[self.catalogue.ids[other]])
            likeness = timeline.vectors @ frame
            step = int(likeness.argmax())
            start, end = timeline.edges[step : step + 2].tolist()
            return Moment(other, start, end, round(float(likeness[step]), 4))

        others = (other for other, video_id in self.catalogue.ids.items() if video_id != own_id)
        ranked = sorted(map(nearest, others), key=lambda moment: -moment.score)
        return list(islice((moment for moment in ranked if not self.catalogue.replaced([moment.video])), top))
