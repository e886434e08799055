"""Real architectures with small random weights, for tests of everything but what the models know."""

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from momentlab.formats.corpus_files import read_corpus
from momentlab.tasks.corpus import STARTER

SMALL = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}


def tokenizer():
    words = sorted({word.strip(".") for line in read_corpus(STARTER) for word in line.lower().split()})
    names = ["<s>", "<pad>", "<unk>", "</s>", "<mask>", *words]
    backend = Tokenizer(models.WordLevel({name: number for number, name in enumerate(names)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    backend.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 3)]
    )
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", mask_token="<mask>", unk_token="<unk>"
    )


def save_image_text(folder, kind="Siglip"):
    torch.manual_seed(0)
    words = tokenizer()
    text = SMALL | {"vocab_size": len(words), "max_position_embeddings": 16}
    text |= {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 3}
    config = getattr(hf, f"{kind}Config")(
        text_config=text, vision_config=SMALL | {"image_size": 32, "patch_size": 8}
    )
    sizes = (
        {"size": {"shortest_edge": 32}, "crop_size": 32}
        if kind == "CLIP"
        else {"size": {"height": 32, "width": 32}}
    )
    for part in (hf.AutoModel.from_config(config), words, getattr(hf, f"{kind}ImageProcessor")(**sizes)):
        part.save_pretrained(folder)


def save_language_model(folder):
    torch.manual_seed(0)
    words = tokenizer()
    hf.RobertaForMaskedLM(hf.RobertaConfig(vocab_size=len(words), **SMALL)).save_pretrained(folder)
    words.save_pretrained(folder)


def save_detector(folder, spread=0.5):
    """With a large `spread` it finds boxes. With a small one its encoder leaves the picture legible."""
    torch.manual_seed(0)
    backbone = hf.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], out_features=["stage2"])
    layers = {
        f"{side}_{what}": size
        for side in ("encoder", "decoder")
        for what, size in [("layers", 1), ("ffn_dim", 32)]
    }
    labels = dict(enumerate(["N/A", "person", "cup", "chair"]))
    config = hf.DetrConfig(
        backbone_config=backbone, d_model=32, num_queries=4, id2label=labels, init_std=spread, **layers
    )
    hf.DetrForObjectDetection(config).save_pretrained(folder)
    hf.DetrImageProcessor().save_pretrained(folder)


def save_tvp_backbones(folder):
    torch.manual_seed(0)
    words = tokenizer()
    config = hf.ResNetConfig(embedding_size=32, hidden_sizes=[32, 64], depths=[1, 1], layer_type="basic")
    hf.ResNetModel(config).save_pretrained(folder / "resnet")
    # Large weights, so that the first token starts out knowing something of the rest, as a trained one does.
    hf.BertModel(
        hf.BertConfig(vocab_size=len(words), initializer_range=0.15, **SMALL | {"num_hidden_layers": 2})
    ).save_pretrained(folder / "bert")
    words.save_pretrained(folder / "bert")
