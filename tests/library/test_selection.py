import os
import shutil
import time
from datetime import UTC, date, datetime, timedelta

import pytest
from clips import write_numbered
from driving import rows, update, videos_computed

from momentlab import MomentlabError, Workspace
from momentlab.formats.times import first_instant, last_instant
from momentlab.video.dates import recorded_at

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)


@pytest.fixture(autouse=True)
def two_hours_east():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EET-2")
        time.tzset()
        yield
    time.tzset()


def videos_found(library, **filters):
    return sorted({moment.video for moment in library.search("a door", top=99, closest=True, **filters)})


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"video": ["a", "c", "a.mp4"]}, ["a.mp4", "more/c.mkv"]),
        ({"folder": "more/"}, ["more/c.mkv"]),
        ({"folder": "videos/more"}, ["more/c.mkv"]),
        ({"folder": "more", "video": "a"}, []),
        ({"where": "video like '%.mp4' and width > 1"}, ["a.mp4", "b.mp4"]),
        ({"where": "video in (select max(video) from events)"}, ["more/c.mkv"]),
        ({"since": "1 hour ago", "until": "today"}, ["a.mp4", "b.mp4", "more/c.mkv"]),
        ({"until": "2 days ago"}, []),
    ],
)
def test_a_video_passes_every_filter(finished, monkeypatch, filters, expected):
    monkeypatch.chdir(finished)
    assert videos_found(Workspace(finished), **filters) == expected


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"folder": "mor"}, "No readable video is in a folder 'mor'"),
        ({"where": "widht > 1"}, "widht"),
        ({"where": "true; drop view videos"}, "only reads"),
        ({"where": "exists (from read_text('params.yaml'))"}, "disabled"),
        ({"since": "today", "until": "yesterday"}, "not before its end"),
    ],
)
def test_a_bad_filter_is_named(finished, monkeypatch, filters, message):
    monkeypatch.chdir(finished)
    with pytest.raises(MomentlabError, match=message):
        videos_found(Workspace(finished), **filters)


def test_recordings_are_dated_cut_to_a_period_and_not_changed_by_a_touch(tmp_path, tiny_params):
    def stamp(container, _):
        container.metadata["creation_time"] = NOON.isoformat()

    write_numbered(tmp_path / "videos/stamped.mp4", 100, prepare=stamp)
    plain = write_numbered(tmp_path / "videos/plain.mp4", 60)
    os.utime(plain, (0, (NOON - timedelta(days=1)).timestamp()))
    update(tmp_path, "embed", videos=tmp_path / "videos", params=tiny_params)
    dated = "select video, recorded_at, recorded_by from videos order by video"
    expected = [("plain.mp4", NOON - timedelta(days=1, seconds=6), "file"), ("stamped.mp4", NOON, "metadata")]
    assert [tuple(row.values()) for row in rows(tmp_path, dated)] == expected

    library = Workspace(tmp_path)
    everything = library.search("a door", all=True, min_probability=0, since="2026-03-01")
    assert [moment.happened_at for moment in everything] == sorted(
        moment.happened_at for moment in everything
    )
    assert {moment.video for moment in everything} == {"plain.mp4", "stamped.mp4"}
    for moment in library.search(
        "a door", closest=True, since="2026-03-04 14:00:04", until="2026-03-04T12:00:08Z"
    ):
        assert (moment.video, moment.start_seconds >= 4, moment.end_seconds <= 8) == (
            "stamped.mp4",
            True,
            True,
        )
        assert moment.happened_at == f"2026-03-04T14:00:0{moment.start_seconds:g}+02:00"
    assert videos_found(library, until=date(2026, 3, 3)) == ["plain.mp4"]

    lock = library.layout.dvc_lock.read_text()
    plain.touch()
    update(tmp_path, "embed")
    assert library.layout.dvc_lock.read_text() == lock

    shutil.rmtree(library.layout.store)
    write_numbered(tmp_path / "videos/z.mp4", 20)
    assert videos_computed(update(tmp_path, "frames")) == {"frames": 1}
    assert [tuple(row.values()) for row in rows(tmp_path, dated)][:2] == expected


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"CREATION_TIME": "2026-03-04 12:00:00"}, NOON),
        (
            {
                "creation_time": "2026-05-05T00:00:00Z",
                "com.apple.quicktime.creationdate": "2026-03-04T15:00:00+0300",
            },
            NOON,
        ),
        ({"creation_time": "1904-01-01T00:00:00.000000Z"}, None),
        ({"date": "2026", "creation_time": "some:time"}, None),
    ],
)
def test_only_a_believable_tag_dates_a_file(tags, expected):
    assert recorded_at(tags) == expected


@pytest.mark.parametrize(
    "day", ["2026-03-14", " 2026/3/14 ", "14 March 2026", "Mar 14, 2026", "14.3.2026", "3/14/26"]
)
def test_a_day_runs_from_midnight_to_midnight_by_the_local_clock(day):
    assert first_instant(day) == datetime(2026, 3, 13, 22, tzinfo=UTC)
    assert last_instant(day) == datetime(2026, 3, 14, 22, tzinfo=UTC)


@pytest.mark.parametrize("text", ["03/04/2026", "2026-13-01", "2026-02-30", "2026", "March", "soon", ""])
def test_an_ambiguous_or_impossible_time_is_refused(text):
    with pytest.raises(MomentlabError, match="2027-01-31"):
        first_instant(text)
