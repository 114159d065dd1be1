"""A long job in progress: its stage, a bar, the time left, and a way to stop it."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Footer, Label, ProgressBar

from fieldapp.errors import Cancelled
from fieldapp.maps.drawing import Drawing
from fieldapp.progress import OnProgress, Progress
from fieldapp.tui.background import Failed, Lane
from fieldapp.tui.camera import Point


@dataclass(frozen=True)
class Opened:
    """A map ready to show, with what to say about it and any points to route between."""

    path: Path
    drawing: Drawing
    notes: tuple[str, ...] = ()
    start: Point | None = None
    goal: Point | None = None


class ProgressScreen(Screen[Opened | None]):
    """Dismissed with the job's map, or with None if it was stopped or failed."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "stop", "Stop"),
        Binding("escape,enter", "back", "Back", key_display="enter"),
        Binding("q", "app.quit", "Quit"),
    ]

    @dataclass
    class Advanced(Message, bubble=False):
        progress: Progress

    @dataclass
    class Ended(Message, bubble=False):
        opened: Opened | None

    def __init__(self, heading: str, job: Callable[[OnProgress], Opened], hint: str = "") -> None:
        super().__init__()
        self._heading, self._job, self._hint = heading, job, hint
        self._lane = Lane(self)
        self._stopping = threading.Event()
        self._stage_began: tuple[Progress, float] | None = None

    def compose(self) -> ComposeResult:
        with Vertical(classes="card"):
            yield Label(self._heading, classes="heading", markup=False)
            yield Label("Starting", id="stage", markup=False)
            yield ProgressBar(show_eta=False)
            yield Label(id="time-left")
            yield Label(id="problem", classes="problem", markup=False)
            yield Label(self._hint, id="hint", classes="hint", markup=False)
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self._lane.run(self._work)

    def on_unmount(self) -> None:
        self._stopping.set()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        failed = self.has_class("failed")
        return {"stop": not failed, "back": failed}.get(action, True)

    def action_stop(self) -> None:
        """Stay until the job has stopped, so that a second one cannot start on the same files."""
        self._stopping.set()
        self.query_one("#stage", Label).update("Stopping. Press q to quit without waiting.")

    def action_back(self) -> None:
        self.dismiss(None)

    def on_progress_screen_advanced(self, message: Advanced) -> None:
        progress, now = message.progress, time.monotonic()
        if self._stopping.is_set():
            return
        # Timed from the stage's first report, since a resumed job starts part of the way through.
        if self._stage_began is None or self._stage_began[0].stage != progress.stage:
            self._stage_began = (progress, now)
        first, began = self._stage_began
        left = ""
        if first.done < progress.done < progress.total:
            left_s = (now - began) * (progress.total - progress.done) / (progress.done - first.done)
            left = f"About {_roughly(left_s)} left"
        self.query_one("#stage", Label).update(progress.stage[:1].upper() + progress.stage[1:])
        self.query_one("#time-left", Label).update(left)
        total = progress.total if progress.total > 1 else None
        self.query_one(ProgressBar).update(total=total, progress=progress.done)

    def on_progress_screen_ended(self, message: Ended) -> None:
        self.dismiss(message.opened)

    def on_failed(self, message: Failed) -> None:
        self.add_class("failed")
        self.query_one("#problem", Label).update(message.text)
        self.query_one("#hint", Label).update("Press Enter to go back.")
        self.refresh_bindings()

    def _work(self) -> Message:
        def report(progress: Progress) -> None:
            if self._stopping.is_set():
                raise Cancelled
            self._lane.post(self.Advanced(progress))

        try:
            return self.Ended(self._job(report))
        except Cancelled:
            return self.Ended(None)


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"
