"""Finding things on the map, and choosing what it shows."""

from typing import TYPE_CHECKING

from fieldapp.routing.points import read_point
from fieldapp.tui.camera import Point
from fieldapp.tui.dialogs import Menu, Notes, Option, Search

if TYPE_CHECKING:
    from fieldapp.tui.map_screen import MapScreen

_LAYERS = {
    "imagery": ("i", "Imagery"),
    "hazards": ("h", "Water, debris, cloud and closed areas"),
    "speeds": ("s", "Speed colours"),
    "places": ("l", "Places"),
    "names": ("n", "Names of places"),
    "plain": ("p", "Plain lines, for a font without Braille"),
    "pixels": ("r", "Real pixels"),
}


async def go_to(screen: "MapScreen") -> None:
    road_map = screen.road_map

    def find(typed: str) -> list[Option[Point]]:
        return [Option(typed, read_point(typed, road_map).xy)] if typed else []

    example = "A place's name, or a position in any notation"
    if place := await screen.choose(Search("Find", example, find)):
        screen.view.look_at(place, closely=True)
        screen.say("a starts here, b ends here, r reports here.")


async def switch_layers(screen: "MapScreen") -> None:
    view = screen.view
    options = [
        Option(f"[{'on' if getattr(view.shown, layer) else '  '}] {title}", layer, key)
        for layer, (key, title) in _LAYERS.items()
        if layer != "pixels" or view.graphics
    ]
    intro = "Roads, doubts and blockages always show."
    if layer := await screen.choose(Menu("Layers", options, intro=intro)):
        toggle(screen, layer)


def toggle(screen: "MapScreen", layer: str) -> None:
    value = not getattr(screen.view.shown, layer)
    screen.view.switch(**{layer: value})
    if layer in ("plain", "pixels"):  # these belong to the terminal, not to the map
        screen.preferences.set(**{layer: value})


def toggle_before(screen: "MapScreen") -> None:
    if screen.road_map.before:
        screen.view.switch(before=not screen.view.shown.before, imagery=True)
    else:
        screen.say("This map was made without an image from before the disaster.")


def show_notes(screen: "MapScreen") -> None:
    model, opened = screen.road_map.model, screen.opened
    made = [f"Made with the model {model}."] if model else []
    notes = opened.notes or (str(opened.path.absolute()), *made)
    screen.app.push_screen(Notes("Notes on this map", [*screen.problems, *notes]))
