import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import Transformer

from trainer.metrics import apls as apls_module
from trainer.metrics.apls import apls

REFERENCE = Path(__file__).resolve().parents[3] / "shared" / "data" / "apls"
PAIRS = ["img0", "img99", "img991", "img995", "img997", "img998", "img999"]
seeded = settings(derandomize=True, max_examples=30, deadline=None, database=None)


def lines(*paths):
    return np.array([shapely.LineString(path) for path in paths], dtype=object)


def read_utm(path):
    parts = shapely.get_parts(shapely.get_parts(shapely.from_geojson(path.read_text())))
    to_utm = Transformer.from_crs(4326, 32611, always_xy=True)  # Las Vegas
    return shapely.transform(parts, to_utm.transform, interleaved=False)


def streets(seed, kept=0.8, size=5):
    """Some of the streets of one crooked grid."""
    corners = np.mgrid[:size, :size].T * 70.0
    corners += np.random.default_rng(0).uniform(-20, 20, corners.shape)
    across = np.stack([corners[:, :-1], corners[:, 1:]], axis=2).reshape(-1, 2, 2)
    down = np.stack([corners[:-1], corners[1:]], axis=2).reshape(-1, 2, 2)
    every = shapely.linestrings(np.concatenate([across, down]))
    return every[np.random.default_rng(seed).random(len(every)) < kept]


@pytest.mark.skipif(not REFERENCE.is_dir(), reason="needs the reference pairs")
@pytest.mark.parametrize("name", PAIRS)
def test_agrees_with_the_reference_implementation(name):
    expected = json.loads((REFERENCE / "expected.json").read_text())[name]
    sides = [read_utm(REFERENCE / f"{name}-{side}.geojson") for side in ("truth", "proposal")]
    assert apls(*sides) == pytest.approx(expected, abs=0.01)


def test_empty_sides():
    road = lines([(0, 0), (100, 0)])
    assert apls(road, lines()) == apls(lines(), road) == 0
    assert apls(road, lines([(5, 0), (5, 0)])) == 0
    assert apls(lines(), lines()) == 1


@pytest.mark.parametrize(("offset_m", "score"), [(3.9, 1), (4.1, 0)])
def test_points_snap_within_four_metres(offset_m, score):
    moved = lines([(0, offset_m), (100, offset_m)])
    assert apls(lines([(0, 0), (100, 0)]), moved) == pytest.approx(score)


@pytest.mark.parametrize(("length_m", "forward"), [(37, 0), (40, 1 / 3), (120, 3 / 6)])
def test_a_missing_end_loses_the_pairs_of_one_control_point(length_m, forward):
    score = apls(lines([(0, 0), (length_m, 0)]), lines([(0, 0), (length_m - 10, 0)]))
    assert score == pytest.approx(2 * forward / (forward + 1))


def test_a_gap_loses_every_path_across_it():
    broken = lines([(0, 0), (70, 0)], [(72, 0), (150, 0)])
    assert apls(lines([(0, 0), (150, 0)]), broken) == pytest.approx(0.5)  # 2 pairs of 6 remain


def test_lines_connect_at_shared_vertices_and_not_where_they_only_cross():
    arms = lines(*[[(0, 0), end] for end in [(30, 0), (-30, 0), (0, 30), (0, -30)]])
    crossroads = lines([(-30, 0), (0, 0), (30, 0)], [(0, -30), (0, 0), (0, 30)])
    overpass = lines([(-30, 0), (30, 0)], [(0, -30), (0, 30)])
    assert apls(arms, crossroads) == pytest.approx(1)
    assert apls(arms, overpass) == pytest.approx(2 * 0.4 / 1.4)  # 4 pairs of 10 remain


@pytest.mark.parametrize("side_m", [5, 100])
def test_a_ring_may_start_anywhere(side_m):
    corners = [(0, 0), (side_m, 0), (side_m, side_m), (0, side_m)]
    ring = lines(corners + corners[:1])
    assert apls(ring, lines(corners[2:] + corners[:3])) == pytest.approx(1)
    assert apls(ring, shapely.transform(ring, lambda xy: xy + 500)) == 0


def test_paths_take_the_cheaper_of_parallel_edges():
    direct = [[(-20, 0), (0, 0)], [(0, 0), (20, 0)], [(20, 0), (40, 0)]]
    both = lines(*direct, [(0, 0), (10, 10), (20, 0)])
    assert apls(both, lines(*direct)) == pytest.approx(1)
    timed = apls(both, lines(*direct), truth_speeds=[1, 1, 1, 9], proposal_speeds=[1, 1, 1])
    assert timed < 0.8


def test_speed_may_change_within_an_edge():
    halves = lines([(50, 0), (100, 0)], [(50, 0), (0, 0)])
    score = apls(halves, halves, truth_speeds=[10, 10], proposal_speeds=[10, 20])
    # Times of 5, 5 and 10 become 2.5, 5 and 7.5.
    forward, backward = 1 - (1 / 2 + 1 / 4) / 3, 1 - (1 + 1 / 3) / 3
    assert score == pytest.approx(2 * forward * backward / (forward + backward))


@pytest.mark.parametrize("speeds", [None, [0], [np.nan], [10, 10]])
def test_unusable_speeds_are_refused(speeds):
    road = lines([(0, 0), (100, 0)])
    with pytest.raises(ValueError, match="speed"):
        apls(road, road, truth_speeds=[10], proposal_speeds=speeds)


def test_chunks_do_not_change_the_score(monkeypatch):
    whole = apls(streets(1), streets(2))
    monkeypatch.setattr(apls_module, "PAIRS_AT_ONCE", 200)
    assert apls(streets(1), streets(2)) == pytest.approx(whole)


@seeded
@given(st.integers(0, 999))
def test_order_direction_vertices_and_repeats_do_not_matter(seed):
    roads = streets(seed)
    speeds = np.random.default_rng(seed).uniform(10, 60, len(roads))
    redrawn = np.tile(shapely.segmentize(shapely.reverse(roads[::-1]), 9), 2)
    redrawn_speeds = np.append(speeds[::-1] / 2, speeds[::-1])
    assert apls(roads, redrawn) == pytest.approx(1)
    timed = apls(roads, redrawn, truth_speeds=speeds, proposal_speeds=redrawn_speeds)
    assert timed == pytest.approx(1)


@seeded
@given(st.integers(0, 999), st.integers(0, 999))
def test_score_is_symmetric_bounded_and_the_same_at_one_speed(first, second):
    truth, proposal = streets(first), streets(second)
    score = apls(truth, proposal)
    assert 0 <= score <= 1
    assert apls(proposal, truth) == pytest.approx(score)
    speeds = np.full(len(truth), 30), np.full(len(proposal), 30)
    timed = apls(truth, proposal, truth_speeds=speeds[0], proposal_speeds=speeds[1])
    assert timed == pytest.approx(score)
