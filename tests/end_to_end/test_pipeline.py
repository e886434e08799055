"""`momentlab run` and `dvc repro` on real files, with tiny models."""

import json
import os
import sqlite3

import pyarrow.parquet as pq
import pytest
from clips import write_scenes
from driving import (
    TABLES_THAT_ARE_OFF,
    all_tables,
    call,
    column,
    momentlab,
    rows,
    stages_run,
    update,
    videos_computed,
)

from momentlab import MomentlabError, Workspace
from momentlab.api.reports import RunReport
from momentlab.models.training.checkpoints import read_about
from momentlab.stages import TABLES, needed_for
from momentlab.storage import layout
from momentlab.storage.layout import FORMAT_FIELD
from momentlab.storage.results import Snapshot
from momentlab.storage.tables import SCHEMAS


def test_every_table_has_its_schema_and_rows_and_is_in_dvc(finished):
    snapshot = Snapshot.current(Workspace(finished).layout)
    assert snapshot.complete
    for table, content in all_tables(finished).items():
        stored = pq.read_schema(snapshot.header(table))
        assert stored.equals(SCHEMAS[table])
        assert stored.metadata[FORMAT_FIELD.encode()] == b"1"
        assert bool(content) == (table not in TABLES_THAT_ARE_OFF)
    assert sorted(column(finished, "show tables")) == sorted(
        [*TABLES, "corrections", "labels", "label_precision", "marks"]
    )
    assert column(finished, "select distinct video from embeddings order by 1") == [
        "a.mp4",
        "b.mp4",
        "more/c.mkv",
    ]


def test_without_annotations_the_labels_are_described_and_the_model_gets_no_score(finished):
    summary = json.loads((finished / "metrics.json").read_text())
    assert summary["model"] == "guided"
    assert read_about(finished / "data/model.safetensors")["curves"]
    assert "evaluate.annotations" in summary["note"]
    assert "miou" not in summary
    assert [summary["labels"]["count"]] == column(finished, "select count(*) from pseudo_labels")
    described = rows(finished, "select metric, value from metrics where system = 'labels'")
    assert {row["metric"]: row["value"] for row in described} == summary["labels"]
    assert column(finished, "select distinct system from metrics") == ["labels"]
    assert column(finished, "select count(distinct video) from predictions") == [1]
    assert "labels.coverage" in call(finished, "dvc", "metrics", "show").stdout


