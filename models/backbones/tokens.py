"""Tokenizing for an image-text model.

Plain text gets a vocabulary without the other languages' pieces. SigLIP 2's then loads in 0.4 s, not
1.2 s, of a fresh search's 2 s. A test holds the two to the same tokens.
"""

import json
import re
from functools import cache
from pathlib import Path

from tokenizers import Encoding, Tokenizer

from momentlab.models.backbones.user_cache import cached
from momentlab.storage.files import hash_values, read_json

PLAIN = re.compile(r"[a-z0-9 '-]*")
# What such text can be made of: its own characters, the marks for a space or a word's end, and raw bytes.
PLAIN_PIECE = re.compile(r"[a-z0-9 '▁Ġ-]*(</w>)?|<0x..>")


def encode(tokenizer: Path, text: str) -> Encoding:
    return _load(tokenizer, bool(PLAIN.fullmatch(text))).encode(text)


@cache
def _load(path: Path, plain: bool) -> Tokenizer:
    if plain:
        whole = path
        path = cached(f"tokenizers/{hash_values(str(path))}.json", lambda part: _cut_down(whole, part))
    return Tokenizer.from_file(str(path))


def _cut_down(whole: Path, part: Path) -> None:
    """Merges that need other characters never apply to plain text, so its tokens stay the same."""
    description = read_json(whole)
    if (model := description["model"])["type"] == "BPE" and not model.get("continuing_subword_prefix"):
        special = {model.get("unk_token"), *(token["content"] for token in description["added_tokens"])}
        kept = {
            piece: n
            for piece, n in model["vocab"].items()
            if PLAIN_PIECE.fullmatch(piece) or piece in special
        }
        merges = [pair for pair in model["merges"] if kept.keys() >= {*pair, "".join(pair)}]
        model |= {"vocab": kept, "merges": merges}
    part.write_text(json.dumps(description))
