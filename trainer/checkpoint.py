"""Checkpoints: one safetensors file holding the weights and all that is needed to use them."""

from pathlib import Path

import msgspec
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from fieldapp.errors import InputError
from fieldapp.files import replacing
from fieldapp.imagery.scaling import ScalingRule
from trainer.network import UNet
from trainer.recipe import Recipe

FORMAT_VERSION = 1
BUNDLED_CHECKPOINT = Path(__file__).parent / "checkpoints" / "bundled.safetensors"


class Description(msgspec.Struct, frozen=True):
    """How the weights beside it were made."""

    recipe: Recipe
    step: int
    cpu_seconds: float
    scaling: ScalingRule = ScalingRule()
    format_version: int = FORMAT_VERSION


def save_tensors(path: Path, tensors: dict[str, Tensor], description: Description) -> None:
    with replacing(path) as draft:
        save_file(
            {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()},
            draft,
            {"passable": msgspec.json.encode(description).decode()},
        )


def load_tensors(path: Path) -> tuple[dict[str, Tensor], Description]:
    try:
        with safe_open(path, "pt") as file:
            stored = msgspec.json.decode((file.metadata() or {})["passable"])
            if stored["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} was made by a newer Passable. Upgrade to open it.")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return tensors, msgspec.convert(stored, Description)
    except (OSError, SafetensorError, KeyError, ValueError) as error:
        raise InputError(
            f"{path} is not a Passable checkpoint ({error}). "
            "Give the model.safetensors that `trainer train` wrote."
        ) from error


def save_checkpoint(path: Path, network: UNet, description: Description) -> None:
    """Kernels are stored as float16, which halves the file and is finer than any export."""
    weights = {n: w.half() if w.ndim > 1 else w for n, w in network.state_dict().items()}
    save_tensors(path, weights, description)


def load_checkpoint(path: Path) -> tuple[UNet, Description]:
    """Open a checkpoint file, or the one in a run's folder, ready for inference."""
    weights, description = load_tensors(path / "model.safetensors" if path.is_dir() else path)
    network = UNet(description.recipe.network)
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(
            f"{path} does not hold a model. Give a run's model.safetensors."
        ) from error
    return network.eval(), description
