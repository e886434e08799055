"""What CG-STVG perceives: grids of appearance and motion for each frame, and a state for each word."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from momentlab.errors import MomentlabError, TransientError
from momentlab.models.blocks import imagenet, pad
from momentlab.models.image_text import ImageText
from momentlab.models.per_frame import PerFrame
from momentlab.models.precision import run_frozen
from momentlab.models.pretrained import Pretrained
from momentlab.models.recipe import Batch
from momentlab.models.timeline import Timeline

MOST_TOKENS = 40
THUMBNAIL, PATCH = (40, 32), 8
SWIN_WIDTH = 768


class Appearance(nn.Module):
    """A DETR's backbone and projection. With `in_context`, its encoder too, which tells objects apart."""

    def __init__(self, source: Pretrained, in_context: bool) -> None:
        super().__init__()
        detr = source.load(AutoModel, dtype=torch.float32)
        if detr.config.model_type != "detr":
            raise MomentlabError("cg_stvg.image_model must be a DETR.")
        self.width: int = detr.config.d_model
        self.backbone, self.projection = detr.backbone, detr.input_projection
        self.positions, self.encoder = detr.position_embedding, detr.encoder.requires_grad_(False)
        self.in_context = in_context

    def forward(self, pictures: Tensor) -> Tensor:
        grid, mask = self.backbone(imagenet(pictures), pictures.new_ones(pictures.shape[:3]).float())[-1]
        grid = self.projection(grid)
        if not self.in_context:
            return grid.permute(0, 2, 3, 1)
        positions = self.positions(shape=grid.shape, device=grid.device, dtype=torch.float32, mask=mask)
        encoded = self.encoder(
            inputs_embeds=grid.flatten(2).mT, spatial_position_embeddings=positions.flatten(2).mT
        )
        return encoded.last_hidden_state.unflatten(1, grid.shape[2:])


class Words(nn.Module):
    def __init__(self, source: Pretrained) -> None:
        super().__init__()
        self.model, self.tokenizer = source.load(AutoModel, dtype=torch.float32), source.load(AutoTokenizer)
        self.model.pooler = None
        self.width: int = self.model.config.hidden_size

    def tokens(self, sentence: str) -> np.ndarray:
        return np.array(self.tokenizer(sentence.lower(), truncation=True, max_length=MOST_TOKENS).input_ids)

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.model(input_ids=tokens, attention_mask=mask).last_hidden_state


class FrozenSenses:
    """The small size: each frame and sentence is read once, and motion is the difference between frames."""

    def __init__(
        self, image: Pretrained, text: Pretrained, encoder: ImageText, pixels: tuple[int, int]
    ) -> None:
        appearance, self._words = Appearance(image, in_context=True), Words(text)
        self._encoder, self._meanings = encoder, dict[str, np.ndarray]()
        self.widths = [appearance.width, 2 * PATCH**2, self._words.width, len(self.meaning("a"))]
        self._appearance = PerFrame(partial(_appearance, appearance, pixels))
        self._thumbnails = PerFrame(_thumbnails)
        self._sentences: dict[str, np.ndarray] = {}

    def frames(self, video: Timeline, steps: np.ndarray, sentence: str) -> dict[str, np.ndarray]:
        before, now, after = (
            self._thumbnails(video, video.middles[(steps + shift).clip(0, len(video) - 1)])
            for shift in (-1, 0, 1)
        )
        change = np.stack([now - before, after - now], axis=-1)
        patches = change.reshape(
            len(steps), THUMBNAIL[1] // PATCH, PATCH, THUMBNAIL[0] // PATCH, -1
        ).swapaxes(2, 3)
        return {
            "appearance": self._appearance(video, video.middles[steps]),
            "motion": patches.reshape(*patches.shape[:3], -1),
            "meaning": np.tile(self.meaning(sentence), (len(steps), 1)),
        }

    def words(self, sentence: str) -> np.ndarray:
        if sentence not in self._sentences:
            tokens = torch.from_numpy(self._words.tokens(sentence))[None]
            self._sentences[sentence] = run_frozen(self._words, tokens)[0].astype(np.float16)
        return self._sentences[sentence]

    def meaning(self, sentence: str) -> np.ndarray:
        """The image-text model's vector, which knows that a woman is a person before any label says so."""
        if sentence not in self._meanings:
            self._meanings[sentence] = self._encoder.embed_texts([sentence])[0]
        return self._meanings[sentence]


class LearningSenses(nn.Module):
    """The paper's size: the ResNet and RoBERTa are fine-tuned, beside a frozen Video Swin."""

    def __init__(self, models: Mapping[str, Pretrained], pixels: tuple[int, int]) -> None:
        super().__init__()
        self.pixels = pixels
        self.appearance = Appearance(models["cg_stvg.image_model"], in_context=False)
        self.text, self.motion = (
            Words(models["cg_stvg.text_model"]),
            _swin(models.get("cg_stvg.motion_weights")),
        )
        self.widths = [self.appearance.width, SWIN_WIDTH, self.text.width]

    def frames(self, video: Timeline, steps: np.ndarray, sentence: str) -> dict[str, np.ndarray]:
        return {
            "pictures": np.stack(
                [picture.resize(self.pixels) for picture in video.stream(video.middles[steps])]
            )
        }

    def words(self, sentence: str) -> np.ndarray:
        return self.text.tokens(sentence)

    def forward(self, batch: Batch) -> Batch:
        swin, motion = self.motion.eval(), []
        for clip in batch["pictures"].split(batch["frame_mask"].sum(1).tolist()):
            grids = swin.norm(swin.features(swin.patch_embed(imagenet(clip).transpose(0, 1)[None])))[0]
            motion.append(grids.repeat_interleave(2, dim=0)[: len(clip)])  # It reads frames in pairs.
        words = self.text(batch["words"], batch["word_mask"])
        return batch | {
            "appearance": self.appearance(batch["pictures"]),
            "motion": torch.cat(motion),
            "words": words,
        }


frozen_senses = cache(FrozenSenses)


def gather(frames: Sequence[Mapping[str, np.ndarray]], words: Sequence[np.ndarray]) -> Batch:
    """Frames are joined end to end, with no padding. `frame_mask` says which example each belongs to."""
    batch = {name: torch.from_numpy(np.concatenate([own[name] for own in frames])) for name in frames[0]}
    _, batch["frame_mask"] = pad([np.zeros(len(next(iter(own.values())))) for own in frames])
    batch["words"], batch["word_mask"] = pad(words)
    return batch


def _appearance(network: Appearance, pixels: tuple[int, int], pictures: Sequence[Image.Image]) -> np.ndarray:
    frames = torch.from_numpy(np.stack([np.asarray(picture.resize(pixels)) for picture in pictures]))
    return run_frozen(network, frames).astype(np.float16)


def _thumbnails(pictures: Sequence[Image.Image]) -> Iterator[np.ndarray]:
    for picture in pictures:
        yield np.asarray(picture.convert("L").resize(THUMBNAIL, Image.Resampling.BOX), np.float32) / 64


def _swin(weights: Pretrained | None) -> Any:
    from torchvision.models.video import Swin3D_T_Weights, swin3d_t

    try:
        swin = swin3d_t(weights=None if weights else Swin3D_T_Weights.KINETICS400_V1)
    except OSError as error:
        raise TransientError(f"Cannot download Video Swin ({error}). Set cg_stvg.motion_weights.") from error
    if weights:
        swin.load_state_dict(torch.load(weights.source, "cpu", weights_only=True))
    return swin.requires_grad_(False)
