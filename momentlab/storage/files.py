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
    if path.is_dir():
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
