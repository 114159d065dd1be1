"""The panel beside the map: the verdict first, then the figures, then what to check."""

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Static

from fieldapp.maps.roadmap import RoadMap
from fieldapp.routing.results import ALL_OPEN, CHECK_FIRST, NO_ROUTE, Plan, Route, Stretch
from fieldapp.routing.wording import (
    NOTABLE_DELAY_S,
    describe,
    distance,
    minutes,
    position,
    stretch_line,
    travelling,
)
from fieldapp.tui.bars import printable, status_sign
from fieldapp.tui.palette import BLACK, KEY, PIN, palette_for, style
from fieldapp.tui.trip import Trip

_VERDICTS = {ALL_OPEN: "open", CHECK_FIRST: "check", NO_ROUTE: "none"}


class RoutePanel(Vertical):
    def __init__(self, road_map: RoadMap) -> None:
        super().__init__()
        self._road_map = road_map

    def compose(self) -> ComposeResult:
        yield Static(id="verdict", markup=False)
        with VerticalScroll(can_focus=False):
            yield Static(id="answer")

    def show(self, trip: Trip) -> None:
        if trip.plan and trip.route:
            verdict, lines = trip.route.verdict, self._route(trip.plan, trip.route, trip.choice)
        elif trip.plan:
            verdict, lines = NO_ROUTE, self._no_route(trip.plan)
        elif trip.problem:
            verdict, lines = "CANNOT PLAN", [Text(printable(trip.problem))]
        elif len(trip.question.points) == 2:
            verdict, lines = "Finding a route", []
        else:
            verdict, lines = "Plan a route", _steps(trip)
        heading = self.query_one("#verdict", Static)
        heading.update(verdict)
        heading.set_classes(_VERDICTS.get(verdict, "none" if trip.problem else ""))
        self.query_one("#answer", Static).update(Text("\n").join([*lines, *self._question(trip)]))
        self.query_one(VerticalScroll).scroll_home(animate=False)

    def turn(self, pages: int) -> None:
        scroll = self.query_one(VerticalScroll)
        scroll.scroll_relative(y=pages * (scroll.size.height - 1), animate=False)

    def _route(self, plan: Plan, route: Route, choice: int) -> list[Text]:
        low, high = map(minutes, route.time_range_s)
        figures = f"{distance(route.distance_m)}   {minutes(route.time_s)}"
        lines = [Text(figures, "bold")]
        if low != high:
            lines.append(Text(f"{low} to {high}"))
        if route.delay_s >= NOTABLE_DELAY_S:
            lines.append(Text(f"Delay: {minutes(route.delay_s)}"))
        if len(plan.routes) > 1:
            lines.append(_key("r", f"route {choice + 1} of {len(plan.routes)}"))
        if route.doubtful:
            other = next((n for n, way in enumerate(plan.routes, 1) if way is plan.all_open), None)
            offer = f"Route {other} is all open." if other else "No route is all open."
            lines += [Text(offer), _title(f"Check {distance(route.uncertain_m)} of road")]
        for name, hop in zip("AB", route.hops, strict=True):
            if hop.is_walk:  # listed first, since it may be the only reason for CHECK FIRST
                walk = f"{distance(hop.length_m)} unverified walk at {name}, {minutes(hop.time_s)}"
                lines.insert(1, Text(walk, "bold"))
        lines += [self._stretch(stretch) for stretch in route.doubtful]
        if route.gates:
            lines += [_title("Gates, barriers, fords"), *map(self._stretch, route.gates)]
        if route.observed_at:
            lines.append(Text(f"\nOldest view: {route.observed_at[:10]}", "dim"))
        return lines

    def _no_route(self, plan: Plan) -> list[Text]:
        """The command line's words, with the numbers and the letter that the map shows."""
        headline, *details = describe(plan, self._road_map)
        cause = headline.removeprefix(f"{NO_ROUTE}: ").removesuffix(" (SIMULATED)")
        obstacles = [stretch_line(one, self._road_map) for one in (*plan.blocked_by, *plan.limits)]
        lines = [Text(f"{cause[:1].upper()}{cause[1:]}.", "bold")]
        if obstacles:
            lines.append(_key("x", "go to each in turn"))
        for line in details:
            text = line.strip()
            if text in obstacles:
                lines.append(Text.assemble(_pin(str(obstacles.index(text) + 1)), " ", text))
            elif text.startswith("Closest"):
                lines.append(Text.assemble("\n", _pin("C"), " ", text))
            else:
                lines.append(Text(text if line.startswith(" ") else f"\n{text}"))
        return lines

    def _stretch(self, stretch: Stretch) -> Text:
        sign = status_sign(stretch.status, palette_for(self.app))
        road = f" of {stretch.name}" if stretch.name else ""
        words = f" {distance(stretch.length_m)}{road}: {stretch.reason or stretch.status}"
        return Text.assemble(sign, printable(words))

    def _question(self, trip: Trip) -> list[Text]:
        lines = [Text()]
        for number, (name, point) in enumerate(trip.question.ends):
            if point is not None:
                lines.append(Text.assemble(_pin(name), " ", position(point, self._road_map)))
                if trip.route:
                    hop_m = trip.route.hops[number].length_m
                    lines.append(Text(f"    {distance(hop_m)} from the road", "dim"))
        lines.append(_key("v", travelling(trip.question.vehicle)))
        if trip.question.points:
            lines.append(Text.assemble(_key("s", "swap  "), _key("c", "clear")))
        return lines


def _steps(trip: Trip) -> list[Text]:
    key, point = ("a", "start") if trip.question.start is None else ("b", "goal")
    return [
        Text(f"\nMove the cursor [+] with the arrow keys to the {point}, then:\n"),
        _key(key, f"{point} here"),
        _key("t", "or type the points"),
    ]


def _title(text: str) -> Text:
    return Text(f"\n{text}", "bold")


def _key(key: str, does: str) -> Text:
    return Text.assemble((f" {key} ", style(KEY, None, True)), f" {does}")


def _pin(name: str) -> Text:
    return Text.assemble((f" {name} ", style(BLACK, PIN, True)))
