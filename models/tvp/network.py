"""TVP's network and loss (Zhang et al., CVPR 2023), on the parts that transformers defines.

Its own forward pass is not used: there the prompt never replaces the pixels under it, there are
always ten text prompts, a batch can hold only one video, and the loss scales each error by every
video's duration.
"""

from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Self

import torch
from cachetools import LRUCache
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel, TvpConfig, TvpForVideoGrounding

from momentlab.errors import MomentlabError
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.training.blocks import IMAGENET, overlaps
from momentlab.models.training.frame_cache import KEPT_BYTES
from momentlab.models.training.recipe import Batch
from momentlab.models.training.weights import rename_keys
from momentlab.params import Tvp

TIME_CODES = 4
CENTRE_FLOOR = 0.2
LENGTH_FLOOR = 0.4
BERT_SETTINGS = "vocab_size hidden_size intermediate_size num_attention_heads max_position_embeddings".split()
BERT_TO_TVP = {
    "attention.self.": "attention.",
    "attention.output.": "attention.",
    "LayerNorm": "layer_norm",
}


@dataclass(frozen=True)
class Size:
    frames: int
    pixels: int
    ring: int  # The width of the visual prompt.
    layers: int


SIZES = {
    "small": Size(frames=8, pixels=64, ring=8, layers=2),
    "paper": Size(frames=48, pixels=448, ring=96, layers=12),
}


