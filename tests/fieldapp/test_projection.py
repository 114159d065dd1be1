import numpy as np
import pytest
import shapely

from fieldapp.projection import WGS84, reproject, utm_crs


@pytest.mark.parametrize(
    ("lon", "lat", "code"),
    [
        (-115.2, 36.2, 32611),
        (-54.6, -20.5, 32721),
        (180, 0, 32601),
        (0, 85, 32661),
        (0, -81, 32761),
    ],
)
def test_zone(lon, lat, code):
    assert utm_crs(lon, lat) == f"EPSG:{code}"


def test_reprojects_one_shape_or_many_with_longitude_first():
    point = shapely.Point(3, 0)
    assert reproject(point, WGS84, "EPSG:32631").distance(shapely.Point(500_000, 0)) < 1e-3
    assert reproject(np.array([point, None]), WGS84, "EPSG:32631")[1] is None
