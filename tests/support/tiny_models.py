"""Real architectures with small random weights, for tests of everything but what the models know."""

from importlib.resources import files

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from momentlab.formats.corpus_files import read_corpus

# Its own module does not load on a bare GPU machine.
STARTER = files("momentlab.tasks") / "corpus/starter_corpus.txt"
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


def _chat_tokenizer():
    words = tokenizer()
    marks = ["<image>", "<video>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"]
    words.add_special_tokens({"additional_special_tokens": marks})
    words.add_tokens(["."])
    return words


def save_captioner(folder, kind="SmolVLM"):
    """SmolVLM is converted for a CPU. Llava stands for the models that transformers runs itself."""
    torch.manual_seed(0)
    words = _chat_tokenizer()
    text = SMALL | {"model_type": "llama", "vocab_size": len(words), "initializer_range": 0.3}
    vision = SMALL | {"image_size": 32, "patch_size": 8, "initializer_range": 0.3}
    picture = {"image_token_id": words.convert_tokens_to_ids("<image>"), "initializer_range": 0.3}
    chat = "<image> {{ messages[0].content[1].text }}"
    if kind == "SmolVLM":
        config = hf.SmolVLMConfig(
            text_config=text, vision_config=vision, scale_factor=2, pad_token_id=1, **picture
        )
        pictures = hf.SmolVLMImageProcessor(size={"longest_edge": 32}, max_image_size={"longest_edge": 32})
        processor = hf.SmolVLMProcessor(pictures, words, hf.SmolVLMVideoProcessor(), 4, chat_template=chat)
    else:
        config = hf.LlavaConfig(text_config=text, vision_config=vision, vision_feature_layer=-1, **picture)
        pictures = hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
        processor = hf.LlavaProcessor(pictures, words, 8, "default", chat, num_additional_image_tokens=1)
    model = hf.AutoModelForImageTextToText.from_config(config)
    model.generation_config.eos_token_id = 3
    model.save_pretrained(folder)
    processor.save_pretrained(folder)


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
