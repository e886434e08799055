"""An example picture to search by."""

from pathlib import Path

from PIL import Image, ImageOps

from momentlab.errors import MomentlabError


def read_picture(path: Path) -> Image.Image:
    """Upright, as a phone's photos are stored on their side, and on white where it is transparent."""
    try:
        with Image.open(path) as opened:
            picture = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, Image.DecompressionBombError) as error:
        raise MomentlabError(f"Cannot read {path} as a picture: {error}") from None
    return Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
