"""A scene's probabilities, predicted block by block on a fixed global grid and kept on disk."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
import shapely
from scipy.ndimage import map_coordinates

from fieldapp.files import replacing
from fieldapp.imagery.canopy import canopy
from fieldapp.imagery.scene import Scene, day_of
from fieldapp.imagery.view import View
from fieldapp.inference.outputs import COARSE, COARSE_STRIDE
from fieldapp.inference.runtimes import WORKERS, Model
from fieldapp.progress import FinishedBlock, OnProgress, Progress

Block = tuple[int, int]  # column and row, counted east and south from the projection's origin
Result = TypeVar("Result")
COLOURS = ("red", "green", "blue")
_ALIGN_PX = 32  # the network's stride: a shift by a multiple of it shifts the answer exactly


class Survey:
    """Layers are `road`, each coarse output, `canopy`, the scaled COLOURS and `date`.

    `date` is 0 where there is no imagery, and otherwise counts into `times` from 1, oldest first.
    Undated imagery has an empty time. `latest_times` has its files' own instead: it was taken no
    later, which is the safe thing to assume of a blockage or a hazard, but not of an open road.
    """

    def __init__(
        self, scene: Scene, model: Model, crs: str, work: Path, area: shapely.Geometry | None = None
    ) -> None:
        self.scene, self.crs, self._model = scene, crs, model
        self.resolution_m, self.block_px = model.manifest.resolution_m, model.manifest.block_px
        self._footprint = scene.footprint(crs) if area is None else scene.footprint(crs) & area
        self.blocks = self._blocks_over(self._footprint)
        self.unreadable: set[str] = set()

        days = sorted({day_of(raster) for raster in scene.rasters})[-255:]
        date_of_file = [max(np.searchsorted(days, day_of(r), "right"), 1) for r in scene.rasters]
        self._dates = np.array([*date_of_file, 0], np.uint8)  # a file number of -1 gives 0
        taken = [[r.taken_at for r in scene.rasters if day_of(r) == day] for day in days]
        self.times = [day and min(times) for day, times in zip(days, taken, strict=True)]
        self.latest_times = [t or max(times) for t, times in zip(self.times, taken, strict=True)]
        self.dated = days[-1] != ""

        cells = (self.block_px // COARSE_STRIDE,) * 2
        coarse = [(name, "u1", cells) for name in (*COARSE, "canopy", *COLOURS, "date")]
        self._record = np.dtype([("road", "u1", (self.block_px,) * 2), *coarse])
        files = [(r.path.stat().st_size, r.path.stat().st_mtime_ns) for r in scene.rasters]
        inputs = (scene, files, model.manifest, model.label, crs, self._footprint.wkb)
        self._folder = work / hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
        self._done: set[Block] = set()

    def run(self, stage: str, on_progress: OnProgress) -> None:
        """Predict every block that an earlier run has not finished."""
        self._folder.mkdir(parents=True, exist_ok=True)

        def with_block(progress: Progress) -> None:
            block = self._first_look(self.blocks[progress.done - 1]) if progress.done else None
            on_progress(replace(progress, block=block))

        found = self.map(self._predict, stage, with_block)
        self.blocks = [block for block, seen in zip(self.blocks, found, strict=True) if seen]
        self._done = set(self.blocks)

    def map(
        self, job: Callable[[Block], Result], stage: str, on_progress: OnProgress
    ) -> list[Result]:
        """Do a job for each block, in parallel."""
        results: list[Result] = []
        on_progress(Progress(stage, 0, len(self.blocks)))
        pool = ThreadPoolExecutor(WORKERS)
        try:
            for result in pool.map(job, self.blocks):
                results.append(result)
                on_progress(Progress(stage, len(results), len(self.blocks)))
        finally:
            pool.shutdown(cancel_futures=True)
        return results

    def window(self, block: Block, layer: str, halo: int = 0) -> np.ndarray:
        """A block's layer in 255ths, with `halo` cells of its neighbours' around it."""
        size = self._record[layer].shape[0]
        window = np.zeros((size + 2 * halo,) * 2, np.uint8)
        parts = {  # by neighbour: where its cells go, and which they are
            -1: (slice(0, halo), slice(size - halo, size)),
            0: (slice(halo, halo + size), slice(0, size)),
            1: (slice(halo + size, None), slice(0, halo)),
        }
        for south, (rows, from_rows) in parts.items():
            for east, (columns, from_columns) in parts.items():
                other = (block[0] + east, block[1] + south)
                if other in self._done and window[rows, columns].size:
                    window[rows, columns] = self._open(other)[layer][from_rows, from_columns]
        return window

    def sample(self, points: np.ndarray, layers: Sequence[str]) -> np.ndarray:
        """Each layer's probability at points of shape (..., 2); 0 outside the imagery."""
        flat = points.reshape(-1, 2)
        values = np.zeros((len(layers), len(flat)), np.float32)
        for block, at, places in self._by_block(flat):
            record = self._open(block)
            for row, layer in enumerate(layers):
                cells = places * len(record[layer]) - 0.5
                order = 0 if layer == "date" else 1
                values[row, at] = map_coordinates(
                    record[layer], cells, np.float32, order, "nearest"
                )
        return values.reshape(len(layers), *points.shape[:-1]) / 255

    def road(self, points: np.ndarray) -> np.ndarray:
        return self.sample(points, ["road"])[0]

    def dates(self, points: np.ndarray) -> np.ndarray:
        return np.round(self.sample(points, ["date"])[0] * 255).astype(int)

    def to_ground(self, pixels: np.ndarray) -> np.ndarray:
        """Columns and rows of the global grid to x and y."""
        return pixels * [self.resolution_m, -self.resolution_m]

    def _by_block(self, points: np.ndarray) -> Iterator[tuple[Block, np.ndarray, np.ndarray]]:
        """Each block with points in it, their numbers, and their place in it from 0 to 1."""
        column, row = (points / self.to_ground(np.full(2, self.block_px))).T
        left, top = np.floor(column).astype(np.int64), np.floor(row).astype(np.int64)
        key = (left << 32) + top
        order = np.argsort(key, kind="stable")
        for at in np.split(order, np.flatnonzero(np.diff(key[order])) + 1):
            if len(at) and (block := (int(left[at[0]]), int(top[at[0]]))) in self._done:
                yield block, at, np.stack([row[at] - block[1], column[at] - block[0]])

    def _view(self, start: np.ndarray, stop: np.ndarray) -> View:
        west, north = self.to_ground(start).tolist()
        return View(self.crs, west, north, self.resolution_m, *(stop - start).tolist())

    def _pixel_bounds(self, shape: shapely.Geometry, unit_px: int) -> tuple[np.ndarray, np.ndarray]:
        west, south, east, north = np.array(shape.bounds) / (self.resolution_m * unit_px)
        return np.floor([west, -north]).astype(int), np.ceil([east, -south]).astype(int)

    def _blocks_over(self, footprint: shapely.Geometry) -> list[Block]:
        blocks: set[Block] = set()
        for part in shapely.get_parts(footprint):
            if part.area > 0:
                start, stop = self._pixel_bounds(part, self.block_px)
                corners = np.mgrid[start[0] : stop[0], start[1] : stop[1]].reshape(2, -1).T
                near, far = (self.to_ground((corners + n) * self.block_px).T for n in (0, 1))
                boxes = shapely.box(*near, *far)
                blocks.update(map(tuple, corners[shapely.area(boxes & part) > 0].tolist()))
        return sorted(blocks, key=lambda block: block[::-1])

    def _path(self, block: Block) -> Path:
        return self._folder / f"{block[0]}_{block[1]}.block"

    def _open(self, block: Block) -> np.ndarray:
        return np.asarray(np.memmap(self._path(block), self._record, "r"))[0]

    def _first_look(self, block: Block) -> FinishedBlock | None:
        if not self._path(block).exists():
            return None
        corner = np.array(block) * self.block_px
        bounds = self._view(corner, corner + self.block_px).box.bounds
        road = self._open(block)["road"][::2, ::2] >= self._model.manifest.thresholds.road * 255
        return FinishedBlock(self.crs, bounds, road)

    def _predict(self, block: Block) -> bool:
        """Store one block, unless it holds no imagery; say whether it does."""
        path, manifest = self._path(block), self._model.manifest
        if path.exists() and path.stat().st_size == self._record.itemsize:
            return True
        corner = np.array(block) * self.block_px
        start, stop = corner - manifest.halo_px, corner + self.block_px + manifest.halo_px
        # At the scene's edge only the part with imagery is worth the network's time.
        low, high = self._pixel_bounds(self._footprint & self._view(start, stop).box, _ALIGN_PX)
        start, stop = np.maximum(start, low * _ALIGN_PX), np.minimum(stop, high * _ALIGN_PX)
        tile = self.scene.read(self._view(start, stop))
        self.unreadable.update(tile.unreadable)
        valid = tile.valid
        if not valid.any():
            return False
        fine, coarse = self._model.predict(tile.pixels)
        dates = self._dates[
            tile.file[COARSE_STRIDE // 2 :: COARSE_STRIDE, COARSE_STRIDE // 2 :: COARSE_STRIDE]
        ]
        layers = dict(zip(manifest.coarse_outputs, coarse * (dates > 0), strict=True))
        layers |= {"road": fine[manifest.fine_outputs.index("road")] * valid, "date": dates}
        layers["canopy"] = canopy(tile.pixels, COARSE_STRIDE)
        small = cv2.resize(tile.pixels, dates.shape[::-1], interpolation=cv2.INTER_AREA)
        layers |= dict(zip(COLOURS, cv2.split(small), strict=True))

        record = np.zeros(1, self._record)
        core = np.stack([np.maximum(start, corner), np.minimum(stop, corner + self.block_px)])
        for name in self._record.names or ():
            stride = 1 if name == "road" else COARSE_STRIDE
            to, source = (
                tuple(map(slice, *(core - at)[:, ::-1] // stride)) for at in (corner, start)
            )
            record[name][0][to] = layers[name][source]
        with replacing(path) as draft:
            record.tofile(draft)
        return True
