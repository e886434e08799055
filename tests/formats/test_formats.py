import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from momentlab import MomentlabError, limits
from momentlab.formats.annotation import Annotation
from momentlab.formats.annotation_files import read_annotations
from momentlab.formats.corpus_files import read_corpus
from momentlab.formats.names import VideoNames
from momentlab.formats.pictures import read_picture
from momentlab.formats.predictions import Prediction, format_predictions, read_predictions
from momentlab.formats.text import seconds

sentences = (
    st.text(st.characters(codec="utf-8", exclude_characters="\r\n"), min_size=1).map(str.strip).filter(bool)
)
times = st.integers(0, 10**6).map(lambda tenths: tenths / 10)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "file"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@given(
    st.lists(st.tuples(times, times, sentences), min_size=1, max_size=5),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.booleans(),
)
def test_charades_lines_read_back_however_they_were_saved(saved, lines, ending, with_mark):
    text = "\ufeff" * with_mark + ending.join(
        f"my video {start} {end}##{query}" for start, end, query in lines
    )
    expected = [
        Annotation(qid, "my video", query, ((start, end),)) for qid, (start, end, query) in enumerate(lines)
    ]
    assert read_annotations(saved(text)) == expected


@given(st.lists(st.tuples(times, times, times), max_size=3), sentences)
def test_predictions_read_back(saved, windows, query):
    prediction = Prediction("q1", "a/b.mp4", query, tuple(windows), 30.0)
    assert read_predictions(saved(format_predictions([prediction]))) == {"q1": prediction}


@given(st.one_of(st.binary(), st.text(), st.text('{}[]":, 0123#\nqidvuery')))
def test_any_content_gives_queries_or_a_message(saved, content):
    try:
        assert all(annotation.query for annotation in read_annotations(saved(content)))
    except MomentlabError as error:
        assert "file" in str(error)


def test_qvhighlights_with_and_without_labels(saved):
    lines = [
        {"qid": 7, "query": "a", "vid": "x_y_0_150", "duration": 150, "relevant_windows": [[2, 4], [8, 10]]},
        {"query": "b", "vid": "z"},
    ]
    assert read_annotations(saved("\n".join(map(json.dumps, lines)))) == [
        Annotation(7, "x_y_0_150", "a", ((2, 4), (8, 10)), 150),
        Annotation(1, "z", "b"),
    ]


def test_activitynet(saved):
    videos = {"v_1": {"duration": 9.5, "timestamps": [[0, 2], [3, 9]], "sentences": ["One.", " Two."]}}
    assert read_annotations(saved(json.dumps(videos, indent=1)))[1] == Annotation(
        1, "v_1", "Two.", ((3, 9),), 9.5
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a 0 1##fine\n\nb 0 1 no mark", "line 3: expected 'VIDEO START END##sentence'"),
        ("a 0 nan##x", "line 1: 'nan' is not a time"),
        ("a 0 1,234##x", "may mean 1234 or 1.234"),
        ("a 0 1##", "the sentence is empty"),
        ("a 0 1##" + "x" * 2001, "longer than the limit"),
        ('{"qid": 1, "vid": "a"}', "line 1: 'query' is missing"),
        ('{"qid": 1, "vid": "a", "query": "x"}\n' * 2, "2 queries have the qid 1"),
        ("a 0 1##café".encode("utf-16"), "not UTF-8"),
        ('{"vid": "a", "query": "a \\ud83d"}', "line 1: the sentence is not valid UTF-8"),
        ('{"vid": [1], "query": "x"}', r"line 1: 'vid' cannot be \[1\]"),
        ('{"vid": "a", "query": null}', "line 1: 'query' is missing"),
        ('{"vid": "a", "query": "x"}\n[]', "line 2: expected a JSON object"),
        ('{"vid": "a", "query": "x", "duration": "long"}', "in 'duration', 'long' is not a time"),
        ('{"vid": "a", "query": "x", "relevant_windows": [1, 2]}', r"'relevant_windows', expected \[start"),
        ('{"vid": "a", "query": "x", "label": [[1, 2], [3]]}', "in 'label', expected a list of equally long"),
        ('{"vid": "a", "query": "x", "label": [[1, null]]}', "'label' cannot hold null"),
        ('{"a": {"sentences": ["x"], "timestamps": [[0, NaN]]}}', "entry a: in 'timestamps', 'nan' is not"),
        ('{"a": {"sentences": ["x"], "num_frames": 9, "fps": 0}}', "entry a: 'fps' cannot be 0"),
        ('[{"vid": 1, "fps": 1, "frame_count": 9, "temporal_gt": {}}]', "'temporal_gt.begin_fid' is missing"),
        ("", "holds no queries"),
    ],
)
def test_mistakes_are_named(saved, content, message):
    with pytest.raises(MomentlabError, match=message):
        read_annotations(saved(content))


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(limits.TEXT_FILE_BYTES + 1)
    with pytest.raises(MomentlabError, match="larger than the limit"):
        read_annotations(tmp_path / "huge.txt")


