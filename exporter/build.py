"""Building a model pack, and proving that it answers as its checkpoint does."""

import hashlib
import shutil
import tempfile
from pathlib import Path

import msgspec
import numpy as np

from calibration.tiles import choose_tiles
from exporter.convert import to_fp16, to_int8, to_onnx, write_network
from fieldapp.demo.painting import paint
from fieldapp.demo.town import make_town
from fieldapp.errors import InputError
from fieldapp.inference.pack import MANIFEST, SELF_TEST, NetworkFile, Pack, write_manifest
from fieldapp.inference.runtimes import Predict, open_network
from trainer.checkpoint import load_checkpoint
from trainer.prediction import checkpoint_model

_RUNTIMES = {"openvino": ("openvino",), "onnx": ("openvino", "onnxruntime")}
_LEAST_AGREEMENT = 0.9
_CHECK_EVERY = 5  # of the tiles, these are kept out of quantization to check it on


def build(
    checkpoint: Path,
    output: Path,
    target: str,
    precision: str,
    data: Path,
    tiles: np.ndarray | None = None,
) -> dict[str, float]:
    """Write the pack, and return each network's agreement with the checkpoint on each runtime."""
    if (
        output.exists()
        and not (output / MANIFEST).exists()
        and (output.is_file() or any(output.iterdir()))
    ):
        raise InputError(f"{output} is not a model pack, so it was left alone. Pick another -o.")
    network, description = load_checkpoint(checkpoint)
    reference = checkpoint_model(checkpoint)
    town = _town_tiles(reference.manifest.resolution_m)
    if tiles is None:
        tiles = choose_tiles(description.recipe, data) if precision == "int8" else town
    full = to_onnx(network, town[0])
    graphs = {"fp32": full} if precision == "fp32" else {"fp16": to_fp16(full)}
    if precision == "int8":  # the float network stays, for processors that get INT8 wrong
        graphs = {"int8": to_int8(full, np.delete(tiles, np.s_[::_CHECK_EVERY], axis=0))} | graphs
        tiles = tiles[::_CHECK_EVERY]

    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent) as scratch:
        draft = Path(scratch) / "pack"
        draft.mkdir()
        files = [NetworkFile(write_network(g, draft / p, target), p) for p, g in graphs.items()]  # type: ignore[arg-type]
        _write_self_test(draft / SELF_TEST, town[0], reference.predict)
        manifest = msgspec.structs.replace(
            reference.manifest,
            name=output.name,
            networks=tuple(files),
            checksums={
                f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in sorted(draft.iterdir())
            },
        )
        expected = [reference.predict(tile) for tile in tiles]
        agreement = {
            f"{file.precision} on {runtime}": _agreement(
                open_network(Pack(draft, manifest), file, runtime), tiles, expected
            )
            for file in files
            for runtime in _RUNTIMES[target]
        }
        for label, share in agreement.items():
            if share < _LEAST_AGREEMENT:
                raise InputError(
                    f"{label} agrees with the checkpoint only to {share:.2f}, so no pack was "
                    "written. Try --precision fp16, or other --tiles."
                )
        write_manifest(draft, msgspec.structs.replace(manifest, scores={"agreement": agreement}))
        if output.exists():
            output.rename(Path(scratch) / "replaced")
        shutil.move(draft, output)
    return agreement


def _town_tiles(resolution_m: float) -> np.ndarray:
    """Pieces of the simulated town: imagery that a pack may carry."""
    pixels = paint(make_town(), flooded=True, resolution_m=min(resolution_m, 2.0))
    row, width = len(pixels) // 4, pixels.shape[1]
    columns = (width // 8, width // 2 - 128, width - 256)
    return np.stack([pixels[row : row + 256, column : column + 256] for column in columns])


def _write_self_test(path: Path, tile: np.ndarray, predict: Predict) -> None:
    """The tile is made bright, because only then do INT8 sums overflow where they can."""
    pixels = np.clip(2 * (tile - tile.mean()) + 170, 0, 255).astype(np.uint8)
    fine, coarse = predict(pixels)
    np.savez_compressed(path, pixels=pixels, fine=fine, coarse=coarse)


def _agreement(
    predict: Predict, tiles: np.ndarray, expected: list[tuple[np.ndarray, np.ndarray]]
) -> float:
    """Soft IoU between two networks' probabilities: the lower of the fine and coarse outputs'."""
    sums = np.ones((2, 2))
    for tile, answers in zip(tiles, expected, strict=True):
        for row, pair in enumerate(zip(predict(tile), answers, strict=True)):
            sums[row] += np.minimum(*pair).sum(), np.maximum(*pair).sum()
    return round(float((sums[:, 0] / sums[:, 1]).min()), 4)
