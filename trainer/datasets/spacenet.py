"""The `spacenet` layout: GeoTIFFs in `images/`, and road lines in `labels/` as GeoJSON."""

import re
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import shapely

from fieldapp.errors import InputError
from fieldapp.imagery.scene import open_scene
from fieldapp.imagery.view import View
from fieldapp.maps.road_tags import SPACENET_CLASSES, class_speed_mph
from fieldapp.maps.roadmap import ImageryRecord
from fieldapp.projection import reproject
from trainer.datasets.chips import Chip, RoadLabels
from trainer.recipe import Source


def read_spacenet_chip(path: Path, source: Source) -> Chip:
    """An image with the label file of its name, or the one that ends in its chip number."""
    folder = path.parent.parent / "labels"
    number = re.search(r"(img|chip)\d+$", path.stem)
    patterns = [f"{path.stem}.geojson", *([f"*_{number[0]}.geojson"] if number else [])]
    found = [label for pattern in patterns for label in sorted(folder.glob(pattern))]
    if not found:
        raise InputError(
            f"No GeoJSON in {folder} belongs to {path.name}. Add it, or drop the image."
        )
    return read_lined_image(path, found[0], source.absent)


def read_lined_image(image: Path, labels: Path, absent: tuple[str, ...] = ()) -> Chip:
    scene = open_scene(ImageryRecord.of(image))
    resolution_m = scene.rasters[0].resolution_m
    west, south, east, north = scene.footprint(scene.crs).bounds
    size = (round(side / resolution_m) for side in (east - west, north - south))
    view = View(scene.crs, west, north, resolution_m, *size)
    tile = scene.read(view)
    try:
        features = [
            f for f in msgspec.json.decode(labels.read_bytes())["features"] if f["geometry"]
        ]
        shapes = np.array([shapely.geometry.shape(f["geometry"]) for f in features], object)
        speeds = np.array([speed_mph(feature["properties"] or {}) for feature in features], float)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{labels} is not SpaceNet GeoJSON ({error}). Download it again."
        ) from error
    lines, owner = shapely.get_parts(shapely.force_2d(shapes), return_index=True)
    lines = shapely.transform(reproject(lines, "EPSG:4326", scene.crs), view.to_pixels)
    roads = RoadLabels(lines, speeds[owner], np.full(len(lines), np.nan))
    return Chip(image.stem, tile.pixels, tile.valid, resolution_m, roads, {}, absent)


def speed_mph(tags: dict[str, Any]) -> float:
    """SpaceNet 5's own speed, or the one that its rule gives SpaceNet 3's attributes."""
    if tags.get("inferred_speed_mph") is not None:
        return float(tags["inferred_speed_mph"])
    if tags.get("road_type") is None:
        return np.nan
    road_class = SPACENET_CLASSES[int(tags["road_type"])]
    return class_speed_mph(
        road_class, int(tags.get("lane_number") or 2), str(tags.get("paved")) != "2"
    )
