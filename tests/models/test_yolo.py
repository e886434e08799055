import sys

import numpy as np
import train_yolo
from clips import write_clip
from driving import call, momentlab, rows, update


def test_a_yolo_weights_file_names_what_it_sees_in_the_right_colours(tmp_path, tiny_settings):
    (tmp_path / "yolo").mkdir()
    call(tmp_path, sys.executable, train_yolo.__file__, tmp_path / "yolo")
    for colour in ("red", "blue"):
        pictures = (np.asarray(train_yolo.square(colour, step, 20)) for step in range(40))
        write_clip(tmp_path / "videos" / f"{colour}.mp4", pictures)

    settings = ["--set=nouns.detector=yolo/run/weights/last.pt", "--set=nouns.open_vocabulary=false"]
    momentlab(tmp_path, "-C", "ws", "init", "--videos", "videos", *tiny_settings, *settings)
    update(tmp_path / "ws", "events")
    call(tmp_path / "ws", "dvc", "repro", "nouns")  # Ultralytics alters the process that imports it.
    assert rows(tmp_path / "ws", "select distinct video, word, source from nouns order by video") == [
        {"video": "blue.mp4", "word": "blueberry", "source": "detector"},
        {"video": "red.mp4", "word": "tomato", "source": "detector"},
    ]
