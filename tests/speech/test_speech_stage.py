"""The speech stage in a workspace: what it redoes, and what it does with faults."""

import shutil

import pytest
from clips import write_scenes
from driving import column, momentlab, rows, update, videos_computed
from voices import WHISPER, talk, write_subtitles, write_talk

from momentlab import Workspace

LINES = "select video, text, source, language from transcripts order by all"


@pytest.fixture
def heard(workspace):
    write_subtitles(workspace / "videos/a.en.srt", [(1, 3, "Hello there."), (11, 99, "Past the end.")])
    write_subtitles(workspace / "videos/b.de.srt", [(2, 4, "Guten Tag.")])
    update(workspace, params={"speech.subtitles": True, "passages.model": None})
    return workspace


def test_a_changed_subtitle_file_redoes_its_video_and_nothing_else(heard):
    assert column(heard, "select end_seconds from transcripts order by all") == [3, 4, 12]
    write_subtitles(heard / "videos/b.de.srt", [(2, 4, "Gute Nacht.")])
    assert Workspace(heard).status().stale["scan"] == ["1 subtitle file changed"]
    assert videos_computed(update(heard)) == {"speech": 1, "passages": 1, "candidates": 1}
    assert rows(heard, LINES)[-1] == {
        "video": "b.mp4",
        "text": "Gute Nacht.",
        "source": "file",
        "language": "de",
    }

    (heard / "videos/b.mp4").rename(heard / "videos/z.mp4")
    (heard / "videos/b.de.srt").rename(heard / "videos/z.de.srt")
    assert videos_computed(update(heard))["speech"] == 0
    (heard / "videos/z.de.srt").unlink()
    update(heard, "passages")
    assert column(heard, "select distinct video from passages") == ["a.mp4"]


def test_labels_exported_beside_the_videos_are_not_read_back(heard):
    Workspace(heard).export("webvtt", heard / "videos")
    assert Workspace(heard).status().stale == {}
    shutil.copy(next(heard.glob("videos/**/c.labels.vtt")), heard / "videos/more/c.vtt")
    update(heard, "speech")
    assert column(heard, "select distinct video from transcripts order by all") == ["a.mp4", "b.mp4"]


def test_whisper_stands_in_for_a_file_that_cannot_be_read_and_status_names_it(tmp_path, tiny_params):
    videos = tmp_path / "videos"
    write_talk(videos / "talk.mp4", talk(8, {2: "The river flooded the town."}))
    write_scenes(videos / "mute.mp4", 0)
    (videos / "talk.srt").write_bytes("1\n00:00:01,000 --> 00:00:02,000\ncafé\n".encode("cp1252"))
    params = tiny_params | {"speech.subtitles": True, "speech.model": WHISPER}
    Workspace(tmp_path).init(videos=videos, params=params)
    momentlab(tmp_path, "run", "speech")
    assert column(tmp_path, "select lower(text) from transcripts") == ["the river flooded the town."]
    assert "talk.mp4: unheard, talk.srt, line 3: this is not UTF-8" in momentlab(tmp_path, "status").stdout


def test_videos_that_are_away_are_heard_when_they_are_back(workspace):
    write_subtitles(workspace / "videos/a.en.srt", [(1, 3, "Hello there.")])
    (workspace / "videos").rename(workspace / "away")
    update(workspace, "speech", params={"speech.subtitles": True})
    assert "the videos are away" in column(workspace, "select reason from unheard")[0]
    (workspace / "away").rename(workspace / "videos")
    update(workspace, "speech")
    assert column(workspace, "select text from transcripts") == ["Hello there."]
    assert rows(workspace, "from unheard") == []
    assert "speech" not in Workspace(workspace).status().stale
