"""Small operations on arrays of embeddings and scores."""

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float32, copy=False)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors))


def quantile(values: np.ndarray, share: float) -> float:
    """As NumPy's own, which takes ten times as long on a window's few values."""
    return float(np.interp(share * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def running_total(values: np.ndarray) -> np.ndarray:
    """Totals along the first axis from a leading zero: the sum of rows a to b is `total[b] - total[a]`."""
    zero = np.zeros((1, *values.shape[1:]))
    return np.concatenate([zero, np.cumsum(values, axis=0, dtype=np.float64)])


def standardise(values: np.ndarray, noise: float = 1e-6) -> np.ndarray:
    """To mean 0 and deviation 1. Values that vary by less than `noise` stay near 0."""
    return (values - values.mean()) / np.hypot(values.std(), noise)


def sigmoid(odds: np.ndarray | float) -> np.ndarray:
    return (1 + np.tanh(np.divide(odds, 2))) / 2


def logit(probability: float) -> float:
    with np.errstate(divide="ignore"):
        return float(np.log(probability) - np.log1p(-probability))
