"""From a mask to the lines along its middle."""

import cv2
import numpy as np
import shapely
from skimage.morphology import skeletonize


def fill_holes(mask: np.ndarray, largest_px: float) -> np.ndarray:
    """Fill pinholes, each of which would thin to a small false ring."""
    filled = mask.astype(np.uint8)
    outlines, hierarchy = cv2.findContours(filled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if hierarchy is not None:
        holes = [outlines[i] for i in np.flatnonzero(hierarchy[0, :, 3] >= 0)]
        cv2.fillPoly(filled, [hole for hole in holes if cv2.contourArea(hole) <= largest_px], (1,))
    return filled.view(bool)


def pixel_links(mask: np.ndarray) -> np.ndarray:
    """Thin a mask and list its links between neighbouring pixels as (count, 2 ends, column/row).

    A diagonal is left out where two straight links already make the turn; otherwise every corner
    would be a triangle of junctions.
    """
    thin = np.pad(skeletonize(mask), 1)
    width = thin.shape[1]
    flat = thin.ravel()
    at = np.flatnonzero(flat)
    east, south, west = flat[at + 1], flat[at + width], flat[at - 1]
    steps = {
        1: east,
        width: south,
        width + 1: flat[at + width + 1] & ~east & ~south,
        width - 1: flat[at + width - 1] & ~west & ~south,
    }
    pairs = np.concatenate([at[linked, None] + [0, step] for step, linked in steps.items()])
    return np.stack([pairs % width, pairs // width], axis=-1) - 1


def merge_lines(lines: np.ndarray) -> np.ndarray:
    """Join lines end to end wherever exactly two meet. Rings and parallel lines survive."""
    if len(lines) == 0:
        return np.empty(0, object)
    return shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines)))


def link_lines(links: np.ndarray) -> np.ndarray:
    """Join pixel links into lines from junction to junction, through the pixels' centres."""
    return merge_lines(shapely.linestrings(links + 0.5))
