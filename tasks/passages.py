"""passages: each line of speech as search reads it, by its words and by its meaning."""

from collections.abc import Iterator, Sequence
from itertools import groupby, repeat
from operator import itemgetter
from typing import Any

import numpy as np

from momentlab.console import progress
from momentlab.formats.sentences import plain_words
from momentlab.formats.subtitles import Line
from momentlab.models.speech.meaning import load_sentence_encoder, passage_ends
from momentlab.storage.store import Slot, digest_of
from momentlab.storage.tables import Row, open_table, read_rows
from momentlab.tasks.shared.job import Job


def own_keys(job: Job) -> dict[str, str]:
    """A video in which nothing is said has no file, so that search need not open one."""
    keys = {}
    for video_id, path in job.parts("transcripts").items():
        with open_table(path) as file:
            if file.metadata.num_rows:
                keys[video_id] = digest_of(path.name)
    return keys


def fill(job: Job, slots: Sequence[Slot]) -> None:
    for slot in progress(slots, "passages", len(slots), "video"):
        tracks = groupby(read_rows(job.parts("transcripts")[slot.video_id]), itemgetter("track"))
        slot.write(row for _, rows in tracks for row in _passages(job, list(rows)))


def notes(job: Job) -> dict[str, Any]:
    return {"model": job.key.get("model")}


def follow_up(job: Job) -> None:
    if job.layout.root == job.layout.home:  # Nobody searches an experiment's copy.
        from momentlab.search.spoken_index import gather_passages

        gather_passages(job.inputs, job.layout)


def _passages(job: Job, rows: Sequence[Row]) -> Iterator[Row]:
    lines = [Line(row["start_seconds"], row["end_seconds"], row["text"]) for row in rows]
    ends = list(passage_ends(lines))
    texts = (" ".join(line.text for line in lines[first : last + 1]) for first, last in enumerate(ends))
    for row, last, embedding in zip(rows, ends, _embeddings(job, texts), strict=False):
        yield row | {
            "words": plain_words(row["text"]),
            "last_line": rows[last]["line"],
            "embedding": embedding,
        }


def _embeddings(job: Job, texts: Iterator[str]) -> Iterator[list | None]:
    if "model" not in job.key:
        return repeat(None)
    return (list(vector.astype(np.float16)) for vector in load_sentence_encoder(job.model).embed(texts))
