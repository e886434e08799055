"""Making an image tower's products 8-bit, which doubles its speed on a CPU with VNNI."""

import logging
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Any

import nncf
import numpy as np
from PIL import Image
from skimage import data

# Calibrating on the user's videos would make one video's embeddings depend on the others.
SCENES = ("astronaut", "chelsea", "coffee", "rocket", "camera", "brick", "page", "stereo_motorcycle")
CROPS = 3
SMOOTHING = 0.6  # How much of the activations' outliers is moved into the weights.
# Quantising these saves no time, and takes the cosine with the original from 0.99 to 0.94.
LEFT_ALONE = nncf.Scope(
    types=["ScaledDotProductAttention"], patterns=[".*head.*", ".*embeddings.*"], validate=False
)


def quantise(model: Any) -> Any:
    _, height, width, _ = model.input().shape
    pictures = list(_pictures((width, height)))
    options = nncf.AdvancedQuantizationParameters(
        overflow_fix=nncf.OverflowFix.DISABLE,
        smooth_quant_alphas=nncf.AdvancedSmoothQuantParameters(matmul=SMOOTHING),
    )
    nncf.set_log_level(logging.ERROR)
    with redirect_stdout(sys.stderr):
        return nncf.quantize(
            model,
            nncf.Dataset(pictures),
            subset_size=len(pictures),
            model_type=nncf.ModelType.TRANSFORMER,
            ignored_scope=LEFT_ALONE,
            advanced_parameters=options,
        )


def _pictures(size: tuple[int, int]) -> Iterator[np.ndarray]:
    generator = np.random.default_rng(0)
    for name in SCENES:
        scene = getattr(data, name)()
        picture = Image.fromarray(scene[0] if isinstance(scene, tuple) else scene).convert("RGB")
        for _ in range(CROPS):
            sides = generator.uniform(0.4, 1, 2)
            corner = generator.uniform(0, 1 - sides)
            box = (*corner * picture.size, *(corner + sides) * picture.size)
            yield np.asarray(picture.resize(size, box=box))[None]
