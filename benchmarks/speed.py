"""`python -m benchmarks.speed`: the whole command beside the published network, in one run."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

from benchmarks.mosaic import RESOLUTION_M, write_mosaic
from fieldapp.commands.launch import Parser, run
from fieldapp.extraction.job import RUNTIMES
from fieldapp.inference.runtimes import CORES
from trainer.cli import add_data_option
from trainer.network import UNet
from trainer.recipe import load_recipe

_TILE_PX = 512


def baseline_s_per_km2() -> float:
    """The published network at its most favourable: its best memory layout, network time only."""
    config = load_recipe(Path("published")).network
    network = UNet(config).eval()
    torch.set_num_threads(CORES)
    tile = torch.randint(0, 255, (1, _TILE_PX, _TILE_PX, 3), dtype=torch.uint8)
    seconds = []
    for layout in (torch.contiguous_format, torch.channels_last):
        network.to(memory_format=layout)  # type: ignore[call-overload]
        with torch.inference_mode():
            network(tile)
            seconds.append(_median_s(lambda: network(tile), 9))
    return min(seconds) / (_TILE_PX * config.resolution_m / 1000) ** 2


def command_s(image: Path, runtime: str, folder: Path, repeats: int) -> float:
    """From starting Python to the saved map."""

    def extract() -> None:
        output = folder / "map.gpkg"
        command = ["-m", "fieldapp", "extract", str(image), "-o", str(output), "--runtime", runtime]
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
        output.unlink()

    return _median_s(extract, repeats)


def _median_s(job: Callable[[], object], repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def _report(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        baseline = baseline_s_per_km2()
        print(f"Baseline: {baseline:.1f} s per km² on {CORES} cores\n")
        print("| Scene | Runtime | Seconds | km² an hour | Times the baseline |")
        print("|---|---|---|---|---|")
        for side_px in args.sides:
            write_mosaic(args.data, side_px, image := folder / f"{side_px}.tif")
            area_km2 = (side_px * RESOLUTION_M / 1000) ** 2
            for runtime in RUNTIMES:
                seconds = command_s(image, runtime, folder, args.repeats)
                print(
                    f"| {area_km2:.1f} km² | {runtime} | {seconds:.1f} | "
                    f"{area_km2 * 3600 / seconds:,.0f} | {baseline * area_km2 / seconds:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    parser = Parser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[3072, 10752, 17408], metavar="PX")
    parser.add_argument("--repeats", type=int, default=3)
    add_data_option(parser)
    parser.set_defaults(run=_report)
    sys.exit(run(parser, None))
