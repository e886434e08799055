"""Writing files whole or not at all, and naming things by their content."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

UNFINISHED = ".unfinished"
STANDARD_OUTPUT = Path("-")


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A name next to `path` for a file or folder in the making. What is left there is removed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{secrets.token_hex(6)}{UNFINISHED}")
    try:
        yield scratch
    finally:
        remove(scratch)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a place to write to, which becomes `path` in one step if the block ends well."""
    with scratch_beside(path) as scratch:
        yield scratch
        scratch.replace(path)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2) + "\n")


def read_json(path: Path, default: Any = None) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return default


def read_memo(path: Path) -> dict[str, Any]:
    """One of the JSON files that we can do without. A power cut may have left it empty."""
    try:
        content = read_json(path)
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}


def write_durably(path: Path, content: bytes) -> None:
    """For what cannot be computed again: it is on the disk before it takes the old file's place."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def share(source: Path, target: Path) -> None:
    """Make `target` the same file as `source`, taking no more space where the disk allows it."""
    with replacing(target) as scratch:
        try:
            os.link(source, scratch)
        except OSError:
            shutil.copyfile(source, scratch)


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def hash_values(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]
