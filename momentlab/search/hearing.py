"""Adding what is said to a search's answers, under the same filters."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from momentlab.formats.sentences import plain_words
from momentlab.library.catalogue import Catalogue
from momentlab.library.selection import Parts
from momentlab.models.vectors import logit
from momentlab.search.blending import PLAUSIBLE, best_first, united
from momentlab.search.listener import Listener
from momentlab.search.moments import SPEECH, Match
from momentlab.search.wishes import Wishes
from momentlab.storage.journal import Record

MOST_WEIGHED = 200  # Results from speech that a ranked search holds against those from the pictures.


class Hearing:
    """For one search."""

    def __init__(
        self,
        listener: Listener,
        catalogue: Catalogue,
        parts: Parts | None,
        wishes: Wishes,
        marks: Sequence[Record],
    ) -> None:
        self._listener = listener
        self._catalogue = catalogue
        self._parts = dict.fromkeys(catalogue.ids) if parts is None else parts
        self._wishes = wishes
        self._marks = marks

    def added_to(
        self, seen: Sequence[Match], sentence: str, is_allowed: Callable[[Match], bool]
    ) -> list[Match]:
        """In the order to give them in. A ranked search has yet to cut them down to its `top`."""
        most = None if self._wishes.all else MOST_WEIGHED + self._wishes.top
        heard = list(islice(filter(is_allowed, self._heard(sentence)), most))
        replaced = self._catalogue.replaced(match.video for match in heard)
        matches = united(seen, [match for match in heard if match.video not in replaced])
        return sorted(matches, key=self._catalogue.place_in_time) if self._wishes.all else best_first(matches)

    def _heard(self, sentence: str) -> Iterator[Match]:
        catalogue = self._catalogue
        video_ids = {catalogue.ids[video] for video in self._parts}
        is_alone = self._wishes.found_in == SPEECH
        least_odds = self._wishes.least_odds
        if not is_alone and self._wishes.min_probability is None:
            least_odds = max(least_odds, logit(PLAUSIBLE))  # Some talk is faintly like anything.
        for match in self._listener.in_library(sentence, least_odds, self._marks, video_ids, is_alone):
            for video in catalogue.by_id[match.video]:
                if self._is_selected(video, (match.start_seconds + match.end_seconds) / 2):
                    happened_at = catalogue.clock_time(video, match.start_seconds)
                    yield replace(match, video=video, happened_at=happened_at)

    def _is_selected(self, video: str, seconds: float) -> bool:
        start, end = self._parts.get(video) or (0, seconds)
        return video in self._parts and start <= seconds <= end


def says_any(match: Match, phrases: Sequence[str]) -> bool:
    quote = f" {plain_words(match.quote or '')} "
    return any(f" {plain_words(phrase)} " in quote for phrase in phrases)
