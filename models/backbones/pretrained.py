"""Naming a pretrained model exactly, and loading it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from momentlab.errors import MomentlabError, TransientError
from momentlab.storage.layout import Layout

# The revisions that the figures in the docs were measured with.
PINNED = {
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "HuggingFaceTB/SmolVLM2-500M-Video-Instruct": "4cde9d208e19519c36917aa170fffc7e381aa0ad",
    "FacebookAI/roberta-base": "e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}


@dataclass(frozen=True)
class Pretrained:
    source: str  # A name on the hub, or an absolute path.
    revision: str  # The hub's commit, or the hash of the files.

    @classmethod
    def from_record(cls, record: dict[str, Any], layout: Layout) -> Self:
        """From what `scan` wrote down. A local model's path is relative to the workspace, which can move."""
        name = record["name"]
        source = str(layout.resolve(name)) if record["local"] else name.partition("@")[0]
        return cls(source, record["revision"])

    def load(self, loader: Any, **options: Any) -> Any:
        """Call `from_pretrained` of a transformers class."""
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        local = Path(self.source).is_absolute()
        try:
            return loader.from_pretrained(self.source, revision=None if local else self.revision, **options)
        except (OSError, ValueError) as error:
            kind = TransientError if isinstance(error, OSError) and not local else MomentlabError
            raise kind(f"Cannot load the model {self.source}: {str(error).splitlines()[0]}") from error


def from_records(records: dict[str, Any], layout: Layout) -> dict[str, Pretrained]:
    return {parameter: Pretrained.from_record(record, layout) for parameter, record in records.items()}


def is_yolo(name: str) -> bool:
    return name.endswith(".pt") or bool(re.fullmatch(r"yolo[\w.-]*", name))


def hub_revision(name: str) -> str:
    """The commit that `owner/model` or `owner/model@revision` stands for now."""
    if name in PINNED:
        return PINNED[name]
    from huggingface_hub import hf_hub_download

    repository, _, revision = name.partition("@")
    try:
        return Path(hf_hub_download(repository, "config.json", revision=revision or None)).parent.name
    except (OSError, ValueError) as error:
        raise MomentlabError(
            f"{name!r} is neither a folder nor a model that the hub can give: {str(error).splitlines()[0]}"
        ) from error
