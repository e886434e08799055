"""Object detectors behind one interface: any of transformers' DETR family, or Ultralytics' YOLO."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from momentlab.errors import MomentlabError, TransientError
from momentlab.models.backbones.device import choose_device
from momentlab.models.backbones.pretrained import Pretrained, is_yolo
from momentlab.models.backbones.runtime import DEFINITIONS_VERSION, Definition, load_network
from momentlab.models.backbones.user_cache import cache_folder, cached
from momentlab.storage.files import read_json


@dataclass(frozen=True)
class Detection:
    label: str
    score: float
    box: tuple[float, ...]  # Left, top, right and bottom, as shares of the picture.


class Detector(Protocol):
    labels: list[str]

    def detect(self, pictures: Iterable[Image.Image], threshold: float) -> Iterator[list[Detection]]: ...


@cache
def load_detector(model: Pretrained) -> Detector:
    return YoloDetector(model) if is_yolo(model.source) else TransformersDetector(model)


class TransformersDetector:
    """Pictures keep their size. Scaling them up to DETR's usual 800 pixels adds no detail."""

    def __init__(self, model: Pretrained) -> None:
        def describe(folder: Path) -> None:
            from momentlab.models.backbones.definitions import describe_detector

            describe_detector(model, folder)

        def define() -> Definition:
            from momentlab.models.backbones.definitions import define_detector

            return define_detector(model, self._size)

        inputs = read_json(
            cached(f"converted/{model.revision}-inputs-{DEFINITIONS_VERSION}", describe) / "inputs.json"
        )
        self.labels = inputs["labels"]
        self._size = inputs["size"] and tuple(inputs["size"])
        self._network = load_network(model, "detector", define)

    def detect(self, pictures: Iterable[Image.Image], threshold: float) -> Iterator[list[Detection]]:
        arrays = (np.asarray(picture.resize(self._size or picture.size)) for picture in pictures)
        for rows in self._network(arrays):
            centres, sizes, scores = np.hsplit(rows, [2, 4])
            boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1)
            yield [
                Detection(self.labels[label], float(scores[row, label]), tuple(boxes[row].tolist()))
                for row, label in np.argwhere(scores >= threshold)
                if self.labels[label] != "N/A"
            ]


class YoloDetector:
    """Importing Ultralytics alters the whole process, so only the nouns stage's own process does it."""

    def __init__(self, model: Pretrained) -> None:
        folder = cache_folder() / "ultralytics"
        folder.mkdir(parents=True, exist_ok=True)
        os.environ.update(YOLO_CONFIG_DIR=str(folder), ULTRALYTICS_SAFE_LOAD="1", YOLO_VERBOSE="false")
        try:
            from ultralytics import YOLO
        except ImportError as error:
            raise MomentlabError(
                f"YOLO needs momentlab's `yolo` extra, which is AGPL-3.0 ({error})."
            ) from None
        # An official name is downloaded to this folder. An absolute path stays what it is.
        weights = folder / (model.source.removesuffix(".pt") + ".pt")
        try:
            self._model = YOLO(weights)
        except ConnectionError as error:
            raise TransientError(
                f"Cannot download {weights.name}. Give the path of a weights file."
            ) from error
        except FileNotFoundError:
            raise MomentlabError(f"{model.source!r} is neither a file nor an official YOLO model.") from None
        self.labels = list(self._model.names.values())

    def detect(self, pictures: Iterable[Image.Image], threshold: float) -> Iterator[list[Detection]]:
        for picture in pictures:
            # Given a PIL picture it reads RGB. It would take an array for BGR.
            [result] = self._model.predict(picture, conf=threshold, device=choose_device(), verbose=False)
            boxes = result.boxes
            yield [
                Detection(result.names[int(label)], score, tuple(box))
                for label, score, box in zip(
                    boxes.cls.tolist(), boxes.conf.tolist(), boxes.xyxyn.tolist(), strict=True
                )
            ]
