"""How well frames answer a query, on one scale for every video and query."""

import numpy as np

from momentlab.models.query import Query
from momentlab.models.timeline import Timeline
from momentlab.models.vectors import log_sum_exp
from momentlab.models.vocabulary import LOGIT_SCALE

THRESHOLD = 0.5


class Relevance:
    def __init__(self, rivals: np.ndarray) -> None:
        self._rivals = rivals

    def curve(self, video: Timeline, query: Query) -> np.ndarray:
        return LOGIT_SCALE * video.vectors @ query.vector - 0.5 * log_sum_exp(
            LOGIT_SCALE * video.vectors @ self._rivals.T
        )

    def of_span(self, curve: np.ndarray, video: Timeline, query: Query, span: tuple[float, float]) -> float:
        return float(curve[video.steps_of(*span)].mean())
