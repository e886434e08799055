import numpy as np
import pyarrow as pa
import pytest

from momentlab import Workspace
from momentlab.models.query import Query
from momentlab.models.vectors import unit
from momentlab.search import index, ranking
from momentlab.search.feedback import Lesson
from momentlab.search.finder import Finder
from momentlab.search.question import Claim, Question
from momentlab.search.weigher import Weigher
from momentlab.storage.tables import SCHEMAS, table_writer, vectors_column


def test_peaks_are_those_of_pairs_of_steps_and_a_new_index_reads_only_new_videos(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "BATCH_BYTES", 300)
    generator = np.random.default_rng(0)
    parts = {}
    videos = [unit(generator.normal(size=(steps, 64))) for steps in (1, 7, 12, 2, 5)]
    for number, vectors in enumerate(videos):
        parts[str(number)] = tmp_path / f"hash{number}"
        with table_writer(parts[str(number)], "embeddings") as writer:
            blank = dict.fromkeys(SCHEMAS["embeddings"].names, pa.nulls(len(vectors)))
            writer.add(pa.table(blank | {"embedding": vectors_column(vectors)}))
    probe = videos[1][-1]
    by_hand = [max((rows[i : i + 2] @ probe).mean() for i in range(0, len(rows), 2)) for rows in videos]
    index.Index(tmp_path / "index", dict([*parts.items()][1:]))
    parts["1"].unlink()
    assert index.Index(tmp_path / "index", parts).peaks(probe) == pytest.approx(by_hand, abs=0.01)
    assert len(list((tmp_path / "index").iterdir())) == 1


def test_a_search_through_the_index_reads_only_its_shortlist_and_finds_the_same(workspace, monkeypatch):
    """Each video is the nearest to its own first frames, and the shortlist has room for one."""
    library = Workspace(workspace)
    finder = Finder(library.results(), library.layout)

    def search(question):
        weigher = Weigher(finder.results, finder.layout, finder.timeline_of)
        return ranking.Ranker(finder, weigher).best(
            question, Lesson(), None, ranking.Leaders(1, -np.inf, -np.inf)
        )

    pictures = [Query(None, finder.timeline(video).vectors[:2].mean(0)) for video in finder.catalogue.ids]
    questions = [Question(None, Claim(picture)) for picture in pictures]
    exact = [search(question) for question in questions]
    assert len({video for [(video, _)] in exact}) > 1

    monkeypatch.setattr(ranking, "UNINDEXED_VIDEOS", 0)
    monkeypatch.setattr(ranking, "SHORTLIST", 0)
    read = set()
    monkeypatch.setattr(
        Weigher, "answer", lambda *asked, answer=Weigher.answer: read.add(asked[3]) or answer(*asked)
    )
    for question, [(video, found)] in zip(questions, exact, strict=True):
        read.clear()
        assert search(question) == [(video, found)]
        assert read == {finder.catalogue.ids[video]}
        [stored] = (workspace / ".momentlab/index").iterdir()
        stored.write_bytes(b"")  # As after a power cut.
