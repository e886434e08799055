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
    if sampler == "whole":  # The authors' code: the crop is longer than the video, and its end is masked.
        reaches = (length * generator.uniform(1, LONGEST_CROP, 2)).astype(int)
        drawn = (np.sort(generator.choice(reach, min(steps, reach), replace=False)) for reach in reaches)
        return [view[view < length] if view[1] < length else np.array([0, length - 1]) for view in drawn]
    # If both crops were the whole of a short video, position alone would solve the task.
    steps = max(2, min(steps, int(length / LONGEST_CROP)))
    one, other = (steps * generator.uniform(1, LONGEST_CROP, 2)).astype(int).clip(max=length)
    first, shared = generator.integers(length - one + 1), int(np.ceil(LEAST_OVERLAP * min(one, other)))
    second = generator.integers(max(0, first + shared - other), min(length - other, first + one - shared) + 1)
    return [
        start + np.sort(generator.choice(crop, steps, replace=False))
        for start, crop in ((first, one), (second, other))
    ]


def look(pictures: Sequence[Image.Image], side: int, seed: int | None = None) -> Tensor:
    """Squares of RGB bytes. A `seed` draws one crop, flip, colouring and blur for all of them."""
    from torchvision.transforms import v2

    room = side if seed is None else side * 8 // 7
    frames = torch.from_numpy(
        np.stack([np.asarray(picture.resize((room, room), reducing_gap=2)) for picture in pictures])
    )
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