def test_a_run_with_nothing_to_do_loads_neither_prefect_nor_a_model(workspace):
    done = momentlab(workspace, "run", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "Everything is up to date." in imported
    assert "dvc.repo" in imported
    assert not imported & {"prefect", "torch", "transformers", "openvino"}


def test_run_and_dvc_see_each_others_work_and_redo_only_what_follows(workspace):
    momentlab(workspace, "init", "--set", "label.per_window=2")
    assert Workspace(workspace).status().stale == {
        "label": ["the parameters of label changed"],
        "train": ["after label"],
        "evaluate": ["after train, label"],
    }
    assert stages_run(call(workspace, "dvc", "repro")) == ["label", "train", "evaluate"]
    assert "up to date" in momentlab(workspace, "run").stderr
    assert column(workspace, "select count(*) from pseudo_labels") == [12]
    summary = json.loads((workspace / "metrics.json").read_text())
    assert (summary["model"], summary["instead_of"]) == ("similarity", "guided")  # Too few labels are left.

    write_scenes(workspace / "videos/new.mp4", seed=10)
    (workspace / "videos/empty.mp4").touch()
    assert Workspace(workspace).run("events", "corpus") == RunReport(
        ran=["scan", "frames", "embed", "events"],
        reused=["corpus"],
        skipped=["carl", "carl_features"],
        videos_computed={"frames": 2, "embed": 1, "events": 1},
        videos_reused={"frames": 3, "embed": 3, "events": 3},
        videos_skipped={"empty.mp4": "the file is empty"},
    )
    assert stages_run(call(workspace, "dvc", "repro", "events")) == []
    assert Workspace(workspace).run("frames").reused == ["scan", "frames"]


def test_force_recomputes_one_stage_past_the_store_with_a_history_in_prefect_and_dvc_only_reassembles(
    workspace,
):
    before = all_tables(workspace)
    done = momentlab(workspace, "run", "events", "--force")
    with sqlite3.connect(workspace / ".momentlab/prefect/prefect.db") as database:
        tasks = dict(database.execute("select name, state_name from task_run"))
        [(summary,)] = database.execute("select data from artifact")
    assert tasks == {stage.name: "Completed" for stage in needed_for(["events"])}
    assert all(stage in summary for stage in tasks)
    assert (stages_run(done), videos_computed(done)) == (["events"], {"events": 3})
    assert videos_computed(call(workspace, "dvc", "repro", "--force", "--single-item", "events")) == {
        "events": 0
    }
    assert (all_tables(workspace), Workspace(workspace).status().stale) == (before, {})


def test_evaluation_labels_reach_no_pseudo_label_and_no_model(workspace):
    def learnt():
        return [
            (workspace / "data" / name).read_bytes()
            for name in ("pseudo_labels.parquet", "model.safetensors")
        ]

    (workspace / "truth.txt").write_text("a 0 3##a red wall\nc 3 99##a zebra\nelsewhere 0 1##a dog\n")
    params = {"train.model": "psvl", "train.epochs": 2, "evaluate.annotations": "truth.txt"}
    assert "not in the library: elsewhere" in update(workspace, params=params).stderr
    before = learnt()
    summary = json.loads((workspace / "metrics.json").read_text())
    assert [summary[key] for key in ("queries", "spans_clipped", "queries_of_unknown_videos")] == [2, 1, 1]

    (workspace / "truth.txt").write_text("b.mp4 6 9##a person opens a door\na 1 2##a cat\n")
    assert list(Workspace(workspace).status().stale) == ["evaluate"]
    assert "train: psvl on" in update(workspace, "label", "train", "evaluate", force=True).stderr
    assert learnt() == before

    Workspace(workspace).predict(workspace / "truth.txt", workspace / "found.jsonl")
    scored = json.loads(momentlab(workspace, "score", "found.jsonl", "truth.txt", "--json").stdout)
    assert scored["miou"] == json.loads((workspace / "metrics.json").read_text())["miou"]
    plots = json.loads(call(workspace, "dvc", "plots", "show", "--json").stdout)["data"]
    assert {"training", "recall"} <= plots.keys()


def test_a_model_of_another_sampling_rate_is_not_used(workspace):
    update(workspace, "embed", params={"frames.per_second": 2})
    assert "another sampling rate" in momentlab(workspace, "search", "a door", "--closest").stderr
    assert column(workspace, "select count(*) from embeddings") == [72]


def test_tables_from_a_later_release_are_refused(finished, monkeypatch):
    monkeypatch.setattr(layout, "FORMAT_VERSION", 0)
    for read in (lambda: rows(finished, "from events"), lambda: Workspace(finished).search("a door")):
        with pytest.raises(MomentlabError, match="Upgrade momentlab"):
            read()


def test_the_ablation_table_agrees_with_evaluate_and_leaves_the_results_alone(workspace):
    (workspace / "truth.txt").write_text("a 0 3##a red wall\nb 3 9##someone opens a door\n")
    update(workspace, params={"evaluate.annotations": "truth.txt"})
    before = all_tables(workspace)
    rows_asked = ["PQ.N+TEP", "guided", "similarity train.typical_seconds=1"]
    options = ["--seeds=2", "--set=train.epochs=1", "--against=guided", "--json"]
    done = momentlab(workspace, "ablate", *rows_asked, *options)
    table = {row["system"]: row for row in json.loads(done.stdout)}
    assert list(table)[:5] == ["random span", "constant guess", "whole video", "PQ.N+TEP", "similarity"]
    evaluated = json.loads((workspace / "metrics.json").read_text())
    guided = table["guided"]
    assert abs(guided["miou"]["value"] - evaluated["miou"]) <= guided["miou spread"] + 0.01
    assert table["whole video"]["miou"] == {"value": 37.5, "low": 25, "high": 50}
    for other in ("guided", "similarity"):
        lead = 37.5 - table[other]["miou"]["value"]
        assert table["whole video"][f"miou - {other}"]["value"] == pytest.approx(lead, abs=0.02)
    lead = guided["miou"]["value"] - table["guided, shuffled queries"]["miou"]["value"]
    assert guided["miou - shuffled"]["value"] == pytest.approx(lead, abs=0.02)
    assert table["PQ.N+TEP"]["miou spread"] > 0
    assert table[rows_asked[2]]["miou"] != table["similarity"]["miou"]
    assert all_tables(workspace) == before
