"""The two views of a video that CARL compares: which frames each has, and how they look."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

LONGEST_CROP = 1.5  # Times the frames of a view.
LEAST_OVERLAP = 0.2


def draw_views(length: int, steps: int, sampler: str, generator: np.random.Generator) -> list[np.ndarray]:
    """Two ordered draws of at most `steps` frames, from crops that overlap or from the whole video."""
    draw = _from_whole_video if sampler == "whole" else _from_crops
    return draw(length, steps, generator)


def _from_whole_video(length: int, steps: int, generator: np.random.Generator) -> list[np.ndarray]:
    """As in the authors' code, the crop is longer than the video, and what falls past its end is lost."""
    crop_lengths = (length * generator.uniform(1, LONGEST_CROP, 2)).astype(int)
    views = []
    for crop_length in crop_lengths:
        drawn = _ordered_draw(crop_length, min(steps, crop_length), generator)
        view = drawn[drawn < length]
        views.append(view if len(view) > 1 else np.array([0, length - 1]))
    return views


def _from_crops(length: int, steps: int, generator: np.random.Generator) -> list[np.ndarray]:
    # If both crops were the whole of a short video, position alone would solve the task.
    steps = max(2, min(steps, int(length / LONGEST_CROP)))
    crop_lengths = (steps * generator.uniform(1, LONGEST_CROP, 2)).astype(int)
    first_length, second_length = crop_lengths.clip(max=length)
    overlap = int(np.ceil(LEAST_OVERLAP * min(first_length, second_length)))
    first_start = generator.integers(length - first_length + 1)
    earliest = max(0, first_start + overlap - second_length)
    latest = min(length - second_length, first_start + first_length - overlap)
    second_start = generator.integers(earliest, latest + 1)
    return [
        first_start + _ordered_draw(first_length, steps, generator),
        second_start + _ordered_draw(second_length, steps, generator),
    ]


def _ordered_draw(length: int, count: int, generator: np.random.Generator) -> np.ndarray:
    return np.sort(generator.choice(length, count, replace=False))


def prepare_frames(pictures: Sequence[Image.Image], side: int, seed: int | None = None) -> Tensor:
    """RGB bytes, (frame, side, side, 3). A `seed` draws one crop, flip, colouring and blur for all."""
    from torchvision.transforms import v2

    room = side if seed is None else side * 8 // 7
    squares = [np.asarray(picture.resize((room, room), reducing_gap=2)) for picture in pictures]
    frames = torch.from_numpy(np.stack(squares))
    if seed is None:
        return frames
    recolour = [v2.ColorJitter(0.8, 0.8, 0.8, 0.2), v2.GaussianBlur(side // 50 * 2 + 1)]
    augment = v2.Compose(
        [
            v2.RandomResizedCrop(side, scale=(0.8, 1)),
            v2.RandomHorizontalFlip(),
            v2.RandomApply(recolour, 0.8),
            v2.RandomGrayscale(0.2),
        ]
    )
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return augment(frames.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
