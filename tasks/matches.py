"""matches: every occurrence of each of the saved sentences."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from momentlab.console import progress
from momentlab.errors import MomentlabError
from momentlab.formats.phrase_files import phrases_in
from momentlab.library.stored import matches_text
from momentlab.models.query import UNMATCHED
from momentlab.models.vectors import logit, sigmoid
from momentlab.search.relevance import scale_of
from momentlab.search.weigher import Answer, Weigher
from momentlab.storage.marks import read_marks
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row
from momentlab.tasks.shared.job import Job


def fill(job: Job, slots: Sequence[Slot]) -> None:
    if not matches_text(job.inputs):
        raise MomentlabError(f"matches.sentences {UNMATCHED}")
    weigher = Weigher(job.inputs, job.layout, lru_cache(maxsize=1)(job.timeline))
    questions = weigher.read(
        phrases_in("matches.sentences", job.params.matches.sentences, job.layout.resolve)
    )
    marks = read_marks(job.layout)
    lessons = {question: weigher.study(question, marks) for question in questions}
    least_odds = logit(job.params.matches.min_probability)
    for slot in progress(slots, "matches", len(slots), "video"):
        answers = (weigher.answer(question, lesson, slot.video_id) for question, lesson in lessons.items())
        slot.write(row for answer in answers for row in _rows(answer, least_odds))


def _rows(answer: Answer, least_odds: float) -> Iterator[Row]:
    for found in answer.occurrences(least_odds):
        yield {
            "query": answer.question.text,
            "start_seconds": found.start_seconds,
            "end_seconds": found.end_seconds,
            "score": scale_of(answer.question).score(found.odds),
            "probability": round(float(sigmoid(found.odds)), 4),
        }
