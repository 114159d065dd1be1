"""Model packs: a folder, or a zip of one, holding a network and the manifest that describes it."""

import hashlib
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from fieldapp.errors import InputError
from fieldapp.files import replacing
from fieldapp.imagery.scaling import ScalingRule
from fieldapp.inference.outputs import COARSE, FINE

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SELF_TEST = "self-test.npz"
BUNDLED_PACK = Path(__file__).parents[1] / "models" / "general"

Chance = Annotated[float, Meta(ge=0, le=1)]
Metres = Annotated[float, Meta(ge=0, le=500)]
# Rising (mean probability along a stretch, share of such stretches that are real) pairs.
Curve = Annotated[tuple[tuple[Chance, Chance], ...], Meta(min_length=1)]


class Thresholds(Struct, frozen=True):
    """What turns probabilities into a map. `calibration thresholds` fits them to a network."""

    road: Chance = 0.35
    spur_m: Metres = 10.0  # shorter dead ends are thinning's whiskers
    speck_m: Metres = 20.0  # shorter isolated pieces are noise
    junction_m: Metres = 6.0  # closer junctions are one
    gap_m: Metres = 40.0  # the longest link guessed from a faint trace of road
    gap_road: Chance = 0.12  # how faint that trace may be
    blind_gap_m: Metres = 10.0  # the longest link guessed from direction alone
    water: Chance = 0.5
    debris: Chance = 0.5
    cloud: Chance = 0.5
    sign: Chance = 0.3  # water or debris above this is a sign of damage
    visible: Chance = 0.25  # a road known to exist is seen above this
    missing: Chance = 0.05  # and is gone below this,
    missing_m: Metres = 20.0  # for at least this far
    confidence: Curve = ((0.0, 0.0), (1.0, 1.0))
    inferred_confidence: Curve = ((0.0, 0.0), (1.0, 1.0))


class NetworkFile(Struct, frozen=True):
    """`file` is an ONNX model, or the .xml of an OpenVINO one with its .bin beside it."""

    file: str
    precision: Literal["int8", "fp16", "fp32"]


class DataCredit(Struct, frozen=True):
    name: str
    terms: str


class Manifest(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    name: str
    resolution_m: Annotated[float, Meta(ge=0.01, le=100)]
    coarsest_m: Annotated[float, Meta(gt=0)]  # imagery with larger pixels is refused
    bands: tuple[str, ...] = ("red", "green", "blue")
    scaling: ScalingRule = ScalingRule()
    fine_outputs: tuple[str, ...] = FINE
    coarse_outputs: tuple[str, ...] = COARSE
    block_px: Annotated[int, Meta(ge=64, le=4096, multiple_of=32)] = 1024
    halo_px: Annotated[int, Meta(ge=0, le=256, multiple_of=32)] = 32
    thresholds: Thresholds = Thresholds()
    networks: tuple[NetworkFile, ...] = ()  # fastest first
    checksums: dict[str, str] = {}  # SHA-256 of every other file
    scores: dict[str, dict[str, float]] = {}
    training_data: tuple[DataCredit, ...] = ()
    notes: str = ""


@dataclass(frozen=True)
class Pack:
    path: Path
    manifest: Manifest

    def read(self, name: str) -> bytes:
        content = _read(self.path, name)
        if hashlib.sha256(content).hexdigest() != self.manifest.checksums.get(name):
            raise InputError(f"{name} in the model pack {self.path} is damaged. Copy it again.")
        return content


def load_pack(path: Path | None = None) -> Pack:
    path = path or BUNDLED_PACK
    text = _read(path, MANIFEST)
    try:
        if msgspec.json.decode(text)["format_version"] > FORMAT_VERSION:
            raise InputError(f"The model pack {path} needs a newer Passable. Upgrade to use it.")
        manifest = msgspec.json.decode(text, type=Manifest)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"The manifest of {path} is not valid ({error}). Copy it again."
        ) from error
    if "road" not in manifest.fine_outputs or not set(COARSE) <= set(manifest.coarse_outputs):
        raise InputError(f"{path} is not a road model. Leave out --model for the bundled one.")
    return Pack(path, manifest)


def _read(pack: Path, name: str) -> bytes:
    try:
        if pack.is_dir():
            return (pack / name).read_bytes()
        with zipfile.ZipFile(pack) as archive:
            return archive.read(next(n for n in archive.namelist() if Path(n).name == name))
    except (OSError, zipfile.BadZipFile, StopIteration) as error:
        raise InputError(
            f"{pack} is not a whole model pack: {name} cannot be read. "
            "Give the folder that `exporter build` wrote, or a zip of it."
        ) from error


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with replacing(folder / MANIFEST) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def amend_pack(path: Path | None, **changes: object) -> None:
    pack = load_pack(path)
    try:
        write_manifest(pack.path, msgspec.structs.replace(pack.manifest, **changes))
    except OSError as error:
        raise InputError(f"Cannot change {pack.path}. Give a pack in a writable folder.") from error
