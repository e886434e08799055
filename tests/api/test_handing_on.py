"""Results saved through the API: tables, timelines, clips, a reel and sheets."""

import csv
import io
import json
import math
from datetime import UTC, datetime

import av
import numpy as np
import opentimelineio as otio
import pyarrow as pa
import pytest
from clips import number_of
from PIL import Image, ImageColor

from momentlab import MomentlabError, Workspace
from momentlab.api import sheets
from momentlab.api.media import Moments
from momentlab.search.moments import BoxedMatch, Match, Moment

BOX = {"time_seconds": 3.5, "x0": 0.1, "y0": 0.6, "x1": 0.5, "y1": 0.9}
FOUND = [
    Match("a.mp4", 4, 6, 0.2, 0.9, "a dog", "2026-03-01T10:00:04+02:00", "right"),
    Match("more/c.mkv", 10, 12, -0.1, 0.25, '=cmd("고양이",\n1)'),
    Match("a.mp4", 0, 3, 0.1, 0.5, "a dog"),
]


@pytest.fixture
def moments(finished):
    return lambda found: Moments(found, Workspace(finished).media)


def frame_numbers(path):
    with av.open(path) as file:
        return [number_of(frame.to_image()) for frame in file.decode(video=0)]


def test_a_table_has_the_same_columns_whatever_was_found(moments, tmp_path):
    table = moments(FOUND).to_arrow()
    assert table.to_pylist()[0] == vars(FOUND[0]) | {"happened_at": datetime(2026, 3, 1, 8, 0, 4, tzinfo=UTC)}
    assert moments([]).to_arrow().schema == table.schema
    assert moments([Moment("a.mp4", 0, 1, 0.5)]).to_arrow().schema == table.schema
    boxed = moments([BoxedMatch("a.mp4", 3, 4, 0.2, boxes=[BOX]), BoxedMatch("a.mp4", 5, 6, 0.1)])
    assert boxed.to_arrow()["boxes"].to_pylist() == [[BOX], []]
    boxed.save(tmp_path / "found.ARROW")
    assert pa.ipc.open_file(tmp_path / "found.ARROW").read_all() == boxed.to_arrow()


def test_csv_keeps_text_as_text_and_numbers_as_numbers(moments, capsysbinary):
    moments([*FOUND, BoxedMatch("a.mp4", 3, 4, 0.2, boxes=[BOX])]).save("-")
    first, second, _, boxed = csv.DictReader(io.StringIO(capsysbinary.readouterr().out.decode("utf-8-sig")))
    assert first == {name: str(value) for name, value in vars(FOUND[0]).items()} | {"quote": "", "boxes": ""}
    assert (second["query"], second["score"], second["mark"]) == ("'" + FOUND[1].query, "-0.1", "")
    assert json.loads(boxed["boxes"]) == [BOX]


@pytest.mark.parametrize(("form", "options"), [("otio", {}), ("edl", {"rate": 25}), ("xml", {})])
def test_a_timeline_is_padded_to_the_videos_ends_and_repeats_nothing(
    moments, finished, tmp_path, form, options
):
    moments(FOUND).save(tmp_path / "cuts", padding=1, form=form)
    path = (tmp_path / "cuts").rename(tmp_path / f"cuts.{form}")
    clips = otio.adapters.read_from_file(str(path), **options).find_clips()
    assert [clip.source_range.start_time.to_seconds() for clip in clips] == [0, 9]
    assert [clip.duration().to_seconds() for clip in clips] == [7, 3]
    assert clips[1].media_reference.target_url == (finished / "videos/more/c.mkv").as_uri()
    markers = {one.name.lower(): one.marked_range.start_time.to_seconds() for one in clips[0].markers}
    assert markers == {"3. a dog, probability 0.50": 0, "1. a dog, probability 0.90": 4}


def test_a_reel_and_clips_take_padding(moments, tmp_path):
    moments(FOUND).save_reel(tmp_path / "reel.mp4", padding=1)
    assert frame_numbers(tmp_path / "reel.mp4") == [*range(35), *range(45, 60)]
    paths = moments(FOUND).save_clips(tmp_path, padding=1)
    assert [path.name for path in paths] == ["01_a_3-7.mp4", "02_c_9-12.mp4", "03_a_0-4.mp4"]
    assert frame_numbers(paths[1]) == [*range(45, 60)]


def test_a_hundred_clips_sort_in_the_order_of_the_results(moments, tmp_path, monkeypatch):
    monkeypatch.setattr("momentlab.video.clips.write_clip", lambda source, start, end, out: out.touch())
    assert moments(FOUND[:1] * 101).save_clips(tmp_path) == sorted(tmp_path.iterdir())


def test_mistakes_are_refused_and_nothing_is_written(moments, finished, tmp_path):
    found = moments(FOUND)
    for padding in (-1, math.nan, math.inf):
        for save, name in [(found.save, "a.otio"), (found.save_reel, "a.mp4"), (found.save_clips, "clips")]:
            with pytest.raises(MomentlabError, match="Padding must be"):
                save(tmp_path / name, padding)
    with pytest.raises(MomentlabError, match=r"format of .*a\.fcpxml\. Give one of csv, arrow"):
        found.save(tmp_path / "a.fcpxml")
    with pytest.raises(MomentlabError, match="cannot be written as 'aaf'"):
        found.save(tmp_path / "a.csv", form="aaf")
    with pytest.raises(MomentlabError, match=r"should end in \.mp4"):
        found.save_reel(tmp_path / "a.gif")
    with pytest.raises(MomentlabError, match="no results"):
        moments([]).save_reel(tmp_path / "a.mp4")
    assert list(tmp_path.iterdir()) == []

    (tmp_path / "asked").write_text("a dog\n")
    for save in (found.save_reel, lambda path, inputs: found.save(path, form="csv", inputs=inputs)):
        with pytest.raises(MomentlabError, match="momentlab reads it"):
            save(tmp_path / "asked", inputs=[tmp_path / "asked"])


def test_captions_say_how_sure_a_result_is_and_name_the_query_if_there_are_several(moments):
    html = moments(FOUND)._repr_html_()
    assert "1. a.mp4, 4 to 6 s, probability 0.90: a dog<" in html
    assert "probability 0.25 (weak): =cmd(&quot;고양이&quot;,\\n1)<" in html
    assert "2. a.mp4, 0 to 3 s, probability 0.50<" in moments(FOUND[::2])._repr_html_()
    assert "1. a.mp4, 0 to 1 s, score 0.5<" in moments([Moment("a.mp4", 0, 1, 0.5)])._repr_html_()


def test_a_sheet_has_a_box_only_on_the_frame_that_it_was_found_in(moments, tmp_path):
    moments([BoxedMatch("a.mp4", 2, 7, 0.2, boxes=[BOX])]).save_sheet(tmp_path / "sheet.png")
    is_box = (np.asarray(Image.open(tmp_path / "sheet.png")) == ImageColor.getrgb(sheets.BOX_COLOUR)).all(
        axis=2
    )
    assert set(is_box.nonzero()[1] // (sheets.TILE[0] + sheets.GAP)) == {1}
