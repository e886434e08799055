"""How well frames answer a question, as the log odds that they show it. docs/models.md has the method."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from momentlab.metrics.sense import sense_of
from momentlab.models.labelling.evidence import IDLING
from momentlab.models.labelling.vocabulary import LOGIT_SCALE
from momentlab.models.timeline import Timeline
from momentlab.models.vectors import softmax
from momentlab.search.background import Background
from momentlab.search.question import Claim, Question


@dataclass(frozen=True)
class Scale:
    """Between log odds and a score, which is a cosine with corrections."""

    even_score: float  # Where a moment is as likely right as wrong.
    slope: float

    def odds(self, scores: np.ndarray) -> np.ndarray:
        return self.slope * (scores - self.even_score)

    def score(self, odds: float) -> float:
        return round(self.even_score + odds / self.slope, 4)


SENTENCE = Scale(0.107, 70)
THING = Scale(0.09, 140)
PICTURE = Scale(0.85, 30)  # Any two pictures are far more alike than a picture and a sentence.
RULED_OUT = -20.0

# Part of any sentence's vector says only "this is a caption", and favours the same frames for all.
GENERIC_SHARE = 0.3
# So much of a frame's logit with the average noun is left in. CLIP's are all high, and are taken off whole.
GENERIC_LOGITS = (-8, 8, 16)
LEFT_IN = (1 - GENERIC_SHARE) * np.array([-8, 8, 0])
IN_VIEW = -2.7  # The presence at which a noun is as likely in view as not.
IN_SCENE = -4.0  # Things beside the subject are less plain to see.
OUT_OF_VIEW = -5.0
SCENE_STEPS = 60
LEAD_OVER_IDLING = 3

# These are in log odds.
SAID_OF_THING = 0.7
SAID_OF_SENTENCE = 1.5
DIRECTION_WEIGHT = 35
# These too, for each logit that a step lacks.
MISSING_NOUN = 0.4
ONLY_IDLING = 0.6
LOOKS_EMPTY = 0.7
SUBJECT_GONE = 0.7

CONTEXT_SECONDS = 15
CONTEXT_TEMPERATURE = 2.5
USUALLY_DILUTED = 0.8  # In log odds: how far a span falls, when pooled with what is around it.
MOST_DILUTED = 1.25  # A short event in a still scene must not be lost.


# A vector's product with each step. Steps are the last axis, so that many scenes can be weighed at once.
Cosines = Callable[[np.ndarray], np.ndarray]


class Elsewhere:
    """How well one video does in the parts of it that have been weighed, for one question."""

    def __init__(self) -> None:
        self._best: dict[tuple[str | None, str], np.ndarray] = {}

    def short_of_best(self, claim: Claim, doubt: str, lead: np.ndarray) -> np.ndarray:
        """A lead below zero counts against a step only as far as its own video does better elsewhere."""
        lacking = lead.clip(max=0)
        key = (claim.query.text, doubt)
        self._best[key] = np.maximum(self._best.get(key, -np.inf), lacking.max(axis=-1, keepdims=True))
        return lacking - self._best[key]


def scale_of(question: Question) -> Scale:
    claim = question.wanted
    if claim is None:
        return SENTENCE
    return THING if claim.is_thing else SENTENCE if claim.query.text else PICTURE


def step_odds(
    question: Question, cosines: Cosines, background: Background, elsewhere: Elsewhere
) -> np.ndarray:
    """A step that probably shows something unwanted is ruled out."""
    parts = [-_claim_odds(claim, cosines, background, elsewhere) for claim in question.unwanted]
    is_allowed = np.all([part > 0 for part in parts], axis=0)
    if question.wanted:
        parts.append(_claim_odds(question.wanted, cosines, background, elsewhere))
    # For all of them to hold, the chances that each fails add up.
    odds = -np.logaddexp.reduce(np.negative(parts))
    return np.where(is_allowed, odds.clip(min=RULED_OUT + 1), RULED_OUT)


def scenes_around(steps: slice) -> slice:
    """The steps that the odds of these depend on."""
    first = max(steps.start // SCENE_STEPS - 1, 0)
    last = (steps.stop - 1) // SCENE_STEPS + 1
    return slice(first * SCENE_STEPS, (last + 1) * SCENE_STEPS)


def span_odds(question: Question, video: Timeline, odds: np.ndarray, steps: slice) -> float:
    """Mostly those of its best steps. For a sentence, what is around it counts too, and its direction."""
    inside = odds[steps]
    own = float(softmax(inside) @ inside)
    claim = question.wanted
    if claim is None or scale_of(question) is not SENTENCE or own <= RULED_OUT:
        return own
    in_context = max(_in_context(claim, video, odds, steps), own - MOST_DILUTED)
    return in_context + USUALLY_DILUTED + _progress(claim, video, steps)


def _claim_odds(claim: Claim, cosines: Cosines, background: Background, elsewhere: Elsewhere) -> np.ndarray:
    if not claim.query.text:
        return PICTURE.odds(cosines(claim.query.matched_vector))
    said = background.share_said(claim.words)
    if claim.is_thing:
        [in_view] = _presence(claim, cosines, background)
        return THING.slope / LOGIT_SCALE * (in_view - IN_VIEW) + SAID_OF_THING * said
    logits = LOGIT_SCALE * cosines(claim.query.matched_vector)
    generic = background.generic - np.interp(background.generic, GENERIC_LOGITS, LEFT_IN)
    odds = SENTENCE.odds((logits - generic) / LOGIT_SCALE) + SAID_OF_SENTENCE * said
    return odds + sum(_doubts(claim, logits, cosines, background, elsewhere))


def _doubts(
    claim: Claim, logits: np.ndarray, cosines: Cosines, background: Background, elsewhere: Elsewhere
) -> Iterator[np.ndarray]:
    """The ways in which a frame can be like a sentence without showing it. None is above zero."""
    # An empty road is more like "a car passes" than like anything else, but for "an empty road".
    if claim.words.isdisjoint(sense_of("empty")):
        yield LOOKS_EMPTY * elsewhere.short_of_best(claim, "empty", logits - background.emptiness)
    if not claim.nouns:
        return
    nouns = _presence(claim, cosines, background)
    yield MISSING_NOUN * (_best_nearby(nouns).min(axis=0) - IN_SCENE).clip(max=0)
    if not claim.subject:
        return
    subject_gone = SUBJECT_GONE * elsewhere.short_of_best(claim, "subject", nouns[0] - OUT_OF_VIEW)
    yield subject_gone
    # Anyone at all is much like "a person is dancing".
    if claim.subject == "person":
        others = [claim.words.isdisjoint(sense_of(doing)) for doing in IDLING]
        lead = logits - background.idling[others].max(axis=0, initial=-np.inf) + subject_gone
        yield ONLY_IDLING * (_best_nearby(lead) - LEAD_OVER_IDLING).clip(max=0)


def _presence(claim: Claim, cosines: Cosines, background: Background) -> np.ndarray:
    """For each noun and step, the noun's logit against all the everyday nouns together."""
    return LOGIT_SCALE * np.stack([*map(cosines, claim.nouns.values())]) - background.any_noun


