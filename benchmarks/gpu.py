"""Runs every network on a GPU in mixed precision, beside the CPU, and prints its speed and peak memory.

It needs only what `models/` imports, and no network: the backbones are built from their
configurations, with random weights. From the checkout, call `PYTHONPATH=. python benchmarks/gpu.py`.
`--tiny` shrinks everything, to try the script itself where there is no GPU.
"""

import argparse
import copy
import math
import os
import sys
import tempfile
import time
import traceback
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from unittest import mock

import numpy as np
import torch
import transformers as hf
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torchvision.models.video import swin3d_t

from momentlab.models.backbones import caption_networks, definitions
from momentlab.models.backbones.device import choose_device
from momentlab.models.backbones.pretrained import Pretrained
from momentlab.models.backbones.runtime import TorchNetwork
from momentlab.models.carl import model as carl
from momentlab.models.cg_stvg import model as cg_stvg
from momentlab.models.labelling import verb_model
from momentlab.models.query import Example
from momentlab.models.registry import MODELS
from momentlab.models.timeline import Timeline
from momentlab.models.training import loop
from momentlab.models.training.precision import autocast_dtype
from momentlab.models.training.recipe import Batch, Recipe
from momentlab.models.training.run import TrainingRun
from momentlab.models.tvp import network as tvp
from momentlab.models.vectors import unit
from momentlab.params import Params

WORDS = "a person holds throws the cup ball door".split()
SENTENCES = ["a person holds the cup", "a person throws a ball", "a door"]
WIDTH = 768
LEAST_COSINE = 0.98  # Between the two devices' gradients, or outputs.
MOST_GIGABYTES = 24
SMALL = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}

Task = tuple[torch.nn.Module, Any, Recipe]  # A network, its examples and how it is trained.
Figures = tuple[float, float]  # The cosine with the CPU, and examples a second.


class RandomText:
    """Stands for the image-text model where only its vectors are wanted."""

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        return np.stack([states[0] for states in self.remembered_token_states(texts)])

    embed_phrases = embed_texts

    def remembered_token_states(self, texts: Sequence[str]) -> list[np.ndarray]:
        generators = (np.random.default_rng(zlib.crc32(text.encode())) for text in texts)
        return [unit(generator.normal(size=(8, WIDTH))) for generator in generators]


@dataclass
class FirstBatch:
    """Only so many examples, which notes when each epoch begins."""

    examples: Any
    size: int
    given: int = 0
    starts: list[float] = field(default_factory=list)

    def __len__(self) -> int:
        return self.size

    def batch(self, indices: np.ndarray, generator: np.random.Generator) -> Batch:
        if self.given % self.size == 0:
            self.starts.append(now())
        self.given += len(indices)
        return self.examples.batch(indices % len(self.examples), generator)


