import json
from dataclasses import replace

import av
import numpy as np
import pytest
import torch
from clips import number_of, numbered, write_clip
from driving import column, momentlab, stages_run, update
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.numpy import load_file
from scenes import from_vectors

from momentlab import MomentlabError, Workspace
from momentlab.metrics import phases
from momentlab.metrics.phases import LabelledVideo
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.carl import model as carl
from momentlab.models.carl import network as carl_network
from momentlab.models.carl.network import CarlNetwork, View, plain_loss, sequence_loss
from momentlab.models.carl.views import draw_views, prepare_frames
from momentlab.models.timeline import Timeline
from momentlab.params import Carl
from momentlab.search.alignment import align


def test_losses_by_hand():
    vectors = torch.eye(3)[None]
    real = torch.tensor([[True, True, False]])
    view = View(vectors, torch.tensor([[0.0, 2.0, 0.0]]), real)
    far = np.exp(-1) / (1 + np.exp(-1))  # The target's share for the frame two steps away.
    by_hand = np.log(1 + np.exp(10)) - 10 * (1 - far)
    assert sequence_loss(view, view, variance=2).item() == pytest.approx(by_hand)
    assert plain_loss(torch.eye(2) / 10, torch.eye(2)).item() == pytest.approx(2 * np.log(1 + np.exp(-1)))


@given(
    st.integers(4, 600), st.sampled_from([16, 240]), st.sampled_from(["crops", "whole"]), st.integers(0, 99)
)
def test_views_are_ordered_draws_from_the_video(length, steps, sampler, seed):
    for view in draw_views(length, steps, sampler, np.random.default_rng(seed)):
        assert 2 <= len(view) <= steps
        assert (np.diff(view) > 0).all()
        assert 0 <= view[0] < view[-1] < length
        assert sampler == "whole" or np.ptp(view) < 1.5 * steps


def test_one_augmentation_serves_all_the_frames_of_a_view():
    picture = Image.fromarray(numbered(1234))
    one, other = (prepare_frames([picture] * 3, 32, seed) for seed in (1, 2))
    assert (one == one[0]).all()
    assert (one == prepare_frames([picture] * 3, 32, 1)).all()
    assert (one != other).any()


def test_padding_changes_nothing():
    network = CarlNetwork(8, 16, Carl()).eval()
    frames = torch.randn(8, 8)
    both = network.features(frames, torch.arange(5) < torch.tensor([[5], [3]]))
    torch.testing.assert_close(both[5:], network.features(frames[5:], torch.ones(1, 3, dtype=torch.bool)))


def test_the_four_metrics_by_hand():
    line = np.arange(4.0)[:, None]
    steady = LabelledVideo(line, np.array([0, 0, 1, 1]))
    late = LabelledVideo(line, np.array([0, 0, 0, 1]))
    assert phases.classification([steady], [late]) == 3 / 4
    assert phases.progression([steady], [steady]) == pytest.approx(1)
    assert phases.progression([steady], [late]) == pytest.approx(1 - 4 / 5)  # Every frame is one off.
    assert phases.kendalls_tau([line, line[[0, 2, 1, 3]]]) == pytest.approx((5 - 1) / 6)
    assert phases.precision_at(1, [steady, late]) == 3 / 4


def uneven_progress(generator):
    """How far an action has come at each of 32 steps, from 0 to 1."""
    pace = generator.uniform(0.1, 1, 4).repeat(8) ** 2
    return np.cumsum(pace) / pace.sum()


def video_of(generator, progress):
    """An action in two of 32 dimensions, under flicker that is three times as strong."""
    vectors = generator.normal(0, 0.55, (len(progress), 32))
    vectors[:, :2] = np.c_[np.cos(3 * progress), np.sin(3 * progress)]
    return from_vectors(vectors)


def relative_matching_error(folder):
    """On unseen videos, as a share of the error of the embeddings or of the clock, whichever is less."""
    generator = np.random.default_rng(0)
    options = Carl(mode="embeddings", epochs=8, variance=4)
    videos = [video_of(generator, uneven_progress(generator)) for _ in range(240)]
    encode = carl.Encoder(carl.train(videos, options, None, folder / "resume"))
    errors = []
    for _ in range(20):
        first_progress = uneven_progress(generator)
        second_progress = uneven_progress(generator)
        first = video_of(generator, first_progress)
        second = video_of(generator, second_progress)
        similarities = (encode(first) @ encode(second).T, first.vectors @ second.vectors.T, np.eye(32))
        matched = [second_progress[table.argmax(axis=1)] for table in similarities]
        errors.append(np.abs(first_progress - matched).mean(axis=1))
    learnt, plain, clock = np.mean(errors, axis=0)
    return learnt / min(plain, clock)


