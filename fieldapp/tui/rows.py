"""Rows of cells, handed to Textual as finished terminal codes.

Imagery gives nearly every cell a pair of colours of its own, and making a Rich style for each
takes longer than all the rest of a frame. Styles are made only if Textual asks for them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from rich.color import ColorSystem
from rich.console import COLOR_SYSTEMS, Console
from rich.segment import Segment
from textual.strip import Strip

from fieldapp.tui.palette import BLACK, WHITE, colour, style

Cell = tuple[str, int, int, bool]  # sign, ink, paper, bold


@dataclass
class Cells:
    """Arrays of rows by columns. Colours are 0xRRGGBB."""

    sign: np.ndarray
    ink: np.ndarray
    paper: np.ndarray
    bold: np.ndarray
    reserved: np.ndarray  # blockages and pins, which nothing may cover
    lettered: np.ndarray  # what else stays text over real pixels

    def put(self, where: Any, sign: Any, ink: Any, paper: Any, bold: bool) -> None:
        self.sign[where], self.ink[where], self.paper[where] = sign, ink, paper
        self.bold[where] = bold

    def row(self, row: int, cursor: tuple[int, int] = (-1, -1)) -> list[Cell]:
        layers = (self.sign, self.ink, self.paper, self.bold)
        cells: list[Cell] = list(zip(*(layer[row].tolist() for layer in layers), strict=True))
        column = cursor[0]
        # Brackets leave the sign under the cursor readable, and need no colour.
        for at, bracket in ((column - 1, "["), (column, ""), (column + 1, "]")):
            if row == cursor[1] and 0 <= at < len(cells):
                sign, ink, paper, bold = cells[at]
                if not self.reserved[row, at]:
                    cells[at] = (bracket or ("+" if sign in "▀ " else sign), BLACK, WHITE, True)
                elif not bracket:
                    cells[at] = (sign, paper, ink, bold)
        return cells


class Row(Strip):
    def __init__(self, cells: list[Cell]) -> None:
        super().__init__((), len(cells))
        self.cells, self._codes = cells, ""

    @property
    def _segments(self) -> list[Segment]:
        if not self._styled:
            self._styled += [
                Segment("".join(cell[0] for cell in run), style(*look))
                for look, run in groupby(self.cells, lambda cell: cell[1:])
            ]
        return self._styled

    @_segments.setter
    def _segments(self, segments: list[Segment]) -> None:
        self._styled = segments

    def part(self, start: int, end: int) -> "Row":
        return Row(self.cells[start:end])

    def crop(self, start: int, end: int | None = None) -> Strip:
        start, end = max(start, 0), len(self.cells) if end is None else end
        return self if start == 0 and end >= len(self.cells) else self.part(start, end)

    def divide(self, cuts: Iterable[int]) -> Sequence[Strip]:
        ends = (cut for cut in cuts if cut <= len(self.cells))
        return [self.crop(start, end) for start, end in pairwise([0, *ends])]

    def render(self, console: Console) -> str:
        self._codes = self._codes or codes(self.cells, console)
        return self._codes


def codes(cells: list[Cell], console: Console) -> str:
    system = COLOR_SYSTEMS[console.color_system or "truecolor"]
    parts, last_ink, last_paper, last_bold = [], -1, -1, False
    for sign, ink, paper, bold in cells:
        bold = bold and ink != BLACK  # many terminals show bold black as grey
        if bold != last_bold:
            parts.append("\x1b[1m" if bold else "\x1b[22m")
        if ink != last_ink:
            parts.append(_code(ink, True, system))
        if paper != last_paper:
            parts.append(_code(paper, False, system))
        parts.append(sign)
        last_ink, last_paper, last_bold = ink, paper, bold
    return "".join(parts) + "\x1b[0m"


@lru_cache(maxsize=1 << 16)
def _code(packed: int, is_ink: bool, system: ColorSystem) -> str:
    if system == ColorSystem.TRUECOLOR:
        red, green, blue = packed.to_bytes(3)
        return f"\x1b[{38 if is_ink else 48};2;{red};{green};{blue}m"
    return f"\x1b[{';'.join(colour(packed).downgrade(system).get_ansi_codes(is_ink))}m"
