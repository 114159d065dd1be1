"""The status of every few metres of road, by the safety rules in docs/safety.md."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import shapely

from fieldapp.extraction.alignment import Offset
from fieldapp.extraction.stations import Stations
from fieldapp.extraction.topology import clusters
from fieldapp.geometry import end_nodes
from fieldapp.inference.pack import Thresholds
from fieldapp.inference.survey import Survey
from fieldapp.maps.roadmap import BLOCKED, OPEN, SUSPECT, UNSEEN
from fieldapp.maps.table import Table


class Finding(IntEnum):
    CLEAR = 0
    NO_IMAGERY = 1
    TUNNEL = 2
    CLOUD = 3
    FORD = 4
    DECK_MISSING = 5
    WATER = 6
    DEBRIS = 7
    MISSING = 8
    BETWEEN_FLOODS = 9
    SOME_WATER = 10
    SOME_DEBRIS = 11
    GUESSED = 12
    FAINT = 13
    NOT_VISIBLE = 14
    OLDER = 15


VERDICTS = {
    Finding.CLEAR: (OPEN, "seen clear"),
    Finding.NO_IMAGERY: (UNSEEN, "no imagery"),
    Finding.TUNNEL: (UNSEEN, "tunnel"),
    Finding.CLOUD: (UNSEEN, "cloud"),
    Finding.FORD: (SUSPECT, "ford with water in it"),
    Finding.DECK_MISSING: (BLOCKED, "bridge deck missing or under water"),
    Finding.WATER: (BLOCKED, "water"),
    Finding.DEBRIS: (BLOCKED, "debris"),
    Finding.MISSING: (BLOCKED, "road seen before is missing"),
    Finding.BETWEEN_FLOODS: (BLOCKED, "hidden, with flood water at both ends"),
    Finding.SOME_WATER: (SUSPECT, "possibly water"),
    Finding.SOME_DEBRIS: (SUSPECT, "possibly debris"),
    Finding.GUESSED: (SUSPECT, "link guessed across a gap"),
    Finding.FAINT: (SUSPECT, "road seen before is hard to make out"),
    Finding.NOT_VISIBLE: (UNSEEN, "not visible: canopy, shadow or a map error"),
    Finding.OLDER: (UNSEEN, "only older imagery shows it"),
}
_STATUS, _REASON = np.array([VERDICTS[finding] for finding in Finding], object).T
_HIDDEN = (Finding.TUNNEL, Finding.CLOUD, Finding.GUESSED, Finding.FAINT, Finding.NOT_VISIBLE)
_ASIDE_M = np.array([0, -1.5, 1.5, -3, 3])  # what alignment may leave
_BLINK_M = 6.0  # a shorter break in a known road, with no hazard about, is a car or a shadow
_PLAINLY_SEEN = 0.7
_LONGEST_HIDDEN_M = 1000.0


@dataclass(frozen=True)
class Evidence:
    """The image to judge on, and what is known from before it.

    `offset` lays the roads on the new image; `before_offset` lays the earlier image on the new.
    """

    after: Survey
    limits: Thresholds
    offset: Offset | None = None
    before: Survey | None = None
    before_offset: Offset | None = None


def judge(roads: Table, evidence: Evidence) -> Table:
    """The roads, cut wherever the finding changes, each part with its status, reason and time."""
    steps = Stations(roads.geometry)
    finding, date = _find(steps, roads, evidence)
    pieces, first = steps.cut(finding, date)
    finding = finding[first]
    finding[_between_floods(pieces, np.isin(finding, _HIDDEN), evidence)] = Finding.BETWEEN_FLOODS
    times = np.array(["", *evidence.after.times], object)[date[first]]
    return roads.take(steps.line[first]).set(
        pieces, status=_STATUS[finding], reason=_REASON[finding], observed_at=times
    )


def _find(steps: Stations, roads: Table, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    after, limits = evidence.after, evidence.limits
    bridge, tunnel, ford, source, status = (
        roads[name][steps.line] for name in ("bridge", "tunnel", "ford", "source", "status")
    )
    guessed, points = source == "inferred", steps.points
    if evidence.offset is None:  # traced on this very image
        road = after.road(points)
    else:
        aside = steps.across(_ASIDE_M) + evidence.offset.at(points)[:, None]
        chances = after.road(aside)
        best = np.arange(len(steps)), (chances - 0.03 * np.abs(_ASIDE_M)).argmax(axis=1)
        road, points = chances[best], aside[best]
    water, debris, cloud = after.sample(points, ["water", "debris", "cloud"])
    date = after.dates(points)
    # A road's last step may lie a hair outside the imagery that it was traced on.
    outside = steps.run_length_m(date == 0) > _BLINK_M / 2
    run = steps.runs()
    date = np.where(
        outside | (date > 0),
        date,
        np.maximum.reduceat(date, np.flatnonzero(np.diff(run, prepend=-1)))[run],
    )

    seen_before, river = (status == OPEN) * 1.0, np.zeros(len(steps), bool)
    if evidence.before is not None and evidence.before_offset is not None:
        then = points - evidence.before_offset.at(points)
        beside = steps.across(_ASIDE_M) + (then - steps.points)[:, None]
        seen_before = np.maximum(seen_before, evidence.before.road(beside).max(axis=1))
        wide = steps.across(np.array([-9.0, 9.0])) + (then - steps.points)[:, None]
        river = (evidence.before.sample(wide, ["water"])[0] >= limits.water).all(axis=1)

    traced_here = ~guessed if evidence.offset is None else False
    visible = (road >= np.where(guessed, _PLAINLY_SEEN, limits.visible)) | traced_here
    if evidence.offset is None:
        visible &= ~guessed
    hidden_m = steps.run_length_m(~visible)
    deck = (bridge | river) & (road >= _PLAINLY_SEEN) & visible
    # Where the road itself cannot be made out, a mere sign of a hazard is taken as the cause.
    wet = ~deck & (water >= np.where(visible, limits.water, limits.sign))
    buried = debris >= np.where(visible, limits.debris, limits.sign)
    gone = (road < limits.missing) & ~guessed
    lost = steps.run_length_m(gone) >= limits.missing_m
    run = steps.runs(gone)
    was_plain = (np.bincount(run, seen_before) / np.bincount(run))[run] >= _PLAINLY_SEEN
    unclear = ~visible & (guessed | (hidden_m > _BLINK_M))

    rules = {  # the first that holds decides
        Finding.NO_IMAGERY: date == 0,
        Finding.TUNNEL: tunnel,
        Finding.FORD: wet & ford & river,
        Finding.DECK_MISSING: (bridge | river) & wet,
        Finding.WATER: wet,
        Finding.CLOUD: (cloud >= np.where(visible, limits.cloud, limits.sign)) & (cloud > debris),
        Finding.DEBRIS: buried,
        Finding.MISSING: lost & was_plain,
        Finding.SOME_WATER: ~deck & (water >= limits.sign),
        Finding.SOME_DEBRIS: debris >= limits.sign,
        Finding.GUESSED: unclear & guessed,
        Finding.FAINT: unclear & (seen_before >= limits.visible) & (source != "map"),
        Finding.NOT_VISIBLE: unclear,
        Finding.OLDER: date < len(after.times),
    }
    finding = np.select(list(rules.values()), list(rules), Finding.CLEAR)
    return _close_slivers(steps, finding), date


def _close_slivers(steps: Stations, finding: np.ndarray) -> np.ndarray:
    """Make one blockage of a ragged one: a few metres of anything else next to it join it."""
    blocked = (_STATUS == BLOCKED)[finding]
    run = steps.runs(finding)
    first = np.flatnonzero(np.diff(run, prepend=-1))
    before, after = np.maximum(first - 1, 0)[run], np.append(first[1:], len(run) - 1)[run]
    behind, ahead = (blocked[at] & (steps.line[at] == steps.line) for at in (before, after))
    short = ~blocked & (np.bincount(run, steps.step_m)[run] <= _BLINK_M)
    sliver = short & np.where(finding == Finding.CLEAR, behind & ahead, behind | ahead)
    return np.where(sliver, finding[np.where(behind, before, after)], finding)


def _between_floods(lines: np.ndarray, hidden: np.ndarray, evidence: Evidence) -> np.ndarray:
    """The numbers of the hidden lines in chains that have flood water at both ends."""
    rows = np.flatnonzero(hidden)
    nodes, places = end_nodes(lines[rows])
    through = np.bincount(nodes.ravel())[nodes] == 2
    row, side = np.nonzero(through)
    chain = clusters(np.stack([row, len(rows) + nodes[row, side]], axis=1), len(rows) + len(places))
    chain = chain[: len(rows)]

    row, side = np.nonzero(~through)
    ends = places[nodes[row, side]]
    if evidence.offset is not None:
        ends = ends + evidence.offset.at(ends)
    around = ends[:, None] + np.array([[0, 0], [4, 0], [-4, 0], [0, 4], [0, -4]])
    flood = evidence.after.sample(around, ["water"])[0] >= evidence.limits.water
    if evidence.before is not None and evidence.before_offset is not None:
        then = around - evidence.before_offset.at(ends)[:, None]
        flood &= evidence.before.sample(then, ["water"])[0] < evidence.limits.water
    wet_ends = np.bincount(chain[row], flood.any(axis=1), len(rows))
    length_m = np.bincount(chain, shapely.length(lines[rows]), len(rows))
    return rows[((wet_ends >= 2) & (length_m <= _LONGEST_HIDDEN_M))[chain]]
