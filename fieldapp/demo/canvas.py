"""An RGB image that is drawn on in metres, with the textures that make it look photographed."""

import cv2
import numpy as np
import shapely
from numpy.typing import ArrayLike

PIXEL_M = 0.5
_SHIFT = 4  # OpenCV takes positions between pixels as fixed-point numbers


class Canvas:
    """Pixels of `PIXEL_M`, north up. Masks and textures are float32 arrays of the same size."""

    def __init__(self, size_m: tuple[float, float], rng: np.random.Generator) -> None:
        self.size_m = size_m
        self.rng = rng
        self.shape = (round(size_m[1] / PIXEL_M), round(size_m[0] / PIXEL_M))
        self.pixels: np.ndarray = np.zeros((*self.shape, 3), np.uint8)

    def noise(self, *octaves: tuple[float, float]) -> np.ndarray:
        """Smooth noise around 0. Octaves are (blotch size in metres, strength), large first."""
        total: np.ndarray = np.zeros((1, 1), np.float32)
        for size_m, strength in octaves:
            # Enlarging the sum step by step leaves only one step at full size.
            columns, rows = (max(2, round(side_m / size_m)) for side_m in self.size_m)
            total = cv2.resize(total, (columns, rows), interpolation=cv2.INTER_CUBIC)
            total += (self.rng.random((rows, columns), np.float32) - 0.5) * (3.5 * strength)
        return cv2.resize(total, self.shape[::-1], interpolation=cv2.INTER_CUBIC)

    def mask(self, areas: ArrayLike | shapely.Geometry, soft_m: float = 0.0) -> np.ndarray:
        """1 inside polygons that do not overlap and 0 outside, fading over `soft_m`."""
        drawn = np.zeros(self.shape, np.uint8)
        rings = shapely.get_rings(shapely.get_parts(areas))
        outlines = [self._fixed_point(shapely.get_coordinates(ring)) for ring in rings]
        if outlines:
            cv2.fillPoly(drawn, outlines, (255,), cv2.LINE_AA, _SHIFT)
        mask = drawn * np.float32(1 / 255)
        return blur(mask, soft_m) if soft_m else mask

    def polygon(self, corners: np.ndarray, colour: ArrayLike) -> None:
        outline = self._fixed_point(corners)
        cv2.fillPoly(self.pixels, [outline], np.ravel(colour).tolist(), cv2.LINE_AA, _SHIFT)

    def lines(self, paths: ArrayLike, colour: ArrayLike) -> None:
        """Lines one pixel wide, each through a row of points."""
        drawn = list(self._fixed_point(np.asarray(paths)))
        cv2.polylines(self.pixels, drawn, False, np.ravel(colour).tolist(), 1, cv2.LINE_AA, _SHIFT)

    def cover(self, mask: np.ndarray, colour: ArrayLike, texture: np.ndarray | None = None) -> None:
        """Lay a colour, or an image, over the mask. `texture` varies its brightness around 0."""
        x, y, width, height = cv2.boundingRect((mask > 0.004).view(np.uint8))
        if width == 0:
            return
        window = np.s_[y : y + height, x : x + width]
        if np.ndim(colour) == 3:
            layer = np.asarray(colour)[window]
        else:
            layer = cv2.merge([np.full((height, width), c, np.uint8) for c in np.ravel(colour)])
        if texture is not None:
            layer = _scaled(layer, 1 + texture[window])
        weight = mask[window]
        self.pixels[window] = cv2.blendLinear(layer, self.pixels[window], weight, 1 - weight)

    def vary(self, texture: np.ndarray) -> None:
        """Brighten where the texture is above 0, and darken where it is below."""
        self.pixels = _scaled(self.pixels, 1 + texture)

    def to_pixels(self, xy: np.ndarray) -> np.ndarray:
        """Columns and rows, with whole numbers at the middle of pixels."""
        return (xy * (1, -1) + (0, self.size_m[1])) / PIXEL_M - 0.5

    def _fixed_point(self, xy: np.ndarray) -> np.ndarray:
        return np.rint(self.to_pixels(xy) * 2**_SHIFT).astype(np.int32)


def blur(image: np.ndarray, over_m: float) -> np.ndarray:
    if over_m <= 1:
        return cv2.GaussianBlur(image, (0, 0), over_m / PIXEL_M)
    # Two box filters come close to a wide Gaussian, at a cost that does not grow with the width.
    box = (round(1.2 * over_m / PIXEL_M) * 2 + 1,) * 2
    return cv2.blur(cv2.blur(image, box), box)


def shifted(mask: np.ndarray, by_m: np.ndarray) -> np.ndarray:
    """Move a mask east and north, by whole pixels."""
    right, up = np.rint(by_m / PIXEL_M).astype(int).tolist()
    top, left = max(-up, 0), max(right, 0)
    bottom, far = max(up, 0), max(-right, 0)
    padded = cv2.copyMakeBorder(mask, top, bottom, left, far, cv2.BORDER_REPLICATE)
    return padded[bottom : bottom + mask.shape[0], far : far + mask.shape[1]]


def _scaled(image: np.ndarray, gain: np.ndarray) -> np.ndarray:
    steps = cv2.convertScaleAbs(np.maximum(gain, 0), alpha=128)
    return cv2.multiply(image, cv2.merge([steps] * 3), scale=1 / 128)
