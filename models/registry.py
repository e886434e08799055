"""What each model needs and gives. Nothing else branches on a model's name.

Every command imports this, so it names each model's code and imports none of it.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class ModelSpec:
    name: str
    load: str  # `load(checkpoint, encoder)` gives a `Locator`.
    train: str | None = None  # `train(run)` takes a `TrainingRun` and gives a `Checkpoint`.

    # What it needs.
    section: str | None = None  # Of params.yaml.
    backbones: tuple[str, ...] = ()  # The parameters that name its pretrained models.
    learns_from: str = "pseudo_labels"
    needs_frames: bool = False
    needs_matching_text: bool = False  # Sentences embedded in the space of the frames.
    least_batch_size: int = 1
    least_labels: int = 2
    least_videos: int = 1
    # It reads the query before any training, and with too few labels it answers as `similarity`.
    builds_on_similarity: bool = False

    # What it gives besides spans.
    gives_saliency: bool = False  # `answer(video, query).saliency`
    gives_word_attention: bool = False  # `answer(video, query).attention`
    gives_boxes: bool = False  # `follow(video, query, span)`


SIMILARITY = ModelSpec("similarity", load="momentlab.models.guided.model:load", needs_matching_text=True)

_DECLARED = (
    ModelSpec(
        "guided",
        load="momentlab.models.guided.model:load",
        train="momentlab.models.guided.learning:train",
        learns_from="event_labels",  # It learns the lengths of moments from the events that overlap.
        needs_matching_text=True,
        least_labels=50,
        least_videos=2,
        builds_on_similarity=True,
    ),
    SIMILARITY,
    ModelSpec(
        "psvl",
        load="momentlab.models.psvl.model:Model",
        train="momentlab.models.psvl.model:train",
        least_batch_size=4,  # For its batch norm.
    ),
    ModelSpec(
        "cg_detr",
        load="momentlab.models.cg_detr.model:Model",
        train="momentlab.models.cg_detr.model:train",
        section="cg_detr",
        learns_from="event_labels",
        gives_saliency=True,
        gives_word_attention=True,
    ),
    ModelSpec(
        "tvp",
        load="momentlab.models.tvp.model:Model",
        train="momentlab.models.tvp.model:train",
        section="tvp",
        backbones=("tvp.image_model", "tvp.text_model", "tvp.checkpoint"),
        needs_frames=True,
    ),
    ModelSpec(
        "cg_stvg",
        load="momentlab.models.cg_stvg.model:Model",
        train="momentlab.models.cg_stvg.model:train",
        section="cg_stvg",
        backbones=("cg_stvg.image_model", "cg_stvg.text_model", "cg_stvg.motion_weights"),
        learns_from="pseudo_tubes",
        needs_frames=True,
        gives_boxes=True,
    ),
)
MODELS = {spec.name: spec for spec in _DECLARED}

_PLUGIN = ModelSpec(
    "MODULE:NAME",
    load="momentlab.plugins.model:PluginModel",
    train="momentlab.plugins.model:train",
    needs_frames=True,
    least_labels=0,
    least_videos=0,
)


def is_plugin(choice: str) -> bool:
    """Whether a parameter names the user's own code, as MODULE:NAME."""
    return ":" in choice


def model_spec(name: str) -> ModelSpec:
    return replace(_PLUGIN, name=name) if is_plugin(name) else MODELS[name]
