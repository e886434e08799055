"""Results as rows of frames: in one picture, or in a notebook."""

import io
from base64 import b64encode
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from momentlab.api.captions import captions_of, is_weak
from momentlab.api.output_guard import OutputGuard
from momentlab.errors import MomentlabError
from momentlab.metrics.tracks import from_records
from momentlab.search.moments import Moment
from momentlab.storage.files import STANDARD_OUTPUT

if TYPE_CHECKING:
    from momentlab.api.media import Media

TILES = 5  # Frames shown of each moment.
TILE = (256, 160)  # This and the next three are in pixels.
GAP = 8
CAPTION = 28
ROW = TILE[1] + CAPTION + GAP
BOX_COLOUR = "#ffb020"
WEAK_COLOUR = "#767676"
SHEET_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
MOST_SHOWN = 200  # In one sheet, or one cell of a notebook.
NOTHING = "Nothing matches."


def save_sheet(moments: Sequence[Moment], media: Media, guard: OutputGuard, out: Path) -> None:
    form = "PNG" if out == STANDARD_OUTPUT else SHEET_FORMATS.get(out.suffix.lower())
    if form is None or len(moments) > MOST_SHOWN:
        raise MomentlabError(f"A sheet is a .png or .jpg file, and holds up to {MOST_SHOWN} moments.")
    sheet = Image.new("RGB", (TILES * (TILE[0] + GAP) + GAP, max(len(moments), 1) * ROW + GAP), "white")
    draw = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(15)
    if not moments:
        draw.text((GAP, GAP + 4), NOTHING, "black", font)
    for number, (moment, caption) in enumerate(zip(moments, captions_of(moments), strict=True)):
        top = number * ROW + GAP
        draw.text((GAP, top + 4), caption, WEAK_COLOUR if is_weak(moment) else "black", font)
        for place, tile in enumerate(_strip(moment, media)):
            sheet.paste(tile, (GAP + place * (TILE[0] + GAP), top + CAPTION))
    with guard.writing(out) as scratch:
        sheet.save(scratch, form, quality=90)


def as_html(moments: Sequence[Moment], media: Media) -> str:
    figures = []
    for moment, caption in zip(moments[:MOST_SHOWN], captions_of(moments), strict=False):
        style = f' style="color:{WEAK_COLOUR}"' if is_weak(moment) else ""
        pictures = "".join(map(_inline, _strip(moment, media)))
        figures.append(f"<p{style}>{escape(caption)}<br>{pictures}</p>")
    return "".join(figures) or f"<p>{NOTHING}</p>"


def as_jpeg(picture: Image.Image) -> bytes:
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=85)
    return encoded.getvalue()


def _strip(moment: Moment, media: Media) -> list[Image.Image]:
    """Evenly spaced frames of a moment. Each has the box that was found in it, if one was."""
    times = np.linspace(moment.start_seconds, moment.end_seconds, 2 * TILES + 1)[1::2]
    tiles = [ImageOps.contain(picture, TILE) for picture in media.pictures(moment.video, times)]
    if boxes := getattr(moment, "boxes", None):
        track = from_records(boxes)
        box_in = dict(zip(media.frame_numbers(moment.video, track[:, 0]), track[:, 1:], strict=True))
        for tile, frame in zip(tiles, media.frame_numbers(moment.video, times), strict=True):
            if frame in box_in:
                corners = box_in[frame] * (tile.size * 2)
                ImageDraw.Draw(tile).rectangle(corners.tolist(), outline=BOX_COLOUR, width=2)
    return tiles


def _inline(picture: Image.Image) -> str:
    source = f"data:image/jpeg;base64,{b64encode(as_jpeg(picture)).decode()}"
    return f'<img alt="" style="height:96px;margin:0 4px 0 0;display:inline" src="{source}">'