@pytest.mark.parametrize("text", ["62.5", "62,5", " 1:02.5", "0:01:02,5", "6.25e1"])
def test_times_as_people_type_them(text):
    assert seconds(text) == 62.5


@pytest.mark.parametrize("text", ["1,234.5", "1.234,5", "1\xa0234,5", "\uff11234.5"])
def test_times_with_thousands(text):
    assert seconds(text) == 1234.5


def test_odd_spaces_and_whole_numbers_with_a_point(saved):
    [annotation] = read_annotations(saved(json.dumps({"qid": 7.0, "vid": "a", "query": "a\xa0dog\truns\n"})))
    assert (str(annotation.qid), annotation.query) == ("7", "a dog runs")


def test_corpus_as_text_or_coco(saved):
    expected = ["A dog runs.", "A cat sits.", "Birds fly"]
    assert read_corpus(saved("# A comment\nA dog runs.  A cat sits.\r\n\r\nBirds fly")) == expected
    assert (
        read_corpus(saved(json.dumps({"annotations": [{"caption": f"{line} \n"} for line in expected]})))
        == expected
    )


def test_videos_by_path_name_or_stem():
    names = VideoNames(["a/one.mp4", "a/two.mp4", "b/two.mkv", "cafe\u0301.v2.mov", "two.mp4.mp4"])
    asked = ["one", "a/one", "a\\one.mp4", "one.mp4", "b/two", "two.mkv", "café.v2", "three"]
    assert list(map(names.find, asked)) == [*["a/one.mp4"] * 4, *["b/two.mkv"] * 2, "cafe\u0301.v2.mov", None]
    with pytest.raises(MomentlabError, match=r"may mean 'a/two\.mp4' or 'b/two\.mkv'"):
        names.find("two")


def test_another_extension_is_the_last_resort():
    names = VideoNames(
        ["x/a.mp4", "b.mp4", "b.mkv", "c.mp4", "y/c.avi", "d_1.5", "e.mp4"], unreadable=["e.avi"]
    )
    expected = {
        "a.avi": "x/a.mp4",
        "x/a.AVI": "x/a.mp4",
        "y/a.avi": None,
        "a.txt": None,
        "b.MKV": "b.mkv",
        "c.avi": "y/c.avi",
        "d_1.5.mp4": "d_1.5",
        "d_1.mp4": None,
        "e.avi": None,
        "e": "e.mp4",
    }
    assert {name: names.find(name) for name in expected} == expected
    with pytest.raises(MomentlabError, match="may mean"):
        names.find("b.avi")


def test_a_phone_photo_comes_upright(tmp_path):
    (orientation := Image.Exif())[0x0112] = 6
    Image.new("RGB", (40, 20)).save(tmp_path / "photo.jpg", exif=orientation)
    assert read_picture(tmp_path / "photo.jpg").size == (20, 40)
