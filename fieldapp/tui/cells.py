"""The map as terminal cells: imagery, then hazards, roads, the route, doubts and blockages.

Each layer covers those before it, and nothing ever covers a blockage.
"""

from dataclasses import dataclass
from math import dist
from typing import Any

import cv2
import numpy as np
import shapely
from rich.segment import Segment
from textual.strip import Strip

from fieldapp.imagery.view import Tile
from fieldapp.maps.drawing import (
    BLOCKED_CLASS,
    FASTEST_CLASS,
    HAZARD_KINDS,
    SUSPECT_CLASS,
    UNSEEN_CLASS,
    Drawing,
    Lines,
)
from fieldapp.tui.camera import Camera, Point
from fieldapp.tui.palette import (
    BLACK,
    HAZARD_SIGNS,
    PIN,
    STATUS_SIGNS,
    WHITE,
    Palette,
    ink_on,
    style,
)

_BRAILLE_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]], np.uint8)
# Indexed by the sides that a line leaves through: north 1, east 2, south 4, west 8.
_THIN = np.array(list("─│─└││┌├─┘─┴┐┤┬┼"))
_HEAVY = np.array(list("━┃━┗┃┃┏┣━┛━┻┓┫┳╋"))
_DOUBLE = np.array(list("═║═╚║║╔╠═╝═╩╗╣╦╬"))
_DOUBTS = [STATUS_SIGNS[SUSPECT_CLASS], STATUS_SIGNS[UNSEEN_CLASS]]
_NEARBY = sorted(np.ndindex(7, 5), key=lambda at: (at[0] - 3) ** 2 + 4 * (at[1] - 2) ** 2)


@dataclass(frozen=True)
class Overlay:
    """What is drawn on top of the map."""

    route: shapely.Geometry | None = None
    walks: tuple[shapely.Geometry, ...] = ()  # off the road, and so unverified
    labels: tuple[tuple[str, Point], ...] = ()
    suspect: tuple[shapely.Geometry, ...] = ()  # the route's doubtful stretches
    unseen: tuple[shapely.Geometry, ...] = ()


@dataclass
class Cells:
    """Arrays of rows by columns. Colours are 0xRRGGBB."""

    sign: np.ndarray
    ink: np.ndarray
    paper: np.ndarray
    bold: np.ndarray
    reserved: np.ndarray  # blockages and labels, which nothing may cover

    def put(self, where: Any, sign: Any, ink: Any, paper: Any, bold: bool) -> None:
        self.sign[where], self.ink[where], self.paper[where] = sign, ink, paper
        self.bold[where] = bold

    def strip(self, row: int, cursor: tuple[int, int]) -> Strip:
        signs, ink, paper, bold = (
            layer[row].tolist() for layer in (self.sign, self.ink, self.paper, self.bold)
        )
        column = cursor[0]
        if row == cursor[1]:
            # Brackets leave the sign under the cursor readable, and need no colour.
            for at, sign in ((column - 1, "["), (column, None), (column + 1, "]")):
                if not 0 <= at < len(signs):
                    continue
                if self.reserved[row, at]:
                    if sign is None:
                        ink[at], paper[at] = paper[at], ink[at]
                else:
                    signs[at] = sign or signs[at].replace("▀", "+").replace(" ", "+")
                    ink[at], paper[at], bold[at] = BLACK, WHITE, True
        return Strip(list(map(Segment, signs, map(style, ink, paper, bold))), len(signs))


