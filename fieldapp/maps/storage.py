"""The map file: one GeoPackage. Model layers are replaced in one step; logs are added to."""

import os
import sqlite3
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec
import numpy as np
import pyogrio.errors
import pyogrio.raw
import shapely

from fieldapp.errors import InputError
from fieldapp.files import locked, replacing
from fieldapp.maps.database import add_rows, copy_database, count_rows, read_layer, transaction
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
from fieldapp.maps.styles import write_styles
from fieldapp.maps.table import Schema, Table
from fieldapp.projection import reproject
from fieldapp.reports.log import union, with_ids
from fieldapp.reports.overlay import lay_over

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
_WRITE_ERRORS = (
    OSError, sqlite3.Error, pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError,
)  # fmt: skip
_READ_ERRORS = (sqlite3.Error, shapely.errors.GEOSException, LookupError, TypeError, ValueError)


class _About(msgspec.Struct, frozen=True):
    """The one row of the `passable` table. Imagery paths are relative to the map's folder."""

    format_version: int
    crs: str
    imagery: tuple[ImageryRecord, ...]
    before: ImageryRecord | None
    model: str
    simulated: bool
    edition: str = ""  # changes whenever the model's layers are published
    merged: tuple[str, ...] = ()


class MapFile:
    """A map's stored layers, kept in step with its file without reading all of it again."""

    stored: RoadMap

    def __init__(self, path: Path) -> None:
        self.path = path
        self._edition: str | None = None
        self._counts: dict[str, int] = {}
        self.refresh()

    def refresh(self) -> None:
        """Take in what other programs have saved."""
        path = self.path
        if not path.exists():
            raise InputError(f"There is no map at {path}. Make one with `fieldapp extract`.")
        try:
            with transaction(path) as database:
                about = _read_about(database, path)
                counts = {name: count_rows(database, name) for name in LOGS}
                if about.edition != self._edition:
                    self.stored = _read_map(database, about, path)
                elif grown := [name for name in LOGS if counts[name] != self._counts[name]]:
                    self.stored = self.stored.with_layers({n: _read(database, n) for n in grown})
        except _READ_ERRORS as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith(("SQLITE_BUSY", "SQLITE_READONLY")):
                raise InputError(
                    f"Cannot read {path}: {error}. Close other programs that are writing to it, "
                    "or copy its folder to somewhere writable."
                ) from error
            if code != "SQLITE_CORRUPT" and not is_map(path):
                raise InputError(
                    f"{path} is not a Passable map. Make one with `fieldapp extract`."
                ) from error
            raise InputError(f"The map {path} is damaged ({error}). Copy it again.") from error
        self._edition, self._counts = about.edition, counts

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other writers out, and catch up with them. `add` is called inside this."""
        with _saving(self.path), locked(self.path):
            self.refresh()
            yield

    def add(self, rows: Mapping[str, Table]) -> None:
        """Add to these logs, all at once and durably."""
        with transaction(self.path) as database:
            for name, table in rows.items():
                add_rows(database, name, table)
        for name, table in rows.items():
            self._counts[name] += len(table)
            joined = Table.join([getattr(self.stored, name), table])
            self.stored = self.stored.with_layers({name: joined})


def is_map(path: Path) -> bool:
    """Whether this file is a Passable map, of whatever version."""
    try:
        with transaction(path) as database:
            return count_rows(database, "passable") > 0
    except sqlite3.Error:
        return False


def load_map(path: Path) -> RoadMap:
    """The map as it stands: reports and imported closures lie over its roads and hazards."""
    return lay_over(load_stored(path))


def load_stored(path: Path) -> RoadMap:
    """The layers as they are in the file, for extraction. Never route on these."""
    return MapFile(path).stored


def save_map(road_map: RoadMap, path: Path) -> None:
    """Publish the model's layers. In an existing map, the logs and users' own layers stay."""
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
        uuid.uuid4().hex,
        road_map.merged,
    )
    with _saving(path), ExitStack() as until_replaced, replacing(path.resolve()) as draft:
        if exists:
            copy_database(path, draft)
        for name, (_, shape) in LAYERS.items():
            if name not in LOGS:
                write_layer(draft, name, getattr(road_map, name), road_map.crs, shape)
        text = np.array([msgspec.json.encode(about).decode()], object)
        pyogrio.raw.write(draft, None, [text], ["about"], layer="passable", driver="GPKG")
        # Reports could be saved all through the slow part above, so the logs are taken last.
        if path.exists():
            until_replaced.enter_context(locked(path))
        for name, table in _all_logs(road_map, path).items():
            write_layer(draft, name, table, road_map.crs, LAYERS[name][1])
        write_styles(draft)
        # SQLite would apply that side file to the new map, and ruin it.
        if Path(f"{path.resolve()}-wal").exists():
            raise InputError(f"{path} is open in a GIS. Close it there, and try again.")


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


@contextmanager
def _saving(path: Path) -> Iterator[None]:
    try:
        yield
    except _WRITE_ERRORS as error:
        raise InputError(
            f"Cannot save {path}: {getattr(error, 'strerror', None) or error}. The map is "
            "unchanged. Check that it and its folder are writable and that there is free space, "
            "or copy it to another folder."
        ) from error


def _all_logs(road_map: RoadMap, path: Path) -> dict[str, Table]:
    logs = {name: getattr(road_map, name) for name in LOGS}
    if path.exists():
        with transaction(path) as database:
            crs = _read_about(database, path).crs
            for name in LOGS:
                saved = _read(database, name)
                saved = saved.set(reproject(saved.geometry, crs, road_map.crs))
                logs[name] = union(with_ids(logs[name]), saved)
    return logs


def _read_about(database: sqlite3.Connection, path: Path) -> _About:
    text = database.execute("SELECT about FROM passable").fetchone()[0]
    if msgspec.json.decode(text)["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was made by a newer Passable. Upgrade to open it.")
    return msgspec.json.decode(text, type=_About)


def _read(database: sqlite3.Connection, name: str) -> Table:
    table = read_layer(database, name, LAYERS[name][0])
    return with_ids(table) if name in LOGS else table


def _read_map(database: sqlite3.Connection, about: _About, path: Path) -> RoadMap:
    def found(record: ImageryRecord) -> ImageryRecord:
        paths = (os.path.normpath(path.resolve().parent / name) for name in record.paths)
        return msgspec.structs.replace(record, paths=tuple(paths))

    return RoadMap(
        crs=about.crs,
        imagery=tuple(found(record) for record in about.imagery),
        before=about.before and found(about.before),
        model=about.model,
        simulated=about.simulated,
        merged=about.merged,
        overlay=None,
        **{name: _read(database, name) for name in LAYERS},
    )


def _relative(target: Path, folder: Path) -> str:
    if target.anchor != folder.anchor:  # another Windows drive
        return str(target)
    return Path(os.path.relpath(target, folder)).as_posix()
