"""The stages and their tables, declared once. `dvc.yaml`, the flow and the SQL views come from this."""

from collections.abc import Iterable
from typing import Any

from momentlab.declarations import (
    BYTES,
    INSTANT,
    INTEGER,
    REAL,
    TEXT,
    VECTOR,
    Condition,
    Output,
    Stage,
    file,
    per_video_table,
    table,
)
from momentlab.errors import MomentlabError, suggest
from momentlab.models.registry import MODELS, is_plugin, model_spec

_VIDEO = {"video": TEXT, "video_id": TEXT}
_SPAN = {"start_seconds": REAL, "end_seconds": REAL}
_FRAME = {"frame": INTEGER, "time_seconds": REAL, **_SPAN}
_LINE = {"line": INTEGER, "track": INTEGER, **_SPAN, "text": TEXT, "language": TEXT}
_WORD = {"event_id": INTEGER, "rank": INTEGER, "word": TEXT, "score": REAL, "source": TEXT}
_WORDS = {"nouns": [TEXT], "verbs": [TEXT]}
_SENTENCE = {"sentence": TEXT, **_WORDS, "uses": [{"verb": TEXT, "link": TEXT, "noun": TEXT}]}
_LABEL = {**_VIDEO, "event_id": INTEGER, **_SPAN, **_WORDS, "query": TEXT, "confidence": REAL}
_LABEL["said_by"] = TEXT  # Called `source`, it would be ambiguous in users' joins with `nouns`.
_STARTER_CORPUS = "momentlab.tasks.corpus/starter_corpus.txt"
_WORD_LISTS = tuple(f"momentlab.models.labelling/starter_{kind}.txt" for kind in ("nouns", "people"))
_BOX = {"time_seconds": REAL, "x0": REAL, "y0": REAL, "x1": REAL, "y1": REAL}


def _carl_is_on(params: Any) -> bool:
    return params.carl.mode != "off"


def _speech_is_on(params: Any) -> bool:
    return params.speech.subtitles or params.speech.model is not None


def _captions_are_on(params: Any) -> bool:
    return params.captions.model is not None


def _tubes_are_needed(params: Any) -> bool:
    learns_from_tubes = model_spec(params.train.model).learns_from == "pseudo_tubes"
    return params.tubes.always or (params.train.uses_pseudo_labels and learns_from_tubes)


def _model_is(name: str) -> Condition:
    return lambda params: params.train.model == name


