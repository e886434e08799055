"""Every parameter, with its default and its meaning. `params.yaml` has a section for each class."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from momentlab.errors import MomentlabError, suggest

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
    method: Literal["changes", "psvl", "random"] = _about("changes", "changes, psvl or random")
    window_seconds: float = _about(
        48.0, "a longer video is cut into equal windows of at most this", ge=2, le=600
    )
    atomic: int = _about(5, "atomic events in a window", ge=1, le=10)
    seed: Seed = 0


class Nouns(Section):
    detector: Name | None = _about(
        "facebook/detr-resnet-50", "a transformers model, a YOLO name or file, or null"
    )
    frames_per_event: int = _about(2, "frames of each atomic event that the detector sees", ge=1, le=64)
    long_side: int = _about(384, "pixels along the longer side of the pictures that it sees", ge=32)
    threshold: float = _about(0.7, "the least score of a detection that counts", gt=0, le=1)
    open_vocabulary: bool = _about(True, "also match everyday nouns against the frames' embeddings")
    words: Words = _about([], "your own nouns, added to that vocabulary")
    count: int = _about(5, "nouns kept for an event", ge=1, le=20)


class Verbbert(Section):
    model: Name = _about("FacebookAI/roberta-base", "a masked language model of transformers, or its folder")
    corpus: Name | None = _about(None, "plain text or COCO captions; null for the starter corpus")
    layers: int = _about(4, "how many of the top layers are fine-tuned", ge=1)
    epochs: int | None = _about(None, "null for 3, or up to 12 on a small corpus", ge=1)
    batch_size: int = _about(32, "sentences in a step", ge=1)
    learning_rate: float = _about(2e-4, "the peak rate", gt=0)
    seed: Seed = 0


class Verbs(Section):
    choose: Literal["frames", "sample"] = _about(
        "frames", "frames rank VerbBERT's proposals; sample draws from them"
    )
    proposals: int = _about(5, "how many proposals the frames rank", ge=1, le=50)
    count: int = _about(3, "verbs kept for an event", ge=1, le=20)
    seed: Seed = 0


class Tubes(Section):
    always: bool = _about(False, "link boxes into tubes even when cg_stvg does not need them")


class Label(Section):
    per_window: int = _about(15, "the most labels kept from each window", ge=1)
    choose: Literal["confident", "uniform"] = _about(
        "confident", "confident keeps the surest; uniform draws them"
    )
    words: Literal["both", "nouns", "verbs", "random"] = _about(
        "both", "both; for ablations nouns, verbs or random"
    )
    seed: Seed = 0


class Train(Section):
    model: Literal["guided", "similarity", "psvl", "cg_detr", "tvp", "cg_stvg"] = _about(
        "guided", "guided, similarity, psvl, cg_detr, tvp or cg_stvg"
    )
    annotations: Names = _about([], "files of people's labels, to learn from instead of the pseudo-labels")
    pretrain: bool = _about(False, "learn from the pseudo-labels first, and then from those")
    epochs: int | None = _about(None, "null for the model's own default", ge=1)
    batch_size: int | None = _about(None, "null for the model's own default", ge=1)
    learning_rate: float | None = _about(None, "null for the model's own default", gt=0)
    folder: Name | None = _about(None, "learn only from the pseudo-labels of the videos in this subfolder")
    holdout: float = _about(0.1, "the share of videos left out of training", ge=0, le=0.5)
    most_labels: int = _about(20000, "a larger library trains on a sample of this many pseudo-labels", ge=1)
    seed: Seed = 0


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
    carl: Carl = Carl()
    events: Events = Events()
    nouns: Nouns = Nouns()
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
        if self.train.model == "psvl" and (self.train.batch_size or 4) < 4:
            raise MomentlabError("psvl's batch norm needs a train.batch_size of at least 4.")
        return self

    @property
    def needs_tubes(self) -> bool:
        learns_from_them = self.train.pretrain or not self.train.annotations
        return self.tubes.always or (self.train.model == "cg_stvg" and learns_from_them)

    def uses(self, section: str) -> bool:
        """Whether the pretrained models that a section names are needed."""
        return self.carl.mode == "frames" if section == "carl" else self.train.model == section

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
TEXT_FIELDS = {key for key, field in FIELDS.items() if re.search(r"\bstr\b", str(field.annotation))}


def load_params(path: Path) -> Params:
    document, _ = _parse(_read(path), path.name)
    return _validate(document, path, path.name)


def parse_setting(setting: str) -> tuple[str, Any]:
    """Split KEY=VALUE. The value is YAML, as it would be in the file."""
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not equals:
        raise MomentlabError(f"Expected KEY=VALUE, not {setting!r}.")
    _check_key(key)
    reader = YAML(typ="safe", pure=True)
    try:
        node = reader.compose(text)
        if node is None:
            return key, None
        if key in TEXT_FIELDS:
            _keep_as_text(node)
        value = reader.constructor.construct_document(node)
    except (YAMLError, ValueError):
        return key, text
    # A file's name may hold ": " or " #", which YAML would take for a mapping or a comment.
    is_text = isinstance(value, dict) or (isinstance(value, str) and text[0] not in "'\"")
    return key, text if is_text else value


def updated_text(path: Path, settings: Mapping[str, Any]) -> str:
    """The text of `params.yaml` with `settings` applied and every missing default added. Comments stay."""
    before = _read(path)
    document, needs_quotes = _parse(before, path.name)
    changed = False
    for key, value in settings.items():
        _check_key(key)
        section, name = key.split(".")
        if name not in _section(document, section) or document[section][name] != value:
            document[section][name] = value
            changed = True
    _validate(document, path, "--set" if changed else path.name)
    for key, field in FIELDS.items():
        section, name = key.split(".")
        if name not in _section(document, section):
            document[section][name] = field.get_default()
            changed = True
            document[section].yaml_add_eol_comment(field.description, name, column=42)
    if not changed and not needs_quotes:
        return before
    text = io.StringIO()
    writer = YAML()
    writer.width = 1000
    writer.representer.add_representer(
        type(None), lambda to, _: to.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    writer.dump(document, text)
    return text.getvalue()


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig") if path.exists() else ""
    except UnicodeDecodeError:
        raise MomentlabError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None


def parse_yaml(text: str, origin: str) -> CommentedMap:
    """A file of sections, in YAML 1.2 as DVC reads it. Its comments are kept."""
    return _parse(text, origin)[0]


def _parse(text: str, origin: str) -> tuple[CommentedMap, bool]:
    """The document, and whether it has text that DVC would take for a number or a date."""
    reader = YAML()
    needs_quotes = False
    try:
        root = reader.compose(text)
        for section, parameters in _entries(root):
            for name, node in _entries(parameters):
                if f"{section}.{name}" in TEXT_FIELDS:
                    needs_quotes |= _keep_as_text(node)
        document = reader.constructor.construct_document(root) if root else None
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{origin}, line {mark.line + 1}" if mark else origin
        problem = f"a date is impossible ({error})" if isinstance(error, ValueError) else error
        raise MomentlabError(f"{where}: {getattr(error, 'problem', problem)}.") from None
    if document and not isinstance(document, CommentedMap):
        raise MomentlabError(f"{origin} must hold a section for each stage, such as `train:`.")
    return document or CommentedMap(), needs_quotes


def _entries(node: Node | None) -> list[tuple[Any, Node]]:
    return [(key.value, value) for key, value in node.value] if isinstance(node, MappingNode) else []


def _keep_as_text(node: Node) -> bool:
    """A folder may be called 2024-01-15 or 007. Returns whether YAML would have read it otherwise."""
    if isinstance(node, SequenceNode):
        return any([_keep_as_text(item) for item in node.value])  # noqa: C419 - each must be visited.
    if not isinstance(node, ScalarNode) or str(node.tag).endswith((":str", ":null")):
        return False
    node.tag = "tag:yaml.org,2002:str"
    return True


def _users_sections(params: Path) -> set[str]:
    """The sections that stages of the user's own read, through `params:` or `${…}` in dvc.yaml."""
    text = _read(params.with_name("dvc.yaml"))
    names = re.findall(r"\$\{\s*([\w-]+)", text)
    for stage in (parse_yaml(text, "dvc.yaml").get("stages") or {}).values():
        names += stage.get("do", stage).get("params", [])
    return {name.partition(".")[0] for name in names if isinstance(name, str)}


def _section(document: CommentedMap, name: str) -> CommentedMap:
    if document.get(name) is None:
        document[name] = CommentedMap()
    if not isinstance(document[name], CommentedMap):
        raise MomentlabError(f"params.yaml: {name} must be a section of parameters, not {document[name]!r}.")
    return document[name]


def _check_key(key: str) -> None:
    if key not in FIELDS:
        raise MomentlabError(f"There is no parameter {key!r}. {suggest(key, FIELDS)}")


def _validate(document: CommentedMap, path: Path, origin: str) -> Params:
    sections = {name: section for name, section in document.items() if section is not None}
    if unknown := sections.keys() - Params.model_fields.keys():
        for name in unknown & _users_sections(path):
            del sections[name]
    try:
        return Params.model_validate(sections)
    except ValidationError as error:
        problem = error.errors()[0]
    key = ".".join(map(str, problem["loc"][:2]))
    if problem["type"] == "extra_forbidden":
        choices = FIELDS if "." in key or not isinstance(problem["input"], dict) else Params.model_fields
        raise MomentlabError(f"{origin}: there is no parameter {key!r}. {suggest(key, choices)}")
    raise MomentlabError(f"{origin}: {key} cannot be {problem['input']!r}. {problem['msg']}.")
