"""Centre-line precision and recall: the share of each side's length that lies near the other."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from fieldapp.geometry import line_segments

# Distances are taken between samples, which overstates one of 4 m by less than a centimetre.
SAMPLES_PER_TOLERANCE = 8


@dataclass(frozen=True)
class Match:
    """Lengths rather than shares, so that adding matches pools chips by their amount of road.

    A share of no length at all is 0.
    """

    truth_m: float = 0.0
    truth_matched_m: float = 0.0
    proposal_m: float = 0.0
    proposal_matched_m: float = 0.0

    def __add__(self, other: "Match") -> "Match":
        return Match(
            self.truth_m + other.truth_m,
            self.truth_matched_m + other.truth_matched_m,
            self.proposal_m + other.proposal_m,
            self.proposal_matched_m + other.proposal_matched_m,
        )

    @property
    def precision(self) -> float:
        return self.proposal_matched_m / self.proposal_m if self.proposal_m else 0.0

    @property
    def recall(self) -> float:
        return self.truth_matched_m / self.truth_m if self.truth_m else 0.0

    @property
    def f1(self) -> float:
        total = self.precision + self.recall
        return 2 * self.precision * self.recall / total if total else 0.0


def centre_line_match(truth: np.ndarray, proposal: np.ndarray, within_m: float = 4.0) -> Match:
    """How much of each array of lines, in metres, lies within `within_m` of the other."""
    if not within_m > 0:
        raise ValueError(f"within_m must be positive, not {within_m}.")
    truth_at, truth_m = _samples(truth, within_m / SAMPLES_PER_TOLERANCE)
    proposal_at, proposal_m = _samples(proposal, within_m / SAMPLES_PER_TOLERANCE)
    return Match(
        float(truth_m.sum()),
        float(truth_m[_near(truth_at, proposal_at, within_m)].sum()),
        float(proposal_m.sum()),
        float(proposal_m[_near(proposal_at, truth_at, within_m)].sum()),
    )


def _samples(lines: np.ndarray, longest_m: float) -> tuple[np.ndarray, np.ndarray]:
    """Cut lines into short pieces: the middle of each, and its length."""
    segments, _ = line_segments(lines)
    steps = segments[:, 1] - segments[:, 0]
    length_m = np.hypot(*steps.T)
    counts = np.ceil(length_m / longest_m).astype(int)
    owner = np.repeat(np.arange(len(counts)), counts)
    share = (np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner] + 0.5) / counts[owner]
    return segments[owner, 0] + share[:, None] * steps[owner], length_m[owner] / counts[owner]


def _near(points: np.ndarray, others: np.ndarray, within_m: float) -> np.ndarray:
    tree = KDTree(others, balanced_tree=False, compact_nodes=False)  # quicker for one query
    return np.isfinite(tree.query(points, distance_upper_bound=within_m)[0])