def compose(
    drawing: Drawing,
    camera: Camera,
    picture: Tile | None,
    overlay: Overlay,
    palette: Palette,
    *,
    plain: bool,
    hazards: bool,
) -> Cells:
    """`picture` is on `camera.view(1)`. `plain` avoids glyphs that old consoles lack."""
    view = camera.view(1)
    kinds = drawing.hazards(view) if hazards else np.zeros((view.height, view.width), np.uint8)
    pixels = _ground(picture, kinds, palette)
    cells = _half_blocks(pixels)
    behind = (pixels[::2] + pixels[1::2]) * (0.0 if palette.coarse else 0.5)
    _sign_hazards(cells, np.maximum(kinds[::2], kinds[1::2]), _pack(behind), palette)

    dots = drawing.roads(camera.view(2))
    if overlay.route is not None:  # or the road would show beside the coarser line of the route
        dots[(dots <= FASTEST_CLASS) & (_dots(camera, [overlay.route]) > 0)] = 0
    worst = _per_cell(dots)
    roads = (worst > 0) & (worst <= FASTEST_CLASS)
    signs = _THIN[_exits(dots > 0)] if plain else _braille(dots > 0)
    casing = _pack(behind * 0.62)
    # Where streets are too close to tell apart they fade, or they would drown the route.
    crowded = (_dots_in_cells(dots > 0).sum(axis=(1, 3)) > 6) & (not palette.coarse)
    faded = [_pack(0.55 * _unpack(colour)) for colour in palette.speeds]
    inks = np.array([palette.speeds, faded])[crowded[roads].astype(int), worst[roads] - 1]
    cells.put(roads, signs[roads], inks, casing[roads], True)

    if overlay.walks:
        walks = _per_cell(_dots(camera, overlay.walks)) > 0
        cells.put(walks, ":", palette.route, casing[walks], True)
    route = _route_cells(camera, overlay.route)
    signs = (_DOUBLE if plain else _HEAVY)[_neighbours(route)]
    band = BLACK if palette.coarse else _pack(_unpack(palette.route) * 0.42)
    cells.put(route, signs[route], palette.route if palette.coarse else WHITE, band, True)

    # On the route only its own doubts show, or those of side streets would pass for them.
    for number, colour, own in (
        (UNSEEN_CLASS, palette.unseen, overlay.unseen),
        (SUSPECT_CLASS, palette.suspect, overlay.suspect),
    ):
        here = (worst == number) & ~route
        cells.put(here, STATUS_SIGNS[number], colour, casing[here], True)
        if own:
            cells.put(_per_cell(_dots(camera, own)) > 0, STATUS_SIGNS[number], BLACK, colour, True)
    cells.reserved = blocked = worst == BLOCKED_CLASS
    cells.put(blocked, STATUS_SIGNS[BLOCKED_CLASS], ink_on(palette.blocked), palette.blocked, True)

    for text, point in overlay.labels:
        _label(cells, camera, text, point)
    return cells


def _ground(picture: Tile | None, kinds: np.ndarray, palette: Palette) -> np.ndarray:
    """The dimmed imagery under the hazards' tints, two pixels to a cell."""
    pixels = np.full((*kinds.shape, 3), _unpack(palette.empty))
    if picture is not None:
        # The curve lifts shadows as it dims highlights, so dark scenes stay legible.
        levels = 255 * palette.brightness * (np.arange(256) / 255) ** 0.8
        pixels[picture.valid] = levels[picture.pixels[picture.valid]]
    if palette.coarse:
        # Matched to 16 colours, a photograph is noise that hides the roads. Two greys are not.
        light = pixels.mean(axis=2)
        pixels[:] = 0
        if picture is not None and picture.valid.any():
            pixels[picture.valid & (light > np.quantile(light[picture.valid], 0.7))] = 0x55
        return pixels
    if palette.grey_imagery:
        pixels[:] = pixels.mean(axis=2, keepdims=True)
    for number, kind in enumerate(HAZARD_KINDS, 1):
        here, tint = kinds == number, _unpack(palette.hazard(kind))
        pixels[here] = 0.5 * tint if palette.grey_imagery else 0.55 * pixels[here] + 0.32 * tint
    return pixels


def _half_blocks(pixels: np.ndarray) -> Cells:
    packed = _pack(pixels)
    upper, lower = packed[::2], packed[1::2]
    signs = np.where(upper == lower, " ", "▀")
    return Cells(signs, upper, lower, np.zeros(signs.shape, bool), np.zeros(signs.shape, bool))


def _sign_hazards(cells: Cells, kinds: np.ndarray, paper: np.ndarray, palette: Palette) -> None:
    """Scatter signs thinly, so that the image shows through, but leave no patch without one."""
    rows, columns = np.indices(kinds.shape)
    scattered = (columns + 2 * rows) % 4 == 0
    for number, kind in enumerate(HAZARD_KINDS, 1):
        here = kinds == number
        near = cv2.dilate((here & scattered).view(np.uint8), np.ones((3, 3), np.uint8))
        here &= scattered | (near == 0)
        ink = palette.hazard(kind)
        light = ink if palette.coarse else _pack(0.45 * _unpack(ink) + 140)
        cells.put(here, HAZARD_SIGNS[kind], light, paper[here], False)


