"""Choosing the tiles that set the INT8 ranges."""

from pathlib import Path

import msgspec
import numpy as np

from fieldapp.errors import InputError
from trainer.datasets.crops import Crops
from trainer.datasets.sources import load_source
from trainer.recipe import Recipe

_TILE_PX = 256
_CANDIDATES_PER_TILE = 4
_FILES_PER_SOURCE = 16


def choose_tiles(recipe: Recipe, data: Path, count: int = 64) -> np.ndarray:
    """Training crops as unlike each other as possible, as (count, rows, columns, 3) uint8.

    A range fitted to typical tiles clips on the rare ones, and floods and cloud are rare.
    """
    training = msgspec.structs.replace(recipe.training, crop_px=_TILE_PX)
    sources = [
        load_source(s, data, "train", recipe.network, _FILES_PER_SOURCE) for s in recipe.sources
    ]
    crops = Crops(msgspec.structs.replace(recipe, training=training), sources)
    tiles = np.stack([crops[number]["pixels"] for number in range(count * _CANDIDATES_PER_TILE)])
    return tiles[most_varied(np.array([_look(tile) for tile in tiles]), count)]


def most_varied(features: np.ndarray, count: int) -> list[int]:
    """Start from the most typical row, then keep taking the one farthest from those taken."""
    features = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-9)
    chosen = [int(np.linalg.norm(features, axis=1).argmin())]
    apart = np.full(len(features), np.inf)
    while len(chosen) < min(count, len(features)):
        apart = np.minimum(apart, np.linalg.norm(features - features[chosen[-1]], axis=1))
        apart[chosen] = -1
        chosen.append(int(apart.argmax()))
    return chosen


def _look(tile: np.ndarray) -> list[float]:
    """Brightness, colour, contrast and fine texture."""
    red, green, blue = tile[::2, ::2].reshape(-1, 3).mean(axis=0)
    grey = tile[..., 1].astype(np.float32)
    return [green, red - green, blue - green, grey.std(), np.abs(np.diff(grey)).mean()]


def load_tiles(path: Path) -> np.ndarray:
    try:
        tiles = np.load(path)
        if (
            tiles.dtype == np.uint8
            and tiles.shape[1:] == (_TILE_PX, _TILE_PX, 3)
            and len(tiles) > 1
        ):
            return tiles
    except (OSError, ValueError, AttributeError, EOFError):
        pass
    raise InputError(f"{path} does not hold tiles. Make them with `calibration tiles`.")
