"""matches: every occurrence of each of the saved sentences."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from momentlab.console import progress
from momentlab.errors import MomentlabError
from momentlab.formats.phrase_files import phrases_in
from momentlab.library.stored import matches_text
from momentlab.models.query import UNMATCHED
from momentlab.models.vectors import logit, sigmoid
from momentlab.search.blending import united
from momentlab.search.listener import Listener
from momentlab.search.moments import PICTURES, SPEECH, Match
from momentlab.search.relevance import scale_of
from momentlab.search.weigher import Weigher
from momentlab.storage.journal import Record
from momentlab.storage.marks import read_marks
from momentlab.storage.store import Slot
from momentlab.tasks.shared.job import Job

Looker = Callable[[str, str], Iterator[Match]]  # From a sentence and a video's id.


def fill(job: Job, slots: Sequence[Slot]) -> None:
    params = job.params.matches
    sentences = phrases_in("matches.sentences", params.sentences, job.layout.resolve)
    least_odds = logit(params.min_probability)
    marks = read_marks(job.layout)
    listener = Listener(job.inputs, job.layout)
    is_alone = params.found_in == SPEECH
    look = None if is_alone else _looker(job, sentences, listener.for_pictures(sentences, marks), least_odds)

    def occurrences(sentence: str, video_id: str) -> list[Match]:
        seen = list(look(sentence, video_id)) if look else []
        if params.found_in == PICTURES:
            return seen
        heard = list(listener.in_video(sentence, least_odds, marks, video_id, is_alone))
        return sorted(united(seen, heard), key=lambda match: match.start_seconds)

    for slot in progress(slots, "matches", len(slots), "video"):
        slot.write(
            vars(match) for one in dict.fromkeys(sentences) for match in occurrences(one, slot.video_id)
        )


def _looker(job: Job, sentences: Sequence[str], marks: Sequence[Record], least_odds: float) -> Looker:
    if not matches_text(job.inputs):
        raise MomentlabError(f"matches.sentences {UNMATCHED}")
    weigher = Weigher(job.inputs, job.layout, lru_cache(maxsize=1)(job.timeline))
    asked = {one.text: (one, weigher.study(one, marks)) for one in weigher.read(sentences)}

    def look(sentence: str, video_id: str) -> Iterator[Match]:
        question, lesson = asked[sentence]
        for found in weigher.answer(question, lesson, video_id).occurrences(least_odds):
            score = scale_of(question).score(found.odds)
            probability = round(float(sigmoid(found.odds)), 4)
            yield Match(video_id, found.start_seconds, found.end_seconds, score, probability, sentence)

    return look
