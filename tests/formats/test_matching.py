"""`score` pairs each query with its own prediction, whatever has happened to the rows since."""

import json

import pytest

from momentlab import MomentlabError, score

ROWS = [
    ("cam1/a.mp4", 0, 5, "opens the door"),
    ("cam2/a.mp4", 10, 15, "opens the door"),
    ("cam1/a.avi", 20, 25, "opens the door"),
    ("cam1/a.mp4", 30, 35, "sits down"),
    ("b.mp4", 40, 45, "stands up"),
]


def table(rows):
    return "video,start,end,sentence\n" + "".join("{},{},{},{}\n".format(*row) for row in rows)


def charades(rows):
    return "".join("{} {} {}##{}\n".format(*row) for row in rows)


def activitynet(rows):
    videos = {}
    for video, start, end, sentence in rows:
        entry = videos.setdefault(video, {"timestamps": [], "sentences": []})
        entry["timestamps"].append([start, end])
        entry["sentences"].append(sentence)
    return json.dumps(videos)


def perfect(path, rows, qids=range(100), without=None):
    records = [
        {"qid": qid, "vid": video, "query": sentence, "pred_relevant_windows": [[start, end, 1]]}
        | {without: None}
        for qid, (video, start, end, sentence) in zip(qids, rows, strict=False)
    ]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture
def scored(tmp_path):
    def run(annotations, predicted=ROWS, against=None, **options):
        (tmp_path / "truth").write_text(annotations)
        report = score(perfect(tmp_path / "ours", predicted, **options), tmp_path / "truth", against)
        return report["miou"], {name: count for name, count in report.items() if name.startswith("queries_")}

    return run


@pytest.mark.parametrize("form", [table, charades, activitynet])
@pytest.mark.parametrize("order", ["43210", "10234", "21034", "31204", "1234", "2", "001234"])
def test_rows_may_be_sorted_deleted_and_repeated(scored, form, order):
    miou, counts = scored(form([ROWS[int(place)] for place in order]))
    assert miou == 100
    assert counts.keys() <= {"queries_matched_by_sentence"}


def test_an_added_row_does_not_take_the_prediction_of_its_position(scored):
    miou, counts = scored(table([("cam1/a.mp4", 0, 5, "waves"), *ROWS[1:4], ROWS[0]]))
    assert miou == 80
    assert counts == {"queries_without_predictions": 1, "queries_matched_by_sentence": 1}


def test_a_reworded_row_is_matched_by_qid_and_counted(scored):
    assert scored(table([*ROWS[:4], ("b", 40, 45, "gets up")])) == (100, {"queries_matched_by_qid_alone": 1})


@pytest.mark.parametrize("name", ["b", "b.AVI", "videos/b.mp4", ".\\b.mkv"])
def test_videos_and_sentences_may_be_spelled_otherwise(scored, name):
    assert scored(table([(name, 40, 45, "Stands  up.")])) == (100, {"queries_matched_by_sentence": 1})


def test_the_same_name_in_another_folder_is_another_video(scored):
    with pytest.raises(MomentlabError, match=r"qid 0 in 'cam1/a\.mp4'"):
        scored(table(ROWS[1:2]), ROWS[:1])


def test_predictions_without_videos_are_found_by_sentence(scored):
    assert scored(table(ROWS[:2:-1]), without="vid") == (100, {"queries_matched_by_sentence": 2})


def test_a_tables_own_qids_find_predictions_without_sentences(scored):
    text = "qid,video,start,end,sentence\nq2,a,5,9,two\nq1,a,0,4,one\n"
    assert scored(text, [("a", 0, 4, ""), ("a", 5, 9, "")], qids=["q1", "q2"], without="query") == (100, {})


def test_the_other_file_is_matched_in_the_same_way(tmp_path):
    (tmp_path / "truth").write_text(table(ROWS))
    report = score(
        perfect(tmp_path / "ours", ROWS), tmp_path / "truth", perfect(tmp_path / "theirs", ROWS[::-1])
    )
    assert report["difference"]["miou"] == 0
    assert report["queries_matched_by_sentence_in_other_file"] == 4