def test_a_narrow_network_learns_to_match_better_than_the_embeddings_or_the_clock(tmp_path, monkeypatch):
    monkeypatch.setattr(carl_network, "FRAME_WIDTH", 64)
    monkeypatch.setattr(carl_network, "WIDTH", 64)
    small = carl.SIZES["small"]
    monkeypatch.setitem(carl.SIZES, "small", replace(small, recipe=replace(small.recipe, learning_rate=2e-3)))
    assert relative_matching_error(tmp_path) < 0.92


@pytest.mark.slow
def test_the_full_network_learns_to_match_far_better(tmp_path):
    assert relative_matching_error(tmp_path) < 0.8


def test_the_papers_size_trains_the_last_stage_of_the_resnet(tiny, tmp_path):
    video = Timeline(
        np.zeros((6, 1)), np.arange(7.0), lambda times: (Image.fromarray(numbered(int(t))) for t in times)
    )
    options = Carl(mode="frames", size="paper", sampler="whole", epochs=1)
    trained = carl.train([video], options, Pretrained(str(tiny / "resnet"), ""), tmp_path / "resume")
    pretrained = load_file(tiny / "resnet/model.safetensors")
    convolutions = [name for name in trained.weights if "convolution" in name]
    assert convolutions
    for name in convolutions:
        assert name.startswith("eye.resnet.encoder.stages.1.")
        assert (trained.weights[name] != pretrained[name.removeprefix("eye.resnet.")]).any()
    assert carl.Encoder(trained)(video).shape == (6, 128)


def test_alignment_undoes_an_uneven_pace():
    steps = np.eye(32)[[0, 1, 2, 3, 4, 5]]
    pairs = align(from_vectors(steps), from_vectors(steps[[0, 0, 0, 1, 2, 3, 4, 4, 5]] + np.eye(32)[9] / 2))
    assert pairs.tolist() == [[0.5, 1.5], [1.5, 3.5], [2.5, 4.5], [3.5, 5.5], [4.5, 7], [5.5, 8.5]]


def test_takes_through_the_commands(workspace, tiny):
    colours = [(250, 0, 0), (0, 250, 0), (0, 0, 250), (250, 250, 250)]
    for name, seconds in {"quick": [1, 1, 1, 1], "slow": [3, 1, 2, 1], "third": [2, 2, 1, 1]}.items():
        frames = (numbered(phase, colours[phase]) for phase in np.repeat(range(4), 5 * np.array(seconds)))
        few_keys = {"x264-params": "scenecut=0"}  # So that the steps are whole seconds.
        write_clip(workspace / f"videos/takes/{name}.mp4", frames, rate=5, encoding=few_keys)
        with (workspace / "phases.csv").open("a") as file:
            file.write("Video;Start;End;Phase\n")
            for phase, end in enumerate(np.cumsum(seconds)):
                file.write(f"{name};{end - seconds[phase]};{end};{'dcba'[phase]}\n")
    assert column(workspace, "select count(*) from carl_features") == [0]
    params = {"carl.mode": "frames", "carl.image_model": tiny / "resnet", "carl.epochs": 1}
    update(workspace, "events", params=params | {"events.features": "carl", "embed.magnify": False})
    assert column(workspace, "select len(embedding) from carl_features") == [128] * (3 * 12 + 4 + 7 + 6)
    assert stages_run(update(workspace, "events")) == []

    pairs = json.loads(
        momentlab(workspace, "align", "quick", "slow", "--plain", "--json", "--out", "both.mp4").stdout
    )
    assert [(pair["a_seconds"], pair["b_seconds"]) for pair in pairs] == [
        (0.5, 1.5),
        (1.5, 3.5),
        (2.5, 5),
        (3.5, 6.5),
    ]
    with av.open(workspace / "both.mp4") as file:
        middles = [frame.to_image() for frame in file.decode(video=0)][2::5]
    halves = [[number_of(one.crop((x, 0, x + 960, 480))) for x in (0, 960)] for one in middles]
    assert halves == [[0, 0], [1, 1], [2, 2], [3, 3]]

    library = Workspace(workspace)
    assert (np.diff([pair["b_seconds"] for pair in library.align("quick", "slow")]) >= 0).all()
    [nearest] = library.similar("slow", 3.2, top=1, plain=True)
    assert (nearest.video, nearest.start_seconds) in [
        ("takes/quick.mp4", 1),
        ("takes/third.mp4", 2),
        ("takes/third.mp4", 3),
    ]
    report = json.loads(momentlab(workspace, "score-phases", "phases.csv", "--json").stdout)
    assert (report["features"], report["actions"], "precision@15" in report) == ("carl", 1, True)
    assert library.score_phases(workspace / "phases.csv", plain=True)["kendalls_tau"] > 0.9
    with pytest.raises(MomentlabError, match="video of your library"):
        library.align("quick", "slow", out=workspace / "videos/a.mp4")
    with pytest.raises(MomentlabError, match=r"needs carl\.mode"):
        library.init(params={"carl.mode": "off"})
