"""candidates: what each source says about each event, and what the frames and the other source make of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from momentlab.console import progress
from momentlab.library.stored import matches_text, read_detections
from momentlab.models.labelling.evidence import Evidence, Rivals
from momentlab.models.labelling.judging import Judge
from momentlab.models.labelling.vocabulary import SYNONYMS
from momentlab.storage.store import Slot
from momentlab.storage.tables import Row
from momentlab.tasks.candidates.sources import Sources
from momentlab.tasks.shared.job import Job
from momentlab.tasks.shared.language import rivals_of


def fill(job: Job, slots: Sequence[Slot]) -> None:
    rivals = rivals_of(job) if matches_text(job.inputs) else None
    sources = Sources(job)
    for slot in progress(slots, "candidates", len(slots), "video"):
        slot.write(_rows(job, slot.video_id, sources, rivals))


def _rows(job: Job, video_id: str, sources: Sources, rivals: Rivals | None) -> Iterator[Row]:
    video = job.timeline(video_id)
    found = read_detections(job.parts("detections").get(video_id))
    detected = {
        frame: [replace(box, label=SYNONYMS.get(box.label, box.label)) for box in found[frame]]
        for frame in found
    }
    for window in sources.by_window(video_id, video):
        # A window at a time, so that the cost of a long video is linear.
        first = min(steps.start for _, steps, _ in window)
        stop = max(steps.stop for _, steps, _ in window)
        judge = Judge(
            [candidate.statement for _, _, candidates in window for candidate in candidates],
            Evidence(rivals, video.vectors[first:stop]) if rivals else None,
            {step - first: detected[step] for step in range(first, stop) if step in detected},
        )
        edges = video.edges[first : stop + 1].tolist()
        for event, steps, candidates in window:
            whole = slice(steps.start - first, steps.stop - first)
            for rank, judged in enumerate(judge.judge(candidates, whole), start=1):
                is_whole = judged.steps == whole
                yield {
                    "event_id": event["event_id"],
                    "rank": rank,
                    "source": judged.candidate.source,
                    "start_seconds": event["start_seconds"]
                    if is_whole
                    else round(edges[judged.steps.start], 6),
                    "end_seconds": event["end_seconds"] if is_whole else round(edges[judged.steps.stop], 6),
                    "query": judged.candidate.statement.query,
                    "nouns": judged.candidate.nouns,
                    "verbs": judged.candidate.verbs,
                    "fit": None if judged.fit is None else round(judged.fit, 3),
                    "agreement": judged.agreement,
                    "confidence": round(judged.confidence, 4),
                    "veto": judged.veto,
                }
