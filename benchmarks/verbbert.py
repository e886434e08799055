"""Guessing the verb of an unseen COCO caption from its nouns. No picture has captions on both sides."""

import json
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import torch
from common import paths, show

from momentlab import Workspace
from momentlab.metrics.grounding import estimate, paired_difference
from momentlab.models.backbones.pretrained import PINNED, Pretrained
from momentlab.models.labelling.simplifier import Words, simplify
from momentlab.models.labelling.verb_model import VerbBert, masked_inputs

BASE = Pretrained("FacebookAI/roberta-base", PINNED["FacebookAI/roberta-base"])


def main(captions: Path) -> None:
    records = json.loads(captions.read_text())["annotations"]
    unseen = [
        (record["image_id"], simplify(record["caption"]))
        for record in records
        if record["image_id"] % 10 == 0
    ]
    pictures, tests = zip(
        *[(picture, words) for picture, words in unseen if words.verbs and words.nouns], strict=True
    )
    with tempfile.TemporaryDirectory() as folder:
        seen = Path(folder, "seen.json")
        seen.write_text(
            json.dumps({"annotations": [record for record in records if record["image_id"] % 10]})
        )
        workspace = Workspace(folder)
        workspace.run(
            "verbbert",
            videos=_one_video(Path(folder)),
            params={"verbbert.corpus": seen, "verbbert.epochs": 1},
        )
        tuned = VerbBert.load(workspace.layout.output("verbbert"), BASE)
        corpus = workspace.sql("select verbs, nouns from corpus").to_pylist()

    # Stock RoBERTa is held to the same list of verbs, or it would mostly propose nouns.
    scores = {
        "VerbBERT": _logits(tuned, tests),
        "stock RoBERTa": _logits(VerbBert(BASE, tuned.verbs, 1).eval(), tests),
    }
    scores |= _counted(corpus, tuned.verbs, tests)
    hits = {name: _hits(table, tuned.verbs, tests) for name, table in scores.items()}
    rows = []
    for name, values in hits.items():
        own, lead = estimate(values, pictures), paired_difference(hits["VerbBERT"], values, pictures)
        rows.append(
            [
                name,
                *(own[top].value for top in own),
                *(f"{d.value} ({d.low} to {d.high})" for d in lead.values()),
            ]
        )
    print(f"{len(corpus)} sentences seen, {len(tests)} unseen")
    show(["", "top 1 %", "top 3 %", "VerbBERT's lead, top 1", "top 3"], rows)


def _one_video(folder: Path) -> Path:
    (folder / "videos").mkdir()
    (folder / "videos" / "unread.mp4").touch()
    return folder / "videos"


@torch.inference_mode()
def _logits(model: VerbBert, tests: tuple[Words, ...]) -> np.ndarray:
    chunks = (tests[start : start + 64] for start in range(0, len(tests), 64))
    with torch.autocast("cpu", torch.bfloat16):
        return np.concatenate(
            [model.blank_logits(masked_inputs(model.tokenizer, [w.nouns for w in chunk])) for chunk in chunks]
        )


def _counted(corpus: list[dict], verbs: list[str], tests: tuple[Words, ...]) -> dict[str, np.ndarray]:
    together: dict[str, Counter[str]] = defaultdict(Counter)
    for row in corpus:
        for noun in {*row["nouns"], ""}:
            together[noun].update(set(row["verbs"]))
    counts = defaultdict(
        lambda: np.zeros(len(verbs)), {n: np.array([c[v] for v in verbs]) for n, c in together.items()}
    )
    prior = counts[""] / counts[""].sum()
    given = [
        np.array([(counts[n] + 10 * prior) / (counts[n].sum() + 10) for n in words.nouns]) for words in tests
    ]
    return {
        "co-occurrence counts": np.array(
            [sum(counts[noun] for noun in words.nouns) + prior for words in tests]
        ),
        "counts as naive Bayes": np.array(
            [np.log(prior) + np.log(rows / prior).sum(axis=0) for rows in given]
        ),
    }


def _hits(scores: np.ndarray, verbs: list[str], tests: tuple[Words, ...]) -> dict[str, np.ndarray]:
    right = np.array(
        [
            [verbs[i] in words.verbs for i in np.argsort(-row)[:3]]
            for row, words in zip(scores, tests, strict=True)
        ]
    )
    return {"top 1": right[:, 0] * 1.0, "top 3": right.any(axis=1) * 1.0}


if __name__ == "__main__":
    main(*paths(__doc__, "coco_captions"))