_DECLARED = (
    Stage(
        "scan",
        inputs=(),
        outputs=(
            table(
                "files",
                **_VIDEO,
                path=BYTES,
                size_bytes=INTEGER,
                file_hash=TEXT,
                features=BYTES,
                reason=TEXT,
                modified_at=INSTANT,
            ),
            table("subtitle_files", **_VIDEO, file=TEXT, path=BYTES, tags=TEXT, file_hash=TEXT),
        ),
        params=(),
    ),
    Stage(
        "frames",
        inputs=("files",),
        outputs=(
            per_video_table("frames", **_FRAME, picture=BYTES),
            table(
                "videos",
                **_VIDEO,
                status=TEXT,
                reason=TEXT,
                duration_seconds=REAL,
                width=INTEGER,
                height=INTEGER,
                frames=INTEGER,
                reader=TEXT,
                recorded_at=INSTANT,
                recorded_by=TEXT,
            ),
        ),
        params=("frames", "features"),
        version=3,
        reads_videos=True,
    ),
    Stage(
        "embed",
        inputs=("frames",),
        outputs=(per_video_table("embeddings", **_FRAME, embedding=VECTOR),),
        params=("embed",),
        pace=0.03,
        uses_gpu=True,
        model="embed.model",
        precision="embed.precision",
    ),
    Stage(
        "speech",
        inputs=("files", "subtitle_files", "videos"),
        outputs=(
            per_video_table("transcripts", **_LINE, source=TEXT),
            table("unheard", **_VIDEO, reason=TEXT),
        ),
        params=("speech",),
        pace=0.03,
        is_on=_speech_is_on,
        model="speech.model",
    ),
    Stage(
        "passages",
        inputs=("transcripts",),
        outputs=(per_video_table("passages", **_LINE, words=TEXT, last_line=INTEGER, embedding=VECTOR),),
        params=("passages",),
        is_on=_speech_is_on,
        uses_gpu=True,
        model="passages.model",
    ),
    Stage(
        "captions",
        inputs=("embeddings", "frames"),
        outputs=(per_video_table("captions", **_FRAME, caption=TEXT, source=TEXT, embedding=VECTOR),),
        params=("captions",),
        pace=0.045,
        version=2,
        is_on=_captions_are_on,
        uses_gpu=True,
        model="captions.model",
    ),
    Stage(
        "vocabulary",
        inputs=("captions",),
        outputs=(table("vocabulary", word=TEXT, videos=INTEGER), table("caption_corpus", **_SENTENCE)),
        params=("nouns.open_vocabulary",),
        version=3,
        is_on=lambda params: _captions_are_on(params) and params.nouns.open_vocabulary,
    ),
    Stage(
        "carl",
        inputs=("embeddings", "frames"),
        outputs=(file("carl", ".safetensors"),),
        params=("carl",),
        pace=300,
        is_on=_carl_is_on,
        backbones={"carl.image_model": lambda params: params.carl.mode == "frames"},
    ),
    Stage(
        "carl_features",
        inputs=("embeddings", "frames", "carl"),
        outputs=(per_video_table("carl_features", **_FRAME, embedding=VECTOR),),
        params=("carl.mode",),
        is_on=_carl_is_on,
        uses_gpu=True,
    ),
    Stage(
        "events",
        inputs=("embeddings", "carl_features", "frames"),
        outputs=(per_video_table("events", event_id=INTEGER, window_id=INTEGER, kind=TEXT, **_SPAN),),
        params=("events",),
        version=2,
        plugin="events.method",
    ),
    Stage(
        "detections",
        inputs=("events", "frames", "embeddings"),
        outputs=(per_video_table("detections", frame=INTEGER, label=TEXT, **_BOX, score=REAL),),
        params=("nouns.detector", "nouns.frames_per_event", "nouns.long_side", "nouns.threshold"),
        pace=0.015,
        is_on=lambda params: params.nouns.detector is not None and not is_plugin(params.nouns.method),
        uses_gpu=True,
        model="nouns.detector",
    ),
    Stage(
        "matches",
        inputs=("embeddings", "captions", "detections", "passages"),
        outputs=(
            per_video_table(
                "matches", query=TEXT, **_SPAN, score=REAL, probability=REAL, found_in=TEXT, quote=TEXT
            ),
        ),
        params=("matches",),
        version=2,
        is_on=lambda params: bool(params.matches.sentences),
        files="matches.sentences",
        resources=_WORD_LISTS,
        reads_marks=True,
    ),
    Stage(
        "nouns",
        inputs=("events", "frames", "embeddings", "detections", "vocabulary"),
        outputs=(per_video_table("nouns", **_WORD, detections=[_BOX | {"score": REAL}]),),
        params=("nouns",),
        version=2,
        uses_gpu=True,
        model="nouns.detector",
        plugin="nouns.method",
        resources=_WORD_LISTS,
    ),
    Stage(
        "corpus",
        inputs=(),
        outputs=(table("corpus", **_SENTENCE),),
        params=("verbbert.corpus",),
        version=3,
        files="verbbert.corpus",
        resources=(_STARTER_CORPUS,),
    ),
    Stage(
        "verbbert",
        inputs=("corpus", "caption_corpus"),
        outputs=(file("verbbert", ".safetensors"),),
        params=("verbbert",),
        pace=40,
        is_on=lambda params: not is_plugin(params.verbs.method),
        model="verbbert.model",
    ),
    Stage(
        "verbs",
        inputs=("nouns", "events", "embeddings", "frames", "verbbert", "corpus", "caption_corpus"),
        outputs=(per_video_table("verbs", **_WORD, phrase=TEXT, noun=TEXT),),
        params=("verbs",),
        pace=0.01,
        version=3,
        uses_gpu=True,
        plugin="verbs.method",
    ),
    Stage(
        "tubes",
        inputs=("embeddings", "frames"),
        outputs=(
            per_video_table(
                "tubes", tube_id=INTEGER, label=TEXT, frame=INTEGER, **_BOX, score=REAL, embedding=VECTOR
            ),
        ),
        params=("nouns.detector", "nouns.threshold"),
        pace=0.05,
        is_on=_tubes_are_needed,
        uses_gpu=True,
        model="nouns.detector",
    ),
    Stage(
        "candidates",
        inputs=(
            "events",
            "embeddings",
            "nouns",
            "verbs",
            "captions",
            "detections",
            "transcripts",
            "corpus",
            "caption_corpus",
        ),
        outputs=(
            per_video_table(
                "candidates",
                event_id=INTEGER,
                rank=INTEGER,
                source=TEXT,
                **_SPAN,
                **_WORDS,
                query=TEXT,
                fit=REAL,
                agreement=REAL,
                confidence=REAL,
                veto=TEXT,
            ),
        ),
        params=(),
        version=3,
        resources=(*_WORD_LISTS, _STARTER_CORPUS),
    ),
    Stage(
        "label",
        inputs=("videos", "events", "candidates", "tubes", "embeddings"),
        outputs=(
            table("pseudo_labels", **_LABEL),
            table("event_labels", **_LABEL),
            table(
                "pseudo_tubes",
                **_VIDEO,
                event_id=INTEGER,
                tube_id=INTEGER,
                label=TEXT,
                **_SPAN,
                query=TEXT,
                source=TEXT,
                boxes=[_BOX],
            ),
        ),
        params=("label",),
        version=3,
        files="label.phrases",
    ),
    Stage(
        "train",
        inputs=("pseudo_labels", "event_labels", "pseudo_tubes", "embeddings", "videos", "frames"),
        outputs=(file("model", ".safetensors"), file("curves", ".csv")),
        params=("train", *(spec.section for spec in MODELS.values() if spec.section)),
        pace=4,
        version=5,
        files="train.annotations",
        backbones={
            parameter: _model_is(spec.name) for spec in MODELS.values() for parameter in spec.backbones
        },
        plugin="train.model",
        reads_corrections=True,
    ),
    Stage(
        "evaluate",
        inputs=("model", "videos", "embeddings", "frames", "pseudo_labels", "nouns", "tubes"),
        outputs=(
            table("predictions", system=TEXT, qid=TEXT, video=TEXT, query=TEXT, **_SPAN, iou=REAL),
            table("metrics", system=TEXT, metric=TEXT, value=REAL, low=REAL, high=REAL, truth=TEXT),
            Output("summary", "metrics.json", is_metrics=True),
            file("recall", ".csv"),
        ),
        params=("evaluate",),
        pace=4,
        version=5,
        files="evaluate.annotations",
    ),
)

