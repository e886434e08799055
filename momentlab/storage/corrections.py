"""People's corrections to pseudo-labels, kept in `corrections.jsonl`."""

from operator import itemgetter

from momentlab.storage.journal import Journal

UNREVIEWED = "unreviewed"  # What an undone correction goes back to.
ADDED = "added"  # A label that a person wrote where there was none.

CORRECTIONS = Journal(
    "corrections",
    columns={
        "label_id": "varchar",
        "video": "varchar",
        "video_id": "varchar",
        "verdict": "varchar",
        "start_seconds": "double",
        "end_seconds": "double",
        "query": "varchar",
        "nouns": "varchar[]",
        "verbs": "varchar[]",
        "original_start_seconds": "double",
        "original_end_seconds": "double",
        "original_query": "varchar",
        "saved_at": "varchar",
    },
    verdicts=("accepted", "edited", ADDED, "rejected", UNREVIEWED),
    subject_of=itemgetter("label_id"),
)
