import numpy as np
import pyarrow as pa
import pytest

from momentlab import Workspace
from momentlab.models.query import Query
from momentlab.models.vectors import unit
from momentlab.search import index, ranking
from momentlab.search.finder import Finder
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

    def search(query):
        return ranking.Ranker(Finder(library.results(), library.layout)).search(query, None, 1, closest=True)

    finder = Finder(library.results(), library.layout)
    queries = {
        video: Query(None, finder.timeline(video).vectors[:2].mean(0)) for video in finder.catalogue.ids
    }
    best = {
        video: max(queries, key=lambda other: finder.curve(other, queries[video]).max()) for video in queries
    }
    exact = {
        video: ranking.Ranker(finder).search(queries[video], [best[video]], 1, True) for video in queries
    }
    assert len(set(best.values())) > 1

    monkeypatch.setattr(ranking, "UNINDEXED_VIDEOS", 0)
    monkeypatch.setattr(ranking, "SHORTLIST", 0)
    scored = []
    monkeypatch.setattr(
        Finder, "curve", lambda *asked, curve=Finder.curve: scored.append(asked[1]) or curve(*asked)
    )
    for video, query in queries.items():
        scored.clear()
        assert search(query) == exact[video]
        assert scored == [best[video]]
        [stored] = (workspace / ".momentlab/index").iterdir()
        stored.write_bytes(b"")  # As after a power cut.
