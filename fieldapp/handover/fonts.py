"""The one typeface of pictures and sheets. No font of the user's system is needed."""

import io
from functools import cache

from PIL import ImageFont
from pymupdf_fonts import myfont


@cache
def font_file(bold: bool) -> bytes:
    """FiraGO: Latin, Greek, Cyrillic, Arabic, Hebrew, Devanagari, Georgian and Thai."""
    return myfont("figbo" if bold else "figo")


@cache
def picture_font(size_px: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(io.BytesIO(font_file(bold)), size_px)
