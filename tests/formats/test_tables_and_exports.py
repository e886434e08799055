import csv
import json

import pytest
from driving import momentlab, rows
from hypothesis import given
from hypothesis import strategies as st

from momentlab import MomentlabError, Workspace
from momentlab.formats import label_writers as export
from momentlab.formats.annotation import Annotation
from momentlab.formats.annotation_files import read_annotations

EXPECTED = [Annotation(0, "a.mp4", "Opens it, slowly", ((1.5, 62.5),)), Annotation(1, "b", "Sits", ((0, 3),))]


def read(tmp_path, text):
    (tmp_path / "labels").write_bytes(text.encode())
    return read_annotations(tmp_path / "labels")


@pytest.mark.parametrize(
    "text",
    [
        'video,start,end,sentence\na.mp4,1.5,62.5,"Opens it, slowly"\nb,0,3,Sits\n',
        "\ufeffVIDEO;Start (s);End (s);Sentence\r\na.mp4;1,500;62,5;Opens it, slowly\r\nb;0;3;Sits\r\n",
        "My labels;;;\n;;;\nQuery;Video ID;start_time;end_time;\n\n"
        "Opens it, slowly;a.mp4;0:01.5;1:02.5;\n;;;\nSits;b;0;3\n",
        "a.mp4\t1.5\t00:01:02.500\tOpens it, slowly\nb\t0\t3\tSits",
        "sep=,\nn, video, start, end, sentence, note\n"
        '1, a.mp4, "1,5", 62.5, "Opens it, slowly", x\n2, b, 0, 3, Sits, y\n',
        *(
            f'{header}\na.mp4,"Opens it, slowly",1.5,62.5\nb,Sits,0,3\n'
            for header in (
                "video,label,start,end",
                "clip,action,in,out",
                "path,Activity,Onset (s),Offset (s)",
                "Clip, event\nfile path,event_name,t_start,t_end",
                "recording,behaviour,Time in,Time out",
            )
        ),
        "clip,video,label,query,in,out,start,end\n"
        '1,a.mp4,c,"Opens it, slowly",7,8,1.5,62.5\n2,b,c,Sits,7,8,0,3',
        'video,start,end,sentence,note\na.mp4,1.5,62.5,"Opens it, slowly",x,\nb,0,3,Sits,y z,\n',
        'video,start,end,sentence,score\na.mp4,1.5,62.5,"Opens it, slowly",1\nb,0,3,Sits,n/a\n',
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    assert read(tmp_path, text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video,start,end,sentence\n\na,1,5,2,5,Sits", "line 3: it has 6 cells, not 4"),
        ("video;start;end;sentence\na;1,500;2,500;Sits", "line 2: '1,500' may mean"),
        ("video,start,end,sentence\na,1,,Sits", "line 2: it has only one of its start and end"),
        ('video,start,end,sentence\na,1,2,"Sits\nb,1,2,Stands', "line 2: a cell's quotation marks"),
        ("video,start_frame,end_frame,sentence\na,1,2,Sits", "line 1: call the two columns"),
        ("file,vid,query\na,b,c", "both 'file' and 'vid' may be the video"),
        ("video,label,action\na,b,c", "both 'label' and 'action' may be the sentence"),
        ("qid,video,query\n1,a,Sits\n1,b,Sits", "line 3: another query has the qid 1"),
        ("qid,video,query\n1,a,Sits\n,b,Sits", "line 3: its qid is empty"),
        ("video,start,end,sentence,note\na,0,1,Sits\na,1,2,5,Stands", "line 3: the sentence is only '5'"),
        ("a,1,2,opens door, then sits", "line 1: it has 5 cells"),
        ("just some words", "no known format"),
    ],
)
def test_doubtful_tables_get_a_message(tmp_path, text, message):
    with pytest.raises(MomentlabError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "video,start,end,sentence,note\nb,0,1,Sits,\na,1,2,opens door, then sits,",
        "video,start,end,sentence,note\nb,0,1,Sits,\na,1,2,opens door,then sits,",
        "video,start,end,sentence,note\nb,0,1,Sits,x\na,1,2,opens door, then sits,x",
        "video,start,end,sentence,note\nb,0,1,Sits\na,1,2,opens door, then sits",
        "video, start, end, sentence, note\nb,0,1,Sits\na,1,2,opens door, then sits",
        "video;start;end;sentence;note\nb;0;1;Sits\na;1;2;opens door; then sits",
        "video,start,end,sentence,note,by\nb,0,1,Sits\na,1,2,opens door, then sits, slowly",
        "video, start, end, sentence, score\nb, 0, 1, Sits, 0.5\na, 1, 2, opens door, then sits",
        "video,sentence,start,end\nb,Sits,0,1\na,opens door, then sits",
        "video,sentence,note\nb,Sits\na,opens door, then sits",
        "sentence,video\nSits,b\nopens door, then sits",
    ],
)
def test_a_sentence_is_never_cut_at_an_unquoted_comma(tmp_path, text):
    with pytest.raises(MomentlabError, match=r"line 3: .* (quote|quotation)"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("start,duration", "1,2"),
        ("onset,length", "4,2"),
        ("start,offset", "1,2"),
        ("start_ms,end_ms", "1000,2000"),
        ("in (ms),out (ms)", "1000,2000"),
        ("timestamp", "12.5"),
        ("time", "1m30s"),
        ("when", "0:01-0:05"),
        ("when", "1.5 to 3"),
        ("when", "1:05"),
        ("gt", '"[[1.5, 3]]"'),
        ("von,bis", "1.5,3"),
        ("t1,t2", "1.5,3"),
    ],
)
def test_times_are_never_dropped_without_a_word(tmp_path, headings, cells):
    with pytest.raises(MomentlabError, match="line 1: call the two columns of times start and end"):
        read(tmp_path, f"video,sentence,{headings}\na,Sits,{cells}\n")


