"""Choosing a metric projection, and moving geometry between projections."""

from functools import lru_cache
from typing import Any

import shapely
from pyproj import Transformer

WGS84 = "EPSG:4326"


def utm_crs(lon: float, lat: float) -> str:
    """The UTM zone of a place, or the polar stereographic grid where UTM ends."""
    if lat > 84:
        return "EPSG:32661"
    if lat < -80:
        return "EPSG:32761"
    zone = int((lon + 180) // 6) % 60 + 1
    return f"EPSG:{(32600 if lat >= 0 else 32700) + zone}"


def reproject(geometry: Any, from_crs: str, to_crs: str) -> Any:
    """A Shapely geometry, or an array of them, in another CRS. Longitude comes before latitude."""
    if from_crs == to_crs:
        return geometry
    return shapely.transform(geometry, transformer(from_crs, to_crs).transform, interleaved=False)


@lru_cache(maxsize=32)
def transformer(from_crs: str, to_crs: str) -> Transformer:
    """For bare coordinates. Cached, because building one searches PROJ's database."""
    return Transformer.from_crs(from_crs, to_crs, always_xy=True)
