"""Every parameter, with its default and its meaning. `params.yaml` has a section for each class."""

import os
import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from momentlab import limits
from momentlab.errors import MomentlabError, suggest
from momentlab.models.registry import MODELS, is_plugin, model_spec

Seed = Annotated[int, Field(ge=0, lt=2**32, description="fixes every random choice of the stage")]
Name = Annotated[str, Field(min_length=1)]
Names = Annotated[
    list[Name], BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])
]


def _split(value: Any) -> Any:
    """People leave out a list's brackets, as in `words: wok, ladle`."""
    items = [value] if isinstance(value, str) else value or []
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        return value
    parts = (part.strip() for item in items for part in re.split(r"[,;\n]", item))
    return [part for part in parts if part]


Words = Annotated[list[Name], BeforeValidator(_split)]


def _file_or_phrases(value: Any) -> Any:
    """The name of a file stays text. Anything else becomes a list, in which a phrase may hold commas."""
    if isinstance(value, list | tuple) and len(value) == 1 and _is_file_name(value[0]):
        value = value[0]
    if _is_file_name(value):
        return os.fspath(value)
    phrases = value if isinstance(value, list | tuple) else _split(value)
    if not isinstance(phrases, list | tuple):
        return value
    return [" ".join(phrase.split()) if isinstance(phrase, str) else phrase for phrase in phrases]


def _is_file_name(value: Any) -> bool:
    return isinstance(value, os.PathLike) or (isinstance(value, str) and bool(re.search(_FILE_NAME, value)))


def holds_paths(key: str, value: Any) -> bool:
    """For a parameter that may name files. Some may hold phrases instead."""
    return _TAKES_PHRASES not in FIELDS[key].metadata or isinstance(_file_or_phrases(value), str)


_FILE_NAME = r"\.[A-Za-z]{2,4}$|^[~.]*/|^\S*/\S*$"
Phrase = Annotated[str, Field(min_length=1, max_length=limits.QUERY_CHARACTERS)]
_TAKES_PHRASES = BeforeValidator(_file_or_phrases)
Phrases = Annotated[list[Phrase] | str, _TAKES_PHRASES]


def _one_of(*choices: str) -> AfterValidator:
    """One of our methods, or the user's own."""

    def check(value: str) -> str:
        if value in choices or re.fullmatch(r"(?!\d)\w+(\.\w+)*:(?!\d)\w+(\.\w+)*", value):
            return value
        hint = "" if is_plugin(value) else f"{suggest(value, choices)} "
        raise ValueError(f"{hint}Your own code is named as MODULE:NAME, such as mine:propose for mine.py")

    return AfterValidator(check)


def _about(default: Any, description: str, **bounds: Any) -> Any:
    return Field(default, description=description, **bounds)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Scan(Section):
    ignore: Words = _about([], "gitignore patterns for what to leave out of the videos folder")
    extensions: Words = _about([], "more extensions of videos, such as .dat")


class Frames(Section):
    per_second: float = _about(1.0, "frames sampled from each second of video", ge=0.01, le=30)
    long_side: int = _about(480, "pixels along the longer side of a stored picture", ge=32, le=4096)
    reader: Literal["pyav", "decord"] = _about("pyav", "pyav, or decord for the files it can be trusted with")


class Features(Section):
    seconds_per_row: float = _about(1.0, "of the features given with --features", ge=0.001, le=600)
    match_embed_model: bool = _about(False, "whether embed.model made them, so that its text tower matches")


class Embed(Section):
    model: Name = _about(
        "google/siglip2-base-patch16-224", "an image-text model of transformers, or its folder"
    )
    magnify: bool = _about(True, "give the part of the picture that moves more of the model's pixels")
    precision: Literal["int8", "half", "full"] = _about(
        "int8", "int8, half or full; int8 is half on a GPU or on Arm"
    )
    skip_still: bool = _about(True, "fill in frames that have hardly changed from their neighbours")


class Speech(Section):
    subtitles: bool = _about(True, "read subtitle tracks, and SRT, VTT and ASS files beside the videos")
    model: Name | None = _about("openai/whisper-small", "a Whisper model for videos with none, or null")
    language: Name | None = _about(None, "the code of the language spoken, such as de; null detects it")


class Passages(Section):
    model: Name | None = _about(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "finds speech by its meaning; null for its words alone",
    )


class Captions(Section):
    model: Name | None = _about(
        "HuggingFaceTB/SmolVLM2-500M-Video-Instruct", "a video-language model of transformers, or null"
    )
    every_seconds: float = _about(12.0, "at most one caption for each so many seconds of video", ge=1, le=600)
    same_look: float = _about(0.92, "the cosine from which two frames share a caption", gt=0, le=1)


