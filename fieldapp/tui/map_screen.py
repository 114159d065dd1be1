"""The main screen: the map, the panel beside it, and the keys that join them."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from inspect import isawaitable
from typing import ClassVar, TypeVar

import shapely
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.screen import Screen
from textual.widgets import OptionList, Static

from fieldapp.maps.roadmap import RoadMap
from fieldapp.routing.vehicles import DEFAULT_VEHICLE
from fieldapp.tui import actions, bars
from fieldapp.tui.background import Lane, explain, in_background
from fieldapp.tui.camera import Point
from fieldapp.tui.cells import Overlay
from fieldapp.tui.chart import Chart
from fieldapp.tui.desk import Desk, Opened
from fieldapp.tui.dialogs import Notes
from fieldapp.tui.graphics import Graphics
from fieldapp.tui.guard import Guarded
from fieldapp.tui.map_view import MapView
from fieldapp.tui.modes import Flow, Listing, Sketch
from fieldapp.tui.palette import Layers, lacks_fine_glyphs, palette_for
from fieldapp.tui.preferences import Preferences
from fieldapp.tui.route_panel import RoutePanel
from fieldapp.tui.trip import ROUTE_MARGIN, Question, Trip

Result = TypeVar("Result")


class MapScreen(Guarded, Screen[None]):
    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "narrow"), (120, "wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "short"), (32, "tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, f"key('{key}')", priority=True) for key in actions.KEYS
    ]

    @dataclass
    class Answered(Message, bubble=False):
        trip: Trip
        road_map: RoadMap
        fit: bool

    @dataclass
    class Charted(Message, bubble=False):
        chart: Chart

    def __init__(self, opened: Opened, preferences: Preferences, graphics: Graphics | None) -> None:
        super().__init__()
        self.opened, self.preferences = opened, preferences
        self.desk = Desk(opened.path, opened.chart.road_map)
        kept = preferences.kept
        plain = lacks_fine_glyphs() if kept.plain is None else kept.plain
        self.view = MapView(opened.chart, Layers(plain=plain, pixels=kept.pixels), graphics)
        self.panel = RoutePanel()
        self.trip = Trip(Question(DEFAULT_VEHICLE))
        self.mode: Listing | Sketch | None = None
        self.tour: tuple[list[Point], int] | None = None  # blockages, and the one being visited
        self.problems: list[str] = []
        self.lane, self._chart_lane = Lane(self), Lane(self)
        self._notice = ""
        self._list_again: tuple[Flow, int] | None = None

    @property
    def road_map(self) -> RoadMap:
        return self.desk.road_map

    def compose(self) -> ComposeResult:
        with Horizontal(id="top", classes="bar"):
            if self.road_map.simulated:
                yield Static("SIMULATED: no real place", id="simulated")
            yield Static(bars.printable(self.opened.path.name), id="name", markup=False)
            yield Static(id="imagery")
        with Horizontal(id="middle"):
            yield self.view
            yield self.panel
        yield Static(id="road", classes="bar")
        with Horizontal(id="place", classes="bar"):
            yield Static(id="position")
            yield Static(id="scale")
        yield Static(id="legend", classes="bar")
        yield Static(id="keys", classes="bar")

    def on_mount(self) -> None:
        self.ask(Question(DEFAULT_VEHICLE, self.opened.start, self.opened.goal))
        if self.opened.notes:
            self.app.push_screen(Notes("The map is ready", self.opened.notes))

    async def action_key(self, key: str) -> None:
        if action := actions.for_key(self.mode, key):
            self.say("")
            self.start(action.run)
            await asyncio.sleep(0)  # lets a flow open its dialog before the next key is read

    def start(self, flow: Flow) -> None:
        if isawaitable(rest := flow(self)):
            self.run_worker(rest)

    def say(self, notice: str) -> None:
        """One short line in place of the legend, until the next key."""
        if notice != self._notice:
            self._notice = notice
            self.show_bars()

    def choose(self, dialog: Screen[Result]) -> Awaitable[Result]:
        return self.app.push_screen_wait(dialog)

    async def work_out(self, doing: str, job: Callable[[], Result]) -> Result:
        self.say(f"{doing}...")
        try:
            return await in_background(job)
        finally:
            self.say("")

    def ask(self, question: Question, *, fit: bool = False) -> None:
        self._list_again = None
        if isinstance(self.mode, Listing):
            self.mode = None
        self.show(Trip(question))
        road_map = self.road_map
        self.lane.run(lambda: self.Answered(self._answer(question), road_map, fit))

    def ask_again(self, question: Question) -> None:
        """Drop every answer at once, an open list too, and work each out again."""
        listing, at = self.mode, self.panel.entries.highlighted or 0
        self.ask(question)
        if isinstance(listing, Listing):
            self._list_again = (listing.again, at)

    def change_map(self, road_map: RoadMap) -> None:
        self.desk.road_map = road_map
        self.ask_again(self.trip.question)

    def enter(self, mode: Listing | Sketch | None) -> None:
        at = self._list_again[1] if self._list_again else 0
        self.mode, self._list_again = mode, None
        self.show(self.trip)
        if isinstance(mode, Listing) and mode.entries:
            self.panel.entries.highlighted = min(at, len(mode.entries) - 1)
            if not mode.bands:  # which are best seen whole
                self.follow_list()

    def follow_list(self) -> None:
        at, listing = self.panel.entries.highlighted, self.mode
        if isinstance(listing, Listing) and at is not None and (to := listing.entries[at].place):
            self.view.look_at(to, closely=not listing.bands)

    def show(self, trip: Trip) -> None:
        self.trip, self.tour, mode = trip, None, self.mode
        overlay = trip.overlay
        if isinstance(mode, Listing) and not mode.of_route:
            overlay = Overlay(labels=mode.pins, bands=mode.bands)
        elif isinstance(mode, Sketch) and mode.points:
            ring = mode.points[:1] if mode.is_area else mode.points[-1:]
            overlay = replace(overlay, sketch=(shapely.LineString([*mode.points, *ring]),))
        self.view.show(overlay)
        self.panel.show(trip, mode, self.road_map)
        self.show_bars()

    def show_bars(self) -> None:
        view, palette = self.view, palette_for(self.app)
        road = bars.road_under(view.chart, view.camera, view.cursor, palette)
        if self.tour and view.cursor == self.tour[0][self.tour[1]]:
            road = bars.counted(self.tour[1], len(self.tour[0]), road)
        notice = Text(f" {bars.printable(self._notice)} ", "bold reverse")
        notation = self.preferences.kept.notation
        for name, text in (
            ("road", road),
            ("position", bars.position(view.chart, view.camera, view.cursor, notation)),
            ("scale", bars.scale_bar(view.camera)),
            ("imagery", bars.imagery_label(view.backdrop, view.shown, self.road_map)),
            ("legend", notice if self._notice else bars.legend(view.chart, view.shown, palette)),
            ("keys", bars.footer(actions.in_footer(self.mode), self.size.width - 1)),
        ):
            line = self.query_one(f"#{name}", Static)
            if line.content != text:
                line.update(text, layout=name == "imagery" and len(text) != len(str(line.content)))

    def on_option_list_option_selected(self, message: OptionList.OptionSelected) -> None:
        self.follow_list()

    def on_map_view_picked(self, message: MapView.Picked) -> None:
        self.start(actions.clicked(self.mode, message.right_button))

    def on_map_view_changed(self) -> None:
        self.show_bars()
        picture = self.view.backdrop.latest
        if picture and picture.problem and picture.problem not in self.problems:
            self.problems.append(picture.problem)
            self.notify(picture.problem, severity="warning", timeout=10, markup=False)

    def on_map_screen_answered(self, message: Answered) -> None:
        road_map = message.road_map
        if message.trip.question != self.trip.question or road_map is not self.road_map:
            return
        self.show(message.trip)
        if message.fit and message.trip.plan:
            self.view.fit(message.trip.bounds, ROUTE_MARGIN)
        if road_map is not self.view.chart.road_map:  # the route is more urgent than the picture
            self.call_after_refresh(self._chart_lane.run, lambda: self.Charted(Chart(road_map)))
        if self._list_again:
            self.start(self._list_again[0])

    def on_map_screen_charted(self, message: Charted) -> None:
        self.view.rechart(message.chart)

    def _answer(self, question: Question) -> Trip:
        """Runs in the lane. The router is built while the user is still choosing points."""
        try:
            router = self.desk.router(question.vehicle)
            return Trip(question, router.plan(question.points) if question.is_whole else None)
        except Exception as error:  # shown in place of the route
            return Trip(question, problem=explain(error))
