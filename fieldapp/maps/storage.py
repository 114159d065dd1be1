"""The map file: one GeoPackage, replaced in one step."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np
import pyogrio.errors
import pyogrio.raw
import shapely

from fieldapp.errors import InputError
from fieldapp.files import replacing
from fieldapp.maps.roadmap import (
    COVERAGE,
    HAZARDS,
    IMPORTS,
    OBJECTS,
    PLACES,
    REPORTS,
    ROADS,
    ImageryRecord,
    RoadMap,
)
from fieldapp.maps.table import Schema, Table

FORMAT_VERSION = 1
LAYERS: dict[str, tuple[Schema, str]] = {
    "roads": (ROADS, "LineString"),
    "hazards": (HAZARDS, "Polygon"),
    "objects": (OBJECTS, "Polygon"),
    "coverage": (COVERAGE, "Polygon"),
    "reports": (REPORTS, "Unknown"),
    "imports": (IMPORTS, "Polygon"),
    "places": (PLACES, "Point"),
}
LOGS = ("reports", "imports", "places")  # only ever added to
_GDAL_ERRORS = (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError)


class _About(msgspec.Struct, frozen=True):
    """The one row of the `passable` table. Imagery paths are relative to the map's folder."""

    format_version: int
    crs: str
    imagery: tuple[ImageryRecord, ...]
    before: ImageryRecord | None
    model: str
    simulated: bool


def is_map(path: Path) -> bool:
    """Whether this file is a Passable map, of whatever version."""
    return _about_text(path) is not None


def load_map(path: Path) -> RoadMap:
    """The map as it stands: reports and imported closures lie over its roads and hazards."""
    return load_stored(path)


def load_stored(path: Path) -> RoadMap:
    """The layers as they are in the file, for extraction. Never route on these."""
    if not path.exists():
        raise InputError(f"There is no map at {path}. Make one with `fieldapp extract`.")
    text = _about_text(path)
    if text is None:
        raise InputError(f"{path} is not a Passable map. Make one with `fieldapp extract`.")
    try:
        if msgspec.json.decode(text)["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was made by a newer Passable. Upgrade to open it.")
        about = msgspec.json.decode(text, type=_About)
        layers = {name: _read_layer(path, name, schema) for name, (schema, _) in LAYERS.items()}
    except (*_GDAL_ERRORS, KeyError, ValueError) as error:
        raise InputError(f"The map {path} is damaged ({error}). Copy it again.") from error

    def found(record: ImageryRecord) -> ImageryRecord:
        paths = (os.path.normpath(path.resolve().parent / name) for name in record.paths)
        return msgspec.structs.replace(record, paths=tuple(paths))

    return RoadMap(
        crs=about.crs,
        imagery=tuple(found(record) for record in about.imagery),
        before=about.before and found(about.before),
        model=about.model,
        simulated=about.simulated,
        **layers,
    )


def save_map(road_map: RoadMap, path: Path) -> None:
    """Publish the model's layers. In an existing map, reports and users' own layers stay."""
    road_map, exists = road_map.stored(), path.exists()
    if exists and not is_map(path):
        raise InputError(f"{path} is not a Passable map, so it was left alone. Pick another name.")

    def portable(record: ImageryRecord) -> ImageryRecord:
        paths = (_relative(Path(name).resolve(), path.resolve().parent) for name in record.paths)
        return msgspec.structs.replace(record, paths=tuple(paths))

    about = _About(
        FORMAT_VERSION,
        road_map.crs,
        tuple(portable(record) for record in road_map.imagery),
        road_map.before and portable(road_map.before),
        road_map.model,
        road_map.simulated,
    )
    try:
        with replacing(path) as draft:
            if exists:
                shutil.copyfile(path, draft)
            for name, (_, shape) in LAYERS.items():
                if name not in LOGS or not exists:
                    write_layer(draft, name, getattr(road_map, name), road_map.crs, shape)
            text = np.array([msgspec.json.encode(about).decode()], object)
            pyogrio.raw.write(draft, None, [text], ["about"], layer="passable", driver="GPKG")
    except (OSError, *_GDAL_ERRORS, pyogrio.errors.FeatureError) as error:
        raise InputError(
            f"Cannot save {path}: {error}. Check that the folder is writable and has free space."
        ) from error


def write_layer(path: Path, name: str, table: Table, crs: str, shape: str) -> None:
    pyogrio.raw.write(
        path,
        shapely.to_wkb(table.geometry),
        list(table.columns.values()),
        list(table.columns),
        layer=name,
        driver="GPKG",
        geometry_type=shape,
        crs=crs,
    )


def _read_layer(path: Path, name: str, schema: Schema) -> Table:
    meta, _, shapes, columns = pyogrio.raw.read(path, layer=name, columns=list(schema))
    return Table.of(
        schema, shapely.from_wkb(shapes), **dict(zip(meta["fields"], columns, strict=True))
    )


def _about_text(path: Path) -> str | None:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            row = database.execute("SELECT about FROM passable").fetchone()
    except sqlite3.Error:
        return None
    return row[0] if row else None


def _relative(target: Path, folder: Path) -> str:
    if target.anchor != folder.anchor:  # another Windows drive
        return str(target)
    return Path(os.path.relpath(target, folder)).as_posix()
