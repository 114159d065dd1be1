"""The layout of the demo's made-up river town, in metres east and north of its south-west corner.

The plan is fixed, so that every seed tells the same story: the flood cuts the low bridge's
approaches and the hamlet's lane, and leaves the main road's high bridge. The seed bends it.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import shapely
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

Point = tuple[float, float]

SIZE_M = (1000.0, 750.0)
RIVER_WIDTH_M = 28.0
ABUTMENT_M = 7.0  # how far a bridge's deck runs on over each bank
PARAPET_M = 1.2
STEPS = 16  # vertices between two waypoints

# fmt: off
# Width in metres, paved, and waypoints. Roads join where they name the same waypoint.
_ROADS: list[tuple[float, bool, list[Point]]] = [
    # The main road over the high bridge, and the street over the low one.
    (11, True, [(0, 560), (130, 575), (250, 590), (360, 600), (505, 603), (630, 595), (740, 580),
                (850, 560), (1000, 545)]),
    (8.5, True, [(120, 320), (240, 312), (295, 309), (350, 308), (420, 308), (560, 312),
                 (640, 318), (745, 325), (800, 329), (855, 335)]),
    # West bank.
    (7.5, True, [(130, 575), (112, 450), (120, 320), (145, 205)]),
    (8, True, [(250, 195), (240, 312), (243, 452), (250, 590), (256, 665), (305, 700), (358, 670),
               (360, 600), (352, 455), (350, 308), (355, 200)]),
    (7, True, [(112, 450), (243, 452), (352, 455), (415, 445), (436, 385), (420, 308), (405, 235),
               (355, 200), (250, 195), (145, 205)]),
    # East bank.
    (7.5, True, [(630, 595), (640, 460), (640, 318), (662, 252), (738, 238)]),
    (8, True, [(1000, 668), (900, 678), (800, 694), (748, 662), (740, 580), (742, 455), (745, 325),
               (738, 238)]),
    (7.5, True, [(850, 560), (862, 450), (855, 335), (822, 258), (738, 238)]),
    (7, True, [(640, 460), (742, 455), (862, 450)]),
    # The hamlet's only road, and the farm track.
    (7, True, [(738, 238), (726, 160), (748, 88), (820, 62), (915, 74)]),
    (4.5, False, [(130, 575), (132, 630), (104, 672), (70, 690)]),
]
_RIVER: list[Point] = [
    (570, 800), (522, 690), (505, 603), (535, 500), (522, 410), (486, 310), (490, 220), (545, 130),
    (540, 50), (495, -50),
]
_FLOOD: list[Point] = [
    (505, 555), (470, 510), (410, 475), (388, 405), (382, 330), (384, 260), (338, 175), (375, 110),
    (430, 50), (420, -40), (600, -40), (615, 65), (660, 122), (740, 136), (825, 142), (868, 172),
    (805, 202), (725, 208), (684, 240), (668, 310), (618, 375), (600, 450), (574, 520), (505, 555),
]
# fmt: on
_START, _GOAL, _CUT_OFF, _CLOUD = (295, 309), (800, 329), (820, 62), (905, 682)


@dataclass(frozen=True, eq=False)
class Town:
    """What is where. `road_widths_m` and `paved` hold one value for each road, or one for all.

    `roads` share an end point wherever they connect. `flood` is all the water after the event, the
    river included, without the bridges' decks. `cloud` appears only over the flooded town.
    """

    size_m: tuple[float, float] = SIZE_M
    roads: np.ndarray = field(default_factory=lambda: np.empty(0, object))
    road_widths_m: np.ndarray = field(default_factory=lambda: np.array(8.0))
    paved: np.ndarray = field(default_factory=lambda: np.array(True))
    river: shapely.Geometry = field(default_factory=shapely.Polygon)
    flood: shapely.Geometry = field(default_factory=shapely.Polygon)
    cloud: shapely.Geometry = field(default_factory=shapely.Polygon)
    start: Point = (0.0, 0.0)
    goal: Point = (0.0, 0.0)
    cut_off: Point = (0.0, 0.0)

    def __post_init__(self) -> None:
        roads = np.asarray(self.roads, object)
        object.__setattr__(self, "roads", roads)
        for name, kind in (("road_widths_m", float), ("paved", bool)):
            object.__setattr__(self, name, np.full(len(roads), getattr(self, name), kind))


def make_town(seed: int = 0) -> Town:
    """A town on both banks of a river, where a flood forces a detour and cuts off a hamlet."""
    rng = np.random.default_rng(seed)
    phases = rng.uniform(0, 2 * np.pi, 2)

    def bend(points: list[Point]) -> np.ndarray:
        # A function of place alone, so junctions hold. It fades out so that roads reach the edge.
        xy = np.array(points, float)
        return xy + 9 * np.sin(xy[:, ::-1] / 85 + phases) * np.sin(np.pi * xy / SIZE_M)

    uses = Counter(point for _, _, waypoints in _ROADS for point in waypoints)
    pieces = []
    for width_m, is_paved, waypoints in _ROADS:
        curve = _curve(bend(waypoints))
        cuts = {0, len(waypoints) - 1} | {i for i, at in enumerate(waypoints) if uses[at] > 1}
        for first, last in pairwise(sorted(cuts)):
            line = shapely.LineString(curve[first * STEPS : last * STEPS + 1])
            pieces.append((line, width_m, is_paved))
    roads, widths_m, paved = (np.array(column) for column in zip(*pieces, strict=True))

    frame = shapely.box(0, 0, *SIZE_M)
    channel = shapely.LineString(_curve(bend(_RIVER))).buffer(RIVER_WIDTH_M / 2)
    river = _ragged(channel, 1.2, rng) & frame
    spill = _ragged(shapely.Polygon(_curve(bend(_FLOOD))), 4.0, rng)
    decks = shapely.union_all(bridge_decks(roads, widths_m, river))
    cloud = shapely.transform(shapely.Point(0, 0).buffer(1), lambda xy: xy * (58, 40) + _CLOUD)
    start, goal, cut_off = ((x, y) for x, y in bend([_START, _GOAL, _CUT_OFF]).round(3).tolist())
    return Town(
        size_m=SIZE_M,
        roads=roads,
        road_widths_m=widths_m,
        paved=paved,
        river=river,
        flood=((spill | river.buffer(2)) & frame) - decks,
        cloud=_ragged(cloud, 4.0, rng),
        start=start,
        goal=goal,
        cut_off=cut_off,
    )


def bridge_decks(roads: np.ndarray, widths_m: np.ndarray, river: shapely.Geometry) -> np.ndarray:
    """The outline, parapets included, of each road where it crosses the river."""
    crossing = shapely.intersects(roads, river)
    spans = shapely.intersection(roads[crossing], river.buffer(ABUTMENT_M))
    return shapely.buffer(spans, widths_m[crossing] / 2 + PARAPET_M, cap_style="flat")


def _curve(waypoints: np.ndarray) -> np.ndarray:
    """A smooth line whose every `STEPS`th vertex is a waypoint, to the millimetre."""
    knots = np.append(0, np.cumsum(np.hypot(*np.diff(waypoints, axis=0).T)))
    along = np.interp(np.arange((len(knots) - 1) * STEPS + 1) / STEPS, range(len(knots)), knots)
    points = CubicSpline(knots, waypoints, bc_type="natural")(along)
    points[::STEPS] = waypoints
    return points.round(3)


def _ragged(shape: shapely.Polygon, by_m: float, rng: np.random.Generator) -> shapely.Geometry:
    """Give a smooth outline the bays and spits of a natural one."""
    along_m = np.arange(0, shape.length, 2)
    points = shapely.get_coordinates(shapely.line_interpolate_point(shape.exterior, along_m))
    for smoothing, size_m in ((7, by_m), (1.5, by_m / 3)):
        wobble = gaussian_filter1d(rng.normal(size=points.shape), smoothing, axis=0, mode="wrap")
        points += wobble * size_m / wobble.std()
    return shapely.make_valid(shapely.Polygon(points), method="structure", keep_collapsed=False)
