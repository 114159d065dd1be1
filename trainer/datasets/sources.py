"""Finding a source's files, splitting them, and preparing its chips for training."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import shapely

from fieldapp.errors import InputError
from fieldapp.imagery.scaling import ScalingRule, fit_scaling
from trainer.datasets.chips import Chip
from trainer.datasets.masks import read_mask_chip
from trainer.recipe import Network, Source

Split = Literal["train", "validation", "test"]


def read_chips(source: Source, data: Path, split: Split) -> list[Chip]:
    """A split's chips as published. Validation is every nth file of `train/`."""
    folder = data / source.folder / ("test" if split == "test" else "train") / "images"
    paths = sorted(folder.glob(source.match))
    if not paths:
        raise InputError(f"No files for {source.name} in {folder}. Point --data at the data sets.")
    if split != "test":
        held = set(paths[source.validate_every - 1 :: source.validate_every]) if source.validate_every else set()
        paths = [path for path in paths if (path in held) == (split == "validation")]
    return [read_mask_chip(path, source) for path in paths]


def load_source(source: Source, data: Path, split: Split, network: Network) -> list[Chip]:
    """A split's chips, scaled as the field app would, and no finer than the network needs."""
    chips = [_shrink(chip, network.resolution_m) for chip in read_chips(source, data, split)]
    return [_scale(chip) for chip in chips if chip.valid[::3, ::3].any()]


def _scale(chip: Chip) -> Chip:
    scaling = fit_scaling(chip.pixels[::3, ::3][chip.valid[::3, ::3]], ScalingRule())
    return replace(chip, pixels=scaling.apply(chip.pixels))


def _shrink(chip: Chip, resolution_m: float) -> Chip:
    # A little finer than needed, since cutting a rotated crop blurs again.
    factor = chip.resolution_m / (0.8 * resolution_m)
    if factor >= 0.9:
        return chip

    def shrink(plane: np.ndarray, method: int = cv2.INTER_NEAREST_EXACT) -> np.ndarray:
        return cv2.resize(plane, None, fx=factor, fy=factor, interpolation=method)

    roads = chip.roads
    if roads is not None:
        roads = replace(roads, lines=shapely.transform(roads.lines, lambda xy: xy * factor))
    return replace(
        chip,
        pixels=shrink(chip.pixels, cv2.INTER_AREA),
        valid=shrink(chip.valid.view(np.uint8)).view(bool),
        resolution_m=chip.resolution_m / factor,
        roads=roads,
        masks={name: shrink(mask) for name, mask in chip.masks.items()},
    )
