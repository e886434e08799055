"""VerbBERT: RoBERTa fine-tuned to fill a blank before a list of nouns with a verb that goes with them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModelForMaskedLM, AutoTokenizer

from momentlab.errors import MomentlabError
from momentlab.models.backbones.device import choose_device
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.models.training.loop import fit
from momentlab.models.training.recipe import Batch, Recipe
from momentlab.models.training.weights import learnt_weights, load_weights

MOST_VERBS = 500
MOST_NOUNS = 8
BATCH = 32

Sentence = tuple[Sequence[str], Sequence[str]]  # Its verbs and its nouns.


class VerbBert(nn.Module):
    """The masked-word head is cut down to a list of verbs, so nothing else can be proposed."""

    def __init__(self, base: Pretrained, verbs: Sequence[str], tuned_layers: int) -> None:
        super().__init__()
        self.verbs = list(verbs)
        self.tokenizer = base.load(AutoTokenizer)
        self.model = base.load(AutoModelForMaskedLM, dtype=torch.float32).requires_grad_(False)
        stock = self.model.get_output_embeddings()
        head = nn.Linear(stock.in_features, len(verbs))
        pieces = self.tokenizer([f" {verb}" for verb in verbs], add_special_tokens=False)["input_ids"]
        head.weight.data = torch.stack([stock.weight[ids].mean(0) for ids in pieces])
        head.bias.data = torch.stack([stock.bias[ids].mean() for ids in pieces])
        self.model.set_output_embeddings(head)
        self.model.base_model.encoder.layer[-tuned_layers:].requires_grad_(True)

    @classmethod
    def load(cls, path: Path, base: Pretrained) -> Self:
        saved = Checkpoint.load(path)
        model = cls(base, saved.about["verbs"], saved.about["tuned_layers"])
        load_weights(model, saved.weights)
        return model.eval().to(choose_device())

    def blank_logits(self, batch: Batch) -> Tensor:
        logits = self.model(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"]).logits
        return logits[:, 1].float()  # The blank follows the start mark.

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return {"verbs": functional.cross_entropy(self.blank_logits(batch), batch["verbs"])}

    @torch.inference_mode()
    def propose(self, noun_lists: Sequence[Sequence[str]]) -> Iterator[np.ndarray]:
        """For each list, the probability of each of `verbs`. A batch reads the weights only once."""
        for lists in batched(noun_lists, BATCH):
            batch = masked_inputs(self.tokenizer, lists).to(self.model.device)
            yield from self.blank_logits(batch).softmax(1).cpu().numpy()


def masked_inputs(tokenizer: Any, noun_lists: Sequence[Sequence[str]]) -> Any:
    texts = [" ".join([tokenizer.mask_token, *nouns[:MOST_NOUNS]]) for nouns in noun_lists]
    return tokenizer(texts, padding=True, truncation=True, max_length=32, return_tensors="pt")


def choose_verbs(sentences: Sequence[Sentence]) -> list[str]:
    counts = Counter(verb for verbs, _ in sentences for verb in verbs)
    return sorted(verb for verb, _ in counts.most_common(MOST_VERBS))


@dataclass(frozen=True)
class VerbExamples:
    sentences: list[tuple[list[int], Sequence[str]]]  # The numbers of its verbs, and its nouns.
    verb_count: int
    tokenizer: Any

    def __len__(self) -> int:
        return len(self.sentences)

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch:
        chosen = [self.sentences[index] for index in indices]
        targets = torch.zeros(len(chosen), self.verb_count)
        for target, (verbs, _) in zip(targets, chosen, strict=True):
            target[verbs] = 1 / len(verbs)
        # An event's nouns come in no grammatical order, so the model must not lean on one.
        shuffled = [generator.permutation(nouns).tolist() for _, nouns in chosen]
        return {**masked_inputs(self.tokenizer, shuffled), "verbs": targets}


def train_verbbert(
    base: Pretrained, sentences: Sequence[Sentence], tuned_layers: int, recipe: Recipe, resume: Path
) -> Checkpoint:
    verbs = choose_verbs(sentences)
    number = {verb: index for index, verb in enumerate(verbs)}
    numbered = []
    for own_verbs, nouns in sentences:
        known = {number[verb] for verb in own_verbs if verb in number}
        if known:
            numbered.append((sorted(known), nouns))
    try:
        model = VerbBert(base, verbs, tuned_layers)
    except AttributeError:
        raise MomentlabError(f"{base.source} is not a masked language model like RoBERTa or BERT.") from None
    examples = VerbExamples(numbered, len(verbs), model.tokenizer)
    curves = fit(model, examples, recipe, resume, "verbbert")
    weights = {name: array.astype(np.float16) for name, array in learnt_weights(model).items()}
    return Checkpoint({"verbs": verbs, "tuned_layers": tuned_layers, "curves": curves}, weights)
