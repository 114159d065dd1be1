"""One image file: where it lies, when it was taken, and its pixels."""

import re
import warnings
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import cv2
import numpy as np
import rasterio
import shapely
from pyproj import CRS, Geod
from pyproj.exceptions import ProjError
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.windows import Window

from fieldapp.errors import InputError
from fieldapp.maps.roadmap import ImageryRecord
from fieldapp.projection import reproject

SUFFIXES = (".tif", ".tiff", ".jp2", ".png", ".jpg", ".jpeg", ".ntf")
# GDAL goes by content, and some other drivers follow links in a file, even onto the network.
_DRIVERS = ["GTiff", "JP2OpenJPEG", "PNG", "JPEG", "NITF", "MBTiles", "GPKG"]
_DATE_TAGS = ("ACQUISITIONDATETIME", "ACQUISITION_DATE", "TIFFTAG_DATETIME")
_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)[-:](\d\d)[-:](\d\d)(?:[T ](\d\d):(\d\d):(\d\d))?")
_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)  # refused with its remedy


@dataclass(frozen=True)
class Raster:
    path: Path
    crs: str
    transform: rasterio.Affine
    width: int
    height: int
    dtype: str
    bands: tuple[int, ...]  # red, green and blue, counted from 1
    bands_guessed: bool
    masked: bool
    has_overviews: bool
    taken_at: str  # ISO 8601, UTC. Unless `dated`, it is only when the file was last written.
    dated: bool
    simulated: bool

    def outline(self, crs: str) -> shapely.Polygon:
        edge = shapely.box(0, 0, self.width, self.height).segmentize(
            max(self.width, self.height) / 8
        )
        placed = shapely.transform(edge, lambda x, y: self.transform @ (x, y), interleaved=False)
        return reproject(placed, self.crs, crs)

    def middle(self, east_px: int = 0, south_px: int = 0) -> tuple[float, float]:
        """Longitude and latitude of the centre, or of a pixel beside it."""
        point = self.transform @ (self.width / 2 + east_px, self.height / 2 + south_px)
        return reproject(shapely.Point(point), self.crs, "EPSG:4326").coords[0]

    @property
    def resolution_m(self) -> float:
        """The side of a square as large as a pixel, on the ground."""
        geod = Geod(ellps="WGS84")
        across, down = (geod.inv(*self.middle(), *self.middle(*s))[2] for s in ((1, 0), (0, 1)))
        return float(np.sqrt(across * down))

    def open(self) -> DatasetReader:
        return _open(self.path)

    def read(
        self, dataset: DatasetReader, window: Window, step: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """A window's pixels averaged over squares of `step`, and which of them hold imagery."""
        shape = (max(round(window.height / step), 1), max(round(window.width / step), 1))
        # Far beyond the overviews, averaging would decode every pixel of the file for a glimpse.
        method = Resampling.average if step <= 32 or self.has_overviews else Resampling.nearest
        planes = dataset.read(self.bands, window=window, out_shape=shape, resampling=method)
        if planes.dtype not in (np.uint8, np.uint16):
            planes = planes.astype(np.float32)
        pixels = cv2.merge(list(planes))
        masked = np.zeros(shape, bool)
        if self.masked:
            masks = dataset.read_masks(self.bands[0], window=window, out_shape=shape)
            masked = _solid(masks == 0, 3)
        if pixels.dtype == np.float32:
            masked |= ~np.isfinite(planes).all(axis=0)
        return pixels, ~collar(pixels, masked)


def inspect(path: Path, record: ImageryRecord) -> Raster:
    """Read a file's header, or say why it cannot be used."""
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty. Copy it again from its source.")
    try:
        with _open(path) as dataset:
            bands, guessed = _bands(path, dataset, record.bands)
            taken_at = _date(path, dataset, record.date)
            written = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            raster = Raster(
                path=path,
                crs=_crs(path, dataset, record.crs),
                transform=_transform(path, dataset),
                width=dataset.width,
                height=dataset.height,
                dtype=dataset.dtypes[0],
                bands=bands,
                bands_guessed=guessed,
                masked=_is_masked(dataset),
                has_overviews=bool(dataset.overviews(1)),
                taken_at=f"{taken_at or written:%Y-%m-%dT%H:%M:%SZ}",
                dated=taken_at is not None,
                simulated=dataset.tags().get("SIMULATED") == "yes",
            )
    except RasterioError as error:
        raise InputError(
            f"{path} is not an image that Passable can read. Give a GeoTIFF, or a folder of them."
        ) from error
    try:
        placed = raster.resolution_m > 0
    except ProjError:
        placed = False
    if not placed:
        raise InputError(
            f"The coordinates of {path} are not a place on Earth in its coordinate system. "
            "Name the right one with --crs, such as --crs EPSG:32645."
        )
    return raster


def _open(path: Path) -> DatasetReader:
    with rasterio.Env():
        return DatasetReader(path.absolute(), driver=_DRIVERS, sharing=False)


def _transform(path: Path, dataset: DatasetReader) -> rasterio.Affine:
    if dataset.transform.is_identity or dataset.transform.is_degenerate:
        raise InputError(
            f"{path} is not laid on a map grid. Use an orthophoto (a GeoTIFF), "
            "or put its world file beside it and give --crs."
        )
    return dataset.transform


def _crs(path: Path, dataset: DatasetReader, given: str | None) -> str:
    _transform(path, dataset)
    if given is None and not dataset.crs:
        raise InputError(
            f"{path} does not say which coordinate system it is in. "
            "Name it with --crs, such as --crs EPSG:32645."
        )
    try:
        return CRS.from_user_input(given or dataset.crs.to_wkt()).to_wkt()
    except ProjError as error:
        raise InputError(f"--crs {given} is unknown. Give a code such as EPSG:32645.") from error


def _bands(
    path: Path, dataset: DatasetReader, given: tuple[int, ...] | None
) -> tuple[tuple[int, ...], bool]:
    colours = dataset.colorinterp
    if not colours or ColorInterp.palette in colours:
        raise InputError(
            f"{path} is a drawn map or a class raster, not a photograph. Give imagery."
        )
    if given:
        if len(given) != 3 or not all(1 <= band <= dataset.count for band in given):
            raise InputError(
                f"--bands needs three numbers from 1 to {dataset.count} for {path}, "
                "for red, green and blue."
            )
        return given, False
    if all(colour in colours for colour in _RGB):
        return tuple(colours.index(colour) + 1 for colour in _RGB), False
    if dataset.count < 3:
        return (1, 1, 1), False
    return ((5, 3, 2) if dataset.count == 8 else (1, 2, 3)), True  # eight bands: WorldView's order


def _is_masked(dataset: DatasetReader) -> bool:
    flags = dataset.mask_flag_enums[0]
    if MaskFlags.alpha not in flags:
        return MaskFlags.all_valid not in flags
    # Near-infrared is often tagged as alpha. A real alpha band is almost all one of two values.
    side = min(256, dataset.width, dataset.height)
    middle = Window((dataset.width - side) // 2, (dataset.height - side) // 2, side, side)
    alpha = dataset.read(dataset.count, window=middle)
    return bool(np.isin(alpha, (0, alpha.max())).mean() > 0.9)


def _date(path: Path, dataset: DatasetReader, given: str | None) -> datetime | None:
    """The user's date, else a date in the file's or its folder's name, else the file's tags.

    Names come first because the TIFF date is often that of processing.
    """
    if given:
        try:
            moment = datetime.fromisoformat(given)
        except ValueError as error:
            raise InputError(f"--date {given} is not a date. Write it as 2027-01-31.") from error
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    tags = dataset.tags() | dataset.tags(ns="IMAGERY")
    folder = path.absolute().parent.name
    named = (path.name, folder if _DATE.fullmatch(folder) else "")
    for text in (*named, *(tags.get(tag, "") for tag in _DATE_TAGS)):
        if found := _DATE.search(text):
            try:
                return datetime(*map(int, found.groups("0")), tzinfo=UTC)  # type: ignore[misc, arg-type]
            except ValueError:
                continue
    return None


def collar(pixels: np.ndarray, masked: np.ndarray | bool = False) -> np.ndarray:
    """The empty part: what is `masked`, and solid black or white, which many files use instead."""
    empty = masked | _solid(cv2.inRange(pixels, (0, 0, 0), (0, 0, 0)) > 0, 15)
    if pixels.dtype == np.uint8:
        empty |= _solid(cv2.inRange(pixels, (255, 255, 255), (255, 255, 255)) > 0, 41)
        if empty.any():  # compression leaves a fringe: dark reads as water, and pale as a road
            dark = cv2.inRange(pixels, (0, 0, 0), (12, 12, 12))
            pale = cv2.inRange(pixels, (225, 225, 225), (255, 255, 255))
            near = cv2.dilate(empty.view(np.uint8), np.ones((33, 33), np.uint8))
            # Only what adjoins the collar: a white roof or a shadow nearby is imagery.
            _, parts = cv2.connectedComponents(near & (dark | pale) | empty, connectivity=4)
            adjoining = np.zeros(parts.max() + 1, bool)
            adjoining[parts[empty]] = True
            empty = adjoining[parts]
    return empty


def _solid(mask: np.ndarray, side_px: int) -> np.ndarray:
    """A mask without its specks, such as deep shadow that happens to equal the no-data value."""
    if not mask.any():
        return mask
    square = np.ones((side_px, side_px), np.uint8)
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, square).view(bool)
