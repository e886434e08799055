"""Where a sound track has a voice, by Silero's detector. Whisper hears nothing else."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution
from typing import Any

import numpy as np

SAMPLE_RATE = 16_000
HOP = 512  # Samples. The detector gives a probability for each hop.
HOP_SECONDS = HOP / SAMPLE_RATE
CONTEXT = 64  # It also sees so many samples of the hop before.
INAUDIBLE = 1e-4

# These are probabilities, and then numbers of hops.
SURELY = 0.5
STILL = 0.35  # A voice that has begun goes on while it is at least so probable.
SHORTEST = 6
MARGIN = 10
WINDOW = 937  # Whisper's 30 seconds.
SHORTEST_WINDOW = 625
PAUSE = 5


class VoiceDetector:
    """Of one track. It is given the samples in order, in blocks of whole hops."""

    def __init__(self) -> None:
        self._request = _network().create_infer_request()
        self._state = [np.zeros((1, 1, 128), np.float32)] * 2
        self._last = np.zeros(CONTEXT, np.float32)

    def probabilities(self, samples: np.ndarray) -> np.ndarray:
        joined = np.r_[self._last, samples]
        self._last = samples[-CONTEXT:]
        if np.abs(samples).max() < INAUDIBLE:
            return np.zeros(len(samples) // HOP, np.float32)
        hops = np.lib.stride_tricks.sliding_window_view(joined, CONTEXT + HOP)[::HOP]
        probabilities, *self._state = self._request.infer([hops.copy(), *self._state]).to_tuple()
        return probabilities


def voiced_windows(probabilities: np.ndarray) -> Iterator[np.ndarray]:
    """The numbers of the hops in each window. A window costs the same however full it is, so pauses are
    left out of it, and it ends at the plainest of its later ones.
    """
    hops = np.flatnonzero(_with_voice(probabilities))
    while len(hops) > WINDOW:
        late = probabilities[hops[SHORTEST_WINDOW:WINDOW]]
        loudness = np.convolve(late, np.ones(PAUSE) / PAUSE, "valid")
        waste = np.linspace(0.05, 0, len(loudness))
        length = SHORTEST_WINDOW + int((loudness + waste).argmin()) + PAUSE // 2
        yield hops[:length]
        hops = hops[length:]
    if (probabilities[hops] >= SURELY).any():
        yield hops


def _with_voice(probabilities: np.ndarray) -> np.ndarray:
    borders = np.flatnonzero(np.diff(np.r_[False, probabilities >= STILL, False]))
    is_kept = np.zeros(len(probabilities), bool)
    for start, stop in borders.reshape(-1, 2).tolist():
        if stop - start >= SHORTEST and probabilities[start:stop].max() >= SURELY:
            is_kept[max(start - MARGIN, 0) : stop + MARGIN] = True
    return is_kept


@cache
def _network() -> Any:
    import openvino

    # Importing the package itself would import PyTorch.
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad_16k_sequence.onnx")
    options = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    return openvino.Core().compile_model(str(path), "CPU", options)
