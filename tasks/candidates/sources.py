"""The witnesses: an event's nouns and verbs, the captions of frames like it, and what is said meanwhile."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from momentlab.library.stored import matches_text, read_grouped
from momentlab.models.labelling import judging
from momentlab.models.labelling.claims import claims_of
from momentlab.models.labelling.judging import CAPTIONS, NARRATION, WORDS, Candidate, Statement
from momentlab.models.labelling.narration import narrated
from momentlab.models.labelling.phrasing import Phrasing, view_of
from momentlab.models.labelling.simplifier import Words, simplify, subject_in
from momentlab.models.labelling.vocabulary import SYNONYMS, VAGUE
from momentlab.models.timeline import Timeline
from momentlab.models.vectors import unit
from momentlab.plugins.labelling import SOURCE as PLUGIN
from momentlab.storage.tables import Row, read_notes, read_rows
from momentlab.tasks.shared.job import Job
from momentlab.tasks.shared.language import phrasing_of

NEAREST_CAPTIONS = 3  # An event hears those of so many frames that look most like it,
NEARBY_CAPTIONS = 32  # among so many around it in time.
NARRATED_WITHIN_SECONDS = 2  # People say what they do a little before or after doing it.

Hearing = tuple[Row, slice, list[Candidate]]  # An event, its steps, and what is said of it.

_simplify = cache(simplify)
_subject_in = cache(subject_in)
_claims_of = cache(claims_of)
_narrated = lru_cache(4096)(lambda line: list(narrated(line)))


class Sources:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._phrasing = phrasing_of(job)
        self._of_library = Phrasing(job.rows("caption_corpus"))
        self._frames_can_tell = matches_text(job.inputs)
        # A plug-in that gives no verb means that nothing happens.
        self._names_things_alone = "plugin" not in read_notes(job.inputs.header("verbs"))

    def by_window(self, video_id: str, video: Timeline) -> Iterator[list[Hearing]]:
        nouns = read_grouped(self._job.parts("nouns")[video_id], "event_id")
        verbs = read_grouped(self._job.parts("verbs")[video_id], "event_id")
        path = self._job.parts("captions").get(video_id)
        captions = read_rows(path, ["frame", "caption"]) if path else []
        frames = np.array([caption["frame"] for caption in captions])
        lines = self._narration(video_id)
        middles = [(line["start_seconds"] + line["end_seconds"]) / 2 for line in lines]

        def hear(event: Row) -> Hearing:
            steps = video.steps_of(event["start_seconds"], event["end_seconds"])
            place = int(np.searchsorted(frames, (steps.start + steps.stop) // 2))
            first = max(0, place - NEARBY_CAPTIONS // 2)
            from_words = self._from_words(nouns[event["event_id"]], verbs[event["event_id"]])
            if not captions:
                from_words = (replace(one, support=one.support + judging.UNWITNESSED) for one in from_words)
            from_captions = self._from_captions(captions[first : first + NEARBY_CAPTIONS], video, steps)
            earliest = bisect(middles, event["start_seconds"] - NARRATED_WITHIN_SECONDS)
            latest = bisect(middles, event["end_seconds"] + NARRATED_WITHIN_SECONDS)
            return event, steps, [*from_words, *from_captions, *self._from_narration(lines[earliest:latest])]

        for events in read_grouped(self._job.parts("events")[video_id], "window_id").values():
            yield [hear(event) for event in events]

    def _from_words(self, nouns: Sequence[Row], verbs: Sequence[Row]) -> Iterator[Candidate]:
        """The best verb for each noun that was given one. With no verb, the best noun alone."""
        shares = {noun["word"]: noun["score"] for noun in nouns}
        verbs_for: dict[str | None, list[Row]] = {}
        for verb in verbs:
            verbs_for.setdefault(verb["noun"], []).append(verb)
        for thing, own in verbs_for.items():
            words = Words([own[0]["word"]], [thing] if thing else [], [])
            source = PLUGIN if PLUGIN in (own[0]["source"], nouns[0]["source"]) else WORDS
            share = shares[thing] if thing else nouns[0]["score"]
            is_attested = self._phrasing.is_attested(own[0]["word"], thing)
            is_familiar = self._of_library.is_attested(own[0]["word"], thing)
            support = judging.support_of_words(share, is_attested or source == PLUGIN, is_familiar)
            listed = [noun for noun in shares if noun == thing or noun not in verbs_for]
            statement = self._statement(own[0]["phrase"], words)
            yield Candidate(statement, source, support, listed, [verb["word"] for verb in own])
        thing = self._phrasing.thing(list(shares))
        if thing and not verbs and self._names_things_alone:
            source = PLUGIN if nouns[0]["source"] == PLUGIN else WORDS
            support = judging.support_of_words(shares[thing], is_attested=False)
            statement = Statement(view_of(thing), thing, False, [], [thing])
            yield Candidate(statement, source, support, list(shares), [])

    def _from_captions(self, captions: Sequence[Row], video: Timeline, steps: slice) -> Iterator[Candidate]:
        look = unit(video.vectors[steps].mean(axis=0))
        cosines = video.vectors[[caption["frame"] for caption in captions]] @ look
        best_cosines: dict[str, float] = {}
        for index in np.argsort(-cosines, kind="stable")[:NEAREST_CAPTIONS]:
            for claim in _claims_of(captions[index]["caption"]):
                best_cosines.setdefault(claim, cosines[index])
        for claim, cosine in best_cosines.items():
            words = _simplify(claim)
            support = judging.support_of_caption(cosine)
            yield Candidate(self._statement(claim, words), CAPTIONS, support, words.nouns, words.verbs)

    def _narration(self, video_id: str) -> list[Row]:
        """Only frames that can be asked about a sentence can bear it out."""
        path = self._job.parts("transcripts").get(video_id) if self._frames_can_tell else None
        lines = [line for line in read_rows(path) if line["language"] == "en"] if path else []
        return sorted(lines, key=lambda line: line["start_seconds"] + line["end_seconds"])

    def _from_narration(self, lines: Sequence[Row]) -> Iterator[Candidate]:
        for claim, use in dict(pair for line in lines for pair in _narrated(line["text"])).items():
            words = Words([use.verb], [use.noun], [use])
            yield Candidate(self._statement(claim, words), NARRATION, 0, words.nouns, words.verbs)

    def _statement(self, query: str, words: Words) -> Statement:
        subject = _subject_in(query)
        is_person = subject is not None and self._phrasing.is_person(subject)
        of_people = str(subject).split() if is_person else []
        nouns = [
            SYNONYMS.get(noun, noun) for noun in words.nouns if noun not in VAGUE and noun not in of_people
        ]
        things = [noun for noun in nouns if not self._phrasing.is_person(noun)]
        return Statement(query, subject, is_person, words.verbs, things)