def _label(cells: Cells, camera: Camera, text: str, point: Point) -> None:
    """Write a one-letter label at a point, or beside it if a blockage is there."""
    column, row = camera.cell(point)
    if not camera.shows(column, row):
        return
    for right, down in _NEARBY:
        x, y = column + right - 3, row + down - 2
        if camera.shows(x, y) and not cells.reserved[y, x]:
            pad = np.zeros_like(cells.reserved)
            pad[y, max(x - 1, 0) : x + 2] = True
            cells.put(pad & ~cells.reserved & ~np.isin(cells.sign, _DOUBTS), " ", BLACK, PIN, True)
            cells.put((y, x), text, BLACK, PIN, True)
            cells.reserved[y, x] = True
            return


def _dots(camera: Camera, lines: Any) -> np.ndarray:
    view = camera.view(2)
    raster = np.zeros((view.height, view.width), np.uint8)
    Lines(np.array(lines, object)).draw(raster, view, 1)
    return raster


def _route_cells(camera: Camera, route: shapely.Geometry | None) -> np.ndarray:
    """Cells that meet side to side, so that box-drawing glyphs can join them."""
    raster = np.zeros((camera.rows, camera.columns), bool)
    if route is None:
        return raster
    seen = shapely.clip_by_rect(route, *camera.view(1).box.bounds)
    for part in shapely.get_parts(seen.simplify(camera.cell_m / 3).segmentize(camera.cell_m / 2)):
        path: list[tuple[int, int]] = []
        for column, row in map(camera.cell, shapely.get_coordinates(part).tolist()):
            for cell in ((column, path[-1][1] if path else row), (column, row)):
                _extend(path, cell)
        for column, row in path:
            if camera.shows(column, row):
                raster[row, column] = True
    return raster


def _extend(path: list[tuple[int, int]], cell: tuple[int, int]) -> None:
    """Add a cell, cutting out the spurs and knots left by a line that grazes a cell's edge."""
    if cell in path[-2:]:
        del path[path.index(cell, -2) :]
    elif len(path) > 2 and dist(cell, path[-3]) == 1:
        del path[-2:]
    path.append(cell)


def _dots_in_cells(dots: np.ndarray) -> np.ndarray:
    """By row, dot row, column and dot column."""
    return dots.reshape(-1, 4, dots.shape[1] // 2, 2)


def _per_cell(dots: np.ndarray) -> np.ndarray:
    return _dots_in_cells(dots).max(axis=1).max(axis=2)


def _braille(dots: np.ndarray) -> np.ndarray:
    bits = _dots_in_cells(dots) * _BRAILLE_BITS[:, None, :]
    return (0x2800 + bits.sum(axis=(1, 3))).astype(np.uint32).view("U1")


def _exits(dots: np.ndarray) -> np.ndarray:
    """The sides of each cell that a line of dots crosses."""
    rows, columns = dots.shape[0] // 4, dots.shape[1] // 2
    # A line that passes through a corner is given a step, or it would cross neither side.
    joined = dots.copy()
    empty_corners = ~(dots[:-1, :-1] | dots[1:, 1:]), ~(dots[:-1, 1:] | dots[1:, :-1])
    joined[:-1, :-1] |= dots[:-1, 1:] & dots[1:, :-1] & empty_corners[0]
    joined[:-1, 1:] |= dots[:-1, :-1] & dots[1:, 1:] & empty_corners[1]
    east = (joined[:, 1:-1:2] & joined[:, 2::2]).reshape(rows, 4, columns - 1).any(axis=1)
    south = (joined[3:-1:4] & joined[4::4]).reshape(rows - 1, columns, 2).any(axis=2)
    return _sides(east, south)


def _neighbours(mask: np.ndarray) -> np.ndarray:
    return _sides(mask[:, :-1] & mask[:, 1:], mask[:-1] & mask[1:])


def _sides(east: np.ndarray, south: np.ndarray) -> np.ndarray:
    """Glyph numbers, from the links between each cell and the next to its east and south."""
    sides = np.zeros((east.shape[0], south.shape[1]), int)
    sides[1:] += south
    sides[:, :-1] += 2 * east
    sides[:-1] += 4 * south
    sides[:, 1:] += 8 * east
    return sides


def _unpack(colour: int) -> np.ndarray:
    return np.array([colour >> 16, (colour >> 8) & 0xFF, colour & 0xFF], np.float32)


def _pack(pixels: np.ndarray) -> np.ndarray:
    """Five bits a channel: the eye misses the rest, and styles can then be reused."""
    return (pixels.astype(np.int32) & 0xF8) @ np.array([1 << 16, 1 << 8, 1])
