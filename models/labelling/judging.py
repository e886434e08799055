"""How sure to be of what a source says about an event. The weights are round numbers in log odds."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product

import numpy as np
from scipy.special import expit

from momentlab.metrics.sense import sense_of
from momentlab.models.backbones.detectors import Detection
from momentlab.models.labelling.evidence import Evidence

WORDS = "words"  # PSVL's route: the event's nouns, and VerbBERT's verb for them.
CAPTIONS = "captions"
NARRATION = "narration"
SOURCES = (WORDS, CAPTIONS, NARRATION)  # What a plug-in says is weighed, but never vetoed.
VIEW = "a view of the "  # How a sentence begins that only names a thing.

UNHEARD = -0.5  # The odds of a usual sentence that nothing else speaks for.
USUAL_SHARE = 0.3  # Of an event's score for nouns, that a thing in use has.
FAMILIAR = 2.0  # For what is known to happen in this library.
UNATTESTED = -3.0  # For "using the face", and for a noun with no verb, which any look-alike earns.
UNWITNESSED = 1.5  # For words in a video with no captions: about what captions would have added.
SAME_SCENE = 0.95  # The cosine between a captioned frame and the event that it lies in.
DISTANCE_WEIGHT = 10.0
AGREEMENT_WEIGHT = 2.5
DETECTED = 0.5
APART = -2.0  # For a thing that is in view and not in use.
FROM_AFAR = frozenset({"look", "watch", "point", "throw"})
UNSEEN = -1.0  # If none of its things is in view.
FIT_WEIGHT = 0.5
WORST_FIT = -6.0
USUAL_FIT = -1.0
GOOD_FIT = 1.0  # A sentence that fits so well needs no subject that the detector or the nouns know.
NARRATED_FIT = 0.0
BEST_FIT = 3.0  # Beyond this, it is only further from the everyday ones.
SLACK = 3.0  # Two true sentences may differ in fit by so much. A larger gap counts against the worse.
CLEARLY = 1.5  # How far a noun's presence must be from zero for it to have come or gone.


@dataclass(frozen=True)
class Statement:
    """A sentence, taken apart."""

    query: str
    subject: str | None
    is_person: bool  # Whether the subject is one.
    verbs: Sequence[str]
    things: Sequence[str]  # Its nouns that are no people.

    @property
    def looked_for(self) -> str | None:
        return "person" if self.is_person else self.subject


@dataclass(frozen=True)
class Candidate:
    statement: Statement
    source: str
    support: float  # The source's own log odds, before the frames and the other source are heard.
    nouns: Sequence[str]  # With the next, what its label would list.
    verbs: Sequence[str]


@dataclass(frozen=True)
class Judgement:
    candidate: Candidate
    steps: slice  # The event's, less those in which the subject is away.
    fit: float | None
    agreement: float
    confidence: float
    veto: str | None


def support_of_words(noun_share: float, is_attested: bool, is_familiar: bool = False) -> float:
    """`is_attested` if the corpus has the verb with that noun, and `is_familiar` if the captions have."""
    usage = FAMILIAR if is_familiar else 0 if is_attested else UNATTESTED
    return math.log(max(noun_share, 1e-3) / USUAL_SHARE) + usage


def support_of_caption(cosine: float) -> float:
    """From how like the event's frames the captioned one is."""
    return DISTANCE_WEIGHT * min(0, float(cosine) - SAME_SCENE)


