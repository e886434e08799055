"""corpus: the sentences that VerbBERT learns from, reduced to their verbs and nouns."""

from pathlib import Path

from momentlab import limits
from momentlab.console import count, progress, say
from momentlab.errors import MomentlabError
from momentlab.formats.corpus_files import read_corpus
from momentlab.models.labelling.simplifier import simplify
from momentlab.storage.tables import write_table
from momentlab.tasks.shared.job import Job

STARTER = Path(__file__).with_name("starter_corpus.txt")


def run(job: Job) -> None:
    path = job.layout.resolve(job.params.verbbert.corpus) if job.params.verbbert.corpus else STARTER
    sentences = read_corpus(path)
    rows = []
    for sentence in progress(sentences, "corpus", len(sentences), "sentence"):
        words = simplify(sentence) if len(sentence) <= limits.QUERY_CHARACTERS else None
        if words and words.verbs and words.nouns:
            rows.append({"sentence": sentence, **words._asdict()})
    if not rows:
        raise MomentlabError(f"{path} has no English sentence with both a verb and a noun.")
    write_table(job.output("corpus"), "corpus", rows)
    say(f"corpus: {len(rows):,} of {count(len(sentences), 'sentence')} have a verb and a noun")
