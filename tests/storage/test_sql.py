"""The user's own tables, and other versions of ours."""

import pytest
from driving import call, column, commit, rows, update

from momentlab import MomentlabError, Workspace
from momentlab.web import sql_console

WRITE = """
mkdir -p data/report
echo 'video,camera\na.mp4,door' > data/plain.csv
tee 'data/My Cameras.csv' data/events.csv data/report/daily.csv < data/plain.csv
cp data/videos.parquet data/copy.parquet
echo 'not Parquet' > data/broken.parquet
"""


def test_what_a_users_stage_writes_under_data_is_a_table(workspace, capsys):
    (workspace / "write.sh").write_text(WRITE)
    cached = ["My Cameras.csv", "events.csv", "report", "copy.parquet", "broken.parquet"]
    outputs = [word for name in cached for word in ("-o", f"data/{name}")]
    call(
        workspace,
        "dvc",
        "stage",
        "add",
        "--run",
        "-n",
        "mine",
        *outputs,
        "-O",
        "data/plain.csv",
        "sh write.sh",
    )
    (workspace / "data/My Cameras.csv").unlink()  # As while the stage runs again.

    for table in ("my_cameras", "events_csv", "daily", "plain"):
        assert column(workspace, f"select camera from {table} join videos using (video)") == ["door"]
    assert rows(workspace, "from copy") == rows(workspace, "from videos")
    assert {"events", "events_csv"} < set(column(workspace, "show tables"))
    assert "data/broken.parquet cannot be read as a table" in capsys.readouterr().err
    assert sql_console.run(Workspace(workspace).layout, "from daily", search=None)["rows"] == [
        ["a.mp4", "door"]
    ]
    commit(workspace)
    assert Workspace(workspace).sql("from old.daily", {"old": "HEAD"}).num_rows == 1


def test_an_experiments_name_is_a_revision_also_after_later_commits(workspace):
    def labels_in(name):
        return Workspace(workspace).sql("from other.pseudo_labels", {"other": name}).num_rows

    for per_window in (1, 2):
        update(workspace, "label", params={"label.per_window": per_window})
        call(workspace, "dvc", "exp", "save", "--name", "few")
        assert labels_in("few") == 6 * per_window  # Of two with one name, the present commit's.
        commit(workspace)
    with pytest.raises(MomentlabError, match="Several commits have an experiment 'few'"):
        labels_in("few")
    with pytest.raises(MomentlabError, match="No revision or experiment 'many'"):
        labels_in("many")