class Judge:
    """Of one stretch of video. Features that no text matches give no `evidence`."""

    def __init__(
        self,
        statements: Collection[Statement],
        evidence: Evidence | None,
        detected: Mapping[int, Sequence[Detection]],
    ) -> None:
        self._detected = detected
        self._fit: dict[str, np.ndarray] = {}
        self._presence: dict[str, np.ndarray] = {}
        if evidence and statements:
            queries = sorted({statement.query for statement in statements})
            nouns = sorted({noun for one in statements for noun in (one.looked_for, *one.things) if noun})
            self._fit = dict(zip(queries, evidence.fit(queries).T, strict=True))
            self._presence = dict(zip(nouns, evidence.presence(nouns).T if nouns else [], strict=True))

    def judge(self, candidates: Sequence[Candidate], event: slice) -> list[Judgement]:
        """The surest first."""
        spans = [self._while_in_view(candidate.statement, event) for candidate in candidates]
        vetoes = [self._veto(*pair) for pair in zip(candidates, spans, strict=True)]
        fits = [self._fit_of(one.statement, steps) for one, steps in zip(candidates, spans, strict=True)]
        witnesses = [candidate for candidate, veto in zip(candidates, vetoes, strict=True) if not veto]
        best_fit = max((fit for fit, veto in zip(fits, vetoes, strict=True) if fit and not veto), default=0.0)
        judgements = []
        for candidate, steps, fit, veto in zip(candidates, spans, fits, vetoes, strict=True):
            others = [one for one in witnesses if _witness(one) != _witness(candidate)]
            agreed = max((agreement(candidate.statement, other.statement) for other in others), default=0.0)
            odds = UNHEARD + candidate.support + AGREEMENT_WEIGHT * agreed
            odds += self._odds_of_things(candidate.statement, steps)
            if fit is not None:
                odds += FIT_WEIGHT * (min(fit, BEST_FIT) - USUAL_FIT - max(0, best_fit - fit - SLACK))
            confidence = 0 if veto else float(expit(odds))
            judgements.append(Judgement(candidate, steps, fit, agreed, confidence, veto))
        return _surest_first(_one_for_each_thing(_surest_first(judgements)))

    def _while_in_view(self, statement: Statement, event: slice) -> slice:
        """The longest part of the event that has the subject, if it clearly comes or goes."""
        presence = self._presence.get(statement.looked_for or "")
        if presence is None or presence[event].max() < CLEARLY:
            return event
        runs = groupby(range(event.start, event.stop), key=lambda step: presence[step] > -CLEARLY)
        longest = max((list(run) for is_there, run in runs if is_there), key=len)
        return slice(longest[0], longest[-1] + 1)

    def _veto(self, candidate: Candidate, steps: slice) -> str | None:
        fit = self._fit_of(candidate.statement, steps)
        subject = candidate.statement.looked_for
        if fit is None or candidate.source not in SOURCES:
            return None
        if candidate.source == NARRATION and not self._bears_out(candidate.statement, steps, fit):
            return "the frames do not show it"
        if subject and fit < GOOD_FIT and not self._is_in_view(subject, steps):
            return f"no {subject} is in view"
        return "the frames do not show it" if fit < WORST_FIT else None

    def _bears_out(self, statement: Statement, steps: slice, fit: float) -> bool:
        """People talk of much that is not there, so what they say needs more than a caption does."""
        return fit >= NARRATED_FIT and all(self._is_in_view(thing, steps) for thing in statement.things)

    def _is_in_view(self, noun: str, steps: slice) -> bool:
        # The embeddings alone must be surer of an absence than they need be beside the detector.
        least = 0 if self._detected else -CLEARLY
        return self._is_detected(noun, steps) or self._presence[noun][steps].mean() >= least

    def _fit_of(self, statement: Statement, steps: slice) -> float | None:
        return float(self._fit[statement.query][steps].mean()) if self._fit else None

    def _odds_of_things(self, statement: Statement, steps: slice) -> float:
        things = statement.things
        if any(self._is_detected(thing, steps) for thing in things):
            needs_reach = statement.is_person and FROM_AFAR.isdisjoint(statement.verbs)
            return APART if needs_reach and self._are_apart(things, steps) else DETECTED
        presences = [self._presence[thing][steps].mean() for thing in things if self._presence]
        return UNSEEN if presences and max(presences) < 0 else 0

    def _is_detected(self, noun: str, steps: slice) -> bool:
        return any(box.label == noun for boxes in self._frames(steps) for box in boxes)

    def _are_apart(self, things: Sequence[str], steps: slice) -> bool:
        """Whether the things are seen with somebody, and never within anybody's reach."""
        touching = [
            _touch(person, thing)
            for boxes in self._frames(steps)
            for person, thing in product(boxes, boxes)
            if person.label == "person" and thing.label in things
        ]
        return bool(touching) and not any(touching)

    def _frames(self, steps: slice) -> Iterator[Sequence[Detection]]:
        return (self._detected.get(step, ()) for step in range(steps.start, steps.stop))


def agreement(first: Statement, second: Statement) -> float:
    """Half for a thing that both name, and half for a verb."""
    return (_overlap(first.things, second.things) + _overlap(first.verbs, second.verbs)) / 2


def _witness(candidate: Candidate) -> str:
    """A plug-in speaks in place of our own words."""
    return candidate.source if candidate.source in SOURCES else WORDS


def _surest_first(judgements: Iterable[Judgement]) -> list[Judgement]:
    return sorted(judgements, key=lambda judgement: -judgement.confidence)


def _one_for_each_thing(judgements: Sequence[Judgement]) -> Iterator[Judgement]:
    """People do several things at once. A car is driving or stopping, and not both."""
    told_of = set()
    for judgement in judgements:
        statement = judgement.candidate.statement
        if statement.subject in told_of and not judgement.veto and judgement.candidate.source in SOURCES:
            yield replace(judgement, confidence=0, veto="a surer sentence has the same subject")
        else:
            told_of |= set() if statement.is_person else {statement.subject} - {None}
            yield judgement


def _touch(first: Detection, second: Detection) -> bool:
    starts = np.maximum(first.box[:2], second.box[:2])
    return bool((starts < np.minimum(first.box[2:], second.box[2:])).all())


def _overlap(first: Sequence[str], second: Sequence[str]) -> bool:
    return not sense_of(" ".join(first)).isdisjoint(sense_of(" ".join(second)))
