"""What a model's `train` function is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from momentlab.errors import MomentlabError
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.query import UNMATCHED, Example
from momentlab.params import Params
from momentlab.storage.layout import Layout

if TYPE_CHECKING:  # PyTorch takes seconds to import, and a plug-in may not need it.
    from torch import nn

    from momentlab.models.training.recipe import Curves, Examples, Recipe


@dataclass
class TrainingRun:
    phases: Sequence[Sequence[Example]]  # Sets of examples to learn from, one after the other.
    params: Params
    folder: Path  # Where to keep progress.
    encoder: Any = None  # The workspace's ImageText.
    pretrained: Mapping[str, Pretrained] = field(default_factory=dict)  # By the parameter that names each.
    matches_text: bool = True  # Whether the encoder's sentences lie in the space of the videos' features.
    layout: Layout | None = None
    curves: "Curves" = field(default_factory=list)

    @property
    def examples(self) -> list[Example]:
        return [example for phase in self.phases for example in phase]

    def sentences_to_match(self) -> dict[str, np.ndarray]:
        """The vector of each example's sentence, if `train.match_curve` is on."""
        if not self.params.train.match_curve:
            return {}
        if not self.matches_text:
            raise MomentlabError(f"train.match_curve {UNMATCHED}")
        sentences = sorted({example.query for example in self.examples})
        return dict(zip(sentences, self.encoder.embed_phrases(sentences), strict=True))

    def recipe(self, default: "Recipe") -> "Recipe":
        """The model's own recipe, with whatever the user has set in its place."""
        settings = {"epochs", "batch_size", "learning_rate", "seed"}
        chosen = self.params.train.model_dump(include=settings, exclude_none=True)
        return replace(default, **chosen)

    def fit(self, model: "nn.Module", examples: "Examples", recipe: "Recipe") -> None:
        """Train for one phase or stage. After an interruption, those that had finished are only reloaded."""
        from momentlab.models.training.loop import fit

        done = len(self.curves)
        curves = fit(model, examples, recipe, self.folder / f"from-epoch-{done}", "train")
        self.curves += [row | {"epoch": done + row["epoch"]} for row in curves]