def test_a_tables_own_qids_are_kept_and_join_the_rows_of_one_query(tmp_path):
    text = "Query ID,video,start,end,query\n7,a,0,1,Sits\n007,a,2,3,Stands\n7.0,a,4,5,Sits\n"
    assert read(tmp_path, text) == [
        Annotation(7, "a", "Sits", ((0, 1), (4, 5))),
        Annotation("007", "a", "Stands", ((2, 3),)),
    ]


@pytest.mark.parametrize(
    ("content", "spans"),
    [
        ("id,video,sentence,duration,height,width,saved time\n1,v,Sits,30,480,640,2024-01-05 10:30", ()),
        ("video,sentence\nv,Sits", ()),
        ("v##Sits", ()),
        ([{"vid": "v", "duration": 8, "timestamp": [0.25, 0.5], "tokens": ["Sits"]}], ((2, 4),)),
        ({"v": {"fps": 10, "num_frames": 80, "timestamps": [[20, 40]], "sentences": ["Sits"]}}, ((2, 4),)),
        (
            [
                {"vid": "v", "fps": 10, "frame_count": 80, "temporal_gt": {"begin_fid": 20, "end_fid": 39}}
                | {"captions": [{"description": "Sits"}], "questions": []}
            ],
            ((2, 4),),
        ),
    ],
    ids=["table with other numbers", "table", "charades", "psvl", "tacos", "vidstg"],
)
def test_other_layouts(tmp_path, content, spans):
    [annotation] = read(tmp_path, content if isinstance(content, str) else json.dumps(content))
    assert (annotation.video, annotation.query, annotation.spans) == ("v", "Sits", spans)


@pytest.mark.parametrize("form", sorted(export.WRITERS.keys() - {"webvtt"}))
def test_exports_read_back_as_the_pseudo_labels(finished, tmp_path, form):
    labels = rows(finished, "from pseudo_labels")
    assert Workspace(finished).export(form, tmp_path / "out") == len(labels)
    read_back = [
        (annotation.video.partition(".")[0], annotation.query, round(start, 3), round(end, 3))
        for annotation in read_annotations(tmp_path / "out")
        for start, end in annotation.spans
    ]
    expected = [(row["video"][:-4], row["query"], row["start_seconds"], row["end_seconds"]) for row in labels]
    assert sorted(read_back) == sorted(expected)


@pytest.mark.parametrize("writer", [export.qvhighlights, export.tacos])
def test_one_sentence_with_several_spans_is_one_query(tmp_path, writer):
    said = [("v", "a car passes", 2, 4, 1), ("v", "a dog runs", 3, 5, 1), ("v", "a car passes", 8, 10, 0)]
    columns = ("name", "query", "start_seconds", "end_seconds", "confidence")
    labels = [
        dict(zip(columns, row, strict=True), duration_seconds=12) for row in [*said, ("w", *said[0][1:])]
    ]
    cars, dog, elsewhere = read(tmp_path, writer(labels))
    assert (cars.spans, dog.spans, elsewhere.spans) == (((2, 4), (8, 10)), ((3, 5),), ((2, 4),))
    assert cars.ratings is None or cars.ratings[:, 0].tolist() == [0, 4, 0, 0, 2, 0]


def test_webvtt_gets_a_file_for_each_video_and_keeps_text_as_text(finished, tmp_path):
    momentlab(finished, "export", "--format", "webvtt", "--out", tmp_path)
    assert (tmp_path / "more/c.labels.vtt").read_text().startswith("WEBVTT - momentlab's labels\n\n00:00:0")
    label = {"start_seconds": 59.9996, "end_seconds": 3723.5, "query": "a <b> --> c"}
    assert (
        export.webvtt([label])
        == "WEBVTT - momentlab's labels\n\n00:01:00.000 --> 01:02:03.500\na &lt;b&gt; --&gt; c\n"
    )


@given(st.text("=+-@'\" ,;\nab", min_size=1).map(str.strip).filter(bool))
def test_csv_cells_never_start_a_formula_and_read_back_unchanged(tmp_path_factory, text):
    content = export.table(
        [{"video": text, "start_seconds": 0, "end_seconds": 1, "query": text, "confidence": 1}]
    )
    [_, row] = csv.reader(content.splitlines(keepends=True))
    assert not any(cell.startswith(tuple("=+-@")) for cell in row)
    assert read(tmp_path_factory.getbasetemp(), content) == [Annotation(0, text, text, ((0, 1),))]
