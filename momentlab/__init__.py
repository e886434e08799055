"""From a folder of unlabelled videos to pseudo-labels and a model that finds moments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from momentlab import privacy
from momentlab.errors import MomentlabError

if TYPE_CHECKING:
    from momentlab.api.scoring import score
    from momentlab.plugins.types import Example, Sentence, Video
    from momentlab.workspace import Workspace

__all__ = ["Example", "MomentlabError", "Sentence", "Video", "Workspace", "score"]

privacy.switch_off_telemetry()

_HOMES = {
    "Workspace": "momentlab.workspace",
    "score": "momentlab.api.scoring",
    "Example": "momentlab.plugins.types",
    "Sentence": "momentlab.plugins.types",
    "Video": "momentlab.plugins.types",
}


def __getattr__(name: str) -> Any:
    # Every stage process imports this package, and none of them needs the API.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'momentlab' has no attribute {name!r}")
