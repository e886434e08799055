"""Each stage's key: what its results depend on that DVC cannot see."""

from importlib.resources import files
from pathlib import Path
from typing import Any

from momentlab.declarations import Stage
from momentlab.errors import MomentlabError
from momentlab.formats.phrase_files import phrases_in
from momentlab.formats.tube_annotations import vidor_files
from momentlab.models.backbones.device import precision_here
from momentlab.models.backbones.pretrained import hub_revision, is_yolo
from momentlab.models.registry import is_plugin
from momentlab.params import Params, holds_paths
from momentlab.plugins.source import NoPluginError, code_hash
from momentlab.stages import KEYED_STAGES
from momentlab.storage.corrections import CORRECTIONS
from momentlab.storage.files import hash_values, read_memo
from momentlab.storage.hashes import Hashes
from momentlab.storage.layout import Layout
from momentlab.storage.marks import MARKS, marks_on, read_marks
from momentlab.storage.tables import read_rows

Key = dict[str, Any]

# What `status` says when a part of a key has changed.
CHANGES = {
    "version": "its code changed",
    "resources": "its built-in words changed",
    "off": "it was switched on or off",
    "files": "its files changed",
    "corrections": "the corrections changed",
    "marks": "the marks on its sentences changed",
    "model": "its model changed",
    "models": "its backbones changed",
    "plugin": "its plug-in changed",
    "precision": "it was computed in another precision",
}


def all_keys(layout: Layout, params: Params, hashes: Hashes, has_videos: bool) -> dict[str, Key]:
    keys = {stage.name: key_for(stage, layout, params, hashes) for stage in KEYED_STAGES}
    if not has_videos:  # The stored frames must do until the videos are back, whichever release made them.
        keys["frames"] = read_memo(layout.key("frames")) or keys["frames"]
    return keys


def key_for(stage: Stage, layout: Layout, params: Params, hashes: Hashes) -> Key:
    last = read_memo(layout.key(stage.name))
    key: Key = {"version": stage.version}
    if not stage.is_on(params):
        return key | {"off": True}
    if stage.resources:
        key["resources"] = [_resource_hash(name) for name in stage.resources]
    if stage.files and (named := params.get(stage.files)) and holds_paths(stage.files, named):
        names = [named] if isinstance(named, str) else named
        key["files"] = {name: _file_hash(stage, name, layout, hashes, last) for name in names}
    if stage.reads_corrections and (lines := CORRECTIONS.every_line(layout)):
        key["corrections"] = hash_values([line.record for line in lines])
    if stage.reads_marks and (marks := _marks_hash(stage, layout, params, last)):
        key["marks"] = marks
    if stage.precision and not layout.setting("features"):
        precision = precision_here(params.get(stage.precision))
        if precision != "int8":
            key["precision"] = precision
    if stage.model and (name := params.get(stage.model)):
        key["model"] = _model(name, layout, hashes, last.get("model", {}))
    for parameter, is_used in stage.backbones.items():
        if is_used(params) and (name := params.get(parameter)):
            record = _model(name, layout, hashes, last.get("models", {}).get(parameter, {}))
            key.setdefault("models", {})[parameter] = record
    if stage.plugin and is_plugin(reference := params.get(stage.plugin)):
        key["plugin"] = _plugin(reference, layout, hashes, last.get("plugin", {}))
        key["names"] = names_hash(layout)
    return key


def names_hash(layout: Layout) -> str | None:
    """A plug-in is told each video's name, so to its stage a rename is a change."""
    path = layout.output("files")
    return hash_values(read_rows(path, ["video", "video_id"])) if path.exists() else None


def _marks_hash(stage: Stage, layout: Layout, params: Params, last: Key) -> str | None:
    """Marks on other questions change nothing."""
    if not stage.files or not (marks := read_marks(layout)):
        return None
    try:
        sentences = phrases_in(stage.files, params.get(stage.files), layout.resolve)
    except MomentlabError:  # The stage says what is wrong with the file, if it has to run.
        return last.get("marks")
    standing = sorted((MARKS.subject_of(mark), mark["verdict"]) for mark in marks_on(sentences, marks))
    return hash_values(standing) if standing else None


def _plugin(reference: str, layout: Layout, hashes: Hashes, last: Key) -> Key:
    try:
        return {"name": reference, "code": code_hash(reference, layout, hashes)}
    except NoPluginError:
        if last.get("name") == reference:  # A clone may lack it, and needs it only to run that stage again.
            return last
        raise


def _resource_hash(name: str) -> str:
    package, _, file = name.partition("/")
    return hash_values((files(package) / file).read_text(encoding="utf-8"))


def _file_hash(stage: Stage, name: str, layout: Layout, hashes: Hashes, last: Key) -> str:
    path = layout.resolve(name)
    if not path.is_file():
        # A clone may lack the file, and needs it only if the stage has to run again.
        if name in last.get("files", {}):
            return last["files"][name]
        raise MomentlabError(f"{stage.files} names {path}, which is not a file.")
    if path.suffix.lower() == ".json" and (boxes := vidor_files(path)):
        return hash_values(hashes.of(path), [*map(hashes.of, boxes)])
    return hashes.of(path)


def _model(name: str, layout: Layout, hashes: Hashes, last: Key) -> Key:
    if layout.resolve(name).exists():
        return {"name": name, "revision": hashes.of(layout.resolve(name)), "local": True}
    if last.get("name") == name:  # A workspace stays with the revision that it first saw.
        return last
    if is_yolo(name) and Path(name).name != name:
        raise MomentlabError(f"nouns.detector names {layout.resolve(name)}, which is not a file.")
    return {"name": name, "revision": name if is_yolo(name) else hub_revision(name), "local": False}
