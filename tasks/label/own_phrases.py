"""Labels from the user's own list, `label.phrases`."""

from momentlab.console import progress
from momentlab.errors import MomentlabError
from momentlab.formats.phrase_files import phrases_in
from momentlab.library.stored import matches_text
from momentlab.metrics.spans import iou
from momentlab.models.query import UNMATCHED
from momentlab.storage.tables import Row, read_rows
from momentlab.tasks.shared.job import Job
from momentlab.tasks.shared.language import rivals_of


def labels_from_phrases(job: Job) -> dict[str, list[Row]]:
    from momentlab.models.labelling.evidence import Evidence
    from momentlab.models.labelling.segments import segments
    from momentlab.models.labelling.simplifier import simplify, subject_in

    if not matches_text(job.inputs):
        raise MomentlabError(f"label.phrases {UNMATCHED}")
    phrases = phrases_in("label.phrases", job.params.label.phrases, job.layout.resolve)
    words = {phrase: simplify(phrase) for phrase in phrases}
    subjects = {phrase: subject_in(phrase) for phrase in phrases}
    rivals = rivals_of(job)
    labels: dict[str, list[Row]] = {}
    for video_id, path in progress(job.parts("events").items(), "phrases", len(job.parts("events")), "video"):
        video = job.timeline(video_id)
        events = read_rows(path)
        spans = [(event["start_seconds"], event["end_seconds"]) for event in events]
        labels[video_id] = []
        for segment in segments(subjects, Evidence(rivals, video.vectors), video.edges):
            overlaps = iou((segment.start_seconds, segment.end_seconds), spans)[0]
            if overlaps.any():  # Blank frames have no event, and show nothing.
                label = {
                    "event_id": events[overlaps.argmax()]["event_id"],
                    "start_seconds": round(segment.start_seconds, 6),
                    "end_seconds": round(segment.end_seconds, 6),
                    "nouns": words[segment.phrase].nouns,
                    "verbs": words[segment.phrase].verbs,
                    "query": segment.phrase,
                    "confidence": round(segment.confidence, 4),
                    "said_by": "phrases",
                }
                labels[video_id].append(label)
    return labels
