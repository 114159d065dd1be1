"""Small windows over the map: help, notes, a choice from a list, and typed points."""

from collections.abc import Sequence
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Label, OptionList, Static

from fieldapp.errors import InputError
from fieldapp.maps.roadmap import BLOCKED, OPEN, SUSPECT, UNSEEN, RoadMap
from fieldapp.routing.points import read_point
from fieldapp.tui.bars import status_sign
from fieldapp.tui.camera import Point
from fieldapp.tui.palette import palette_for, style

_KEYS = (
    (("arrows", "move the cursor"), ("a  b", "start, goal at the cursor")),
    (("h j k l", "pan (or shift+arrows)"), ("enter", "set the missing point")),
    (("+  -", "zoom in, out"), ("t", "type the points")),
    (("f", "fit the route, the map"), ("s  c", "swap, clear the points")),
    (("i", "image before, after"), ("v", "choose the vehicle")),
    (("p", "plain lines, no Braille"), ("r", "next route")),
    (("n", "notes on this map"), ("x  X", "next, previous blockage")),
    (("o  q", "open another, quit"), ("pgdn", "scroll the route panel")),
)
_STATUSES = {
    OPEN: "seen and clear; its colour is its speed",
    BLOCKED: "never used by a route, and never hidden by zooming out",
    SUSPECT: "some sign of damage, or a guessed link: check first",
    UNSEEN: "under cloud or trees, or not in the image: check first",
}


class Sheet(ModalScreen[None]):
    """Something to read."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,enter,q,question_mark,n", "dismiss", show=False)
    ]

    def on_click(self) -> None:
        self.dismiss()


class Notes(Sheet):
    def __init__(self, heading: str, notes: Sequence[str]) -> None:
        super().__init__()
        self._heading, self._notes = heading, notes

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="card") as card:
            card.border_subtitle = "Enter to see the map"
            yield Label(self._heading, classes="heading", markup=False)
            for note in self._notes:
                yield Label(note, classes="note", markup=False)


class Help(Sheet):
    def compose(self) -> ComposeResult:
        palette = palette_for(self.app)
        keys, signs = Table.grid(padding=(0, 2)), Table.grid(padding=(0, 1))
        for (key, does), (other, other_does) in _KEYS:
            keys.add_row(Text(key, "bold"), does, Text(other, "bold"), other_does)
        for status, meaning in _STATUSES.items():
            signs.add_row(status_sign(status, palette), Text(status, "bold"), meaning)
        route = "between A and B; a line of : is an unchecked walk"
        signs.add_row(Text("━", style(palette.route)), Text("route", "bold"), route)
        with VerticalScroll(classes="card") as card:
            card.border_subtitle = "Esc to close"
            yield Label("Keys and signs", classes="heading")
            yield Static(keys, classes="note")
            yield Label(
                "Mouse: drag pans, wheel zooms, click sets a point, right click the goal.",
                classes="note",
            )
            yield Static(signs)


class Choice(ModalScreen[int | None]):
    """Dismissed with the number of the option chosen."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", show=False)]

    def __init__(self, heading: str, options: Sequence[str], current: int) -> None:
        super().__init__()
        self._heading, self._options, self._current = heading, options, current

    def compose(self) -> ComposeResult:
        with Vertical(classes="card narrow") as card:
            card.border_subtitle = "Enter to choose, Esc to cancel"
            yield Label(self._heading, classes="heading")
            yield OptionList(*(Text(f" {option}") for option in self._options), compact=True)

    def on_mount(self) -> None:
        self.query_one(OptionList).highlighted = self._current

    def on_option_list_option_selected(self, message: OptionList.OptionSelected) -> None:
        self.dismiss(message.option_index)


class TypePoints(ModalScreen[tuple[Point | None, ...] | None]):
    """Dismissed with the start and the goal."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss(None)", show=False),
        Binding("down", "app.focus_next", show=False),
        Binding("up", "app.focus_previous", show=False),
    ]

    def __init__(
        self, road_map: RoadMap, start: Point | None, goal: Point | None, near: Point
    ) -> None:
        super().__init__()
        self._road_map, self._near = road_map, near
        self._points = [start, goal]

    def compose(self) -> ComposeResult:
        example = self._text(self._near)
        with Vertical(classes="card") as card:
            card.border_subtitle = "Enter to accept, Esc to cancel"
            yield Label("Where from, and where to?", classes="heading")
            for label, point in zip(("A  Start", "B  Goal"), self._points, strict=True):
                with Horizontal(classes="field"):
                    yield Label(label)
                    yield Input(self._text(point), compact=True)
            yield Label(f"Such as {example}; or in degrees, MGRS, UTM or Plus Code", classes="hint")
            yield Label(id="problem", classes="problem", markup=False)

    def on_input_submitted(self, message: Input.Submitted) -> None:
        fields = list(self.query(Input))
        asked = fields.index(message.input) + 1
        for number, field in enumerate(fields[:asked]):
            try:
                self._points[number] = self._read(field.value.strip(), self._points[number])
                field.value = self._text(self._points[number])  # shows how it was understood
            except InputError as error:
                self.query_one("#problem", Label).update(str(error))
                field.focus()
                return
        self.query_one("#problem", Label).update("")
        if asked < len(fields):
            fields[asked].focus()
        else:
            self.dismiss(tuple(self._points))

    def _read(self, text: str, point: Point | None) -> Point | None:
        if text == self._text(point):
            return point  # rounding could move it to the other side of a blockage
        if not text:
            return None
        reading = read_point(text, self._road_map)
        if reading.note:
            self.notify(reading.note, timeout=10, markup=False)
        return reading.xy

    def _text(self, point: Point | None) -> str:
        return "{:.5f}, {:.5f}".format(*self._road_map.lat_lon(*point)) if point else ""
