"""Guessing the verb of an unseen COCO caption from its nouns. No picture has captions on both sides."""

import json
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import torch
from common import path_arguments, show

from momentlab import Workspace
from momentlab.metrics.grounding import estimate, paired_difference
from momentlab.models.backbones.pretrained import PINNED, Pretrained
from momentlab.models.labelling.simplifier import Words, simplify
from momentlab.models.labelling.verb_model import VerbBert, masked_inputs
from momentlab.storage.tables import Row

ROBERTA = Pretrained("FacebookAI/roberta-base", PINNED["FacebookAI/roberta-base"])
TEST_EVERY = 10  # One picture in so many is held out.
BATCH_SIZE = 64
PRIOR_WEIGHT = 10  # The prior counts as so many more sentences for each noun.


class Cooccurrence:
    """How often each verb shares a sentence with each noun."""

    def __init__(self, corpus: list[Row], verbs: list[str]) -> None:
        self._verbs = verbs
        self._by_noun: dict[str, Counter[str]] = defaultdict(Counter)
        overall: Counter[str] = Counter()
        for sentence in corpus:
            own_verbs = set(sentence["verbs"])
            overall.update(own_verbs)
            for noun in set(sentence["nouns"]):
                self._by_noun[noun].update(own_verbs)
        totals = np.array([overall[verb] for verb in verbs])
        self._prior = totals / totals.sum()

    def summed(self, nouns: list[str]) -> np.ndarray:
        return self._counts(nouns).sum(axis=0) + self._prior  # The prior breaks ties.

    def naive_bayes(self, nouns: list[str]) -> np.ndarray:
        counts = self._counts(nouns)
        totals = counts.sum(axis=1, keepdims=True)
        given_noun = (counts + PRIOR_WEIGHT * self._prior) / (totals + PRIOR_WEIGHT)
        return np.log(self._prior) + np.log(given_noun / self._prior).sum(axis=0)

    def _counts(self, nouns: list[str]) -> np.ndarray:
        """(noun, verb)."""
        rows = []
        for noun in nouns:
            beside_noun = self._by_noun[noun]
            rows.append([beside_noun[verb] for verb in self._verbs])
        return np.array(rows)


def held_out(records: list[Row]) -> tuple[list[str], list[Words]]:
    """The picture and the words of each test caption that has both a verb and a noun."""
    pictures = []
    tests = []
    for record in records:
        if record["image_id"] % TEST_EVERY == 0:
            words = simplify(record["caption"])
            if words.verbs and words.nouns:
                pictures.append(record["image_id"])
                tests.append(words)
    return pictures, tests


def fine_tune(records: list[Row]) -> tuple[VerbBert, list[Row]]:
    """VerbBERT after one epoch in the pipeline, and the corpus as the pipeline parsed it."""
    with tempfile.TemporaryDirectory() as folder:
        captions = Path(folder, "seen.json")
        captions.write_text(json.dumps({"annotations": records}))
        # A run needs a library, though this stage reads none of it.
        videos = Path(folder, "videos")
        videos.mkdir()
        (videos / "unread.mp4").touch()

        workspace = Workspace(folder)
        workspace.run("verbbert", videos=videos, params={"verbbert.corpus": captions, "verbbert.epochs": 1})
        model = VerbBert.load(workspace.layout.output("verbbert"), ROBERTA)
        corpus = workspace.sql("select verbs, nouns from corpus").to_pylist()
    return model, corpus


@torch.inference_mode()
def verb_logits(model: VerbBert, tests: list[Words]) -> np.ndarray:
    logits = []
    with torch.autocast("cpu", torch.bfloat16):
        for first in range(0, len(tests), BATCH_SIZE):
            nouns = [words.nouns for words in tests[first : first + BATCH_SIZE]]
            logits.append(model.blank_logits(masked_inputs(model.tokenizer, nouns)))
    return np.concatenate(logits)


def top_hits(scores: np.ndarray, verbs: list[str], tests: list[Words]) -> dict[str, np.ndarray]:
    rows = []
    for own_scores, words in zip(scores, tests, strict=True):
        guesses = np.argsort(-own_scores)[:3]
        rows.append([verbs[guess] in words.verbs for guess in guesses])
    is_right = np.array(rows, float)
    return {"top 1": is_right[:, 0], "top 3": is_right.max(axis=1)}


def main(captions: Path) -> None:
    records = json.loads(captions.read_text())["annotations"]
    pictures, tests = held_out(records)
    tuned, corpus = fine_tune([record for record in records if record["image_id"] % TEST_EVERY])

    # Stock RoBERTa is held to the same list of verbs, or it would mostly propose nouns.
    stock = VerbBert(ROBERTA, tuned.verbs, 1).eval()
    counts = Cooccurrence(corpus, tuned.verbs)
    scores = {
        "VerbBERT": verb_logits(tuned, tests),
        "stock RoBERTa": verb_logits(stock, tests),
        "co-occurrence counts": np.array([counts.summed(words.nouns) for words in tests]),
        "counts as naive Bayes": np.array([counts.naive_bayes(words.nouns) for words in tests]),
    }
    hits = {name: top_hits(table, tuned.verbs, tests) for name, table in scores.items()}

    rows = []
    for name, own_hits in hits.items():
        accuracies = [accuracy.value for accuracy in estimate(own_hits, pictures).values()]
        differences = paired_difference(hits["VerbBERT"], own_hits, pictures)
        leads = [f"{lead.value} ({lead.low} to {lead.high})" for lead in differences.values()]
        rows.append([name, *accuracies, *leads])
    print(f"{len(corpus)} sentences seen, {len(tests)} unseen")
    show(["", "top 1 %", "top 3 %", "VerbBERT's lead, top 1", "top 3"], rows)


if __name__ == "__main__":
    main(*path_arguments(__doc__, "coco_captions"))
