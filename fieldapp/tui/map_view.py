"""The map widget: a camera, a cursor, and the cells that they show."""

from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Offset, Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from fieldapp.imagery.view import View
from fieldapp.maps.drawing import Drawing
from fieldapp.tui.backdrop import Backdrop, Picture
from fieldapp.tui.background import Failed, Lane
from fieldapp.tui.camera import Bounds, Camera, Point
from fieldapp.tui.cells import Cells, Overlay, compose
from fieldapp.tui.palette import palette_for

_KEY_ZOOM, _WHEEL_ZOOM = 1.6, 1.25
_CLOSE_UP_CELL_M = 4.0
_DIRECTIONS = {"left": (-1, 0), "down": (0, 1), "up": (0, -1), "right": (1, 0)}


class MapView(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, f"step{way}", show=False) for key, way in _DIRECTIONS.items()),
        # Letters too, since some consoles send no shifted arrows.
        *(
            Binding(f"shift+{key},{letter}", f"pan{way}", show=False)
            for letter, (key, way) in zip("hjkl", _DIRECTIONS.items(), strict=True)
        ),
        Binding("plus,equals_sign", f"zoom({1 / _KEY_ZOOM})", "Zoom", key_display="+-"),
        Binding("minus,underscore", f"zoom({_KEY_ZOOM})", show=False),
        Binding("enter", "pick", show=False),
        Binding("p", "toggle_plain", show=False),
    ]

    class Changed(Message):
        """The camera, the cursor or the imagery has changed."""

    @dataclass
    class Picked(Message):
        point: Point
        right_button: bool = False

    @dataclass
    class Read(Message, bubble=False):
        backdrop: Backdrop
        picture: Picture

    def __init__(self, drawing: Drawing, *, plain: bool) -> None:
        super().__init__()
        road_map = drawing.road_map
        self.drawing = drawing
        self.camera = Camera(road_map.crs)
        self.cursor: Point = self.camera.centre
        self.overlay = Overlay()
        self.plain = plain
        self.showing_before = False
        self.lane = Lane(self)
        self._after = Backdrop(road_map.imagery)
        self._before = Backdrop([road_map.before] if road_map.before else [])
        self._fitted: tuple[Bounds, float] | None = (drawing.bounds, 0.01)  # until the user moves
        self._asked: tuple[Backdrop, View] | None = None
        self._cells: Cells | None = None
        self._grip: Offset | None = None
        self._dragged = False

    @property
    def backdrop(self) -> Backdrop:
        return self._before if self.showing_before else self._after

    def show(self, overlay: Overlay) -> None:
        self.overlay = overlay
        self._redraw()

    def toggle_before(self) -> None:
        self.showing_before = not self.showing_before
        self._redraw()

    def fit(self, bounds: Bounds, margin: float = 0.01) -> None:
        self._move(self.camera.fitted(bounds, margin))
        self._fitted = (bounds, margin)

    def shows(self, point: Point) -> bool:
        return self.camera.shows(*self.camera.cell(point))

    def look_at(self, point: Point, *, closely: bool = False) -> None:
        """Put the cursor on a point, moving the map only if need be."""
        self.cursor, camera = point, self.camera
        if closely:
            camera = camera.zoomed(min(camera.cell_m, _CLOSE_UP_CELL_M), point)
        self._move(camera.centred(point) if closely or not self.shows(point) else camera)

    def render_line(self, y: int) -> Strip:
        if y >= self.camera.rows:
            return Strip.blank(self.size.width, self.rich_style)
        if self._cells is None:
            self._cells = compose(
                self.drawing,
                self.camera,
                self.backdrop.at_hand(self.camera.view(1)),
                self.overlay,
                palette_for(self.app),
                plain=self.plain,
                hazards=not self.showing_before,  # they would hide what the ground was like
            )
        return self._cells.strip(y, self.camera.cell(self.cursor))

    def action_step(self, right: int, down: int) -> None:
        column, row = self.camera.cell(self.cursor)
        self.cursor = self.camera.ground(column + right, row + down)
        if self.shows(self.cursor):
            self.refresh(Region(0, row - 1, self.camera.columns, 3))
            self.post_message(self.Changed())
        else:
            self._move(self.camera.panned(8 * right, 4 * down))

    def action_pan(self, right: int, down: int) -> None:
        """Move the ground under the cursor."""
        cell = self.camera.cell(self.cursor)
        jump = (right * (self.camera.columns // 5), down * (self.camera.rows // 5))
        self._move(self.camera.panned(*jump))
        self.cursor = self.camera.ground(*cell)

    def action_zoom(self, factor: float) -> None:
        widest_m = 1.5 * self.camera.fitted(self.drawing.bounds).cell_m
        cell_m = min(self.camera.cell_m * factor, max(widest_m, self.camera.cell_m))
        self._move(self.camera.zoomed(cell_m, self.cursor))

    def action_pick(self) -> None:
        self.post_message(self.Picked(self.cursor))

    def action_toggle_plain(self) -> None:
        self.plain = not self.plain
        self._redraw()

    def on_resize(self, event: events.Resize) -> None:
        sized = self.camera.columns > 1
        self.camera = self.camera.resized(*event.size)
        if self._fitted:
            self.fit(*self._fitted)
        else:
            self._move(self.camera)
        if not sized:
            self.cursor = self.camera.centre

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._grip, self._dragged = event.screen_offset, False
        self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._grip is not None and event.screen_offset != self._grip:
            self._move(self.camera.panned(*(self._grip - event.screen_offset)))
            self._grip, self._dragged = event.screen_offset, True

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self.release_mouse()
        if self._grip is not None and not self._dragged:
            self.look_at(self.camera.ground(*event.offset))
            self.post_message(self.Picked(self.cursor, right_button=event.button == 3))
        self._grip = None

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.cursor = self.camera.ground(*event.offset)
        self.action_zoom(1 / _WHEEL_ZOOM)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.cursor = self.camera.ground(*event.offset)
        self.action_zoom(_WHEEL_ZOOM)

    def on_map_view_read(self, message: Read) -> None:
        message.backdrop.keep(message.picture)
        self._redraw()

    def on_failed(self, message: Failed) -> None:
        self.notify(f"The image cannot be shown. {message.text}", severity="error", markup=False)

    def _move(self, camera: Camera) -> None:
        camera = camera.kept_near(self.drawing.bounds)
        if camera != self.camera:
            self.camera, self._fitted = camera, None
        if not self.shows(self.cursor):
            column, row = camera.cell(self.cursor)
            column, row = min(max(column, 0), camera.columns - 1), min(max(row, 0), camera.rows - 1)
            self.cursor = camera.ground(column, row)
        self._redraw()

    def _redraw(self) -> None:
        """Cells are composed when next painted, so a burst of keys costs one frame."""
        self._cells = None
        self.refresh()
        self.post_message(self.Changed())
        backdrop, view = self.backdrop, self.camera.view(1)
        served = backdrop.latest is not None and backdrop.latest.serves(view)
        if backdrop.records and view.width > 1 and not served and self._asked != (backdrop, view):
            self._asked = (backdrop, view)
            self.lane.run(lambda: self.Read(backdrop, backdrop.read(view)))