class Carl(Section):
    mode: Literal["off", "embeddings", "frames"] = _about(
        "off", "off; or learn from the embeddings, which is cheap, or from the frames"
    )
    size: Literal["small", "paper"] = _about("small", "small trains on a CPU; paper needs a GPU")
    image_model: Name = _about("microsoft/resnet-50", "a ResNet of transformers, or its folder")
    sampler: Literal["crops", "whole"] = _about("crops", "crops as in the paper, or whole as in its code")
    loss: Literal["sequence", "plain"] = _about("sequence", "sequence, or plain contrast for comparison")
    variance: float = _about(10.0, "of the bell curve over time, in sampled frames squared", gt=0)
    epochs: int | None = _about(None, "null for the size's own default", ge=1)
    most_frames: int = _about(20000, "a larger library trains on a sample of this many", ge=4)
    seed: Seed = 0


class Events(Section):
    features: Literal["embeddings", "carl"] = _about("embeddings", "embeddings, or carl with carl.mode on")
    method: Annotated[str, _one_of("changes", "psvl", "random")] = _about(
        "changes", "changes, psvl, random or MODULE:NAME"
    )
    window_seconds: float = _about(
        48.0, "a longer video is cut into equal windows of at most this", ge=2, le=600
    )
    atomic: int = _about(5, "atomic events in a window", ge=1, le=10)
    seed: Seed = 0


class Nouns(Section):
    method: Annotated[str, _one_of("builtin")] = _about("builtin", "builtin or MODULE:NAME")
    detector: Name | None = _about(
        "facebook/detr-resnet-50", "a transformers model, a YOLO name or file, or null"
    )
    frames_per_event: int = _about(2, "frames of each atomic event that the detector sees", ge=1, le=64)
    long_side: int = _about(384, "pixels along the longer side of the pictures that it sees", ge=32)
    threshold: float = _about(0.7, "the least score of a detection that counts", gt=0, le=1)
    open_vocabulary: bool = _about(
        True, "also match everyday nouns, and the captions' own, against the frames"
    )
    words: Words = _about([], "your own nouns, added to that vocabulary")
    count: int = _about(5, "nouns kept for an event", ge=1, le=20)


class Matches(Section):
    sentences: Phrases = _about([], "standing questions, or a file of them, to answer for every video")
    min_probability: float = _about(0.5, "less probable occurrences are left out", gt=0, lt=1)
    found_in: Literal["pictures", "speech", "both"] = _about("both", "pictures, speech or both")


class Verbbert(Section):
    model: Name = _about("FacebookAI/roberta-base", "a masked language model of transformers, or its folder")
    corpus: Name | None = _about(None, "plain text or COCO captions; null for the starter corpus")
    layers: int = _about(4, "how many of the top layers are fine-tuned", ge=1)
    epochs: int | None = _about(None, "null for 3, or up to 12 on a small corpus", ge=1)
    batch_size: int = _about(32, "sentences in a step", ge=1)
    learning_rate: float = _about(2e-4, "the peak rate", gt=0)
    seed: Seed = 0


class Verbs(Section):
    method: Annotated[str, _one_of("builtin")] = _about("builtin", "builtin or MODULE:NAME")
    choose: Literal["frames", "sample"] = _about(
        "frames", "frames rank VerbBERT's proposals; sample draws from them"
    )
    proposals: int = _about(5, "how many proposals the frames rank", ge=1, le=50)
    count: int = _about(3, "verbs kept for an event", ge=1, le=20)
    seed: Seed = 0


class Tubes(Section):
    always: bool = _about(False, "link boxes into tubes even when cg_stvg does not need them")


class Label(Section):
    phrases: Phrases = _about([], "your own phrases, or a file of them, to cut the videos into instead")
    least_confidence: float = _about(
        0.25, "less sure sentences are left out; 0 keeps even the vetoed", ge=0, le=1
    )
    per_window: int = _about(15, "the most labels kept from each window", ge=1)
    choose: Literal["confident", "uniform"] = _about(
        "confident", "confident keeps the surest of both sources; uniform draws events, as PSVL does"
    )
    words: Literal["both", "nouns", "verbs", "random"] = _about(
        "both", "both; for ablations nouns, verbs or random"
    )
    seed: Seed = 0


