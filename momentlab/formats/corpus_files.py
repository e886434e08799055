"""A text corpus: plain text, or COCO captions."""

import re
from pathlib import Path

from momentlab.errors import MomentlabError
from momentlab.formats.records import Record
from momentlab.formats.text import json_document, read_text


class CocoCaption(Record):
    caption: str


class CocoCaptions(Record):
    annotations: list[CocoCaption]


def read_corpus(path: Path) -> list[str]:
    """The sentences of a file. In plain text, lines that start with # are comments."""
    text = read_text(path)
    if path.suffix.lower() == ".json" or re.match(r'\s*\{\s*"', text):
        try:
            passages = [one.caption for one in CocoCaptions.read(json_document(path, text)).annotations]
        except ValueError as error:
            raise MomentlabError(f"{path} is not a COCO captions file: {error}.") from None
    else:
        passages = [line for line in text.split("\n") if not line.lstrip().startswith("#")]
    sentences = (sentence for passage in passages for sentence in re.split(r"(?<=[.!?])\s+", passage))
    return [" ".join(sentence.split()) for sentence in sentences if sentence.strip()]
