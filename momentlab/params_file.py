"""Reading and updating `params.yaml`, with its comments and as DVC reads it."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from momentlab.errors import MomentlabError, suggest
from momentlab.params import FIELDS, Params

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
    except YAMLError, ValueError:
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
            if comments := document[section].ca.items.get(name):
                comments[3] = None  # Those inside an old list. Beside `[]`, ruamel would write broken YAML.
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
    raise MomentlabError(
        f"{origin}: {key} cannot be {problem['input']!r}. {problem['msg'].removeprefix('Value error, ')}."
    )
