"""Timelines, read back as an editor would: each clip must lead to the right frames of the right file."""

import os
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit
from xml.etree import ElementTree

import opentimelineio as otio
import pytest
from clips import write_numbered

from momentlab import MomentlabError
from momentlab.formats.edl import as_edl
from momentlab.formats.fcp_xml import as_fcp_xml
from momentlab.formats.timelines import as_otio
from momentlab.video.cuts import Cut, Note, without_repeats
from momentlab.video.footage import Footage, read_footage
from momentlab.video.timecode import parse_timecode, standard_rate

NTSC = Fraction(30000, 1001)
WRITERS = {"otio_json": as_otio, "cmx_3600": as_edl, "fcp_xml": as_fcp_xml}


def footage(name, rate, timecode="", channels=0):
    rate = Fraction(rate)
    return Footage(Path("/videos", name), 4000, 0, rate, (640, 360), channels, parse_timecode(timecode, rate))


def cut(video, start, end, rank=1, text="a car"):
    return Cut(video, start, end, (Note(rank, start, end, text, is_weak=False),))


def read_back(adapter, cuts, edl_rate=25):
    options = {"rate": float(edl_rate)} if adapter == "cmx_3600" else {}
    return otio.adapters.read_from_string(WRITERS[adapter](cuts), adapter, **options)


def events(edl):
    return [line.split()[1:] for line in edl.splitlines() if line[:3].isdigit()]


@pytest.mark.parametrize("adapter", WRITERS)
def test_videos_of_any_rates_keep_their_times_and_their_sound(adapter):
    cuts = [
        cut(footage("pal.mov", 25, "10:00:00:00", channels=2), 3600, 3610),
        cut(footage("ntsc.mp4", NTSC, "01:00:00;00"), 3000, 3002),
        cut(footage("fast.mp4", 60, channels=1), 7.2, 9.2),
        cut(footage("shop.mp4", "25/2"), 0, 4),
        cut(footage("phone.mp4", "580000/21007"), 3998, 4000),
    ]
    timeline = read_back(adapter, cuts)
    [picture] = timeline.video_tracks()
    for clip, wanted, timecode_seconds in zip(picture, cuts, [36000, 3600, 0, 0, 0], strict=True):
        start = clip.source_range.start_time.to_seconds() - timecode_seconds
        found = (start, clip.duration().to_seconds())
        assert found == pytest.approx((wanted.start_seconds, wanted.seconds), abs=0.021)
        assert clip.media_reference.target_url == f"file://{wanted.footage.path}"
    sound = timeline.audio_tracks()[0].find_clips()
    assert [clip.name for clip in sound] == ["pal.mov", "fast.mp4"]
    assert [clip.source_range for clip in sound] == [picture[0].source_range, picture[2].source_range]
    assert sound[1].range_in_parent().start_time.to_seconds() == pytest.approx(12, abs=0.021)


def test_otio_counts_each_videos_own_frames():
    late = replace(footage("late.mts", "25/2"), first_frame_seconds=0.16)
    cuts = [cut(footage("a.mp4", NTSC, "00:10:00;02"), 1001, 1002), cut(late, 0, 4), cut(late, 4000, 4000)]
    clips = read_back("otio_json", cuts).find_clips()
    assert [clip.source_range.start_time.rate for clip in clips] == [float(NTSC), 12.5, 12.5]
    assert [clip.available_range().start_time.value for clip in clips] == [17984, 0, 0]
    assert [clip.available_range().duration.value for clip in clips] == [119880, 49998, 49998]
    assert [clip.source_range.start_time.value for clip in clips] == [47984, 0, 49997]
    assert [clip.duration().value for clip in clips] == [30, 48, 1]


def test_xml_counts_in_the_sequences_frames_and_describes_each_file_as_it_is():
    cuts = [cut(footage("a.mp4", 25, channels=2), 0, 9), cut(footage("b.mp4", NTSC, "01:00:00;00"), 2, 4, 2)]
    sequence = ElementTree.fromstring(as_fcp_xml(cuts)).find(".//sequence")
    clip = sequence.findall("media/video/track/clipitem")[1]
    wanted = {"rate/timebase": "25", "in": "50", "out": "100", "start": "225", "end": "275"}
    wanted |= {"marker/in": "50", "file/rate/timebase": "30", "file/rate/ntsc": "TRUE"}
    wanted |= {"file/timecode/string": "01:00:00;00", "file/duration": "119880", "file/media/audio": None}
    assert {path: clip.findtext(path) for path in wanted} == wanted
    assert sequence.findtext("media/video/format/samplecharacteristics/width") == "640"
    assert [index.text for index in sequence.findall("media/audio/track//trackindex")] == ["1", "2"]