def now() -> float:
    if choose_device() == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def word_tokenizer() -> Any:
    names = ["<s>", "<pad>", "<unk>", "</s>", "<mask>", *WORDS]
    backend = Tokenizer(models.WordLevel({name: number for number, name in enumerate(names)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    ends = [("<s>", 0), ("</s>", 3)]
    backend.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=ends)
    marks = {"pad_token": "<pad>", "mask_token": "<mask>", "unk_token": "<unk>"}
    return hf.PreTrainedTokenizerFast(tokenizer_object=backend, **marks)


def save_backbones(folder: Path, is_tiny: bool) -> dict[str, Pretrained]:
    """The default configurations are those of the base models. Only the vocabularies are small."""
    layers = SMALL if is_tiny else {}
    text = layers | {"vocab_size": 64}
    stages = {"embedding_size": 8, "hidden_sizes": [8, 16, 32, 64], "depths": [1] * 4} if is_tiny else {}
    detr_layers = {"encoder_layers": 1, "decoder_layers": 1} if is_tiny else {}
    detr = hf.DetrConfig(backbone_config=hf.ResNetConfig(out_features=["stage4"], **stages), **detr_layers)
    siglip = hf.SiglipConfig(text_config=text, vision_config=layers)
    words = word_tokenizer()
    parts = {
        "resnet": [settled(hf.ResNetModel(hf.ResNetConfig(**stages)))],
        "bert": [hf.BertModel(hf.BertConfig(**text)), words],
        "roberta": [hf.RobertaForMaskedLM(hf.RobertaConfig(**text)), words],
        "detr": [settled(hf.DetrForObjectDetection(detr)), hf.DetrImageProcessor()],
        "siglip": [hf.SiglipModel(siglip), hf.SiglipImageProcessor(), words],
    }
    for name, its_parts in parts.items():
        for part in its_parts:
            part.save_pretrained(folder / name)
    torch.save(swin3d_t().state_dict(), folder / "swin")
    return {name: Pretrained(str(folder / name), name) for name in [*parts, "swin"]}


def settled(model: torch.nn.Module) -> Any:
    """With random weights and untrained batch norms, a ResNet's values outgrow 16 bits."""
    for name, weight in model.state_dict().items():
        if name.endswith("layer.2.normalization.weight"):
            weight.fill_(0.1)
    return model


def noise_pictures(seconds: np.ndarray) -> Iterator[Image.Image]:
    for second in seconds:
        blocks = np.random.default_rng(int(second)).integers(256, size=(9, 16, 3), dtype=np.uint8)
        yield Image.fromarray(blocks).resize((480, 270))


def labels(steps: int) -> list[Example]:
    generator = np.random.default_rng(0)
    span = (steps / 4, steps / 2)
    track = np.array([[second, 0.2, 0.2, 0.6, 0.7] for second in span])
    vectors = unit(generator.normal(size=(len(SENTENCES), steps, WIDTH)))
    videos = [Timeline(own, np.arange(steps + 1.0), noise_pictures) for own in vectors]
    pairs = zip(videos, SENTENCES, strict=True)
    return [Example(video, (span,), sentence, sentence.split(), track=track) for video, sentence in pairs]


def finder_task(
    name: str, size: str, steps: int, backbones: dict[str, Pretrained], is_timed: bool = False
) -> Task:
    """What the model's own `train` gives to the training loop last."""
    names = {"tvp.image_model": "resnet", "tvp.text_model": "bert", "cg_stvg.image_model": "detr"}
    names |= {"cg_stvg.text_model": "roberta", "cg_stvg.motion_weights": "swin"}
    params = Params(tvp={"size": size}, cg_stvg={"size": size})
    pretrained = {parameter: backbones[backbone] for parameter, backbone in names.items()}
    copies = MODELS[name].least_labels // len(SENTENCES) + 1
    examples = [replace(label, is_timed_by_person=is_timed) for _ in range(copies) for label in labels(steps)]
    with mock.patch.object(TrainingRun, "fit") as fit:
        resolve_name(MODELS[name].train)(TrainingRun([examples], params, Path(), RandomText(), pretrained))
    return fit.call_args.args


def carl_task(size: str, steps: int, backbones: dict[str, Pretrained]) -> Task:
    options = Params(carl={"size": size, "mode": "frames" if size == "paper" else "embeddings"}).carl
    with mock.patch.object(carl, "fit") as fit:
        carl.train([label.video for label in labels(steps)], options, backbones["resnet"], Path())
    return fit.call_args.args[:3]


def verbbert_task(backbones: dict[str, Pretrained]) -> Task:
    sentences = [(["holds"], ["cup"]), (["throws"], ["ball", "person"])]
    with mock.patch.object(verb_model, "fit") as fit:
        verb_model.train_verbbert(backbones["roberta"], sentences, 4, Recipe(1, 32, 2e-4), Path())
    return fit.call_args.args[:3]


def gradient(model: torch.nn.Module, batch: Batch, device: str, dtype: torch.dtype | None) -> np.ndarray:
    """With no dropout, whose draws differ between devices."""
    model = copy.deepcopy(model).eval().to(device)
    for module in model.modules():
        if isinstance(module, torch.nn.GRU):  # cuDNN goes backwards only in training.
            module.train()
    with torch.autocast(device, dtype, enabled=dtype is not None):
        losses = model({name: tensor.to(device) for name, tensor in batch.items()})
    sum(losses.values()).backward()
    return torch.cat([one.grad.flatten().cpu() for one in model.parameters() if one.grad is not None]).numpy()


def cosine(one: np.ndarray, other: np.ndarray) -> float:
    one, other = (values.ravel().astype(float) for values in (one, other))
    return float(one @ other / np.sqrt((one @ one) * (other @ other)))


def check_training(make: Callable[[], Task], most_examples: int) -> Figures:
    model, examples, recipe = make()
    device = choose_device()
    batch = examples.batch(np.arange(min(recipe.micro_batch_size or 2, 2)), np.random.default_rng(0))
    agreement = cosine(
        gradient(model, batch, device, autocast_dtype(device)), gradient(model, batch, "cpu", None)
    )
    timed = FirstBatch(examples, min(recipe.batch_size, most_examples))
    with tempfile.TemporaryDirectory() as folder, mock.patch.object(loop, "SAVE_EVERY_SECONDS", math.inf):
        loop.fit(model, timed, replace(recipe, epochs=3), Path(folder, "progress"), "training")
    return agreement, timed.size / (timed.starts[2] - timed.starts[1])


def check_frozen(make: Callable[[], torch.nn.Module], inputs: np.ndarray, count: int) -> Figures:
    module = make()
    device = choose_device()
    on_cpu = np.stack(list(TorchNetwork(module, "cpu", is_full=True)(inputs)))
    network = TorchNetwork(module, device, is_full=device == "cpu")
    agreement = cosine(np.stack(list(network(inputs))), on_cpu)
    started = now()
    done = sum(1 for _ in network(inputs[number % len(inputs)] for number in range(count)))
    return agreement, done / (now() - started)


def check_captioner(is_tiny: bool, count: int) -> Figures:
    """SmolVLM2-500M's shape, reading a picture and a prompt."""
    text = {"hidden_size": 960, "intermediate_size": 2560, "num_hidden_layers": 32}
    text |= {"num_attention_heads": 15, "num_key_value_heads": 5}
    vision = {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12}
    config = hf.SmolVLMConfig(
        text_config=(SMALL if is_tiny else text) | {"model_type": "llama", "vocab_size": 64},
        vision_config=(SMALL if is_tiny else vision) | {"image_size": 512, "patch_size": 16},
        scale_factor=4,
        image_token_id=5,
        pad_token_id=1,
    )
    model = hf.AutoModelForImageTextToText.from_config(config).eval()
    device = choose_device()
    pixels = torch.randn(1, 1, 3, 512, 512)

    def inputs(copies: int) -> dict[str, torch.Tensor]:
        prompts = torch.tensor([[0, *[5] * 64, 6, 7]] * copies, device=model.device)
        return {
            "input_ids": prompts,
            "pixel_values": pixels.expand(copies, -1, -1, -1, -1).to(model.device, model.dtype),
        }

    with torch.inference_mode():
        on_cpu = model(**inputs(1)).logits.numpy()
        model.to(device, torch.bfloat16 if device == "cuda" else torch.float32)
        agreement = cosine(model(**inputs(1)).logits.float().cpu().numpy(), on_cpu)
        started = now()
        model.generate(**inputs(count), max_new_tokens=caption_networks.MOST_TOKENS, do_sample=False)
    return agreement, count / (now() - started)


def checks(backbones: dict[str, Pretrained], is_tiny: bool) -> Iterator[tuple[str, Callable[[], Figures]]]:
    steps, most_examples, count = (8, 2, 2) if is_tiny else (256, 48, 512)
    tasks = {
        name: partial(finder_task, name, "small", steps, backbones) for name in ("guided", "psvl", "cg_detr")
    }
    tasks["guided's network"] = partial(finder_task, "guided", "small", steps, backbones, is_timed=True)
    for size in ("small", "paper"):
        tasks[f"tvp, {size}"] = partial(finder_task, "tvp", size, steps, backbones)
        tasks[f"cg_stvg, {size}"] = partial(finder_task, "cg_stvg", size, steps, backbones)
        tasks[f"carl, {size}"] = partial(carl_task, size, steps, backbones)
    tasks["verbbert"] = partial(verbbert_task, backbones)
    for name, task in tasks.items():
        yield name, partial(check_training, task, most_examples)

    pictures = np.stack([picture.resize((224, 224)) for picture in noise_pictures(np.arange(2))])
    tokens = np.array([[0, 5, 6, 7, 3, *[-1] * 59]])
    frozen = {
        "image tower": (partial(definitions.ImageTower, backbones["siglip"]), pictures),
        "text tower": (partial(definitions.TextTower, backbones["siglip"], "pooler_output"), tokens),
        "detector": (partial(definitions.BoxFinder, backbones["detr"]), pictures),
    }
    for name, (make, inputs) in frozen.items():
        yield name, partial(check_frozen, make, inputs, count)
    yield "captioner", partial(check_captioner, is_tiny, min(count, caption_networks.BATCH))


def shrink_the_papers_sizes() -> None:
    tvp.SIZES["paper"] = replace(tvp.SIZES["small"], frames=2)
    cg_stvg.SIZES["paper"] = replace(cg_stvg.SIZES["paper"], frames=4, pixels=(64, 64))
    carl.SIZES["paper"] = replace(carl.SIZES["paper"], steps=4, pixels=32)


def report(name: str, check: Callable[[], Figures]) -> bool:
    """A network that fails does not keep the others from their turn."""
    on_gpu = choose_device() == "cuda"
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    try:
        agreement, per_second = check()
    except Exception:
        traceback.print_exc()
        print(f"| {name} | | | | FAILED |", flush=True)
        return False
    gigabytes = torch.cuda.max_memory_allocated() / 1e9 if on_gpu else 0
    is_sound = agreement >= LEAST_COSINE and gigabytes <= MOST_GIGABYTES
    memory = f"{gigabytes:.1f}" if on_gpu else ""
    print(
        f"| {name} | {agreement:.4f} | {per_second:.3g} | {memory} | {'' if is_sound else 'FAILED'} |",
        flush=True,
    )
    return is_sound


def main(is_tiny: bool) -> bool:
    os.environ["MOMENTLAB_TRAIN_PROCESSES"] = "1"
    if choose_device() != "cuda" and not is_tiny:
        sys.exit("There is no GPU. --tiny tries the script on the CPU.")
    if is_tiny:
        shrink_the_papers_sizes()
    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    torch.manual_seed(0)
    print(
        torch.cuda.get_device_name() if choose_device() == "cuda" else "The CPU",
        "with PyTorch",
        torch.__version__,
    )
    print("| network | cosine with the CPU | examples a second | peak GB | |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        backbones = save_backbones(Path(folder), is_tiny)
        outcomes = [report(name, check) for name, check in checks(backbones, is_tiny)]
    return all(outcomes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true")
    sys.exit(not main(parser.parse_args().tiny))
