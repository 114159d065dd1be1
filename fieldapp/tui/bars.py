"""The lines above and below the map: what is shown, what is under the cursor, and the legend."""

from math import floor, log10
from unicodedata import category

from rich.text import Text

from fieldapp.maps.drawing import (
    BLOCKED_CLASS,
    SPEED_STEPS_KMH,
    SUSPECT_CLASS,
    UNSEEN_CLASS,
    Drawing,
)
from fieldapp.maps.roadmap import BLOCKED, OPEN, SUSPECT, UNSEEN
from fieldapp.tui.backdrop import Backdrop
from fieldapp.tui.camera import Camera, Point
from fieldapp.tui.palette import BLACK, HAZARD_SIGNS, STATUS_SIGNS, WHITE, Palette, ink_on, style

_LONGEST_SCALE_CELLS = 16


def status_sign(status: str, palette: Palette) -> Text:
    """A status's sign as it looks on the map."""
    if status == OPEN:
        return Text("─", style(palette.speeds[2], None, True))
    if status == UNSEEN:
        return Text(STATUS_SIGNS[UNSEEN_CLASS], style(palette.unseen, None, True))
    if status == SUSPECT:
        return Text(STATUS_SIGNS[SUSPECT_CLASS], style(palette.suspect, None, True))
    return Text(STATUS_SIGNS[BLOCKED_CLASS], style(ink_on(palette.blocked), palette.blocked, True))


def legend(palette: Palette, *, plain: bool) -> Text:
    text = Text()
    for status in (BLOCKED, SUSPECT, UNSEEN):
        text += Text.assemble(status_sign(status, palette), f" {status} ")
    for kind, sign in HAZARD_SIGNS.items():
        text += Text.assemble((sign, style(palette.hazard(kind), None, True)), f" {kind} ")
    text.append(" open ")
    for colour, step in zip(palette.speeds, (*SPEED_STEPS_KMH, " km/h"), strict=True):
        text += Text.assemble(("──" if plain else "⠒⠒", style(colour, None, True)), str(step))
    return text


def imagery_label(backdrop: Backdrop, *, before: bool, has_before: bool) -> Text:
    """Which image is on the screen, and its date."""
    picture = backdrop.latest
    if not backdrop.records:
        when = "none in this map"
    elif picture is None:
        when = "loading"
    elif not picture.days:
        when = "MISSING" if picture.problem else "none here"
    else:
        oldest, newest = (picture.days[at] or "date unknown" for at in (0, -1))
        when = oldest if oldest == newest else f"{oldest} to {newest}"
    if before:
        return Text(f" BEFORE image: {when}; roads as now ", style(BLACK, WHITE, True))
    return Text.assemble(("AFTER image" if has_before else "Image", "bold"), f": {when} ")


def scale_bar(camera: Camera) -> Text:
    longest_m = camera.cell_m * _LONGEST_SCALE_CELLS
    power = 10 ** floor(log10(longest_m))
    length_m = next(step * power for step in (5, 2, 1) if step * power <= longest_m)
    label = f"{length_m / 1000:g} km" if length_m >= 1000 else f"{length_m:g} m"
    # The ticks stand in the middles of their cells, so the bar takes one cell more than it spans.
    return Text(f"{label} ├{'─' * (round(length_m / camera.cell_m) - 1)}┤ N↑")


def position(drawing: Drawing, camera: Camera, cursor: Point) -> Text:
    """The cursor's place, the hazards there, and when its road was observed."""
    lat, lon = drawing.road_map.lat_lon(*cursor)
    box = camera.cell_box(cursor)
    parts = [f"{lat:.5f}, {lon:.5f}"]
    if (row := drawing.road_in(box)) is not None:
        seen = drawing.road_map.roads["observed_at"][row]
        parts.append(f"seen {seen[:10]} {seen[11:16]} UTC" if seen else "never seen")
    return Text("  ".join(parts + drawing.hazards_in(box)))


def road_under(drawing: Drawing, camera: Camera, cursor: Point, palette: Palette) -> Text:
    row = drawing.road_in(camera.cell_box(cursor))
    if row is None:
        return Text("No road under the cursor", "dim")
    status, reason, speed_kmh, name = (
        drawing.road_map.roads[column][row] for column in ("status", "reason", "speed_kmh", "name")
    )
    # The speed of a road that cannot be driven would only mislead.
    speed = f"{speed_kmh:.0f} km/h" if status in (OPEN, SUSPECT, UNSEEN) else ""
    details = "".join(f"  {printable(part)}" for part in (reason, speed, name) if part)
    return Text.assemble(status_sign(status, palette), (f" {str(status).upper()}", "bold"), details)


def counted(number: int, total: int, road: Text) -> Text:
    return Text.assemble((f"{number + 1} of {total}  ", "bold"), road)


def printable(text: str) -> str:
    """Text from a file, without the control codes and stray bytes that would upset a terminal."""
    return "".join(" " if category(c) in ("Cc", "Cs") else c for c in text)
