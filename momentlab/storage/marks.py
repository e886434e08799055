"""People's marks on the results of searches, kept in `marks.jsonl`."""

from collections.abc import Collection, Iterable

from momentlab.formats.sentences import plain_text
from momentlab.storage.journal import Journal, Record
from momentlab.storage.layout import Layout

RIGHT = "right"
WRONG = "wrong"
UNMARKED = "unmarked"  # What an undone mark goes back to.


def _subject_of(mark: Record) -> str:
    span = f"{mark['start_seconds']:.3f} {mark['end_seconds']:.3f}"
    return f"{mark['video_id']} {span} {plain_text(mark['query'])}"


MARKS = Journal(
    "marks",
    columns={
        "video": "varchar",
        "video_id": "varchar",
        "query": "varchar",
        "start_seconds": "double",
        "end_seconds": "double",
        "verdict": "varchar",
        "saved_at": "varchar",
    },
    verdicts=(RIGHT, WRONG, UNMARKED),
    subject_of=_subject_of,
)


def read_marks(layout: Layout) -> list[Record]:
    """Those that stand, oldest first."""
    marks = [mark for mark in MARKS.read(layout).values() if mark["verdict"] != UNMARKED]
    return sorted(marks, key=lambda mark: mark["saved_at"])


def marks_on(sentences: Collection[str], marks: Iterable[Record]) -> list[Record]:
    """Capitals and punctuation do not make another question."""
    wanted = set(map(plain_text, sentences))
    return [mark for mark in marks if plain_text(mark["query"]) in wanted]
