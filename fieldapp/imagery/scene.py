"""Any number of files, in any projections, read as one picture on a metric grid."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import shapely
from rasterio.errors import RasterioError
from rasterio.windows import Window

from fieldapp.errors import InputError
from fieldapp.imagery.rasters import SUFFIXES, Raster, inspect
from fieldapp.imagery.scaling import Scaling, ScalingRule, fit_scaling
from fieldapp.imagery.view import Tile, View
from fieldapp.maps.export import is_export
from fieldapp.maps.roadmap import ImageryRecord
from fieldapp.projection import reproject, utm_crs

_LATTICE_PX = 64  # projections are exact on a lattice this coarse, and linear in between
_SAMPLE_PX = 128
_SAMPLE_RESOLUTION_M = 0.8


@dataclass(frozen=True)
class Scene:
    """Files in the order that they are laid down, so the newest lies on top."""

    rasters: tuple[Raster, ...]
    scalings: tuple[Scaling, ...]
    notes: tuple[str, ...] = ()
    _outlines: dict[str, np.ndarray] = field(default_factory=dict, repr=False, compare=False)

    @property
    def crs(self) -> str:
        """The UTM zone to map this scene in."""
        middles = sorted(raster.middle() for raster in self.rasters)
        return utm_crs(*middles[len(middles) // 2])

    def outlines(self, crs: str) -> np.ndarray:
        if crs not in self._outlines:
            self._outlines[crs] = np.array([raster.outline(crs) for raster in self.rasters])
        return self._outlines[crs]

    def footprint(self, crs: str) -> shapely.Geometry:
        return shapely.union_all(shapely.make_valid(self.outlines(crs)))

    def read(self, view: View) -> Tile:
        """Resample to the view. Safe to call from several threads."""
        pixels = np.zeros((view.height, view.width, 3), np.uint8)
        file = np.full((view.height, view.width), -1, np.int32)
        unreadable = []
        for number in np.flatnonzero(shapely.intersects(self.outlines(view.crs), view.box)):
            raster = self.rasters[number]
            try:
                warped = _warp(raster, self.scalings[number], view)
            except RasterioError:
                unreadable.append(raster.path.name)
                continue
            if warped is not None:
                cv2.copyTo(warped[0], warped[1], pixels)
                np.putmask(file, warped[1], number)
        return Tile(pixels, file, tuple(unreadable))


def open_scene(
    record: ImageryRecord, rule: ScalingRule | None = None, coarsest_m: float = np.inf
) -> Scene:
    """Open files and folders. Files of one day and pixel type share a scaling, so no join shows."""
    rasters = [inspect(path, record) for name in record.paths for path in _files(Path(name))]
    for raster in rasters:
        if raster.resolution_m > coarsest_m:
            raise InputError(
                f"{raster.path} is too coarse: its pixels are {raster.resolution_m:.1f} m, so a "
                f"street is lost in them. Use imagery of {coarsest_m:.1f} m or finer."
            )
    rasters.sort(key=lambda raster: (day_of(raster), -round(raster.resolution_m, 2), raster.path))
    groups: dict[tuple[str, str], list[Raster]] = {}
    for raster in rasters:
        groups.setdefault((day_of(raster), raster.dtype), []).append(raster)
    fitted = {key: _fit(group, rule or ScalingRule()) for key, group in groups.items()}

    notes = []
    days = sorted({day_of(raster) or "no date" for raster in rasters if raster.dated})
    if days and len({day_of(raster) for raster in rasters}) > 1:
        notes.append(
            f"The imagery is of several dates. The newest, {days[-1]}, is on top; "
            "roads that only other images show are unseen."
        )
    if guessed := [raster for raster in rasters if raster.bands_guessed]:
        order = ",".join(map(str, guessed[0].bands))
        notes.append(
            f"{guessed[0].path.name} does not name its bands, so {order} were taken as red, green "
            "and blue. Set them with --bands."
        )
    scalings = tuple(fitted[day_of(raster), raster.dtype] for raster in rasters)
    return Scene(tuple(rasters), scalings, tuple(notes))


def day_of(raster: Raster) -> str:
    return raster.taken_at[:10] if raster.dated else ""


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}. Check the name.")
    if not path.is_dir():
        return [path]
    found = sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in SUFFIXES and file.is_file() and not file.name.startswith(".")
    )
    # A hand-over picture has roads painted on it. An empty file stays, to be reported.
    found = [file for file in found if not (file.stat().st_size and is_export(file))]
    # Pictures beside GeoTIFFs are their previews.
    found = [file for file in found if file.suffix.lower() in (".tif", ".tiff")] or found
    if not found:
        raise InputError(f"The folder {path} holds no imagery. Give a folder of GeoTIFFs.")
    return found


def _step(shrink: float) -> int:
    """The power of two to read at, which is where overviews lie, without losing detail."""
    return 2 ** int(np.log2(max(shrink * 1.02, 1)))


def _fit(rasters: list[Raster], rule: ScalingRule) -> Scaling:
    """Fit to small windows spread over the files, and more of them if most are empty."""
    samples: list[np.ndarray] = []
    across = int(np.ceil(6 / np.sqrt(len(rasters))))
    for density in (across, 4 * across, 12 * across):
        samples = [window for raster in rasters for window in _sample(raster, density)]
        if sum(map(len, samples)) > 5000:
            break
    if not samples:
        raise InputError(
            f"{rasters[0].path} is blank or cannot be decoded. Copy it again from its source."
        )
    return fit_scaling(np.concatenate(samples), rule)


def _sample(raster: Raster, across: int) -> list[np.ndarray]:
    step = _step(_SAMPLE_RESOLUTION_M / raster.resolution_m)

    def spans(size: int) -> list[tuple[int, int]]:
        """At most `across` windows along one side; they cover all of a small image."""
        edges = np.linspace(0, size, min(across, -(-size // (_SAMPLE_PX * step))) + 1).astype(int)
        side = min(2 * _SAMPLE_PX * step, int(np.diff(edges).min()))
        return [(start, start + side) for start in (edges[:-1] + edges[1:] - side) // 2]

    found = []
    with raster.open() as dataset:
        for rows in spans(raster.height):
            for columns in spans(raster.width):
                try:
                    pixels, valid = raster.read(dataset, Window.from_slices(rows, columns), step)
                except RasterioError:
                    continue  # reported when its block is read
                found.append(pixels[::3, ::3][valid[::3, ::3]])
    return [window for window in found if len(window)]


def _warp(raster: Raster, scaling: Scaling, view: View) -> tuple[np.ndarray, np.ndarray] | None:
    """A file's scaled pixels on the view's grid, and a mask of those that it covers."""
    # The lattice reaches half a cell past the view, where enlarging it would stop being linear.
    shape = (-(-view.width // _LATTICE_PX) + 2, -(-view.height // _LATTICE_PX) + 2)
    lattice = (np.stack(np.meshgrid(*map(np.arange, shape)), axis=-1) - 0.5) * _LATTICE_PX
    ground = shapely.multipoints(view.to_ground(lattice.reshape(-1, 2)))
    x, y = shapely.get_coordinates(reproject(ground, view.crs, raster.crs)).T
    if "CS[ellipsoidal" in raster.crs and raster.crs.startswith("GEOG"):
        middle = (raster.transform @ (raster.width / 2, raster.height / 2))[0]
        x = (x - middle + 180) % 360 + middle - 180  # across the antimeridian
    source = np.stack(~raster.transform @ (x, y), axis=-1).reshape(lattice.shape)

    # File pixels to one of the view's, along the file's columns and rows.
    shrink = np.hypot(source[0, 1] - source[0, 0], source[1, 0] - source[0, 0]) / _LATTICE_PX
    step = _step(shrink.min())
    inner = np.stack([source.min(axis=(0, 1)), source.max(axis=(0, 1))]) / step
    start = np.maximum(np.floor(inner[0]) * step, 0).astype(int)
    stop = np.minimum(np.ceil(inner[1]) * step, [raster.width, raster.height]).astype(int)
    if (stop <= start).any():
        return None
    with raster.open() as dataset:
        pixels, valid = raster.read(dataset, Window(*start, *(stop - start)), step)
    pixels, mask = scaling.apply(pixels), valid.view(np.uint8)

    # Bilinear sampling aliases when it shrinks by much, so average first, as training does.
    factor = np.minimum(step / shrink / 0.8, 1)
    if factor.min() < 0.85:
        size = tuple(np.maximum(np.round(factor * mask.shape[::-1]), 1).astype(int).tolist())
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
        mask = cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
    source = ((source - start) * mask.shape[::-1] / (stop - start) - 0.5).astype(np.float32)
    places = cv2.resize(source, None, fx=_LATTICE_PX, fy=_LATTICE_PX)
    places = places[_LATTICE_PX:, _LATTICE_PX:][: view.height, : view.width]
    return (
        cv2.remap(pixels, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE),
        cv2.remap(mask, places, None, cv2.INTER_NEAREST),
    )