class Train(Section):
    model: Annotated[str, _one_of(*MODELS)] = _about("guided", f"{', '.join(MODELS)} or MODULE:NAME")
    annotations: Names = _about([], "files of people's labels, to learn from instead of the pseudo-labels")
    pretrain: bool | None = _about(None, "learn from the pseudo-labels before those; null for guided alone")
    typical_seconds: float = _about(
        5.0, "how long guided and similarity expect a moment to be, before any label", ge=0.1, le=3600
    )
    match_curve: bool = _about(False, "tell psvl and cg_detr how well each frame matches the sentence")
    epochs: int | None = _about(None, "null for the model's own default", ge=1)
    batch_size: int | None = _about(None, "null for the model's own default", ge=1)
    learning_rate: float | None = _about(None, "null for the model's own default", gt=0)
    folder: Name | None = _about(None, "learn only from the pseudo-labels of the videos in this subfolder")
    holdout: float = _about(
        0.1, "the share of videos left out of training, to check the model on", ge=0, le=0.5
    )
    most_labels: int = _about(20000, "a larger library trains on a sample of this many pseudo-labels", ge=1)
    seed: Seed = 0

    @property
    def uses_pseudo_labels(self) -> bool:
        pretrains = model_spec(self.model).builds_on_similarity if self.pretrain is None else self.pretrain
        return pretrains or not self.annotations


class CgDetr(Section):
    width: int = _about(256, "of every layer", ge=32, multiple_of=16)
    dummies: int = _about(45, "dummy tokens; 0 switches adaptive cross-attention off", ge=0, le=256)
    correlation_learner: bool = _about(True, "the clip-word correlation learner")
    saliency_token: bool = _about(True, "the moment-adaptive saliency token; false for a plain one")
    saliency_weight: float = _about(4.0, "the paper has 4 for Charades-STA and 1 for QVHighlights", ge=0)


class Tvp(Section):
    size: Literal["small", "paper"] = _about("small", "small trains on a CPU; paper needs a GPU")
    image_model: Name = _about("microsoft/resnet-50", "a ResNet of transformers, or its folder")
    text_model: Name = _about("google-bert/bert-base-uncased", "a BERT of transformers, or its folder")
    checkpoint: Name | None = _about(None, "a trained TVP of transformers, to start from instead")
    visual_prompts: Literal["replace", "add", "none"] = _about("replace", "replace, add or none")
    text_prompts: int = _about(10, "how many; 0 for none", ge=0, le=100)
    time_code: bool = _about(True, "the small size keeps the order of frames as it averages them")
    ends_weight: float = _about(10.0, "of the small size's squared loss on the span's two ends", ge=0)
    distance_weight: float = _about(1.0, "of the loss on the span's centre", ge=0)
    duration_weight: float = _about(0.1, "of the loss on the span's length", ge=0)


class CgStvg(Section):
    size: Literal["small", "paper"] = _about("small", "small trains on a CPU; paper needs a GPU")
    image_model: Name = _about("facebook/detr-resnet-50", "a DETR of transformers; the paper has ResNet-101")
    text_model: Name = _about("FacebookAI/roberta-base", "a text encoder of transformers, or its folder")
    motion_weights: Name | None = _about(None, "a file of torchvision's Video Swin-T; null downloads it")
    context: Literal["refinement", "generation", "none"] = _about(
        "refinement", "refinement; for ablations generation alone, or none"
    )
    giou_weight: float = _about(4.0, "the paper has 4 for HC-STVG and 3 for VidSTG", ge=0)
    time_weight: float = _about(10.0, "the paper has 10 for HC-STVG and 1 for VidSTG", ge=0)


class Evaluate(Section):
    annotations: Names = _about([], "one or more files of people's labels, which only this stage reads")
    sentences: Literal["whole", "simplified"] = _about("whole", "whole, or simplified to verbs and nouns")


class Params(Section):
    scan: Scan = Scan()
    frames: Frames = Frames()
    features: Features = Features()
    embed: Embed = Embed()
    speech: Speech = Speech()
    passages: Passages = Passages()
    captions: Captions = Captions()
    carl: Carl = Carl()
    events: Events = Events()
    nouns: Nouns = Nouns()
    matches: Matches = Matches()
    verbbert: Verbbert = Verbbert()
    verbs: Verbs = Verbs()
    tubes: Tubes = Tubes()
    label: Label = Label()
    train: Train = Train()
    cg_detr: CgDetr = CgDetr()
    tvp: Tvp = Tvp()
    cg_stvg: CgStvg = CgStvg()
    evaluate: Evaluate = Evaluate()

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.events.features == "carl" and self.carl.mode == "off":
            raise MomentlabError("events.features=carl needs carl.mode to be embeddings or frames.")
        least = model_spec(self.train.model).least_batch_size
        if (self.train.batch_size or least) < least:
            raise MomentlabError(f"{self.train.model} needs a train.batch_size of at least {least}.")
        return self

    def get(self, key: str) -> Any:
        """The value of a section such as "train", or of a parameter such as "train.model"."""
        section, _, name = key.partition(".")
        values = getattr(self, section).model_dump()
        return values[name] if name else values


FIELDS = {
    f"{section}.{name}": field
    for section, values in Params()
    for name, field in type(values).model_fields.items()
}
