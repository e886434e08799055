"""The PyTorch definitions of the frozen networks, and what is needed to prepare their inputs.

This is imported only to convert a network or to run it on a GPU.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import (
    MODEL_FOR_MASKED_LM_MAPPING,
    AutoConfig,
    AutoImageProcessor,
    AutoModel,
    AutoModelForObjectDetection,
    AutoTokenizer,
    PreTrainedTokenizerFast,
)

from momentlab.errors import MomentlabError
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.backbones.runtime import Definition
from momentlab.storage.files import write_json

MOST_SENTENCE_TOKENS = 128


class Pixels(nn.Module):
    """From RGB bytes, (batch, height, width, 3), to what the model's image processor would give."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, processor: Any) -> None:
        super().__init__()
        mean, deviation = (
            (processor.image_mean, processor.image_std) if processor.do_normalize else (0.0, 1.0)
        )
        self.register_buffer("mean", 255 * torch.tensor(mean).reshape(-1, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(deviation).reshape(-1, 1, 1))

    def forward(self, pictures: Tensor) -> Tensor:
        return (pictures.permute(0, 3, 1, 2).float() - self.mean) / self.deviation


class ImageTower(nn.Module):
    def __init__(self, model: Pretrained) -> None:
        super().__init__()
        self.pixels = Pixels(model.load(AutoImageProcessor))
        self.model = model.load(AutoModel, dtype=torch.float32)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.model.get_image_features(pixel_values=self.pixels(pictures)).pooler_output


class TextTower(nn.Module):
    """Takes token ids with -1 for padding."""

    def __init__(self, model: Pretrained, output: str) -> None:
        super().__init__()
        self.output = output
        self.model = model.load(AutoModel, dtype=torch.float32)
        self.padding_id = _tokenizer(model).pad_token_id
        # SigLIP was trained to attend to its padding, and takes its answer from the last position.
        self.reads_padding = self.model.config.model_type.startswith("siglip")

    def forward(self, tokens: Tensor) -> Tensor:
        ids = torch.where(tokens < 0, self.padding_id, tokens)
        mask = None if self.reads_padding else (tokens >= 0).long()
        return self.model.get_text_features(input_ids=ids, attention_mask=mask)[self.output]


class MeanOfTokens(nn.Module):
    """A sentence's vector, as most models of sentence-transformers pool it."""

    def __init__(self, model: Pretrained) -> None:
        super().__init__()
        self.model = model.load(AutoModel, dtype=torch.float32)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.model(input_ids=tokens).last_hidden_state.mean(dim=1)


class BoxFinder(nn.Module):
    """Gives a row for each box: its centre and size as shares of the picture, then a score for each class."""

    def __init__(self, model: Pretrained) -> None:
        super().__init__()
        self.pixels = Pixels(model.load(AutoImageProcessor))
        self.model = model.load(AutoModelForObjectDetection, dtype=torch.float32)

    def forward(self, pictures: Tensor) -> Tensor:
        found = self.model(pixel_values=self.pixels(pictures))
        # DETR has a last class for "nothing". Its successors score each class apart.
        has_nothing_class = found.logits.shape[-1] > self.model.config.num_labels
        scores = found.logits.softmax(-1)[..., :-1] if has_nothing_class else found.logits.sigmoid()
        return torch.cat([found.pred_boxes, scores], dim=-1)


def define_image_tower(model: Pretrained, width: int, height: int) -> Definition:
    return Definition(ImageTower(model), torch.zeros(height, width, 3, dtype=torch.uint8))


def define_text_tower(model: Pretrained, length: int, output: str) -> Definition:
    return Definition(TextTower(model, output), torch.tensor([1, 2, *[-1] * (length - 2)]))


def define_detector(model: Pretrained, size: tuple[int, int] | None) -> Definition:
    width, height = size or (448, 256)
    return Definition(BoxFinder(model), torch.zeros(height, width, 3, dtype=torch.uint8), 0 if size else 2)


def define_sentence_encoder(model: Pretrained) -> Definition:
    return Definition(MeanOfTokens(model), torch.arange(5), free_axes=1)


def describe_image_text(model: Pretrained, folder: Path) -> None:
    config = model.load(AutoConfig)
    if not (hasattr(config, "text_config") and hasattr(config, "vision_config")):
        raise MomentlabError(f"{model.source} is not an image-text model such as SigLIP or CLIP.")
    processor = model.load(AutoImageProcessor)
    tokenizer = _tokenizer(model)
    crops = bool(getattr(processor, "do_center_crop", False))
    size = _fixed_size(processor.crop_size if crops else processor.size)
    if not size:
        raise MomentlabError(f"{model.source} is not supported: it must take pictures of one size.")
    length = min(config.text_config.max_position_embeddings, 77)
    write_json(
        folder / "inputs.json",
        {"size": size, "crops": crops, "resample": int(processor.resample), "text_length": length},
    )
    tokenizer.backend_tokenizer.enable_truncation(length)
    tokenizer.backend_tokenizer.no_padding()
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


def describe_sentence_encoder(model: Pretrained, folder: Path) -> None:
    if type(model.load(AutoConfig)) not in MODEL_FOR_MASKED_LM_MAPPING:
        raise MomentlabError(f"{model.source} is not a sentence encoder, such as MiniLM.")
    tokenizer = _tokenizer(model).backend_tokenizer
    tokenizer.enable_truncation(MOST_SENTENCE_TOKENS)
    tokenizer.no_padding()
    folder.mkdir()
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


def describe_detector(model: Pretrained, folder: Path) -> None:
    config = model.load(AutoConfig)
    labels = [config.id2label[index] for index in range(config.num_labels)]
    write_json(
        folder / "inputs.json", {"size": _fixed_size(model.load(AutoImageProcessor).size), "labels": labels}
    )


def _tokenizer(model: Pretrained) -> Any:
    """The first SigLIP's own class runs on SentencePiece, so there its tokenizer.json is read as it is."""
    with suppress(ImportError):
        if hasattr(tokenizer := model.load(AutoTokenizer), "backend_tokenizer"):
            return tokenizer
    return model.load(PreTrainedTokenizerFast)


def _fixed_size(size: Any) -> tuple[int, int] | None:
    return (size["width"], size["height"]) if size and size.get("height") else None
