import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import label

from fieldapp.extraction.stations import Stations
from fieldapp.extraction.topology import clusters
from fieldapp.extraction.tracing import link_lines, pixel_links
from fieldapp.geometry import Ruler, end_nodes

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
points = st.tuples(st.integers(-60, 60), st.integers(-60, 60))
lines = st.lists(
    st.lists(points, min_size=2, max_size=5, unique=True).map(shapely.LineString),
    min_size=1,
    max_size=4,
).map(np.array)
seeds = st.integers(0, 2**32 - 1)


def pieces_of(lines):
    nodes, places = end_nodes(lines)
    return len(np.unique(clusters(nodes, len(places))))


@quick
@given(lines, st.floats(0, 1))
def test_a_ruler_finds_the_points_that_shapely_does(lines, share):
    distance = shapely.length(lines) * share
    wanted = shapely.get_coordinates(shapely.line_interpolate_point(lines, distance))
    assert Ruler(lines).points(np.arange(len(lines)), distance) == pytest.approx(wanted, abs=1e-6)


@quick
@given(lines, seeds)
def test_cutting_keeps_length_and_connections(lines, seed):
    steps = Stations(lines)
    values = np.random.default_rng(seed).integers(2, size=len(steps))
    parts, first = steps.cut(values)
    lengths = shapely.length(parts)
    assert np.bincount(steps.line[first], lengths) == pytest.approx(shapely.length(lines))
    assert lengths @ values[first] == pytest.approx(steps.step_m @ values, abs=1e-3)
    assert pieces_of(parts) <= pieces_of(lines)


@quick
@given(seeds)
def test_tracing_neither_breaks_nor_joins_roads(seed):
    rng = np.random.default_rng(seed)
    mask = np.zeros((80, 80), bool)
    for row, column, down in rng.integers(2, 50, (5, 3)):
        mask[row : row + (25 if down % 2 else 4), column : column + (4 if down % 2 else 25)] = True
    assert pieces_of(link_lines(pixel_links(mask))) == label(mask, np.ones((3, 3)))[1]


def test_a_very_long_winding_road_is_one_line():
    mask = np.zeros((1602, 252), bool)
    mask[1::2, 1:-1] = True
    mask[2:-1:4, -2] = mask[4:-1:4, 1] = True
    (road,) = link_lines(pixel_links(mask))
    assert road.length > 200_000
