import threading
import time
from pathlib import Path

from tui_maps import EAST, WEST, drive, saved, see, town, write_image

from fieldapp.demo import run
from fieldapp.errors import InputError
from fieldapp.extraction import pipeline
from fieldapp.extraction.job import Outcome
from fieldapp.maps.roadmap import ROADS
from fieldapp.maps.table import Table
from fieldapp.progress import Progress
from fieldapp.tui.background import wait_for_lanes


def test_from_the_picker_through_a_refusal_to_the_map(tmp_path, monkeypatch):
    (tmp_path / "[red] صور").mkdir()
    image = write_image(tmp_path / "[red] صور" / "Valley.TIF", (90, 90, 90))
    jobs = []

    def extract(job, on_progress):
        jobs.append(job)
        if job.imagery.date is None:
            raise InputError("[b]Give a date.")
        return Outcome(town(), ("A [i]note.",), Table.of(ROADS), Table.of(ROADS))

    monkeypatch.setattr(pipeline, "extract", extract)
    monkeypatch.chdir(tmp_path)

    async def scenario(pilot):
        await see(pilot, "[red] صور/")
        await pilot.press("enter", "v", "enter")
        await see(pilot, "Valley.gpkg")
        await pilot.press("enter")
        await see(pilot, "[b]Give a date.")
        await pilot.press("enter")
        await see(pilot, "Save map as")
        await pilot.press("down", "down", "down", *"2026", "enter")
        await see(pilot, "A [i]note.")
        await pilot.press("enter")
        await see(pilot, "Plan a route")

    drive(scenario)
    assert jobs[1].output == Path("Valley.gpkg")
    assert (jobs[1].imagery.paths, jobs[1].imagery.date) == ((str(image),), "2026")


def test_an_extraction_shows_time_left_and_can_be_stopped(tmp_path, monkeypatch):
    def extract(job, on_progress):
        for done in range(1000):
            on_progress(Progress("Reading imagery", done, 1000))
            time.sleep(0.02)

    monkeypatch.setattr(pipeline, "extract", extract)

    async def scenario(pilot):
        await see(pilot, "Save map as")
        await pilot.press("enter")
        await see(pilot, "s left")
        await pilot.press("escape")
        await see(pilot, "Save map as")

    drive(scenario, tmp_path)
    assert wait_for_lanes(1)


def test_quitting_does_not_wait_for_a_stuck_job(tmp_path, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(pipeline, "extract", lambda *_: release.wait(30))

    async def scenario(pilot):
        await see(pilot, "Save map as")
        await pilot.press("enter")
        await see(pilot, "Starting")
        await pilot.press("q")

    drive(scenario, tmp_path)
    assert not wait_for_lanes(0)
    release.set()
    assert wait_for_lanes(5)


def test_a_damaged_map_leads_to_the_picker_and_o_opens_another(tmp_path, monkeypatch):
    saved(tmp_path, town())
    (tmp_path / "cut.gpkg").write_bytes(b"SQLite")
    monkeypatch.chdir(tmp_path)

    async def scenario(pilot):
        await see(pilot, "not a Passable map")
        await pilot.press("enter")
        for _ in range(2):
            await see(pilot, "Open imagery or a map")
            await pilot.press("enter")
            await see(pilot, "Plan a route")
            await pilot.press("o")
        await see(pilot, "esc Back")
        await pilot.press("escape")
        await see(pilot, "Plan a route")
        assert len(pilot.app.screen_stack) == 2

    drive(scenario, Path("cut.gpkg"))


def test_the_demo_opens_with_its_route(tmp_path, monkeypatch):
    demo = run.Demo(town(simulated=True), tmp_path / "town.gpkg", WEST, EAST)
    monkeypatch.setattr(run, "run_demo", lambda *_: demo)

    async def scenario(pilot):
        await see(pilot, "1.4 km")
        await see(pilot, "SIMULATED")

    drive(scenario, demo_folder=tmp_path)
