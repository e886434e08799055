"""What the stages that make and weigh sentences know of English."""

from momentlab.formats.corpus_files import read_corpus
from momentlab.library.stored import encoder_of
from momentlab.models.labelling.evidence import Rivals
from momentlab.models.labelling.phrasing import Phrasing
from momentlab.storage.tables import read_notes
from momentlab.tasks.corpus import STARTER
from momentlab.tasks.shared.job import Job


def phrasing_of(job: Job) -> Phrasing:
    about_nouns = read_notes(job.inputs.header("nouns"))
    sees_people = bool(about_nouns["detector"]) and "plugin" not in about_nouns
    corpus = job.rows("corpus") + job.rows("caption_corpus")
    return Phrasing(corpus, sees_people, about_nouns.get("people", []))


def rivals_of(job: Job) -> Rivals:
    """Always the starter corpus, so that confidence means the same in every library."""
    return Rivals(encoder_of(job.inputs, job.layout), read_corpus(STARTER))
