"""The main screen: the map, the route panel, and the keys that join them."""

from dataclasses import dataclass, replace
from typing import ClassVar

import shapely
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Footer, Static

from fieldapp.routing.router import Router
from fieldapp.routing.vehicles import DEFAULT_VEHICLE, load_vehicles
from fieldapp.tui import bars
from fieldapp.tui.background import Lane, explain
from fieldapp.tui.camera import Point
from fieldapp.tui.dialogs import Choice, Help, Notes, TypePoints
from fieldapp.tui.map_view import MapView
from fieldapp.tui.palette import lacks_fine_glyphs, palette_for
from fieldapp.tui.progress_screen import Opened
from fieldapp.tui.route_panel import RoutePanel
from fieldapp.tui.trip import Question, Trip

_ROUTE_MARGIN = 0.3


class MapScreen(Screen[None]):
    AUTO_FOCUS = "MapView"
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (120, "wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "short"), (32, "tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("a", "set_start", "Start"),
        Binding("b", "set_goal", "Goal"),
        Binding("t", "type_points", "Type"),
        Binding("f", "fit", "Fit"),
        Binding("i", "toggle_before", "Before"),
        Binding("x", "blockage(1)", "Blocked"),
        Binding("o", "app.open", "Open"),
        Binding("question_mark,f1", "help", "Help", key_display="?"),
        Binding("q", "app.quit", "Quit"),
        Binding("X", "blockage(-1)", show=False),
        Binding("s", "swap", show=False),
        Binding("c", "clear", show=False),
        Binding("v", "vehicle", show=False),
        Binding("r", "next_route", show=False),
        Binding("n", "notes", show=False),
        Binding("pagedown", "scroll_panel(1)", show=False),
        Binding("pageup", "scroll_panel(-1)", show=False),
    ]

    @dataclass
    class Answered(Message, bubble=False):
        trip: Trip
        fit: bool

    def __init__(self, opened: Opened) -> None:
        super().__init__()
        self.opened = opened
        self.road_map = opened.drawing.road_map
        self.trip = Trip(Question(DEFAULT_VEHICLE))
        self.view = MapView(opened.drawing, plain=lacks_fine_glyphs())
        self.lane = Lane(self)
        self._routers: dict[str, Router] = {}  # only the lane's thread touches these
        self._tour: list[Point] = []
        self._tour_at: int | None = None
        self._problems: list[str] = []

    def compose(self) -> ComposeResult:
        with Horizontal(id="top", classes="bar"):
            if self.road_map.simulated:
                yield Static("SIMULATED: no real place", id="simulated")
            yield Static(self.opened.path.name, id="name", markup=False)
            yield Static(id="imagery")
        with Horizontal(id="middle"):
            yield self.view
            yield RoutePanel(self.road_map)
        yield Static(id="road", classes="bar")
        with Horizontal(id="place", classes="bar"):
            yield Static(id="position")
            yield Static(id="scale")
        yield Static(id="legend", classes="bar")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._ask(Question(DEFAULT_VEHICLE, self.opened.start, self.opened.goal))
        if self.opened.notes:
            self.app.push_screen(Notes("The map is ready", self.opened.notes))

    def action_set_start(self) -> None:
        self._ask(replace(self.trip.question, start=self.view.cursor))

    def action_set_goal(self) -> None:
        self._ask(replace(self.trip.question, goal=self.view.cursor))

    def action_swap(self) -> None:
        question = self.trip.question
        self._ask(replace(question, start=question.goal, goal=question.start))

    def action_clear(self) -> None:
        self._ask(Question(self.trip.question.vehicle))

    def action_type_points(self) -> None:
        question = self.trip.question

        def typed(points: tuple[Point | None, ...] | None) -> None:
            if points is not None:
                self._ask(Question(question.vehicle, *points), fit=True)
                if given := self.trip.question.points:
                    self.view.look_at(given[-1])

        dialog = TypePoints(self.road_map, question.start, question.goal, self.view.cursor)
        self.app.push_screen(dialog, typed)

    def action_vehicle(self) -> None:
        names = list(load_vehicles())

        def chosen(number: int | None) -> None:
            if number is not None:
                self._ask(replace(self.trip.question, vehicle=names[number]))

        current = names.index(self.trip.question.vehicle)
        self.app.push_screen(Choice("Travelling by", names, current), chosen)

    def action_next_route(self) -> None:
        count = len(self.trip.plan.routes) if self.trip.plan else 0
        if count > 1:
            self._show(replace(self.trip, choice=(self.trip.choice + 1) % count))
        elif count:
            self._say("There is no other route that is really different.")

    def action_fit(self) -> None:
        """The route if there is one; pressed again, the whole map."""
        before = self.view.camera
        if self.trip.plan:
            self.view.fit(self.trip.bounds, _ROUTE_MARGIN)
        if self.view.camera == before:
            self.view.fit(self.view.drawing.bounds)

    def action_toggle_before(self) -> None:
        if self.road_map.before:
            self.view.toggle_before()
        else:
            self._say("This map was made without an image from before the disaster.")

    def action_blockage(self, step: int) -> None:
        """Visit what is in the way; failing that, every blockage, nearest the route first."""
        if self._tour_at is None:
            near = self.trip.route.geometry if self.trip.route else shapely.Point(self.view.cursor)
            self._tour = self.trip.obstacles or self.view.drawing.blockages(near)
        if not self._tour:
            self._say("No road on this map is marked as blocked.")
            return
        at = min(step, 0) if self._tour_at is None else self._tour_at + step
        self._tour_at = at % len(self._tour)
        self.view.look_at(self._tour[self._tour_at], closely=True)

    def action_scroll_panel(self, pages: int) -> None:
        self.query_one(RoutePanel).turn(pages)

    def action_notes(self) -> None:
        made = [f"Made with the model {self.road_map.model}."] if self.road_map.model else []
        notes = self.opened.notes or (str(self.opened.path.absolute()), *made)
        self.app.push_screen(Notes("Notes on this map", [*self._problems, *notes]))

    def action_help(self) -> None:
        self.app.push_screen(Help())

    def on_map_view_picked(self, message: MapView.Picked) -> None:
        """With both points set, a click only inspects: it must not cost the user their route."""
        question = self.trip.question
        if question.start is None and not message.right_button:
            self._ask(replace(question, start=message.point))
        elif question.goal is None or message.right_button:
            self._ask(replace(question, goal=message.point))

    def on_map_view_changed(self) -> None:
        view, has_before = self.view, self.road_map.before is not None
        road = bars.road_under(view.drawing, view.camera, view.cursor, palette_for(self.app))
        if self._tour_at is not None and view.cursor == self._tour[self._tour_at]:
            road = bars.counted(self._tour_at, len(self._tour), road)
        image = bars.imagery_label(view.backdrop, before=view.showing_before, has_before=has_before)
        for name, text in (
            ("road", road),
            ("position", bars.position(view.drawing, view.camera, view.cursor)),
            ("scale", bars.scale_bar(view.camera)),
            ("imagery", image),
            ("legend", bars.legend(palette_for(self.app), plain=view.plain)),
        ):
            line = self.query_one(f"#{name}", Static)
            if line.content != text:
                line.update(text, layout=name in ("scale", "imagery"))
        picture = view.backdrop.latest
        if picture and picture.problem and picture.problem not in self._problems:
            self._problems.append(picture.problem)
            self.notify(picture.problem, severity="warning", timeout=10, markup=False)

    def on_map_screen_answered(self, message: Answered) -> None:
        if message.trip.question == self.trip.question:
            self._show(message.trip)
            if message.fit and message.trip.plan:
                self.view.fit(message.trip.bounds, _ROUTE_MARGIN)

    def _ask(self, question: Question, *, fit: bool = False) -> None:
        self._show(Trip(question))
        self.lane.run(lambda: self.Answered(self._answer(question), fit))

    def _answer(self, question: Question) -> Trip:
        """Runs in the lane. The router is built while the user is still choosing points."""
        try:
            if question.vehicle not in self._routers:
                self._routers[question.vehicle] = Router(self.road_map, question.vehicle)
            if len(question.points) < 2:
                return Trip(question)
            return Trip(question, self._routers[question.vehicle].plan(question.points))
        except Exception as error:  # shown in place of the route
            return Trip(question, problem=explain(error))

    def _show(self, trip: Trip) -> None:
        self.trip, self._tour_at = trip, None
        self.view.show(trip.overlay)
        self.query_one(RoutePanel).show(trip)

    def _say(self, text: str) -> None:
        self.notify(text, markup=False)
