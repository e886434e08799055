"""From labels to a checkpoint, by whichever model is chosen."""

import pkgutil
from dataclasses import replace
from pathlib import Path

from momentlab.console import count, say
from momentlab.errors import MomentlabError
from momentlab.library.stored import encoder_of, matches_text
from momentlab.models.guided.model import SpanModel
from momentlab.models.query import UNMATCHED, Example, make_queries
from momentlab.models.registry import SIMILARITY, model_spec
from momentlab.models.training.checkpoints import Checkpoint
from momentlab.models.training.run import TrainingRun
from momentlab.params import Params, Train
from momentlab.tasks.shared.examples import Labels, as_examples
from momentlab.tasks.shared.job import Job


def train_model(job: Job, pseudo: Labels, peoples: Labels, progress: Path) -> Checkpoint:
    params = job.params.train
    spec = model_spec(params.model)
    if spec.needs_matching_text and not matches_text(job.inputs):
        raise MomentlabError(f"{spec.name} {UNMATCHED}")
    if spec.train is None:
        say(f"train: {spec.name} needs no training")
        return Checkpoint({}, {})
    videos = {video_id: job.timeline(video_id) for video_id in {*pseudo, *peoples}}
    drafts = as_examples(pseudo, videos)
    marked = _with_spans(job, as_examples(peoples, videos), drafts, progress / "default-model")
    phases = {"pseudo-label": drafts if params.uses_pseudo_labels else [], "annotation": marked}
    phases = {kind: examples for kind, examples in phases.items() if examples}
    return _fit(job, job.params, phases, progress)


def _fit(job: Job, params: Params, phases: dict[str, list[Example]], progress: Path) -> Checkpoint:
    spec = model_spec(params.train.model)
    sizes = [len(examples) for examples in phases.values()]
    videos = len({example.video for examples in phases.values() for example in examples})
    counts = ", then ".join(count(len(examples), kind) for kind, examples in phases.items())
    amount = f"{counts or 'no labels'} of {count(videos, 'video')}"
    is_too_little = sum(sizes) < spec.least_labels or videos < spec.least_videos
    if is_too_little and spec.builds_on_similarity:
        say(f"train: {amount} are too few to learn from, so {spec.name} answers as {SIMILARITY.name} does")
        return Checkpoint({"model": SIMILARITY.name, "instead_of": spec.name}, {})
    if is_too_little or (spec.least_labels and 1 in sizes):  # No batch can be made of one example.
        raise MomentlabError(
            f"{spec.name} cannot be trained on {amount}. Add videos or set train.annotations."
        )

    say(f"train: {spec.name} on {amount}")
    training = TrainingRun(
        list(phases.values()),
        params,
        progress,
        encoder=encoder_of(job.inputs, job.layout),
        pretrained=job.backbones,
        matches_text=matches_text(job.inputs),
        layout=job.layout,
    )
    assert spec.train
    trained = pkgutil.resolve_name(spec.train)(training)
    return Checkpoint(trained.about | {"curves": training.curves}, trained.weights)


def _with_spans(job: Job, marked: list[Example], drafts: list[Example], progress: Path) -> list[Example]:
    """Where a sentence came without times, the default model's span for it becomes the label."""
    untimed = [example for example in marked if not example.spans and example.saliency is None]
    if not untimed:
        return marked
    sentences = f"{count(len(untimed), 'sentence')} without times"
    if not matches_text(job.inputs):
        raise MomentlabError(f"Finding the spans of {sentences} {UNMATCHED}")
    say(f"train: the default model finds the spans of {sentences}")
    defaults = Train(**job.params.train.model_dump(include={"seed", "typical_seconds"}))
    weights = _fit(job, Params(train=defaults), {"pseudo-label": drafts}, progress).weights
    model = SpanModel(weights, defaults.typical_seconds)
    encoder = encoder_of(job.inputs, job.layout)
    queries = make_queries([example.query for example in untimed], encoder.embed_texts)
    timed = {}
    for example, query in zip(untimed, queries, strict=True):
        best = next(model.locate(example.video, query, most_overlap=0))
        timed[example] = replace(example, spans=(best.span,))
    return [timed.get(example, example) for example in marked]
