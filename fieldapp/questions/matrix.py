"""Travel times between places."""

from collections.abc import Sequence

import numpy as np

from fieldapp.errors import InputError
from fieldapp.questions.places import saved_places, split_outside
from fieldapp.questions.results import Matrix, Place, Trip
from fieldapp.questions.sites import Sites
from fieldapp.routing.router import Router

MOST_ORIGINS, MOST_TRIPS = 1000, 250_000


def matrix(
    router: Router, origins: Sequence[Place] = (), goals: Sequence[Place] = (), kind: str = ""
) -> Matrix:
    """From each origin to each goal. A side left empty is the map's places, or those of `kind`.

    On a map with no places, it is the same as the other side.
    """
    saved = saved_places(router.road_map, kind)
    origins, goals = origins or saved or goals, goals or saved or origins
    if not origins:
        raise InputError(
            "There are no places to find times between. Add some to the map with"
            " `fieldapp import`, or give points with --from and --to."
        )
    inside, outside = split_outside(list(dict.fromkeys([*origins, *goals])), router.road_map)
    site_of = {place: site for site, place in enumerate(inside)}
    origins, goals = (tuple(filter(site_of.__contains__, side)) for side in (origins, goals))
    if len(origins) > MOST_ORIGINS or len(origins) * len(goals) > MOST_TRIPS:
        raise InputError(
            f"A matrix of {len(origins):,} by {len(goals):,} places is too large: the most is"
            f" {MOST_ORIGINS:,} origins and {MOST_TRIPS:,} times. Choose fewer, by kind or by name."
        )

    sites = Sites(router, inside)
    columns = np.array([site_of[goal] for goal in goals], int)

    def row(site: int) -> tuple[Trip, ...]:
        if sites.joined[site]:
            return tuple(sites.trips(site, sites.start(site), columns))
        return tuple(Trip(goal, sites.faults[site]) for goal in goals)

    trips = tuple(row(site_of[origin]) for origin in origins)
    return Matrix(router.vehicle, origins, goals, trips, outside)
