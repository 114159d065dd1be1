"""A large scene like a Maxar tile, pieced together from real imagery."""

from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
import rasterio
import rasterio.shutil
from rasterio.windows import Window

from fieldapp.errors import InputError
from trainer.datasets.chips import read_picture

RESOLUTION_M = 0.305
_PIECE_PX = 1024
_SOURCES = {"roads-vegas/train/images": 0.38, "xbd/train/images": 0.5}


def write_mosaic(data: Path, side_px: int, path: Path) -> None:
    """A JPEG cloud-optimised GeoTIFF of towns and disaster scenes, at their true scale."""
    pictures = [
        (file, resolution_m)
        for folder, resolution_m in _SOURCES.items()
        for file in sorted((data / folder).glob("[!m]*"))  # Mexico's tiles are coarser
    ]
    if not pictures:
        raise InputError(f"{data} holds no imagery for the mosaic. Point --data at the data sets.")
    order = cycle(np.random.default_rng(0).permutation(len(pictures)))
    plain = path.with_suffix(".plain.tif")
    with rasterio.open(
        plain, "w", driver="GTiff", width=side_px, height=side_px, count=3, dtype="uint8",
        crs="EPSG:32615", transform=rasterio.Affine(RESOLUTION_M, 0, 5e5, 0, -RESOLUTION_M, 4e6),
        tiled=True, photometric="RGB",
    ) as mosaic:  # fmt: skip
        for row, column in np.ndindex((-(-side_px // _PIECE_PX),) * 2):
            file, resolution_m = pictures[next(order)]
            zoom = resolution_m / RESOLUTION_M
            pixels = cv2.resize(read_picture(file), None, fx=zoom, fy=zoom)
            window = Window(column * _PIECE_PX, row * _PIECE_PX, _PIECE_PX, _PIECE_PX)
            window = window.crop(side_px, side_px)
            mosaic.write(pixels[: window.height, : window.width].transpose(2, 0, 1), window=window)
    rasterio.shutil.copy(plain, path, driver="COG", compress="JPEG", overview_resampling="average")
    plain.unlink()
