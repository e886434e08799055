"""vocabulary: the nouns and the sentences that the library's captions teach the first source of labels.

New words mean new nouns and verbs for every video. So what was learnt is kept until the library has
as many captions that it has not learnt from as it has.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

from momentlab.console import count, progress, say
from momentlab.models.labelling.claims import claims_of
from momentlab.stages import STAGES
from momentlab.storage.files import share
from momentlab.storage.tables import read_notes, read_rows, write_table
from momentlab.tasks.shared.job import Job

MOST_CAPTIONS = 5000
MOST_NOUNS = 1000


def run(job: Job) -> None:
    if job.is_off:
        for output in job.stage.outputs:
            write_table(job.output(output.name), output.name, [])
        return
    captions = {video_id: _captions_in(path) for video_id, path in job.parts("captions").items()}
    # Captions that were all written anew may be as many as before.
    captioner = read_notes(job.inputs.header("captions"))["model"] | {"version": STAGES["captions"].version}
    earlier = {output.name: job.earlier_output(output.name) for output in job.stage.outputs}
    kept = {name: path for name, path in earlier.items() if path}
    if kept == earlier and _still_serves(read_notes(kept["vocabulary"]), captioner, captions):
        for name, path in kept.items():
            share(path, job.output(name))
        say("vocabulary: the library has not doubled, so its words are kept")
        return
    _learn(job, captions, {"model": captioner, "captions": {id_: len(own) for id_, own in captions.items()}})


def _captions_in(path: Path) -> list[str]:
    return [row["caption"] for row in read_rows(path, ["caption", "source"]) if row["source"] == "model"]


def _still_serves(notes: Mapping, captioner: Mapping, captions: Mapping[str, Sequence[str]]) -> bool:
    if notes.get("model") != captioner:
        return False
    new = sum(max(0, len(own) - notes["captions"].get(id_, 0)) for id_, own in captions.items())
    return not new or new < sum(notes["captions"].values())


def _learn(job: Job, captions: Mapping[str, Sequence[str]], notes: Mapping) -> None:
    from momentlab.models.labelling.simplifier import named_things, simplify
    from momentlab.models.labelling.vocabulary import is_worth_learning

    # Ids are hashes, so the first are a random sample.
    sample = list(islice(((id_, caption) for id_, own in captions.items() for caption in own), MOST_CAPTIONS))
    sightings: set[tuple[str, str]] = set()
    sentences = {}
    for video_id, caption in progress(sample, "vocabulary", len(sample), "caption"):
        for claim in claims_of(caption):
            sightings.update((thing, video_id) for thing in named_things(claim) if is_worth_learning(thing))
            sentences[claim] = simplify(claim)
    videos = Counter(sorted(thing for thing, _ in sightings))
    nouns = [{"word": word, "videos": number} for word, number in videos.most_common(MOST_NOUNS)]
    corpus = [
        {"sentence": sentence, **words._asdict()}
        for sentence, words in sentences.items()
        if words.verbs and words.nouns
    ]
    write_table(job.output("vocabulary"), "vocabulary", nouns, notes)
    write_table(job.output("caption_corpus"), "caption_corpus", corpus)
    say(f"vocabulary: learnt {count(len(nouns), 'noun')} and {count(len(corpus), 'sentence')}")
