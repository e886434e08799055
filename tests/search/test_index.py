import numpy as np
import pyarrow as pa
import pytest

from momentlab import Workspace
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
    """Each video is the nearest to a picture of its own, and the shortlist has room for one."""
    media = Workspace(workspace).media()
    pictures = {video: media.pictures(video, [4])[0] for video in media.videos}
    exact = {video: Workspace(workspace).search(pictures[video], top=1, closest=True) for video in pictures}
    assert len({found[0].video for found in exact.values()}) > 1

    monkeypatch.setattr(ranking, "UNINDEXED_VIDEOS", 0)
    monkeypatch.setattr(ranking, "SHORTLIST", 0)
    scored = []
    monkeypatch.setattr(
        Finder, "curve", lambda *asked, curve=Finder.curve: scored.append(asked[1]) or curve(*asked)
    )
    for video, picture in pictures.items():
        scored.clear()
        assert Workspace(workspace).search(picture, top=1, closest=True) == exact[video]
        assert scored == [exact[video][0].video]
        [stored] = (workspace / ".momentlab/index").iterdir()
        stored.write_bytes(b"")  # As after a power cut.
