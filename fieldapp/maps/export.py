"""Layers and routes as files for other programs. The suffix picks the format."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import shapely

from fieldapp.errors import InputError
from fieldapp.files import replacing
from fieldapp.maps.roadmap import RoadMap
from fieldapp.maps.storage import LAYERS, is_map
from fieldapp.maps.table import Table

DECIMALS = 7  # of a degree: about a centimetre


@dataclass(frozen=True)
class Format:
    name: str
    encode: Callable[[Table, Mapping[str, Any]], bytes]  # features in WGS84, and their heading
    recognises: Callable[[bytes], bool]  # whether an existing file is of this kind


def export_layer(road_map: RoadMap, layer: str, path: Path) -> None:
    if layer not in LAYERS:
        raise InputError(f"There is no layer called {layer!r}. Choose {', '.join(LAYERS)}.")
    name = f"{layer} (SIMULATED)" if road_map.simulated else layer
    export_table(road_map, getattr(road_map, layer), path, {"name": name})


def export_table(road_map: RoadMap, table: Table, path: Path, about: Mapping[str, Any]) -> None:
    """Write features that are in the map's metres. `about` heads the file, and has its `name`."""
    if is_map(path):
        raise InputError(f"{path} is a Passable map, so it was left alone. Pick another name.")
    kind = FORMATS.get(path.suffix.lower())
    if kind is None:
        raise InputError(f"Cannot tell a format from {path}. End it in {' or '.join(FORMATS)}.")
    try:
        if path.exists() and (old := path.read_bytes()) and not kind.recognises(old):
            raise InputError(f"{path} is not {kind.name}, so it was left alone. Pick another name.")
        features = table.set(in_degrees(road_map, table.geometry))
        with replacing(path) as draft:
            draft.write_bytes(kind.encode(features, {**about, "simulated": road_map.simulated}))
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}."
            " Check that the folder exists, is writable and has free space."
        ) from error


def in_degrees(road_map: RoadMap, geometry: Any) -> Any:
    """Rounded longitude and latitude. Equal points stay equal, so roads still share their ends."""
    return shapely.transform(road_map.to_wgs84(geometry), lambda xy: np.round(xy, DECIMALS))


def _geojson(table: Table, about: Mapping[str, Any]) -> bytes:
    shapes = shapely.to_geojson(shapely.orient_polygons(table.geometry))  # the winding of RFC 7946
    rows = zip(*(column.tolist() for column in table.columns.values()), strict=True)
    features = [
        {
            "type": "Feature",
            "properties": dict(zip(table.columns, row, strict=True)),
            "geometry": shape and msgspec.Raw(shape),
        }
        for shape, row in zip(shapes, rows, strict=True)
    ]
    # msgspec writes NaN as null, where the standard library would write invalid JSON.
    return msgspec.json.encode({"type": "FeatureCollection", **about, "features": features})


class _Typed(msgspec.Struct):
    type: str


def _is_geojson(content: bytes) -> bool:
    try:
        return msgspec.json.decode(content, type=_Typed).type in ("FeatureCollection", "Feature")
    except (msgspec.DecodeError, UnicodeDecodeError):
        return False


_GEOJSON = Format("GeoJSON", _geojson, _is_geojson)
FORMATS = {".geojson": _GEOJSON, ".json": _GEOJSON}
