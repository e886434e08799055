import os
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch
from accelerate.state import AcceleratorState
from regression_task import Line, Points, PointsInWorkers

from momentlab import MomentlabError
from momentlab.models.backbones import device
from momentlab.models.guided import learning as guided
from momentlab.models.training import checkpoints, distributed
from momentlab.models.training import loop as training
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.models.training.loop import fit
from momentlab.models.training.recipe import Recipe

RECIPE = Recipe(epochs=30, batch_size=16, learning_rate=0.2, anneal=True)
SHORT_AND_EXACT = replace(RECIPE, epochs=3, mixed_precision_on_cpu=False)


@pytest.fixture
def fresh_accelerate():
    """Accelerate reads its settings once for each process."""
    AcceleratorState._reset_state(reset_partial_state=True)
    yield
    AcceleratorState._reset_state(reset_partial_state=True)


def trained(resume, model=None, examples=None, recipe=RECIPE):
    model = model or Line()
    curves = fit(model, examples or Points(), recipe, resume, "test")
    return curves, model.layers[1].weight[0].tolist()


def test_it_learns_and_records_each_loss(tmp_path):
    curves, weights = trained(tmp_path / "resume")
    assert weights == pytest.approx([1, -2, 3], abs=0.03)
    assert [list(curves[0]), len(curves)] == [["epoch", "error", "loss"], 30]


@pytest.mark.parametrize("recipe", [RECIPE, replace(RECIPE, ema_decay=0.99, micro_batch_size=16)])
def test_a_resumed_run_does_only_the_missing_epochs_and_ends_the_same(tmp_path, monkeypatch, recipe):
    monkeypatch.setattr(training, "SAVE_EVERY_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path / "broken", Line(0.3), Points(batches_before_failing=42), recipe)
    rest = Points()
    resumed = trained(tmp_path / "broken", Line(0.3), rest, recipe)
    assert resumed == trained(tmp_path / "whole", Line(0.3), recipe=recipe)
    assert rest.batches_given == 80


def test_the_seed_matters(tmp_path):
    reseeded = replace(SHORT_AND_EXACT, seed=1)
    assert trained(tmp_path / "0", recipe=SHORT_AND_EXACT) != trained(tmp_path / "1", recipe=reseeded)


def test_the_moving_average_is_kept_in_place_of_the_last_weights(tmp_path):
    one_step = Recipe(epochs=1, batch_size=64, learning_rate=0.2)
    first = Line().layers[1].weight[0].detach().numpy()
    _, last = trained(tmp_path / "plain", recipe=one_step)
    _, average = trained(tmp_path / "averaged", recipe=replace(one_step, ema_decay=0.99))
    assert average == pytest.approx(0.1 * first + 0.9 * np.array(last))


@pytest.mark.parametrize("micro_batch_size", [1, 7])
def test_micro_batches_give_the_whole_batchs_update(tmp_path, micro_batch_size):
    recipe = replace(SHORT_AND_EXACT, max_gradient_norm=5)
    whole_curves, whole = trained(tmp_path / "whole", recipe=recipe)
    examples = Points()
    recipe = replace(recipe, micro_batch_size=micro_batch_size)
    curves, accumulated = trained(tmp_path / "parts", examples=examples, recipe=recipe)
    assert examples.largest_batch <= micro_batch_size
    assert accumulated == pytest.approx(whole, abs=1e-5)
    assert curves[-1] == pytest.approx(whole_curves[-1], abs=1e-4)


def test_a_micro_batch_must_hold_an_example():
    with pytest.raises(ValueError, match="at least 1"):
        replace(RECIPE, micro_batch_size=0)


@pytest.mark.skipif(torch.cuda.is_available(), reason="On a GPU mixed precision is always used.")
def test_each_run_of_one_model_has_its_own_precision(tmp_path, monkeypatch, fresh_accelerate):
    monkeypatch.setattr(distributed, "autocast_dtype", lambda device: torch.bfloat16)
    model = Line()
    seen = []
    model.layers.register_forward_hook(lambda module, inputs, output: seen.append(output.dtype))
    for run, mixed in enumerate([True, False, True]):
        recipe = Recipe(epochs=1, batch_size=64, learning_rate=0.1, mixed_precision_on_cpu=mixed)
        trained(tmp_path / str(run), model, recipe=recipe)
    model(Points().batch([0], None))
    assert seen == [torch.bfloat16, torch.float32, torch.bfloat16, torch.float32]


def test_a_schedulers_variables_do_not_reach_accelerate(tmp_path, monkeypatch, fresh_accelerate):
    foreign = {"WORLD_SIZE": "4", "PMI_SIZE": "4", "ACCELERATE_TORCH_DEVICE": "meta"}
    monkeypatch.delenv("MASTER_ADDR", raising=False)
    for name, value in foreign.items():
        monkeypatch.setenv(name, value)
    _, weights = trained(tmp_path / "resume")
    assert weights == pytest.approx([1, -2, 3], abs=0.03)
    assert foreign.items() <= os.environ.items()


def test_processes_with_uneven_shares_reach_the_weights_of_one(tmp_path, monkeypatch):
    """The batches have three and two examples, so a third process would get none of the second."""
    monkeypatch.setenv("MOMENTLAB_DEVICE", "cpu")
    recipe = replace(SHORT_AND_EXACT, batch_size=3, min_examples_per_process=1)
    _, alone = trained(tmp_path / "one", examples=Points(count=5), recipe=recipe)
    monkeypatch.setenv("MOMENTLAB_TRAIN_PROCESSES", "3")
    recipe = replace(recipe, micro_batch_size=1)
    _, together = trained(tmp_path / "two", examples=PointsInWorkers(count=5), recipe=recipe)
    assert together == pytest.approx(alone, abs=1e-4)


def test_the_default_model_is_too_small_to_share(tmp_path, monkeypatch):
    monkeypatch.setenv("MOMENTLAB_TRAIN_PROCESSES", "2")
    examples = Points()
    trained(tmp_path / "resume", examples=examples, recipe=guided.RECIPE)
    assert examples.batches_given == 20


@pytest.mark.parametrize(
    ("capability", "built_for", "runs"),
    [
        ((8, 9), ["sm_80", "sm_90"], True),
        ((6, 1), ["sm_75", "sm_80", "compute_90"], False),
        ((12, 0), ["sm_80", "sm_90"], False),
        ((12, 0), ["sm_90", "compute_90"], True),
        ((10, 3), ["sm_100a"], False),
        ((9, 0), ["sm_90a"], True),
    ],
)
def test_a_gpu_needs_kernels_of_its_own_family_or_code_that_compiles_for_it(capability, built_for, runs):
    assert device.has_kernels(capability, built_for) == runs


def test_a_gpu_without_kernels_is_passed_over_with_a_warning(monkeypatch, capsys):
    monkeypatch.delenv("MOMENTLAB_DEVICE", raising=False)
    monkeypatch.setattr(device, "ctypes", mock.Mock())
    answers = {"is_available": True, "device_count": 1, "get_arch_list": ["sm_80"]}
    answers |= {"get_device_capability": (6, 1), "get_device_name": "GTX 1080"}
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, mock.Mock(return_value=answer))
    assert device.choose_device.__wrapped__() == "cpu"
    assert "no kernels for GTX 1080" in capsys.readouterr().err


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
