"""CG-STVG's backbones: grids of appearance and motion for each frame, and a state for each word."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import AutoModel, AutoTokenizer

from momentlab.errors import MomentlabError, TransientError
from momentlab.models.backbones.image_text import ImageText
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.timeline import Timeline
from momentlab.models.training.blocks import imagenet, pad
from momentlab.models.training.frame_cache import PerFrame
from momentlab.models.training.precision import run_frozen
from momentlab.models.training.recipe import Batch

MOST_TOKENS = 40
THUMBNAIL = (40, 32)  # Width and height.
PATCH = 8
SWIN_WIDTH = 768
FRAMES_AT_ONCE = 8


class AppearanceEncoder(nn.Module):
    """A DETR's backbone and projection. With `in_context`, its encoder too, which tells objects apart."""

    def __init__(self, source: Pretrained, in_context: bool) -> None:
        super().__init__()
        detr = source.load(AutoModel, dtype=torch.float32)
        if detr.config.model_type != "detr":
            raise MomentlabError("cg_stvg.image_model must be a DETR.")
        self.width: int = detr.config.d_model
        self.backbone = detr.backbone
        self.projection = detr.input_projection
        self.positions = detr.position_embedding
        self.encoder = detr.encoder.requires_grad_(False)
        self.in_context = in_context

    def forward(self, pictures: Tensor) -> Tensor:
        """From RGB bytes, (frame, height, width, 3), to (frame, row, column, channel)."""
        no_padding = pictures.new_ones(pictures.shape[:3]).float()
        grid, mask = self.backbone(imagenet(pictures), no_padding)[-1]
        grid = self.projection(grid)
        if not self.in_context:
            return grid.permute(0, 2, 3, 1)
        positions = self.positions(shape=grid.shape, device=grid.device, dtype=torch.float32, mask=mask)
        encoded = self.encoder(
            inputs_embeds=grid.flatten(2).mT, spatial_position_embeddings=positions.flatten(2).mT
        )
        return encoded.last_hidden_state.unflatten(1, grid.shape[2:])


class TextEncoder(nn.Module):
    def __init__(self, source: Pretrained) -> None:
        super().__init__()
        self.model = source.load(AutoModel, dtype=torch.float32)
        self.tokenizer = source.load(AutoTokenizer)
        self.model.pooler = None
        self.width: int = self.model.config.hidden_size

    def tokens(self, sentence: str) -> np.ndarray:
        return np.array(self.tokenizer(sentence.lower(), truncation=True, max_length=MOST_TOKENS).input_ids)

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.model(input_ids=tokens, attention_mask=mask).last_hidden_state


class SentenceCode(NamedTuple):
    words: np.ndarray
    vector: (
        np.ndarray
    )  # The image-text model's, which knows that a woman is a person before any label says so.


