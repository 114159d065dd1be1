"""Trying thresholds one at a time."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import msgspec
from tqdm import tqdm

from fieldapp.inference.pack import Thresholds

_WORTH_A_CHANGE = 0.001


def search(
    start: Thresholds, options: Mapping[str, Sequence[float]], score: Callable[[Thresholds], float]
) -> Thresholds:
    """Give each threshold in turn the option that scores highest. Near-ties keep the start's."""
    best, score = start, cache(score)
    trials = [(name, value) for name, values in options.items() for value in values]
    for name, value in tqdm(trials, "Trying thresholds"):
        trial = msgspec.structs.replace(best, **{name: value})
        if score(trial) > score(best) + _WORTH_A_CHANGE:
            best = trial
    return best
