"""Road labels drafted by a model."""

from pathlib import Path

import msgspec
import numpy as np
import shapely

from fieldapp.errors import InputError
from fieldapp.inference.runtimes import Model
from fieldapp.maps.roadmap import OPEN
from trainer.datasets.chips import read_picture
from trainer.datasets.vectors import Feature, LabelFile, Properties
from trainer.prediction import map_pixels

_SURE = 0.7
_DOUBT_M = 6.0


def propose(model: Model, image: Path, resolution_m: float, data: Path, folder: Path) -> Path:
    """Write a `vectors` label file. Roads that the model is unsure of become areas to ignore."""
    if not image.resolve().is_relative_to(data.resolve()):
        raise InputError(f"{image} is not inside {data}. Point --data at a folder that holds it.")
    name = image.resolve().relative_to(data.resolve())
    path = folder / f"{'-'.join(name.with_suffix('').parts)}.geojson"
    if path.exists():
        raise InputError(f"{path} exists, and may hold corrections. Remove it, or pick another -o.")
    road_map, view = map_pixels(model, read_picture(image), resolution_m)
    roads = road_map.roads
    sure = (roads["status"] == OPEN) & (roads["confidence"] >= _SURE)
    doubts = shapely.get_parts(
        shapely.union_all(shapely.buffer(roads.geometry[~sure], _DOUBT_M, quad_segs=1))
    )

    def features(shapes: np.ndarray, properties: Properties) -> list[Feature]:
        placed = shapely.transform(
            shapely.simplify(shapes, 0.6), lambda xy: view.to_pixels(xy).round(1)
        )
        return [Feature(properties, shapely.geometry.mapping(shape)) for shape in placed]

    found = features(roads.geometry[sure], Properties("road")) + features(
        doubts, Properties("ignore")
    )
    labels = LabelFile(name.as_posix(), resolution_m, ("road",), "model-proposed", tuple(found))
    folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(msgspec.json.encode(labels))
    return path
