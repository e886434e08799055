import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from regression_task import Line, Points

from momentlab import MomentlabError
from momentlab.models import checkpoints, training
from momentlab.models.checkpoints import Checkpoint
from momentlab.models.training import Recipe, fit

RECIPE = Recipe(epochs=30, batch_size=16, learning_rate=0.2, anneal=True)


def trained(resume, model=None, examples=None, recipe=RECIPE):
    model = model or Line()
    return fit(model, examples or Points(), recipe, resume, "test"), model.layers[1].weight[0].tolist()


def test_it_learns_and_records_each_loss(tmp_path):
    curves, weights = trained(tmp_path / "resume")
    assert weights == pytest.approx([1, -2, 3], abs=0.03)
    assert [list(curves[0]), len(curves)] == [["epoch", "error", "loss"], 30]


def test_a_resumed_run_does_only_the_missing_epochs_and_ends_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "SAVE_EVERY_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "broken", Line(0.3), Points(batches_before_failing=42))
    rest = Points()
    assert trained(tmp_path / "broken", Line(0.3), rest) == trained(tmp_path / "whole", Line(0.3))
    assert rest.batches_given == 80
    assert trained(tmp_path / "seeded", Line(0.3), recipe=replace(RECIPE, seed=1)) != trained(
        tmp_path / "whole"
    )


def test_two_processes_reach_the_weights_of_one(tmp_path, monkeypatch):
    monkeypatch.setenv("MOMENTLAB_DEVICE", "cpu")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    recipe = replace(RECIPE, epochs=3, mixed_precision_on_cpu=False)
    _, alone = trained(tmp_path / "one", recipe=recipe)
    monkeypatch.setenv("MOMENTLAB_TRAIN_PROCESSES", "2")
    examples = Points()
    assert trained(tmp_path / "two", examples=examples, recipe=recipe)[1] == pytest.approx(alone, abs=1e-4)
    assert examples.batches_given == 0  # The children did the work.


def test_divergence_is_an_error_and_not_a_model(tmp_path):
    examples = Points()
    examples.x[0] = torch.inf
    with pytest.raises(MomentlabError, match="diverged"):
        trained(tmp_path / "resume", examples=examples)


def test_a_checkpoint_from_a_later_release_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "FORMAT_VERSION", 2)
    Checkpoint({}, {"weight": np.zeros(1)}).save(tmp_path / "model")
    with pytest.raises(MomentlabError, match="format 2"):
        Checkpoint.load(tmp_path / "model")