STAGES = {stage.name: stage for stage in _DECLARED}
KEYED_STAGES = _DECLARED[1:]  # scan writes a key for each of the others.
OUTPUTS = {output.name: output for stage in _DECLARED for output in stage.outputs}
MAKERS = {output.name: stage for stage in _DECLARED for output in stage.outputs}
TABLES = tuple(name for name, output in OUTPUTS.items() if output.columns)
PER_VIDEO_TABLES = tuple(name for name, output in OUTPUTS.items() if output.per_video)

FILE_PARAMETERS = {stage.files for stage in _DECLARED if stage.files}
MODEL_PARAMETERS = {name for stage in _DECLARED for name in (stage.model, *stage.backbones) if name}
PATH_PARAMETERS = FILE_PARAMETERS | MODEL_PARAMETERS


def stage_named(name: str) -> Stage:
    if name not in STAGES:
        raise MomentlabError(f"There is no stage {name!r}. {suggest(name, STAGES)}")
    return STAGES[name]


def needed_for(targets: Iterable[str]) -> list[Stage]:
    """The target stages and all that they depend on, in running order. No targets means every stage."""
    needed = {"scan", *(stage_named(name).name for name in targets or STAGES)}
    for stage in reversed(_DECLARED):
        if stage.name in needed:
            needed.update(MAKERS[name].name for name in stage.inputs)
    return [stage for stage in _DECLARED if stage.name in needed]


def affected_by(parameters: Iterable[str]) -> list[Stage]:
    """The stages that read these parameters' sections, and all that depend on them, in running order."""
    sections = {name.partition(".")[0] for name in parameters}
    affected: list[Stage] = []
    for stage in _DECLARED:
        reads_one = any(name.partition(".")[0] in sections for name in stage.params)
        if reads_one or any(MAKERS[name] in affected for name in stage.inputs):
            affected.append(stage)
    return affected