def _best_nearby(values: np.ndarray) -> np.ndarray:
    """Whoever stands at a table draws the model's eye from it, so the table may be seen before or after."""
    steps = np.arange(values.shape[-1])
    scenes = np.maximum.reduceat(values, steps[::SCENE_STEPS], axis=-1)
    padded = np.concatenate([scenes[..., :1], scenes, scenes[..., -1:]], axis=-1)
    widened = np.maximum(np.maximum(padded[..., :-2], scenes), padded[..., 2:])
    return widened[..., steps // SCENE_STEPS]


def _in_context(claim: Claim, video: Timeline, odds: np.ndarray, steps: slice) -> float:
    """Of many frames one will fit by chance. Several different views that all fit are worth more."""
    middle = video.middles[steps.start + odds[steps].argmax()]
    around = video.steps_of(middle - CONTEXT_SECONDS, middle + CONTEXT_SECONDS)
    levels = odds[around].clip(max=odds[steps].max())  # A better moment nearby is another result.
    weights = softmax(levels / CONTEXT_TEMPERATURE)
    pooled = weights.astype(np.float32) @ video.vectors[around]
    gain = (pooled @ claim.query.matched_vector) * (1 / max(float(np.linalg.norm(pooled)), 0.5) - 1)
    return float(weights @ levels + SENTENCE.slope * gain)


def _progress(claim: Claim, video: Timeline, steps: slice) -> float:
    frames = video.vectors[steps].astype(np.float32)
    half = len(frames) // 2
    direction = claim.query.direction_in(frames) if half else None
    if direction is None:
        return 0
    return DIRECTION_WEIGHT * float((frames[-half:] - frames[:half]).mean(axis=0) @ direction)
