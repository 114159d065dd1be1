"""When there is no route: what is in the way, and how near one can get."""

from collections.abc import Sequence
from dataclasses import replace
from math import dist

import numpy as np
import shapely
from scipy.spatial import KDTree

from fieldapp.routing.graph import Spot, Way
from fieldapp.routing.hops import Joiner, Obstacles, samples
from fieldapp.routing.network import Network, stretches
from fieldapp.routing.results import XY, Cause, Plan

# The best way through has the least to clear, and only then the shortest drive.
CLEARING_S_PER_M = 1000.0
GAP_SPACING_M, GAP_SAMPLES = 2.0, 20_000
GAP_BATCH = 500


def explain(
    plan: Plan, network: Network, joiner: Joiner, spots: Sequence[Spot | None]
) -> tuple[Plan, list[Spot]]:
    """The plan with its reason, and the spots that lead to the closest place that is reachable."""
    reached: list[Spot] = []
    for spot in spots:
        if spot is None or (
            reached and not network.graph.leg(network.preferred, reached[-1], spot)
        ):
            break
        reached.append(spot)
    failed = len(reached)
    plan = replace(plan, failed_point=failed)
    point, goal = plan.points[failed], spots[failed]

    # A point with no clear hop is taken to be on its nearest road, to name what blocks that.
    every = np.ones(len(network.roads), bool)
    leg = range(max(failed - 1, 0), max(failed, 1) + 1)
    ends = [spots[i] or joiner.nearest(plan.points[i], every) for i in leg]
    plan = _way_through(plan, network, list(filter(None, ends)))
    if goal is None and joiner.obstacles.in_hazard(point):
        plan = replace(plan, cause=Cause.IN_HAZARD)
    elif goal is None and plan.cause is None:
        plan = replace(plan, cause=Cause.NO_HOP)
    if not reached:
        return plan, []

    start = reached[-1]
    near_side = network.graph.reached(network.preferred, start)
    if goal is not None and plan.cause is None:
        far_side = network.graph.reached(network.preferred[:, ::-1], goal)
        lines = network.roads.geometry
        sides = (
            np.append(lines[s], lines[at.row]) for s, at in [(near_side, start), (far_side, goal)]
        )
        gap = shortest_gap(*sides, obstacles=joiner.obstacles)
        plan = replace(plan, cause=Cause.SEPARATED if gap is None else Cause.GAP, gap=gap)
    closest = _closest(network, joiner, start, near_side, point)
    return replace(plan, closest=network.place(closest)), [*reached, closest]


def _way_through(plan: Plan, network: Network, ends: Sequence[Spot]) -> Plan:
    """Name what stands on the best way, breaking the vehicle's rules only if nothing else helps."""
    clearing_s = network.length_m * CLEARING_S_PER_M
    effort_s = network.time_s + clearing_s * network.blocked
    way = network.graph.way(network.costs(effort_s, network.allowed), ends)
    if way is None:
        effort_s = effort_s + clearing_s * ~network.allowed
        costs = np.stack([effort_s, effort_s + clearing_s * network.oneway], axis=1)
        way = network.graph.way(costs, ends)
    if way is None:
        return plan

    pieces = network.pieces(way)
    blocked, barred = network.blocked[way.rows], ~network.allowed[way.rows]
    wrong_way = network.oneway[way.rows] & way.backward
    limits = np.where(wrong_way & ~barred, "one-way", network.limits[way.rows])
    causes = {Cause.BLOCKED: blocked, Cause.VEHICLE: barred, Cause.ONE_WAY: wrong_way}
    return replace(
        plan,
        cause=next((cause for cause, where in causes.items() if where.any()), None),
        blocked_by=stretches(pieces, blocked),
        limits=stretches(pieces.set(reason=limits), limits),
    )


def _closest(network: Network, joiner: Joiner, start: Spot, rows: np.ndarray, point: XY) -> Spot:
    # A one-way road that the start lies on is reachable only in part, so it is not among `rows`.
    ahead = joiner.spot_on(start.row, point)
    drivable = np.isfinite(Way.on(start.row, start.along, ahead.along).cost(network.preferred))
    spots = filter(None, [ahead if drivable else start, joiner.nearest(point, rows)])
    return min(spots, key=lambda spot: dist(network.place(spot), point))


def shortest_gap(
    near: np.ndarray, far: np.ndarray, *, obstacles: Obstacles
) -> shapely.LineString | None:
    """The shortest clear line from one set of roads to another, among their nearest samples."""
    (near_line, _, starts), (far_line, _, ends) = (
        samples(lines, max(shapely.length(lines).sum() / GAP_SAMPLES, GAP_SPACING_M))
        for lines in (near, far)
    )
    # Each sample of the smaller side is paired with its nearest on the other.
    if len(starts) <= len(ends):
        start, end = np.arange(len(starts)), KDTree(ends).query(starts)[1]
    else:
        start, end = KDTree(starts).query(ends)[1], np.arange(len(ends))
    order = np.argsort(np.hypot(*(starts[start] - ends[end]).T))[:GAP_SAMPLES]
    for batch in np.split(order, range(GAP_BATCH, len(order), GAP_BATCH)):
        clear = batch[obstacles.clear(starts[start[batch]], ends[end[batch]])]
        if len(clear):
            i, j = start[clear[0]], end[clear[0]]
            exact = shapely.shortest_line(near[near_line[i]], far[far_line[j]])
            exact_ends = shapely.get_coordinates(exact)
            if obstacles.clear(exact_ends[:1], exact_ends[1:])[0]:
                return exact
            return shapely.LineString([starts[i], ends[j]])
    return None
