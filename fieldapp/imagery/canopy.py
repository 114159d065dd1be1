"""Tree cover, told by its colour and texture, since no training set labels it from orbit."""

import cv2
import numpy as np

_GREENER = 3  # than both red and blue, in 255ths
_ROUGHNESS = 3  # mean difference from the surroundings; green water and grass are smoother


def canopy(pixels: np.ndarray, stride: int) -> np.ndarray:
    """255 for each square of `stride` scaled pixels that looks like tree crowns, else 0."""

    def cells(plane: np.ndarray) -> np.ndarray:
        small = cv2.resize(plane, None, fx=1 / stride, fy=1 / stride, interpolation=cv2.INTER_AREA)
        return cv2.blur(small, (3, 3))

    red, green, blue = cv2.split(pixels)
    greener = cells(cv2.subtract(green, cv2.max(red, blue))) >= _GREENER
    rough = cells(cv2.absdiff(green, cv2.blur(green, (7, 7)))) >= _ROUGHNESS
    return (greener & rough) * np.uint8(255)
