"""Reading subtitle files, and pairing them with videos."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from voices import write_subtitles

from momentlab import MomentlabError
from momentlab.formats.label_writers import webvtt
from momentlab.formats.languages import language_of
from momentlab.formats.subtitles import read_subtitles
from momentlab.library.sidecars import pair

SAID = [(1.0, 2.5, "Tom & Jerry are here."), (3.0, 4.0, "Two rows, one line.")]
FILES = {
    "a.srt": (
        "1\n00:00:01,000 --> 00:00:02,500\n<i>Tom & Jerry</i> are here.\n\n"
        "2\n00:00:02,600 --> 00:00:02,900\n[Music] ♪\n\n"
        "3\n00:00:03,000 --> 00:00:04,000\n{\\an8}- Two rows,\n- one line.\n"
    ),
    "a.vtt": (
        "WEBVTT\n\nSTYLE\n::cue { color: red }\n\nintro\n00:01.000 --> 00:02.500 align:start\n"
        "<v Ann>Tom &amp; Jerry are here.\n\nNOTE check\nthis one\n\n"
        "cue-2\n00:03.000 --> 00:04.000\nTwo rows,\none line.\n"
    ),
    "a.ass": (
        "[Script Info]\nScriptType: v4.00+\n\n[V4+ Styles]\n\n[Events]\n"
        "Dialogue: 0,0:00:03.00,0:00:04.00,Default,,0,0,0,,Two rows,\\None line.\n"
        "Comment: 0,0:00:00.00,0:00:01.00,Default,,0,0,0,,Nobody says this\n"
        "Dialogue: 0,0:00:01.00,0:00:02.50,Default,,0,0,0,,{\\b1}Tom & Jerry{\\b0} are here.\n"
        "Dialogue: 1,0:00:01.00,0:00:02.50,Default,,0,0,0,,{\\blur3}Tom & Jerry are here.\n"
    ),
}


def read(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return read_subtitles(tmp_path / name)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_each_format_gives_the_same_lines(tmp_path, name, saved):
    assert read(tmp_path, name, saved(FILES[name])) == SAID


def test_rolling_captions_give_each_row_once(tmp_path):
    text = (
        "WEBVTT\n\n00:01.000 --> 00:02.000\n \nfirst<00:00:01.500><c> row</c>\n\n"
        "00:02.000 --> 00:02.010\nfirst row\n \n\n00:02.010 --> 00:03.000\nfirst row\nsecond row\n\n"
        "00:03.000 --> 00:04.000\nsecond row\nthird row\n"
    )
    assert [line.text for line in read(tmp_path, "a.vtt", text)] == ["first row", "second row", "third row"]


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["No.", "Yes, 2 of them", "好"])), max_size=9))
def test_plain_cues_come_back_whole_even_if_they_repeat(tmp_path_factory, cues):
    lines = [(3 * number + gap, 3 * number + 3, text) for number, (gap, text) in enumerate(cues)]
    path = tmp_path_factory.mktemp("cues") / "a.srt"
    write_subtitles(path, lines)
    assert read_subtitles(path) == lines


def test_a_drones_readings_and_our_own_labels_are_not_speech(tmp_path):
    reading = "FrameCnt: 1, DiffTime: 33ms\n2027-01-05 10:22:31.123\n[iso: 100] [latitude: 47.1]"
    write_subtitles(tmp_path / "drone.srt", [(0, 1, reading), (1, 2, reading)])
    assert read_subtitles(tmp_path / "drone.srt") == []
    assert read(tmp_path, "a.vtt", webvtt([{"start_seconds": 0, "end_seconds": 1, "query": "a cat"}])) == []


@pytest.mark.parametrize(("content", "said"), [(b"just notes", "not SRT"), (b"caf\xe9", "not UTF-8")])
def test_what_cannot_be_read_says_why(tmp_path, content, said):
    (tmp_path / "a.srt").write_bytes(content)
    with pytest.raises(MomentlabError, match=said):
        read_subtitles(tmp_path / "a.srt")


def test_a_file_goes_with_the_video_that_has_most_of_its_name():
    videos = map(Path, ["Talk.mp4", "talk.2.mp4", "other/talk.mov"])
    files = ["talk.SRT", "Talk.mp4.vtt", "talk.en.sdh.srt", "talk.2.de.ass"]
    ignored = ["talk.labels.vtt", "talk.en.forced.srt", "talking.srt", "elsewhere/talk.srt"]
    assert [(str(one.video), one.tags) for one in pair(map(Path, files + ignored), videos)] == [
        ("Talk.mp4", ""),
        ("Talk.mp4", ""),
        ("Talk.mp4", "en.sdh"),
        ("talk.2.mp4", "de"),
    ]


def test_the_language_is_a_tags_or_else_the_texts():
    german = "Heute sprechen wir über die Geschichte der Stadt."
    assert [language_of([tag], german) for tag in ("fre", "pt-br", "old", "und", "")] == [
        "fr",
        "pt",
        *["de"] * 3,
    ]
    assert language_of([], "ok") is None