class TvpNetwork(nn.Module):
    def __init__(self, parts: Any, options: Tvp, pixel_scale: Any = IMAGENET, bgr: bool = False) -> None:
        super().__init__()
        self.parts = parts
        self.options = options
        self.pixel_scale = pixel_scale
        self.bgr = bgr
        self.prompted = True
        self._cached_grids: LRUCache[int, Tensor] = LRUCache(KEPT_BYTES, attrgetter("nbytes"))
        if parts.model.text_prompt.shape[1] != options.text_prompts:
            parts.model.text_prompt = nn.Parameter(
                torch.randn(1, options.text_prompts, parts.config.hidden_size)
            )

    @classmethod
    def from_backbones(cls, image: Pretrained, text: Pretrained, options: Tvp) -> Self:
        size = SIZES[options.size]
        resnet = image.load(AutoModel, dtype=torch.float32)
        bert = text.load(AutoModel, dtype=torch.float32)
        if (resnet.config.model_type, bert.config.model_type) != ("resnet", "bert"):
            raise MomentlabError("tvp.image_model must be a ResNet and tvp.text_model a BERT.")
        config = TvpConfig(
            backbone_config=resnet.config,
            num_frames=size.frames,
            max_img_size=size.pixels,
            visual_prompt_size=size.ring,
            num_hidden_layers=min(size.layers, bert.config.num_hidden_layers),
            **{name: getattr(bert.config, name) for name in BERT_SETTINGS},
        )
        parts = TvpForVideoGrounding(config)
        parts.model.vision_model.backbone.load_state_dict(resnet.state_dict())
        weights = rename_keys(bert.state_dict(), BERT_TO_TVP)
        for name in ("embeddings", "encoder", "pooler"):
            part = getattr(parts.model, name)
            part.load_state_dict({key: weights[f"{name}.{key}"] for key in part.state_dict()})
        # From an empty span every gradient says "wider", which runs the sigmoids into their flat ends.
        parts.video_grounding_head.layer_1.bias.data = torch.tensor([-1.0, 1.0])
        return cls(parts, options)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self._cached_grids.clear()  # Each stage of training begins here, and may change the prompts.
        self.parts.model.vision_model.backbone.eval()  # A few videos' frames make poor batch statistics.
        return self

    def prompts(self) -> list[nn.Parameter]:
        prompts: list[nn.Parameter] = []
        if self.options.visual_prompts != "none":
            prompts += self.parts.model.visual_prompter.parameters()
        if self.options.text_prompts:
            prompts.append(self.parts.model.text_prompt)
        return prompts

    def pixels(self, frames: Tensor) -> Tensor:
        """From RGB bytes, (batch, frame, height, width, 3), to prompted and normalised pictures."""
        mean, deviation = torch.tensor(self.pixel_scale, device=frames.device)
        pixels = (frames - mean) / deviation
        if self.bgr:
            pixels = pixels.flip(-1)
        pixels = pixels.permute(0, 1, 4, 2, 3)
        if not self.prompted or self.options.visual_prompts == "none":
            return pixels.contiguous()
        if self.options.visual_prompts == "replace":
            ring = self.parts.config.visual_prompt_size
            pixels = functional.pad(pixels[..., ring:-ring, ring:-ring], (ring,) * 4)
        return self.parts.model.visual_prompter(pixels.contiguous())

    def features(self, frames: Tensor) -> Tensor:
        """The ResNet's grid for each frame. While nothing before it learns, it sees each video once."""
        backbone = self.parts.model.vision_model.backbone

        def compute(videos: Tensor) -> Tensor:
            pictures = self.pixels(videos).flatten(0, 1)
            return backbone(pictures)["feature_maps"][0].unflatten(0, videos.shape[:2])

        weights = [*backbone.parameters(), *self.parts.model.visual_prompter.parameters()]
        learns = self.training and any(weight.requires_grad for weight in weights)
        if frames.is_cuda or learns:
            return compute(frames)
        keys = [hash(video.numpy().tobytes()) for video in frames]
        grids = {key: self._cached_grids[key] for key in keys if key in self._cached_grids}
        for key, video in zip(keys, frames, strict=True):
            if key not in grids:
                grids[key] = compute(video[None])[0].detach()
                self._cached_grids[key] = grids[key]
        return torch.stack([grids[key] for key in keys])

    def cells(self, frames: Tensor) -> Tensor:
        """A token for each cell of the grid, averaged over the frames."""
        model = self.parts.model
        tables = self.parts.model.visual_embeddings
        grid = model.vision_model.grid_encoder_conv(self.features(frames).flatten(0, 1))
        grid = functional.max_pool2d(grid, 2).relu()
        grid = grid.unflatten(0, frames.shape[:2]).permute(0, 1, 3, 4, 2)  # Channels last.
        if self.options.time_code and self.options.size == "small":
            # Each channel averages with a cosine of the time. Otherwise only the prompts tell the order.
            times = (torch.arange(grid.shape[1], device=grid.device) + 0.5) / grid.shape[1]
            turns = torch.arange(grid.shape[-1], device=grid.device) % TIME_CODES
            grid = grid * torch.cos(torch.pi * times[:, None, None, None] * turns)
        grid = grid.mean(1)
        rows = tables.row_position_embeddings.weight[: grid.shape[1], None]
        columns = tables.col_position_embeddings.weight[: grid.shape[2]]
        grid = grid + rows + columns + tables.token_type_embeddings.weight
        return tables.dropout(tables.layer_norm(grid.flatten(1, 2)))

    def locate(self, batch: Batch) -> Tensor:
        """Each example's start and end, as shares of its video."""
        model = self.parts.model
        cells = self.cells(batch["frames"])
        prompt_count = self.options.text_prompts if self.prompted else 0
        prompts = model.text_prompt[:, :prompt_count].expand(len(cells), -1, -1)
        tokens = torch.cat([prompts, model.embeddings(input_ids=batch["text"]), cells], dim=1)
        mask = functional.pad(batch["text_mask"], (prompt_count, cells.shape[1]), value=True)
        attention_bias = torch.where(mask, 0, -1e4)[:, None, None]
        encoded = model.encoder(tokens, attention_mask=attention_bias, return_dict=True)
        pooled = model.dropout(model.pooler(encoded.last_hidden_state))
        with torch.autocast(pooled.device.type, enabled=False):
            return self.parts.video_grounding_head(pooled.float())

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        spans = self.locate(batch)
        options = self.options
        losses = temporal_distance_iou(spans, batch["span"])
        weights = {"iou": 1, "distance": options.distance_weight, "duration": options.duration_weight}
        if options.size == "small":
            # IoU alone soon settles on the whole video, where the sigmoids pass no gradient.
            losses["ends"] = functional.mse_loss(spans, batch["span"])
            weights["ends"] = options.ends_weight
        return {name: weights[name] * loss for name, loss in losses.items()}


def temporal_distance_iou(spans: Tensor, targets: Tensor) -> dict[str, Tensor]:
    """As in the authors' code, with errors as shares of the video. Below its floor a term has no gradient."""
    spans = spans.sort(dim=1).values
    shared, union, _ = overlaps(spans, targets)
    return {
        "iou": (1 - shared / union).mean(),
        "distance": (spans - targets).mean(1).abs().clamp(min=CENTRE_FLOOR).mean(),
        "duration": (spans.diff() - targets.diff()).square().clamp(min=LENGTH_FLOOR).mean(),
    }