class FrozenBackbones:
    """The small size: each frame and sentence is read once, and motion is the difference between frames."""

    def __init__(
        self, image: Pretrained, text: Pretrained, encoder: ImageText, pixels: tuple[int, int]
    ) -> None:
        appearance = AppearanceEncoder(image, in_context=True)
        self._code_of: Callable[[str], SentenceCode] = cache(
            partial(_read_sentence, TextEncoder(text), encoder)
        )
        words, vector = self._code_of("a")
        self.widths = [appearance.width, 2 * PATCH**2, words.shape[1], len(vector)]
        self._appearance = PerFrame(partial(_appearance, appearance, pixels))
        self._thumbnails = PerFrame(_thumbnails)

    def knowing(self, sentences: Iterable[str]) -> Self:
        """A copy that has read these, and has no text towers. Those cannot go to another process."""
        known = copy(self)
        known._code_of = {sentence: self._code_of(sentence) for sentence in sorted(sentences)}.__getitem__
        return known

    def frames(self, video: Timeline, steps: np.ndarray, sentence: str) -> dict[str, np.ndarray]:
        return {
            "motion": self._motion(video, steps),
            "appearance": self._appearance(video, video.middles[steps]),
            "sentence": np.tile(self._code_of(sentence).vector, (len(steps), 1)),
        }

    def _motion(self, video: Timeline, steps: np.ndarray) -> np.ndarray:
        """How each patch changes into and out of each step: (step, row, column, channel)."""

        def thumbnails(shift: int) -> np.ndarray:
            shifted = (steps + shift).clip(0, len(video) - 1)
            return self._thumbnails(video, video.middles[shifted])

        before = thumbnails(-1)
        now = thumbnails(0)
        after = thumbnails(1)
        change = np.stack([now - before, after - now], axis=-1)
        columns, rows = (side // PATCH for side in THUMBNAIL)
        patches = change.reshape(len(steps), rows, PATCH, columns, -1).swapaxes(2, 3)
        return patches.reshape(len(steps), rows, columns, -1)

    def words(self, sentence: str) -> np.ndarray:
        return self._code_of(sentence).words


class TunedBackbones(nn.Module):
    """The paper's size: the ResNet and RoBERTa are fine-tuned, beside a frozen Video Swin."""

    def __init__(self, models: Mapping[str, Pretrained], pixels: tuple[int, int]) -> None:
        super().__init__()
        self.pixels = pixels
        self.appearance = AppearanceEncoder(models["cg_stvg.image_model"], in_context=False)
        self.text = TextEncoder(models["cg_stvg.text_model"])
        self.motion = _swin(models.get("cg_stvg.motion_weights"))
        self.widths = [self.appearance.width, SWIN_WIDTH, self.text.width]

    def frames(self, video: Timeline, steps: np.ndarray, sentence: str) -> dict[str, np.ndarray]:
        pictures = [picture.resize(self.pixels) for picture in video.stream(video.middles[steps])]
        return {"pictures": np.stack(pictures)}

    def words(self, sentence: str) -> np.ndarray:
        return self.text.tokens(sentence)

    def forward(self, batch: Batch) -> Batch:
        frame_counts = batch["frame_mask"].sum(1).tolist()
        motion = torch.cat([self._motion(clip) for clip in batch["pictures"].split(frame_counts)])
        words = self.text(batch["words"], batch["word_mask"])
        # Kept for the backward pass, the ResNet's work on 64 frames would not fit in 24 GB. It is done again.
        parts = batch["pictures"].split(FRAMES_AT_ONCE)
        appearance = torch.cat([checkpoint(self.appearance, part, use_reentrant=False) for part in parts])
        return batch | {"appearance": appearance, "motion": motion, "words": words}

    def _motion(self, clip: Tensor) -> Tensor:
        swin = self.motion.eval()
        pixels = imagenet(clip).transpose(0, 1)[None]  # Batch, colour, frame, height, width.
        grids = swin.norm(swin.features(swin.patch_embed(pixels)))[0]
        return grids.repeat_interleave(2, dim=0)[: len(clip)]  # It reads frames in pairs.


frozen_backbones = cache(FrozenBackbones)


def collate(frames: Sequence[Mapping[str, np.ndarray]], words: Sequence[np.ndarray]) -> Batch:
    """Frames are joined end to end, with no padding. `frame_mask` says which example each belongs to."""
    names = list(frames[0])
    batch = {}
    for name in names:
        batch[name] = torch.from_numpy(np.concatenate([example[name] for example in frames]))
    frame_counts = [len(example[names[0]]) for example in frames]
    _, batch["frame_mask"] = pad([np.zeros(count) for count in frame_counts])
    batch["words"], batch["word_mask"] = pad(words)
    return batch


def _read_sentence(text: TextEncoder, encoder: ImageText, sentence: str) -> SentenceCode:
    tokens = torch.from_numpy(text.tokens(sentence))[None]
    return SentenceCode(run_frozen(text, tokens)[0].astype(np.float16), encoder.embed_texts([sentence])[0])


def _appearance(
    network: AppearanceEncoder, pixels: tuple[int, int], pictures: Sequence[Image.Image]
) -> np.ndarray:
    frames = np.stack([np.asarray(picture.resize(pixels)) for picture in pictures])
    return run_frozen(network, torch.from_numpy(frames)).astype(np.float16)


def _thumbnails(pictures: Sequence[Image.Image]) -> Iterator[np.ndarray]:
    for picture in pictures:
        grey = picture.convert("L").resize(THUMBNAIL, Image.Resampling.BOX)
        yield np.asarray(grey, np.float32) / 64


def _swin(weights: Pretrained | None) -> Any:
    from torchvision.models.video import Swin3D_T_Weights, swin3d_t

    try:
        swin = swin3d_t(weights=None if weights else Swin3D_T_Weights.KINETICS400_V1)
    except OSError as error:
        raise TransientError(f"Cannot download Video Swin ({error}). Set cg_stvg.motion_weights.") from error
    if weights:
        swin.load_state_dict(torch.load(weights.source, "cpu", weights_only=True))
    return swin.requires_grad_(False)
