"""A video-language model in PyTorch: whole, and cut into the two networks that OpenVINO runs."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from itertools import batched, groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from transformers import (
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForImageTextToText,
    AutoProcessor,
)

from momentlab.errors import MomentlabError
from momentlab.models.backbones.captioner import BATCH, MOST_TOKENS, QUESTION
from momentlab.models.backbones.definitions import Pixels
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.backbones.runtime import Definition, export
from momentlab.storage.files import write_json

# These put a picture's tokens into a plain causal language model.
CONVERTIBLE = ("smolvlm", "idefics3")


class WholeCaptioner:
    """Any image-text-to-text model, run by transformers."""

    def __init__(self, model: Pretrained, device: str) -> None:
        self._processor = _processor(model)
        self._model = _load(model, torch.bfloat16 if device == "cuda" else torch.float32).to(device)

    def caption(self, pictures: Iterable[Image.Image]) -> Iterator[str]:
        # Pictures of one size have prompts of one length, so none is padded.
        for _, alike in groupby(pictures, key=lambda picture: picture.size):
            for batch in batched(alike, BATCH):
                yield from self._write(list(batch))

    @torch.inference_mode()
    def _write(self, pictures: list[Image.Image]) -> list[str]:
        inputs = _inputs(self._processor, pictures).to(self._model.device, self._model.dtype)
        written = self._model.generate(**inputs, max_new_tokens=MOST_TOKENS, do_sample=False)
        if "input_ids" in inputs and not self._model.config.is_encoder_decoder:
            written = written[:, inputs["input_ids"].shape[1] :]
        return self._processor.batch_decode(written, skip_special_tokens=True)


class PictureReader(nn.Module):
    """From RGB bytes to the embeddings that stand for the picture in the prompt."""

    def __init__(self, model: Pretrained) -> None:
        super().__init__()
        whole = _load(model, torch.float32).model
        self.pixels = Pixels(_processor(model).image_processor)
        self.tower = whole.vision_model
        self.head = whole.connector

    def forward(self, pictures: Tensor) -> Tensor:
        embeddings = self.tower.embeddings
        patches = embeddings.patch_embedding(self.pixels(pictures)).flatten(2).transpose(1, 2)
        states = self.tower.encoder(inputs_embeds=patches + embeddings.position_embedding.weight)
        return self.head(self.tower.post_layernorm(states.last_hidden_state))


class Writer(nn.Module):
    """One step of greedy decoding. `rows` are the sentences of the last step that go on."""

    def __init__(self, whole: Any) -> None:
        super().__init__()
        self.decoder = whole.get_decoder()
        self.head = whole.get_output_embeddings()

    def forward(self, words: Tensor, places: Tensor, mask: Tensor, rows: Tensor, *past: Tensor) -> tuple:
        cache = _Past([tensor.index_select(0, rows) for tensor in past])
        states = self.decoder(inputs_embeds=words, position_ids=places, attention_mask=mask, cache=cache)
        return self.head(states.last_hidden_state[:, -1]).argmax(-1), *cache.tensors


class _Past:
    """Each layer's keys and then its values, as plain tensors that can be exported."""

    def __init__(self, tensors: list[Tensor]) -> None:
        self.tensors = tensors

    def update(self, keys: Tensor, values: Tensor, layer: int, **_: Any) -> list[Tensor]:
        for index, new in enumerate([keys, values], start=2 * layer):
            self.tensors[index] = torch.cat([self.tensors[index], new], dim=2)
        return self.tensors[2 * layer : 2 * layer + 2]


def define_picture_reader(model: Pretrained, side: int) -> Definition:
    return Definition(PictureReader(model), torch.zeros(side, side, 3, dtype=torch.uint8))


def convert_writer(model: Pretrained) -> Any:
    """With its weights in 8 bits, and with the past kept inside, which spares copying it at every word."""
    import nncf
    from openvino import opset13
    from openvino.passes import MakeStateful, Manager

    whole = _load(model, torch.float32)
    config = whole.config.text_config
    heads, head_width, width = config.num_key_value_heads, config.head_dim, config.hidden_size
    past = [torch.zeros(2, heads, 4, head_width) for _ in range(2 * config.num_hidden_layers)]
    rows = torch.arange(2, dtype=torch.int32)
    example = [torch.zeros(2, 3, width), torch.arange(3)[None], torch.zeros(2, 1, 3, 7), rows]
    shapes = [[-1, -1, width], [1, -1], [-1, 1, -1, -1], [-1]]
    network = export(Writer(whole), (*example, *past), shapes + [[-1, heads, -1, head_width]] * len(past))

    passes = Manager()
    pairs = zip(network.get_parameters()[len(example) :], network.get_results()[1:], strict=True)
    passes.register_pass(MakeStateful(list(pairs)))
    passes.run_passes(network)
    batch = opset13.gather(opset13.shape_of(network.input(0)), [0], 0)
    empty = opset13.concat([batch, opset13.constant(np.array([heads, 0, head_width]))], 0)
    for node in network.get_ops():
        if node.get_type_name() == "ReadValue":
            node.set_arguments([opset13.broadcast(np.float32(0), empty)])
    network.validate_nodes_and_infer_types()
    nncf.disable_logging()
    with redirect_stdout(sys.stderr):
        return nncf.compress_weights(network)


def describe_captioner(model: Pretrained, folder: Path) -> None:
    """All that the converted networks need beside them, so that they run without PyTorch."""
    processor = _processor(model)
    config = model.load(AutoConfig)
    if config.model_type not in CONVERTIBLE:
        write_json(folder / "inputs.json", {"is_convertible": False})
        return
    whole = _load(model, torch.float16)
    side = config.vision_config.image_size
    about = {
        "is_convertible": True,
        "side": side,
        "prompt": _inputs(processor, [Image.new("RGB", (side, side))])["input_ids"][0].tolist(),
        "picture_token": config.image_token_id,
        "last_tokens": np.ravel(whole.generation_config.eos_token_id).tolist(),
    }
    write_json(folder / "inputs.json", about)
    np.save(folder / "words.npy", whole.get_input_embeddings().weight.detach().numpy())
    processor.tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


def _load(model: Pretrained, dtype: torch.dtype) -> Any:
    return model.load(AutoModelForImageTextToText, dtype=dtype).eval()


def _processor(model: Pretrained) -> Any:
    if type(model.load(AutoConfig)) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        raise MomentlabError(f"{model.source} is not a model that writes about pictures, such as SmolVLM2.")
    processor = model.load(AutoProcessor)
    # Stored frames are too small to gain from being cut into tiles, each of which costs a whole picture.
    processor.image_processor.do_image_splitting = False
    return processor


def _inputs(processor: Any, pictures: list[Image.Image]) -> Any:
    if not getattr(processor, "chat_template", None):  # A plain captioner, such as BLIP, takes no question.
        return processor(images=pictures, return_tensors="pt")
    chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": QUESTION}]}]
    prompts = [processor.apply_chat_template(chat, add_generation_prompt=True)] * len(pictures)
    return processor(images=[[picture] for picture in pictures], text=prompts, return_tensors="pt")
