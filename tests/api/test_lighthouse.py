import json
import shutil

import numpy as np
import pytest
import yaml
from driving import column, update

from momentlab import MomentlabError, Workspace
from momentlab.api import lighthouse


def test_features_and_a_split_by_video_are_written_beside_the_labels(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(lighthouse, "LONGEST_SECONDS", 8)
    shutil.copy(workspace / "videos/a.mp4", workspace / "videos/copy.mp4")
    update(workspace, "label")
    Workspace(workspace).export("lighthouse", out := tmp_path / "lighthouse")
    settings = yaml.safe_load((out / "configs/dataset/momentlab.yml").read_text())
    train, val = ([*map(json.loads, (out / settings[key]).open())] for key in ("train_path", "eval_path"))
    assert sorted(len({record["video"] for record in split}) for split in (train, val)) == [1, 2]
    assert len({record["qid"] for record in train + val}) == len(train + val)

    for record in train + val:
        features = np.load(out / f"features/momentlab/clip/{record['vid']}.npz")["features"]
        words = np.load(out / f"features/momentlab/clip_text/qid{record['qid']}.npz")["last_hidden_state"]
        assert features.shape == (record["duration"], settings["v_feat_dim"] - 2)
        assert words.shape[1] == settings["t_feat_dim"]
        assert all(0 <= start < end <= 6 for start, end in record["relevant_windows"])
    own = f"select embedding from embeddings where video = '{record['video']}' and frame = {record['offset']}"
    assert features[0] == pytest.approx(column(workspace, own)[0])
    with pytest.raises(MomentlabError, match="two videos or more"):
        Workspace(workspace).export("lighthouse", out, least_confidence=1.1)
