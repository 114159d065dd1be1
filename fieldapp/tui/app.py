"""The TUI's entry points, and the order of its screens."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import work
from textual.app import App
from textual.binding import Binding, BindingType

from fieldapp.extraction.job import Job
from fieldapp.maps.drawing import Drawing
from fieldapp.maps.storage import is_map, load_map
from fieldapp.progress import OnProgress
from fieldapp.tui.background import wait_for_lanes
from fieldapp.tui.job_form import JobForm
from fieldapp.tui.map_screen import MapScreen
from fieldapp.tui.palette import THEME, palette_for
from fieldapp.tui.picker import Picker
from fieldapp.tui.progress_screen import Opened, ProgressScreen

_QUIT_WAIT_S = 1.0


class Passable(App[None]):
    TITLE = "Passable"
    CSS_PATH = "passable.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False)]

    def __init__(self, paths: Sequence[Path] = (), demo_folder: Path | None = None) -> None:
        super().__init__()
        self._paths, self._demo_folder = list(paths), demo_folder
        self._folder = Path.cwd()
        self._map: MapScreen | None = None
        self.register_theme(THEME)
        self.theme = THEME.name

    def on_mount(self) -> None:
        self.set_class(palette_for(self).coarse, "sixteen")
        self._open(self._paths, self._demo_folder)

    def action_open(self) -> None:
        self._open([], None)

    @work
    async def _open(self, paths: list[Path], demo_folder: Path | None) -> None:
        """Ask until there is a map to show, or the user goes back to the one already open."""
        opened = None
        if demo_folder is not None:
            job = partial(_demo, demo_folder)
            hint = "The town and its flood are simulated. The model that reads them is real."
            opened = await self.push_screen_wait(ProgressScreen("Demo: a flooded town", job, hint))
        elif paths:
            opened = await self._from(paths)
        while opened is None:
            picker = Picker(self._folder, can_go_back=self._map is not None)
            path = await self.push_screen_wait(picker)
            if path is None:
                return
            self._folder = picker.folder
            opened = await self._from([path])
        previous, self._map = self._map, MapScreen(opened)
        await (self.switch_screen if previous else self.push_screen)(self._map)

    async def _from(self, paths: list[Path]) -> Opened | None:
        # A missing or damaged map should say so, not be offered for extraction.
        if len(paths) == 1 and (paths[0].suffix.lower() == ".gpkg" or is_map(paths[0])):
            load = partial(_load, paths[0])
            return await self.push_screen_wait(ProgressScreen(f"Opening {paths[0].name}", load))
        job = None
        while job := await self.push_screen_wait(JobForm(paths, job)):
            hint = "If you stop, the finished parts are kept, and the next run carries on."
            screen = ProgressScreen(f"Making {job.output.name}", partial(_extract, job), hint)
            if opened := await self.push_screen_wait(screen):
                return opened
        return None


def run_tui(paths: list[Path]) -> int:
    """Open a map, offer to extract imagery, or with no paths show the file picker."""
    return _run(Passable(paths))


def run_demo_tui(folder: Path) -> int:
    return _run(Passable(demo_folder=folder))


def _run(app: Passable) -> int:
    app.run()
    code = app.return_code or 0
    if not wait_for_lanes(_QUIT_WAIT_S):
        # Python would wait for the job's own threads. Its files survive a kill at any moment.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)
    return code


def _load(path: Path, _: OnProgress) -> Opened:
    return Opened(path, Drawing(load_map(path)))


def _extract(job: Job, on_progress: OnProgress) -> Opened:
    # Imported here because the inference runtimes are slow to load, and a map needs none of them.
    from fieldapp.extraction.pipeline import extract
    from fieldapp.extraction.summary import summarise

    outcome = extract(job, on_progress)
    notes = (*summarise(outcome), f"Saved as {job.output.absolute()}")
    return Opened(job.output, Drawing(outcome.road_map), notes)


def _demo(folder: Path, on_progress: OnProgress) -> Opened:
    from fieldapp.demo.run import run_demo

    demo = run_demo(folder, on_progress)
    return Opened(demo.path, Drawing(demo.road_map), start=demo.start, goal=demo.goal)
