import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.metrics.centre_lines import Match, centre_line_match

ROAD = shapely.linestrings([[(0, 0), (100, 0)]])
NOTHING = np.empty(0, object)


@pytest.mark.parametrize(("offset_m", "within_m", "f1"), [(3.9, 4, 1), (4.1, 4, 0), (4.1, 5, 1)])
def test_a_parallel_line_matches_within_the_tolerance(offset_m, within_m, f1):
    moved = shapely.linestrings([[(0, offset_m), (100, offset_m)]])
    assert centre_line_match(ROAD, moved, within_m).f1 == pytest.approx(f1)


def test_half_a_road_is_precise_but_incomplete():
    match = centre_line_match(ROAD, shapely.linestrings([[(0, 0), (0, 0), (50, 0)]]))
    assert match.precision == 1
    assert match.recall == pytest.approx(0.54, abs=0.006)


def test_empty_sides():
    assert centre_line_match(ROAD, NOTHING) == Match(truth_m=100)
    assert centre_line_match(NOTHING, ROAD) == Match(proposal_m=100)
    assert centre_line_match(NOTHING, NOTHING) == Match()
    assert Match().precision == Match().recall == Match().f1 == 0


def test_pooling_weighs_chips_by_length():
    pooled = sum([Match(900, 900, 400, 400), Match(100, 0, 400, 0)], Match())
    assert (pooled.recall, pooled.precision) == (0.9, 0.5)
    assert pooled.f1 == pytest.approx(0.9 / 1.4)


def test_the_tolerance_must_be_positive():
    with pytest.raises(ValueError, match="within_m"):
        centre_line_match(ROAD, ROAD, 0)


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.integers(0, 999))
def test_agrees_with_exact_buffers_from_either_side(seed):
    truth, proposal = shapely.linestrings(np.random.default_rng(seed).uniform(0, 150, (2, 4, 3, 2)))
    near = shapely.multilinestrings(proposal).buffer(4)
    match = centre_line_match(truth, proposal)
    assert match.truth_m == pytest.approx(shapely.length(truth).sum())
    exact = shapely.length(shapely.intersection(truth, near)).sum() / match.truth_m
    assert match.recall == pytest.approx(exact, abs=0.01)
    assert centre_line_match(proposal, truth).precision == match.recall
    assert centre_line_match(truth, truth).f1 == 1
