"""Real pixels, by Sixel or Kitty's protocol.

Each row of cells is a picture of its own, so Textual can repaint a row as it would any other, and
the cursor and the signs that must not be missed stay text on top.
"""

import zlib
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from rich.console import Console

from fieldapp.tui.rows import Cell, Row, codes

_KITTY_CHUNK = 4096
_UNDER_COLOURED_CELLS = -(2**30) - 1


@dataclass(frozen=True)
class Graphics:
    kitty: bool  # otherwise Sixel
    first_cell_px: tuple[int, int]

    @property
    def cell_px(self) -> tuple[int, int]:
        """A cell's width and height now: the user may have changed the font's size."""
        from textual_image._terminal import TerminalError, get_tiocgwinsz

        with suppress(OSError, TerminalError):
            rows, columns, width, height = get_tiocgwinsz()
            if rows and columns and width >= columns and height >= rows:
                return width // columns, height // rows
        return self.first_cell_px

    def encode(self, pixels: np.ndarray, row: int, columns: int) -> str:
        """The codes that show a row's RGB pixels at the terminal's cursor."""
        if not self.kitty:
            from PIL import Image
            from textual_image._sixel import image_to_sixels

            return image_to_sixels(Image.fromarray(pixels))
        data = b64encode(zlib.compress(pixels.tobytes(), 1)).decode()
        height, width = pixels.shape[:2]
        head = f"a=T,f=24,o=z,s={width},v={height},c={columns},r=1,i={row + 1},p=1,C=1,"
        head += f"z={_UNDER_COLOURED_CELLS},"
        return "".join(
            f"\x1b_G{'' if at else head}q=2,m={int(at + _KITTY_CHUNK < len(data))};"
            f"{data[at : at + _KITTY_CHUNK]}\x1b\\"
            for at in range(0, len(data), _KITTY_CHUNK)
        )


class PixelRow(Row):
    """With `picture`, only the cells marked `on_top` show as text."""

    def __init__(
        self, cells: list[Cell], graphics: Graphics, row: int, picture: str, on_top: list[bool]
    ) -> None:
        super().__init__(cells)
        self._graphics, self._row, self._picture, self._on_top = graphics, row, picture, on_top

    def render(self, console: Console) -> str:
        kitty = self._graphics.kitty
        if not self._picture:
            removal = f"\x1b_Ga=d,d=I,i={self._row + 1},q=2\x1b\\" if kitty else ""
            return removal + super().render(console)
        # Under a Sixel picture lie the cells, in case the terminal clips it.
        under = " " * len(self.cells) if kitty else super().render(console)
        parts, column = ["\x1b7", under, "\x1b8\x1b7", self._picture], 0
        for on_top, run in groupby(self._on_top):
            length = len(list(run))
            if on_top:
                parts.append(f"\x1b8\x1b7\x1b[{column}C" if column else "\x1b8\x1b7")
                parts.append(codes(self.cells[column : column + length], console))
            column += length
        return "".join(parts) + f"\x1b8\x1b[{column}C"


def ask_terminal() -> Graphics | None:
    """Call this before the app starts, or Textual would take the terminal's answers for keys."""
    from textual_image import renderable  # asks as it is imported

    if renderable.Image not in (renderable.SixelImage, renderable.TGPImage):
        return None
    from textual_image.widget import get_cell_size

    return Graphics(renderable.Image is renderable.TGPImage, get_cell_size())
