"""What the commands print, and what they say to mistakes."""

import csv
import io
import json
import os

import pytest
from driving import call, momentlab, rows, search

from momentlab.cli.printing import print_moments
from momentlab.search.moments import Match


def test_search_can_be_held_to_one_video(finished):
    found = search(finished, "a door", "--video", "c", "--closest", "--top", "1")
    assert [list(moment)[:5] for moment in found] == [
        ["video", "start_seconds", "end_seconds", "score", "probability"]
    ]
    assert found[0]["video"] == "more/c.mkv"


def test_search_takes_a_file_of_sentences_and_hands_its_results_on(finished, tmp_path):
    (tmp_path / "asked.txt").write_bytes("\ufeffa door\r\n\r\n# Not this\r\n=a cup\r\n".encode())
    options = ["--from", tmp_path / "asked.txt", "--video=a", "--video=b", "--closest", "--top=1"]
    done = momentlab(
        finished, "search", *options, "--format=csv", "--reel", tmp_path / "reel.mp4", "--padding=1"
    )
    table = list(csv.DictReader(io.StringIO(done.stdout.removeprefix("\ufeff"))))
    assert [row["query"] for row in table] == ["a door", "'=a cup"]
    assert (tmp_path / "reel.mp4").stat().st_size


def test_the_table_says_which_results_are_weak(capsys):
    print_moments([Match("a.mp4", 0, 1, 0.1, chance, "a cat") for chance in (0.5, 0.49)])
    names, _, sure, weak = capsys.readouterr().out.splitlines()
    assert names.split()[3:] == ["score", "probability", "note"]
    assert (sure.split()[-1], weak.split()[-1]) == ("0.5", "weak")


def test_sql_gives_json_and_csv_in_which_text_stays_text(workspace):
    query = "select '=1+1' as a, -1 as b, ['x'] as c, 'nan'::float as d, 1.5 as b from videos limit 1"
    assert json.loads(momentlab(workspace, "sql", query, "--format", "json").stdout) == [
        {"a": "=1+1", "b": -1, "c": ["x"], "d": None, "b_1": 1.5}
    ]
    table = list(csv.reader(io.StringIO(momentlab(workspace, "sql", query, "--format", "csv").stdout)))
    assert table[1][:3] == ["'=1+1", "-1", '["x"]']
    assert "\\x1b[2J" in momentlab(workspace, "sql", input="select chr(27) || '[2J'").stdout
    assert rows(workspace, "select count(*) as n from frames where video = 'a.mp4'") == [{"n": 12}]


def test_the_sql_prompt_keeps_going_after_a_mistake(finished):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"select nonsense;\nselect 40 +\ncount(*) from videos;\n\x04")
    done = momentlab(finished, "sql", stdin=terminal)
    assert "43" in done.stdout
    assert "nonsense" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--set", "train.modle=psvl"], "Did you mean 'train.model'?"),
        (["run", "--set", "evaluate.annotations=nope.txt"], "nope.txt, which does not exist"),
        (["run", "verb"], "Did you mean 'verbs'?"),
        (["run", "--videos", "nowhere"], "nowhere is missing"),
        (["sql", "from pseudolabels"], "Did you mean 'pseudo_labels'?"),
        (["search", "a door", "--video", "d.mp4"], "No readable video is called 'd.mp4'"),
        (["search", "a door", "--all", "--top=3"], "takes no --top"),
        (["search", "x" * 2001], "longer than the limit"),
        (["search", "caf\udce9"], "UTF-8"),
        (["sql", "select 'caf\udce9'"], "not valid UTF-8"),
        (["-C", "{year}", "init"], "the path has braces"),
        (["-C", "nowhere", "status"], "is not a workspace"),
    ],
)
def test_mistakes_are_named_and_change_nothing(finished, arguments, message):
    assert message in momentlab(finished, *arguments, fails=True).stderr
    assert not call(finished, "git", "status", "--porcelain").stdout