@pytest.mark.parametrize(
    ("timecode", "mode", "times"),
    [
        ("11:12:47:22", "NON-DROP FRAME", "11:13:47:22 11:13:48:22 00:00:00:00 00:00:01:00"),
        ("11:12:47;22", "DROP FRAME", "11:13:47;24 11:13:48;24 00:00:00;00 00:00:01;00"),
    ],
)
def test_an_edl_keeps_the_cameras_kind_of_timecode(timecode, mode, times, capsys):
    edl = as_edl([cut(footage("GH010042.MP4", NTSC, timecode, channels=2), 60.06, 61.06)])
    assert edl.splitlines()[1] == f"FCM: {mode}"
    assert events(edl) == [["GH010001", "AA/V", "C", *times.split()]]
    assert not capsys.readouterr().err


def test_an_edl_says_what_it_cannot_hold(capsys):
    first = cut(footage("camera-1.mp4", 25), 0, 9)
    edl = as_edl([first, cut(footage("camera-2.mp4", 60), 0, 1), first])
    assert [event[0] for event in events(edl)] == ["CAMER001", "CAMER002", "CAMER001"]
    assert "here 25 frames a second. That of 1 video was converted" in capsys.readouterr().err
    with pytest.raises(MomentlabError, match="up to 999 clips, not 1,000"):
        as_edl([first] * 1000)


@pytest.mark.parametrize("adapter", WRITERS)
def test_awkward_names_and_sentences_break_nothing(adapter):
    names = ['it\'s "a" <b> & 100% #1?.mp4', "고양이.mp4", "two\n002 lines.mp4", os.fsdecode(b"caf\xe9.mp4")]
    videos = [footage(name, 25) for name in names]
    cuts = [cut(video, 1, 2, text='"café" <&>\n003\x07\u2028x') for video in videos]
    clips = read_back(adapter, cuts).find_clips()
    urls = [urlsplit(clip.media_reference.target_url) for clip in clips]
    assert [unquote_to_bytes(url.path) for url in urls] == [bytes(video.path) for video in videos]
    assert [clip.name for clip in clips[:3]] == [*names[:2], "two 002 lines.mp4"]
    assert clips[0].markers[0].name.lower() == '"café" <&> 003  x'


@pytest.mark.parametrize("adapter", WRITERS)
def test_no_results_give_an_empty_timeline(adapter):
    timeline = read_back(adapter, [])
    assert (timeline.name, list(timeline.find_clips())) == ("momentlab results", [])


def test_cuts_that_overlap_become_one_in_the_place_of_the_best():
    a = footage("a.mp4", 25)
    b = footage("b.mp4", 25)
    spans = [(a, 10, 15), (b, 11, 12), (a, 2, 6), (a, 15, 16), (a, 5, 11), (a, 12, 13)]
    cuts = without_repeats([cut(*span, rank) for rank, span in enumerate(spans, start=1)])
    assert [(one.footage, one.start_seconds, one.end_seconds) for one in cuts] == [
        (a, 2, 15), (b, 11, 12), (a, 15, 16)
    ]  # fmt: skip
    assert [note.rank for note in cuts[0].notes] == [3, 5, 1, 6]


@pytest.mark.parametrize(
    ("rate", "standard"), [("25/2", 25), (10, 30), (12, 24), (120, 60), ("179/6", NTSC), (NTSC, NTSC)]
)
def test_a_timeline_runs_at_a_rate_that_editors_know(rate, standard):
    assert standard_rate(Fraction(rate)) == standard


@pytest.mark.parametrize("name", ["a.mov", "a.mkv"])
def test_a_files_rate_timecode_size_and_sound_are_read(tmp_path, name):
    def prepare(_, stream):
        stream.metadata["timecode"] = "01:02:03;04"
        stream.set_display_rotation(90)

    path = write_numbered(tmp_path / name, 30, rate=NTSC, sound_seconds=1, prepare=prepare)
    found = read_footage(path, 1)
    assert (found.rate, found.size, found.sound_channels) == (NTSC, (96, 192), 1)
    assert found.timecode.drops_frames
    assert found.timecode.frame(NTSC, True) == otio.opentime.from_timecode("01:02:03;04", float(NTSC)).value
