"""Adding what is said to a search's answers, under the same filters."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from momentlab.formats.sentences import plain_words
from momentlab.library.catalogue import Catalogue
from momentlab.library.selection import Parts
from momentlab.search.blending import best_first, united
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
        heard = filter(is_allowed, self._heard(sentence))
        matches = united(
            seen, list(heard if self._wishes.all else islice(heard, MOST_WEIGHED + self._wishes.top))
        )
        replaced = self._catalogue.replaced(match.video for match in matches if match.found_in == SPEECH)
        matches = [match for match in matches if match.video not in replaced]
        return sorted(matches, key=self._catalogue.place_in_time) if self._wishes.all else best_first(matches)

    def _heard(self, sentence: str) -> Iterator[Match]:
        catalogue = self._catalogue
        video_ids = {catalogue.ids[video] for video in self._parts}
        is_alone = self._wishes.found_in == SPEECH
        for match in self._listener.in_library(
            sentence, self._wishes.least_odds, self._marks, video_ids, is_alone
        ):
            for video in filter(self._parts.__contains__, catalogue.by_id[match.video]):
                start, end = self._parts[video] or (0, match.end_seconds)
                if start <= (match.start_seconds + match.end_seconds) / 2 <= end:
                    yield replace(
                        match, video=video, happened_at=catalogue.clock_time(video, match.start_seconds)
                    )


def says_any(match: Match, phrases: Sequence[str]) -> bool:
    quote = f" {plain_words(match.quote or '')} "
    return any(f" {plain_words(phrase)} " in quote for phrase in phrases)
